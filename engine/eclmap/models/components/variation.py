"""Visits that differ: a scale on the planet's flux, and a delay of its light curve, in each visit.

Each has a hierarchical prior: a normal whose width, which may be 0, is common to all visits. With a width of
its own for each visit, two visits that agree by chance would determine the shared value.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from eclmap.models.block import Block
from eclmap.models.components.base import DrawsByBlock, ParameterDraws, VisitComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.parameter import Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm

SCALE_BLOCK = "flux scale"
DELAY_BLOCK = "delay"
DEPTH_SCATTER = Parameter(
    "depth_scatter",
    Role.VARIATION,
    "%",
    "scatter of the depth between visits",
    "a scatter of {median:.2g}% in the visits' depths",
)
TIME_SCATTER = Parameter(
    "time_scatter",
    Role.VARIATION,
    "s",
    "scatter of the eclipse's time between visits",
    "a scatter of {value} in the eclipses' times",
)
_SCALE_WIDTHS = np.geomspace(0.005, 0.5, 11)
_DELAY_WIDTHS = np.geomspace(3.0, 300.0, 11)  # seconds
_WIDTH_RATIO = _SCALE_WIDTHS[1] / _SCALE_WIDTHS[0]  # of both grids
_PRIOR_FRACTION = 0.02  # of a channel's prior on the delays' width. The rest is white light's posterior.


@dataclass(frozen=True)
class WhiteLightDelay:
    """A visit's `Variation.delay` in white light, and the posterior (mixture,) of the delays' width."""

    delay: float
    weights: np.ndarray


@dataclass(frozen=True)
class Variation(VisitComponent):
    """The visit's planet flux is (1 + scale) × P(t − delay), for the shared light curve P.

    The pilot evaluates P, and every shared column, at t − `delay`, so the model is exact there however large
    a part of an ingress the delay is.
    """

    ORDER = 200
    PARAMETERS = (DEPTH_SCATTER, TIME_SCATTER)

    variable_depth: bool | None  # the study's keys
    variable_time: bool | None
    depth_probability: float = 0.5  # the prior probability of a nonzero width, where the key is None
    time_probability: float = 0.5
    delay: float = 0.0  # seconds
    planet_flux: np.ndarray = field(default_factory=lambda: np.empty(0))  # (point,)
    time_derivative: np.ndarray = field(default_factory=lambda: np.empty(0))  # (point,) by the delay
    white_light_weights: np.ndarray | None = None

    @classmethod
    def from_visit(cls, visit: VisitData) -> None:
        """Only the pilot adds this component, since it has the planet's light curve."""

    def build_terms(self) -> Iterator[LinearTerm]:
        if self.variable_depth is not False:
            yield self.build_scale_term()
        if self.variable_time is not False:
            yield self.build_delay_term()

    def build_scale_term(self) -> LinearTerm:
        """Return the term of the scale, even if the study forbids it."""
        block = Block(SCALE_BLOCK, Role.VARIATION, ("scale",), self.planet_flux[:, None], self.visit.index)
        prior = _build_prior(_SCALE_WIDTHS, 1.0 if self.variable_depth else self.depth_probability)
        return LinearTerm(block, prior, is_stated=bool(self.variable_depth), is_tied=True)

    def build_delay_term(self) -> LinearTerm:
        """Return the term of the delay in seconds, even if the study forbids it."""
        columns = self.time_derivative[:, None]
        block = Block(DELAY_BLOCK, Role.VARIATION, ("delay",), columns, self.visit.index, origin=self.delay)
        prior = _build_prior(_DELAY_WIDTHS, 1.0 if self.variable_time else self.time_probability)
        if self.white_light_weights is not None:
            weights = _PRIOR_FRACTION * prior.weights + (1 - _PRIOR_FRACTION) * self.white_light_weights
            prior = replace(prior, weights=weights)
        return LinearTerm(block, prior, is_stated=bool(self.variable_time), is_tied=True)

    def draw_widths(self, draws: DrawsByBlock, block_name: str) -> np.ndarray:
        """Return the prior width (draw,) of the block `block_name` in `draws`, or 0 where it is absent."""
        (term,) = (term for term in self.terms if term.block.name == block_name)
        return np.sqrt(term.mixture.variances[draws[block_name].mixture_indices, 0])

    def summarize_scatter(self, draws: DrawsByBlock, rng: np.random.Generator) -> Iterator[ParameterDraws]:
        """Yield the rows of `systematics` for the widths, which are the same in every visit."""
        for term in self.terms:
            parameter, unit = (DEPTH_SCATTER, 0.01) if term.block.name == SCALE_BLOCK else (TIME_SCATTER, 1.0)
            widths = self.draw_widths(draws, term.block.name) / unit
            # Each width represents a whole cell of the grid.
            widths *= _WIDTH_RATIO ** rng.uniform(-0.5, 0.5, len(widths))
            yield ParameterDraws(parameter, np.where(widths > 0, widths, np.nan), term.is_stated)

    def summarize_white_light(self, draws: DrawsByBlock) -> WhiteLightDelay | None:
        if self.variable_time is False:
            return None
        counts = np.bincount(
            draws[DELAY_BLOCK].mixture_indices, minlength=len(self.terms[-1].mixture.weights)
        )
        return WhiteLightDelay(self.delay, counts / counts.sum())

    def apply_white_light(self, summary: WhiteLightDelay | None) -> Self:
        # A delay is the same at every wavelength, and white light measures it best.
        return replace(self, white_light_weights=summary.weights) if summary else self


def _build_prior(widths: np.ndarray, probability: float) -> MixturePrior:
    weights = np.append(1 - probability, np.full(len(widths), probability / len(widths)))
    variances = np.append(0.0, widths**2)[:, None]
    return MixturePrior(weights[weights > 0], variances[weights > 0])
