"""Each visit's own depth, hemisphere offset and eclipse time, and the tests of their agreement.

Two short runs of the sampler give them, under priors that are too wide to shrink a visit toward the others.
In the first each visit has its own uniform term and dipole, and in the second its own delay. They are
separate because an offset hotspot resembles a delay.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eclmap.fitting.linearization import Linearization, linearize_model
from eclmap.fitting.pilot import Pilot
from eclmap.fitting.records import AgreementTest, VisitEstimate, VisitSummary
from eclmap.fitting.variation import VisitVariations
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.maps.limits import is_detected
from eclmap.maps.peaks import locate_offsets
from eclmap.maps.summary import Estimate, summarize_draws
from eclmap.models.block import Block
from eclmap.models.components.base import VisitComponent
from eclmap.models.components.variation import DELAY_BLOCK, SCALE_BLOCK
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.parameter import PPM, Role
from eclmap.models.prior import GaussianPrior, MixturePrior
from eclmap.models.term import LinearTerm

_SWEEP_COUNT = 100
_DRAWS_PER_SWEEP = 12
_MAP_BLOCK = "own map"
_HARMONICS = [0, 3]  # the uniform term and the eastward dipole
_UNIFORM_STD = 10.0  # over the depth, or over the visit's scatter if that is larger
_DIPOLE_STD = 0.5  # over the depth: about that of a planet with a dark night side
_DELAY_STD = 2.0  # ingresses
_MAX_DELAY_ERROR = 0.5  # ingresses. The light curve is not linear in a delay that is known less well.
_ABSENT = MixturePrior(np.ones(1), np.zeros(1))
_WEIGHT_ITERATION_COUNT = 20


@dataclass(frozen=True)
class _GivenTerms(VisitComponent):
    """Replaces a visit's `Variation`."""

    given_terms: list[LinearTerm]

    def build_terms(self) -> Iterator[LinearTerm]:
        return iter(self.given_terms)


def summarize_visits(
    pilot: Pilot,
    linearization: Linearization,
    draws: HyperparameterDraws,
    estimates: tuple[Estimate, ...],
    rng: np.random.Generator,
) -> VisitSummary:
    """Return the rows of `visit_summary`, from the pilot's `draws` and the smooth map's `estimates`."""
    indices = pilot.eclipse_visit_indices
    visits = [pilot.visits[index].data.index for index in indices]
    cycles = _find_cycles(pilot)[indices]
    shared_times = _compute_eclipse_times(pilot, cycles, _get_orbit_changes(pilot, linearization, draws))
    ephemeris = np.median(shared_times, axis=0)
    if pilot.variations is None:
        # At most one visit has an eclipse, and its values are the shared ones.
        shared = [row for row in estimates if row.quantity in ("depth", "hemisphere_offset")]
        if is_detected(shared[0]) and visits:
            shared += _summarize_times(pilot, shared_times[:, 0], ephemeris[0])
        return VisitSummary(tuple(row for visit in visits for row in _build_rows(visit, shared)))

    map_model, delay_model = _build_own_models(pilot, pilot.variations, linearization)
    map_draws, delay_draws = (
        model.create_sampler(rng).sample(_SWEEP_COUNT, _DRAWS_PER_SWEEP) for model in (map_model, delay_model)
    )
    delays = pilot.variations.get_draws(delay_model, delay_draws, DELAY_BLOCK)[:, indices] / SECONDS_PER_DAY
    times = delays + _compute_eclipse_times(
        pilot, cycles, _get_orbit_changes(pilot, delay_model, delay_draws)
    )
    is_timed = np.zeros(len(indices), dtype=bool)
    max_time_error = _MAX_DELAY_ERROR * compute_contacts(pilot.basis.orbit).ingress_duration
    depths = np.empty_like(times)
    rows: list[VisitEstimate] = []
    for column, maps in enumerate(_draw_own_maps(pilot, pilot.variations, map_model, map_draws, rng)):
        depths[:, column] = pilot.compute_depths(maps) / PPM
        visit_estimates = [
            summarize_draws("depth", depths[:, column] * pilot.get_dilution_factors(len(maps)))
        ]
        if is_detected(visit_estimates[0]):
            offset, _ = locate_offsets(maps, SMOOTH.build_maps(pilot.basis), SMOOTH.degree)
            visit_estimates.append(summarize_draws("hemisphere_offset", *offset))
            is_timed[column] = times[:, column].std() < max_time_error
        if is_timed[column]:
            visit_estimates += _summarize_times(pilot, times[:, column], ephemeris[column])
        rows += _build_rows(visits[column], visit_estimates)
    timed_visits = np.compress(is_timed, visits).tolist()
    return VisitSummary(
        tuple(rows),
        depth_test=compute_agreement(visits, depths),
        time_test=_compute_time_agreement(pilot, timed_visits, cycles[is_timed], times[:, is_timed]),
    )


def compute_agreement(visits: list[int], draws: np.ndarray, trend: np.ndarray | None = None) -> AgreementTest:
    """Return the χ² test that the values of `visits`, with these `draws` (draw, visit), are equal.

    Their errors are independent apart from a common one, which cancels. A `trend` (visit,) is a further
    pattern of differences that is allowed, with a standard normal amplitude.
    """
    # A visit's variance about the weighted mean is its own variance less that of the mean.
    variances = draws.var(axis=0)
    for _ in range(_WEIGHT_ITERATION_COUNT):
        deviations = draws - np.average(draws, axis=1, weights=1 / variances)[:, None]
        variances = deviations.var(axis=0) + 1 / np.sum(1 / variances)
    weights = 1 / variances
    residuals = draws.mean(axis=0) - np.average(draws.mean(axis=0), weights=weights)
    amplitude = 0.0
    if trend is not None:
        trend = trend - np.average(trend, weights=weights)
        amplitude = weights @ (trend * residuals) / (1 + weights @ trend**2)
        residuals = residuals - amplitude * trend
    chi2 = float(weights @ residuals**2 + amplitude**2)
    outlier = visits[np.argmax(weights * residuals**2)]
    return AgreementTest(chi2, len(visits) - 1, outlier)


def _compute_time_agreement(
    pilot: Pilot, visits: list[int], cycles: np.ndarray, times: np.ndarray
) -> AgreementTest | None:
    """Test the `times` (draw, visit) against a linear ephemeris, whose period has its prior."""
    if len(visits) < 2:
        return None
    period = pilot.orbit.stated.period
    period_std = 0.0
    if "period" in pilot.orbit.names:
        prior_rows = pilot.prior.orbit_prior_rows
        factor = np.linalg.inv(prior_rows[:, :-1])[pilot.orbit.names.index("period")]
        period += factor @ prior_rows[:, -1]
        period_std = float(np.linalg.norm(factor))
    return compute_agreement(visits, times - cycles * period, cycles * period_std)


def _build_own_models(
    pilot: Pilot, variations: VisitVariations, linearization: Linearization
) -> tuple[Linearization, Linearization]:
    """Return the pilot's linearization with each visit's own map, and with its own delay."""
    if not variations.has_terms:
        pilot.update_variation_columns(variations)
    depth = pilot.map_prior.depth
    delay_prior = GaussianPrior(
        _DELAY_STD * SECONDS_PER_DAY * compute_contacts(pilot.basis.orbit).ingress_duration
    )
    visits = []
    delay_terms = []
    for visit, component in zip(pilot.visits, variations.components, strict=True):
        columns = pilot.basis.design[np.ix_(pilot.basis.get_rows(pilot.points[visit.rows]), _HARMONICS)]
        block = Block(_MAP_BLOCK, Role.VARIATION, ("c0", "y1_1"), columns, visit.data.index)
        stds = [_UNIFORM_STD * max(depth, visit.flux.std()), _DIPOLE_STD * depth]
        scale = component.build_scale_term()
        delay = component.build_delay_term()
        terms = [scale, delay, LinearTerm(block, MixturePrior(np.ones(1), np.square(stds)))]
        visits.append(replace(visit, components=[*visit.components[:-1], _GivenTerms(visit.data, terms)]))
        delay_terms.append([
            *visits[-1].terms[: -len(terms)],
            scale,
            LinearTerm(delay.block, delay_prior),
            LinearTerm(block, _ABSENT),
        ])  # fmt: skip
    map_model = linearize_model(visits, linearization.shared_terms, pilot.signal, np.zeros(len(pilot.signal)))
    return map_model, map_model.with_visit_priors(delay_terms)


def _draw_own_maps(
    pilot: Pilot,
    variations: VisitVariations,
    model: Linearization,
    draws: HyperparameterDraws,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield the maps (draw, harmonic) of each visit that has an eclipse."""
    shared_maps = pilot.draw_shared_maps(model, draws, rng)
    scales = variations.get_draws(model, draws, SCALE_BLOCK)
    for index in pilot.eclipse_visit_indices:
        maps = shared_maps + scales[:, index, None] * pilot.harmonics
        maps[:, _HARMONICS] += model.get_visit_draws(draws, index)[_MAP_BLOCK].coefficients
        yield maps


def _find_cycles(pilot: Pilot) -> np.ndarray:
    """Return each visit's count of periods since the epoch's eclipse. Of several eclipses, the middle one."""
    orbit = pilot.orbit.stated.with_epoch(0.0)
    cycles = np.round((pilot.days_since_epoch - orbit.mid_eclipse) / orbit.period)
    occulted = 1 - pilot.visible_fraction
    middle_rows = [
        visit.rows.start + np.searchsorted(totals := np.abs(occulted[visit.rows]).cumsum(), totals[-1] / 2)
        for visit in pilot.visits
    ]
    return cycles[middle_rows]


def _get_orbit_changes(pilot: Pilot, model: Linearization, draws: HyperparameterDraws) -> np.ndarray:
    if not pilot.orbit.names:
        return np.empty((len(draws.shared_coefficients), 0))
    return model.get_shared_draws(draws)["orbit"].coefficients


def _compute_eclipse_times(pilot: Pilot, cycles: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return the days (draw, cycle) since the stated epoch, to first order in `changes` (draw, name)."""
    orbit = pilot.orbit
    steps = 1e-3 * np.sqrt(np.diag(orbit.covariances[0]))
    central, *shifted = (
        orbit.compute_eclipse_times(point, cycles)
        for point in (orbit.center, *(orbit.center + np.diag(steps)))
    )
    return central + (changes - orbit.center) / steps @ (np.reshape(shifted, (-1, len(cycles))) - central)


def _summarize_times(pilot: Pilot, times: np.ndarray, ephemeris: float) -> list[Estimate]:
    """Return the rows of one eclipse. Its `times` (draw,) and `ephemeris` are days since the stated epoch."""
    return [
        summarize_draws("t_eclipse", pilot.orbit.stated.epoch + times),
        summarize_draws("eclipse_delay", SECONDS_PER_DAY * (times - ephemeris)),
    ]


def _build_rows(visit: int, estimates: list[Estimate]) -> list[VisitEstimate]:
    return [
        VisitEstimate(visit, row.quantity, row.median, row.low, row.high)
        for row in estimates
        if np.isfinite(row.median)
    ]
