"""The pilot's handling of the `Variation` of all visits together.

The data determine each visit's map, m + sᵢ·m₀, where m is the shared map, m₀ the map of the linearization
and sᵢ the visit's scale. They do not determine the mean s̄ of the N scales, whose posterior for a width w is
its prior, a normal of σ = w/√N. So the fits report the mean of the visits' maps, m + s̄·m₀, times a factor
with that σ. The factor is log-normal, since the population's mean has the sign of the visits' mean.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eclmap.fitting.linearization import Linearization
from eclmap.fitting.visits import VisitFit
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.models.block import Block
from eclmap.models.components.variation import DELAY_BLOCK, SCALE_BLOCK, Variation
from eclmap.models.parameter import Role
from eclmap.study.schema import FitSettings

_PROBABILITY = 0.2  # of a scatter, where two or more visits have similar weights
_MIN_PROBABILITY = 1e-3
_MIN_OCCULTED_FRACTION = 0.1  # of the planet's disc, by which a visit's eclipse must vary to count


def find_eclipse_visits(visits: list[VisitFit], visible_fraction: np.ndarray) -> list[int]:
    """Return the indices among `visits` of those in which `visible_fraction` (point,) of the disc varies."""
    return [
        index
        for index, visit in enumerate(visits)
        if np.ptp(visible_fraction[visit.rows]) > _MIN_OCCULTED_FRACTION
    ]


class VisitVariations:
    """Adds a `Variation` to each of `visits`, as its last component, and keeps their linearization."""

    def __init__(self, visits: list[VisitFit], settings: FitSettings) -> None:
        self._visits = visits
        self._delay_weights = np.zeros(len(visits))
        self.has_scales = settings.variable_depth is not False
        self.has_terms = self.has_scales or settings.variable_time is not False
        for visit in visits:
            visit.components.append(Variation(visit.data, settings.variable_depth, settings.variable_time))

    @property
    def components(self) -> list[Variation]:
        """The component of each visit."""
        return [
            component
            for visit in self._visits
            for component in visit.components
            if isinstance(component, Variation)
        ]

    def update_columns(
        self,
        planet_flux: np.ndarray,
        time_derivative: np.ndarray,
        visible_fraction: np.ndarray,
        delays: np.ndarray,
    ) -> None:
        """Linearize about the shared `planet_flux` at `delays`. Arrays are (point,), and times in days."""
        depth_probability = _compute_scatter_probability(self._compute_weights(visible_fraction))
        self._delay_weights = self._compute_weights(time_derivative)
        time_probability = _compute_scatter_probability(self._delay_weights)
        for visit, component in zip(self._visits, self.components, strict=True):
            visit.components[-1] = replace(
                component,
                depth_probability=depth_probability,
                time_probability=time_probability,
                delay=SECONDS_PER_DAY * delays[visit.rows.start],
                planet_flux=planet_flux[visit.rows],
                time_derivative=time_derivative[visit.rows] / SECONDS_PER_DAY,
            )

    def estimate_gains(self, linearization: Linearization, draws: HyperparameterDraws) -> np.ndarray:
        """Return the planet's flux in each point's visit over the visits' mean (point,), from `draws`."""
        scales = self.get_draws(linearization, draws, SCALE_BLOCK).mean(axis=0)
        return np.repeat(1 + scales - scales.mean(), [len(visit.flux) for visit in self._visits])

    def estimate_delays(
        self, linearization: Linearization, draws: HyperparameterDraws
    ) -> tuple[dict[int, float], float]:
        """Return the mean delays of `draws` by visit index, and the largest step to one, all in days.

        A step within the delay's σ does not count: it is harmless, and may be Monte Carlo error.
        """
        delays = self.get_draws(linearization, draws, DELAY_BLOCK).mean(axis=0) / SECONDS_PER_DAY
        steps = np.abs(delays - [component.delay / SECONDS_PER_DAY for component in self.components])
        max_step = steps.max(where=steps**2 * self._delay_weights > 1, initial=0.0)
        indices = (visit.data.index for visit in self._visits)
        return dict(zip(indices, delays.tolist(), strict=True)), float(max_step)

    def get_draws(
        self, linearization: Linearization, draws: HyperparameterDraws, block_name: str
    ) -> np.ndarray:
        """Return the coefficient (draw, visit) of the block `block_name`, or 0 if the study forbids it."""
        values = np.zeros((len(draws.shared_coefficients), len(self._visits)))
        for index in range(len(self._visits)):
            if term_draws := linearization.get_visit_draws(draws, index).get(block_name):
                values[:, index] = term_draws.coefficients[:, 0]
        return values

    def draw_mean_scale_stds(self, linearization: Linearization, draws: HyperparameterDraws) -> np.ndarray:
        """Return the σ (draw,) of the visits' mean scale about the population's."""
        widths = self.components[0].draw_widths(linearization.get_visit_draws(draws, 0), SCALE_BLOCK)
        return widths / np.sqrt(len(self._visits))

    def build_blocks(self, linearization: Linearization, mode: HyperparameterDraws) -> Iterator[Block]:
        """Yield the scales at `mode`, about their mean, as one column (point,) whose coefficient is near 1.

        With a coefficient for each visit, a model could raise them all and so replace its map by the pilot's.
        """
        (scales,) = self.get_draws(linearization, mode, SCALE_BLOCK)
        if scales.any():
            pairs = zip(scales - scales.mean(), self.components, strict=True)
            column = np.concatenate([scale * component.planet_flux for scale, component in pairs])
            yield Block(
                SCALE_BLOCK, Role.VARIATION, ("visit_scales",), column[:, None], None, np.eye(1), np.ones(1)
            )

    def _compute_weights(self, column: np.ndarray) -> np.ndarray:
        """Return each visit's inverse variance of the coefficient of `column` (point,), in white noise."""
        return np.array([
            np.var(column[visit.rows]) * np.sum((visit.error * visit.noise_candidates[0].scale) ** -2.0)
            for visit in self._visits
        ])  # fmt: skip


def _compute_scatter_probability(weights: np.ndarray) -> float:
    """Return the prior probability of a scatter among visits of these `weights` (visit,).

    It falls to 0 as one visit dominates. The others could not refute a scatter, so adding a poor visit would
    widen the result of a good one.
    """
    effective_count = weights.sum() ** 2 / np.sum(weights**2) if weights.any() else 1.0
    return float(np.clip(_PROBABILITY * (effective_count - 1), _MIN_PROBABILITY, _PROBABILITY))
