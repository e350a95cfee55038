"""The fit of the orbit to the transits in the data, with the pilot's systematics and noise.

The result is the orbit's prior in every later fit. Transit points enter none of those, and no score.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eclmap.fitting.convergence import describe_convergence_failures
from eclmap.fitting.iteration import CONTACT_TOLERANCE, IterativeFit
from eclmap.fitting.linearization import Linearization, linearize_model
from eclmap.fitting.records import TermEstimate, TransitDepth, summarize_term
from eclmap.fitting.visits import VisitFit, build_visit_fits, split_by_instrument
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.geometry.transit import compute_occulted_starlight
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.chains import Quantities, sample_chains
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.models.components import create_visit_components
from eclmap.models.components.base import DrawsByBlock
from eclmap.models.components.spots import SpotCrossings
from eclmap.models.components.transit_shape import DEPTH_BLOCK, DEPTH_STD, TYPICAL_FRACTIONS, TransitShape
from eclmap.models.orbit import ORBIT_VALUES, UncertainOrbit
from eclmap.models.orbit_prior import build_uncertain_orbit
from eclmap.observation.observation import Observation
from eclmap.study.schema import Study

_MIN_POINTS = 10  # both in a transit and outside it
# A depth outside this range of multiples of the orbit's means that there is no transit, as after its removal.
_DEPTH_RATIO_RANGE = (0.5, 1.7)
_DRAW_COUNT = 4000
_CHAIN_REMEDY = "Mask spot crossings or the transit, or state the visit's ramp and jumps."


class TransitResult(NamedTuple):
    """The orbit's prior, and what else the fitted transits give."""

    orbit: UncertainOrbit
    terms: tuple[TermEstimate, ...] = ()  # each instrument's limb darkening
    convergence_failures: tuple[str, ...] = ()
    depths: tuple[TransitDepth, ...] = ()


def fit_orbit_prior(study: Study, observation: Observation) -> TransitResult:
    """Fit each instrument's transits in turn. `observation` has one channel, or is white light."""
    sigmas = {name: getattr(study.sigma, name) for name in (*ORBIT_VALUES, "ecc")}
    days = observation.days_since_epoch
    instrument_windows = [
        windows
        for instrument in split_by_instrument(observation)
        if (windows := list(_find_transit_windows(study, instrument)))
    ]
    transit_times = [days[points].mean() for windows in instrument_windows for points in windows]
    orbit = build_uncertain_orbit(
        study.orbit, sigmas, study.sigma.a_rs_inc_correlation, days[observation.has_data], transit_times
    )
    radius_std = (
        float(np.sqrt(np.diag(orbit.covariances[0]) @ np.equal(orbit.names, "rp_rs"))) if orbit.names else 0.0
    )
    result = TransitResult(orbit)
    for windows in instrument_windows if orbit.names else ():
        new = _TransitFit(study, observation, windows, result.orbit).sample_posterior(radius_std)
        result = TransitResult(
            new.orbit,
            result.terms + new.terms,
            result.convergence_failures + new.convergence_failures,
            result.depths + new.depths,
        )
    return result._replace(orbit=result.orbit.with_timing_tail()) if result.terms else result


def _find_transit_windows(study: Study, observation: Observation) -> Iterator[np.ndarray]:
    """Yield the points of each detected transit, with its duration again on either side, but no eclipse."""
    orbit = study.orbit.with_epoch(0.0)
    contacts = compute_contacts(study.orbit)
    duration = orbit.period - contacts.transit_start + contacts.transit_end
    days = observation.days_since_epoch
    cycle, phase_days = np.divmod(days - orbit.mid_transit + orbit.period / 2, orbit.period)
    is_near = np.abs(phase_days - orbit.period / 2) < min(1.5 * duration, orbit.period / 5)
    points = np.flatnonzero(
        is_near & np.isfinite(observation.flux[0]) & ~observation.masked & study.fit.infer
    )
    breaks = np.flatnonzero(np.diff(cycle[points]) + np.abs(np.diff(observation.visit[points])) != 0) + 1
    for window in np.split(points, breaks):
        occulted = (
            compute_occulted_starlight(orbit, days[window], observation.exposure[window]) @ TYPICAL_FRACTIONS
        )
        if min(np.sum(occulted > 0), np.sum(occulted == 0)) >= _MIN_POINTS:
            time = days[window] - days[window].mean()
            design = np.column_stack([time**0, time, -occulted])
            level, _, depth = np.linalg.lstsq(design, observation.flux[0, window])[0]
            if _DEPTH_RATIO_RANGE[0] < depth / level < _DEPTH_RATIO_RANGE[1]:
                yield window


class _TransitFit(IterativeFit):
    """One instrument's transits. Each of `windows` is a separate visit, and all share the limb darkening."""

    def __init__(
        self, study: Study, observation: Observation, windows: list[np.ndarray], orbit: UncertainOrbit
    ) -> None:
        super().__init__([build_visit_fits(study, observation, window)[0] for window in windows], orbit)
        self._exposure = observation.exposure[np.concatenate(windows)]
        self._fractions = TYPICAL_FRACTIONS
        self._depth_factor = 1.0
        self._instrument = observation.instrument[self.visits[0].data.index]
        self._infers_dilution = all(
            study.visits[section].dilution is None
            for section, instrument in zip(observation.sections, observation.instrument, strict=True)
            if instrument == self._instrument
        )
        self._shape = self._build_shape(np.zeros(len(self.signal)))
        self.signal = self._shape.signal
        start = 0
        for visit in self.visits:
            visit.rows = slice(start, start + len(visit.flux))
            start = visit.rows.stop
            _adapt_to_transit(visit, study.orbit, self.signal[visit.rows])

    def sample_posterior(self, radius_std: float) -> TransitResult:
        """Return the result of these transits. `radius_std` is the σ of the study's `rp_rs`."""
        rng = np.random.default_rng(0)
        linearization = self.iterate_until_converged(rng)
        chains = sample_chains(
            linearization.create_sampler(rng, CHAIN_COUNT),
            _DRAW_COUNT,
            lambda draws: self.get_orbit_quantities(linearization, self._merge_radius(linearization, draws)),
        )
        first_visit = self.visits[0].data.index
        subject = f"The transit fit of visit {first_visit}"
        failures = describe_convergence_failures(subject, self.history, chains, _CHAIN_REMEDY)
        shared_draws = linearization.get_shared_draws(self._merge_radius(linearization, chains.draws))
        terms = [summarize_term(first_visit, *row) for row in self._shape.summarize_draws(shared_draws)]
        orbit = self.orbit.with_transit_posterior(shared_draws["orbit"].coefficients)
        return TransitResult(
            orbit, tuple(terms), failures, (self._summarize_depth(shared_draws, radius_std, rng),)
        )

    def _merge_radius(self, linearization: Linearization, draws: HyperparameterDraws) -> HyperparameterDraws:
        """Return `draws` with the error of a wrong catalogue radius added to the orbit's change of radius."""
        coefficients = draws.shared_coefficients.copy()
        radius_errors = linearization.get_shared_draws(draws)[DEPTH_BLOCK].coefficients[:, 1:]
        coefficients[:, linearization.shared_inputs[-1].columns] += (
            radius_errors * self._get_radius_direction()
        )
        return replace(draws, shared_coefficients=coefficients)

    def _get_radius_direction(self) -> np.ndarray:
        """Return the orbit's changes (name,) that add the study's radius. They are 0 if it is exact."""
        return self.orbit.stated.rp_rs * np.equal(self.orbit.names, "rp_rs")

    def _summarize_depth(
        self, draws: DrawsByBlock, radius_std: float, rng: np.random.Generator
    ) -> TransitDepth:
        stated_radius = self.orbit.stated.rp_rs
        is_radius = np.equal(self.orbit.names, "rp_rs")
        radii = stated_radius + draws["orbit"].coefficients @ is_radius
        center = stated_radius + self.orbit.center @ is_radius
        # The data determine the linear model's depth. A dilution is the true radius's depth over that one.
        depths = 1 + draws[DEPTH_BLOCK].coefficients[:, 0] + 2 * self._depth_factor * (radii / center - 1)
        apparent_radii = center * np.sqrt(depths)
        dilutions = np.where(self._shape.find_diluted_draws(draws), (radii / apparent_radii) ** 2 - 1, 0.0)
        order = rng.permutation(len(radii))
        return TransitDepth(
            instrument=self._instrument,
            visit=self.visits[0].data.index,
            stated_radius=stated_radius,
            stated_std=radius_std,
            apparent_radius=float(np.median(apparent_radii)),
            apparent_std=float(np.hypot(apparent_radii.std(), center * DEPTH_STD / 2)),
            infers_dilution=self._infers_dilution,
            dilutions=dilutions[order],
            radius_changes=radii[order] - stated_radius,
        )

    def _linearize_model(self) -> Linearization:
        (orbit_term,) = self.orbit.build_terms(self.days_since_epoch, self._compute_flux)
        self._shape = self._build_shape(orbit_term.block.columns @ self._get_radius_direction())
        terms = [*self._shape.terms, orbit_term]
        return linearize_model(self.visits, terms, self.signal, self._shape.signal)

    def _update_signal(
        self, iteration: int, linearization: Linearization, draws: HyperparameterDraws
    ) -> tuple[float, Quantities]:
        self.signal = self._shape.signal + linearization.compute_signal(draws)
        shared_draws = linearization.get_shared_draws(draws)
        self._fractions = self._shape.estimate_fractions(shared_draws)
        self._depth_factor = 1 + float(shared_draws[DEPTH_BLOCK].coefficients[:, 0].mean())
        draws = self._merge_radius(linearization, draws)
        return self._step_orbit(linearization, draws), self.get_orbit_quantities(linearization, draws)

    def _has_converged(
        self, linearization: Linearization, contact_shift: float, rng: np.random.Generator
    ) -> bool:
        return contact_shift < CONTACT_TOLERANCE / 4

    def _build_shape(self, radius_column: np.ndarray) -> TransitShape:
        occulted = self.orbit.compute_flux(self.orbit.center, self.days_since_epoch, self._compute_occulted)
        return TransitShape(
            occulted, self._fractions, self._depth_factor, radius_column, self._infers_dilution
        )

    def _compute_occulted(self, orbit: Orbit, days_since_epoch: np.ndarray) -> np.ndarray:
        return compute_occulted_starlight(orbit, days_since_epoch, self._exposure)

    def _compute_flux(self, orbit: Orbit, days_since_epoch: np.ndarray) -> np.ndarray:
        return -self._depth_factor * self._compute_occulted(orbit, days_since_epoch) @ self._fractions


def _adapt_to_transit(visit: VisitFit, orbit: Orbit, signal: np.ndarray) -> None:
    """Give `visit` the components and the contact masks for a window around the transit `signal`."""
    data = visit.data
    is_near_start = data.time[0] - data.span[0] < np.ptp(data.time)
    # The baseline is always inferred, since here it includes the planet's phase curve.
    settings = replace(data.settings, baseline=None, ramp=data.settings.ramp if is_near_start else False)
    visit.data = replace(data, span=(float(data.time[0]), float(data.time[-1])), settings=settings)
    depth = orbit.rp_rs**2
    shape = -signal / depth
    spots = SpotCrossings(visit.data, shape, depth, compute_contacts(orbit).ingress_duration)
    visit.components = [*create_visit_components(visit.data), spots]
    visit.contact_mask = shape > 0
    visit.unresolved_mask = np.convolve((shape > 0) & (shape < 0.7 * shape.max()), np.ones(5), "same") > 0
