"""The pilot: the smooth map, fitted jointly with the systematics, the noise, the star and the orbit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eclmap.fitting.iteration import CONTACT_TOLERANCE, IterativeFit
from eclmap.fitting.linearization import Linearization, linearize_model
from eclmap.fitting.records import TermEstimate, TransitDepth
from eclmap.fitting.residual_search import prune_candidates
from eclmap.fitting.transit import fit_orbit_prior
from eclmap.fitting.variation import VisitVariations, find_eclipse_visits
from eclmap.fitting.visits import build_visit_fits, find_contact_masks
from eclmap.geometry import MAX_LMAX
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.design import integrate_design_matrix
from eclmap.geometry.orbit import SECONDS_PER_DAY, Orbit
from eclmap.inference.samplers.chains import Quantities
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.models.basis import Basis, VisitDelays, build_basis, get_point_delays
from eclmap.models.block import Block
from eclmap.models.components import SHARED_COMPONENTS
from eclmap.models.components.base import VisitComponent
from eclmap.models.components.variation import SCALE_BLOCK, WhiteLightDelay
from eclmap.models.maps.smooth import SMOOTH, MapPrior
from eclmap.models.orbit import UncertainOrbit
from eclmap.models.parameter import Role
from eclmap.models.prior import FlatPrior
from eclmap.models.term import LinearTerm
from eclmap.observation.observation import Observation
from eclmap.study.schema import Study

_INITIAL_DEPTH_FRACTION = 0.2  # of rp_rs²: a planet about half as hot as its star, in the infrared
_MIN_DELAY_STEP = 0.01  # of an ingress. If no delay would move by more, the basis stays.
_MAX_UNINTEGRATED_EXPOSURE = 0.08  # of an ingress. A shorter one changes a derivative by under 3%.
_DERIVATIVE_DEGREE = 5  # of the map whose light curve is differentiated. Higher degrees add under 1%.


@dataclass(frozen=True)
class WhiteLightPrior:
    """What is known before a channel is fitted, from the study, any transits and any white-light fit."""

    orbit: UncertainOrbit
    orbit_prior_rows: np.ndarray  # as in ChannelProblem
    transit_terms: tuple[TermEstimate, ...]
    convergence_failures: tuple[str, ...]  # the messages of the transit and white-light fits
    transit_depths: tuple[TransitDepth, ...] = ()
    # The result of each component's `summarize_white_light`, by its visit's index and its type.
    component_summaries: dict[tuple[int, type[VisitComponent]], Any] = field(default_factory=dict)

    @property
    def delays(self) -> VisitDelays:
        """The visits' delays about which the white-light fits ended."""
        delays = {
            index: summary.delay / SECONDS_PER_DAY
            for (index, _), summary in self.component_summaries.items()
            if isinstance(summary, WhiteLightDelay)
        }
        return _replace_delays((), delays)


def build_observed_basis(
    study: Study, observation: Observation, orbit: Orbit, delays: VisitDelays = ()
) -> Basis:
    """Return the basis of `orbit` at every time outside transit that has data in some channel."""
    points = np.flatnonzero(observation.has_data_outside_transit)
    days_since_epoch = observation.days_since_epoch[points] - (orbit.epoch - study.orbit.epoch)
    days_since_epoch -= get_point_delays(delays, observation.visit[points])
    return build_basis(orbit, points, days_since_epoch, observation.exposure[points], MAX_LMAX)


def build_initial_prior(study: Study, observation: Observation) -> WhiteLightPrior:
    """Return the prior from `study` and from any transits in `observation`, which has one channel."""
    orbit, terms, convergence_failures, depths = fit_orbit_prior(study, observation)
    return WhiteLightPrior(orbit, orbit.build_core_prior_rows(), terms, convergence_failures, depths)


class Pilot(IterativeFit):
    """The fit of an `observation` of one channel.

    If it `is_white_light` it searches for the orbit and the jumps. Otherwise it takes them from `prior`.
    """

    def __init__(
        self,
        study: Study,
        observation: Observation,
        prior: WhiteLightPrior,
        is_white_light: bool,
        basis: Basis | None = None,
    ) -> None:
        self.study = study
        self.observation = observation
        self.prior = prior
        self.points = np.flatnonzero(observation.used(0))
        super().__init__(build_visit_fits(study, observation, self.points), prior.orbit)
        self.delays = prior.delays
        self.basis = basis or build_observed_basis(
            study, observation, self.orbit.apply_changes(self.orbit.center), self.delays
        )
        self.eclipse_visit_indices = find_eclipse_visits(self.visits, self.visible_fraction)
        self.variations = (
            VisitVariations(self.visits, study.fit) if len(self.eclipse_visit_indices) > 1 else None
        )
        for visit in () if is_white_light else self.visits:
            visit.components = [
                component.apply_white_light(
                    prior.component_summaries.get((visit.data.index, type(component)))
                )
                for component in visit.components
            ]
        visit_data = [visit.data for visit in self.visits]
        self.shared_components = [
            component
            for component_class in SHARED_COMPONENTS
            if (component := component_class.from_visits(study, visit_data))
        ]
        self._depth = _INITIAL_DEPTH_FRACTION * study.orbit.rp_rs**2
        self.map_prior = MapPrior.from_basis(self.basis, self._depth, self._estimate_noise_std())
        self.harmonics = self._depth * np.eye(self.basis.design.shape[1])[0]  # the linearization's map
        self._gains: np.ndarray | float = 1.0  # (point,) the scale of the planet's flux in each visit
        self._moves_delays = is_white_light
        self._moves_orbit = is_white_light and bool(self.orbit.names)
        self._is_eclipse_located = not self._moves_orbit

    @property
    def visible_fraction(self) -> np.ndarray:
        """The part (point,) of the planet's disc that is not eclipsed."""
        return self.basis.design[self.basis.get_rows(self.points), 0]

    @property
    def transit_depth(self) -> TransitDepth | None:
        """The depth of this instrument's transits, if they were fitted with a dilution."""
        instrument = self.observation.instrument[self.visits[0].data.index]
        depths = self.prior.transit_depths
        return next(
            (depth for depth in depths if depth.instrument == instrument and depth.infers_dilution), None
        )

    def get_dilution_factors(self, draw_count: int) -> np.ndarray:
        """Return `draw_count` draws of 1 + dilution, which always start with the same one."""
        return 1 + np.resize(self.transit_depth.dilutions if self.transit_depth else 0.0, draw_count)

    def iterate_with_fixed_seed(self) -> Linearization:
        """Iterate until converged. The result of this search must not depend on the study's seed."""
        return self.iterate_until_converged(np.random.default_rng(0))

    def draw_maps(
        self, linearization: Linearization, draws: HyperparameterDraws, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Return the harmonics (draw, harmonic) of `draws`, as the mean over the visits.

        `rng` draws what the data do not show: the null space, and the factors of `draw_flux_factors`.
        """
        maps = self.draw_shared_maps(linearization, draws, rng)
        if self.variations and self.variations.has_scales:
            scales = self.variations.get_draws(linearization, draws, SCALE_BLOCK)
            maps += scales.mean(axis=1, keepdims=True) * self.harmonics
        return maps * self.draw_flux_factors(linearization, draws, rng)[:, None] if rng else maps

    def draw_flux_factors(
        self, linearization: Linearization, draws: HyperparameterDraws, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the ratio (draw,) of the planet's reported flux to the visits' mean observed flux."""
        factors = self.get_dilution_factors(len(draws.shared_coefficients))
        if self.variations and self.variations.has_scales:
            factors *= rng.lognormal(0.0, self.variations.draw_mean_scale_stds(linearization, draws))
        return factors

    def draw_shared_maps(
        self, linearization: Linearization, draws: HyperparameterDraws, rng: np.random.Generator | None
    ) -> np.ndarray:
        """Return the harmonics (draw, harmonic) of the shared terms. `rng` draws the null space."""
        shared_draws = linearization.get_shared_draws(draws)
        map_draws = shared_draws["map"]
        maps = self.map_prior.draw_harmonics(map_draws.mixture_indices, map_draws.coefficients, rng)
        maps[:, 0] = shared_draws["uniform"].coefficients[:, 0]
        return maps

    def get_quantities(
        self, linearization: Linearization, draws: HyperparameterDraws, maps: np.ndarray
    ) -> Quantities:
        """Return the draws by which convergence is assessed: the depth, the dipole and any fitted orbit."""
        quantities = {"depth": self.compute_depths(maps)}
        quantities |= dict(zip(SMOOTH.parameters[1:4], maps[:, 1:4].T, strict=True))
        return quantities | (self.get_orbit_quantities(linearization, draws) if self._moves_orbit else {})

    def compute_time_derivative(self) -> np.ndarray:
        """Return the derivative (point,) of the planet's flux by the eclipse's time, in days."""
        step = 1e-4 * compute_contacts(self.basis.orbit).ingress_duration
        days_since_epoch = self.days_since_epoch - self._get_point_delays()
        delayed, current = (
            self.orbit.compute_flux(self.orbit.center, days_since_epoch - delay, self._compute_planet_flux)
            for delay in (step, 0.0)
        )
        return (delayed - current) / step

    def compute_depths(self, maps: np.ndarray) -> np.ndarray:
        """Return the depth (draw,) of `maps` (draw, harmonic), over the star's flux."""
        return (
            maps @ SMOOTH.compute_unocculted_flux(self.basis, np.zeros(1), SMOOTH.build_maps(self.basis))[0]
        )

    def update_variation_columns(self, variations: VisitVariations) -> None:
        """Give `variations` the light curve of the current map."""
        planet_flux = (self.basis.design @ self.harmonics)[self.basis.get_rows(self.points)]
        variations.update_columns(
            planet_flux, self.compute_time_derivative(), self.visible_fraction, self._get_point_delays()
        )

    def _linearize_model(self) -> Linearization:
        if self.variations and self.variations.has_terms:
            self.update_variation_columns(self.variations)
        rows = self.basis.get_rows(self.points)
        terms = [
            LinearTerm(Block("uniform", Role.PLANET, ("c0",), self.basis.design[rows, :1]), FlatPrior()),
            self.map_prior.build_term(self.basis, rows),
            *(term for component in self.shared_components for term in component.terms),
        ]
        # The first iteration has no map, whose light curve the orbit's columns differentiate.
        if self.history.iteration_count:
            terms += self.orbit.build_terms(
                self.days_since_epoch - self._get_point_delays(), self._compute_planet_flux
            )
        return linearize_model(self.visits, terms, self.signal, np.zeros(len(rows)))

    def _update_signal(
        self, iteration: int, linearization: Linearization, draws: HyperparameterDraws
    ) -> tuple[float, Quantities]:
        self.signal = linearization.compute_signal(draws)
        maps = self.draw_maps(linearization, draws)
        self.harmonics = maps.mean(axis=0)
        self._depth = self.compute_depths(maps).mean()
        contact_shift = 0.0 if iteration else np.inf
        previous_orbit = self.orbit
        previous_delays = self.delays
        if iteration and self._moves_orbit:
            contact_shift = self._step_orbit(linearization, draws)
        # The first iteration's light curve is a guess, so its scales and delays mean nothing.
        if iteration and self.variations and self.variations.has_terms:
            contact_shift = max(contact_shift, self._step_variations(self.variations, linearization, draws))
        if self.orbit is not previous_orbit or self.delays != previous_delays:
            self._update_geometry()
        return contact_shift, self.get_quantities(linearization, draws, maps)

    def _step_variations(
        self, variations: VisitVariations, linearization: Linearization, draws: HyperparameterDraws
    ) -> float:
        """Move the scales and delays to their means in `draws`. Return the delays' step, in ingresses."""
        self._gains = variations.estimate_gains(linearization, draws)
        delays, step = variations.estimate_delays(linearization, draws)
        step /= compute_contacts(self.basis.orbit).ingress_duration
        if not self._moves_delays or step < _MIN_DELAY_STEP:
            return 0.0
        self.delays = _replace_delays(self.delays, delays)
        return step

    def _finish_iteration(self, is_orbit_final: bool) -> None:
        noise_std = self._estimate_noise_std()
        # The depth's approximate σ keeps the prior of an undetected planet from collapsing.
        depth = float(np.hypot(self._depth, 4 * noise_std / np.sqrt(len(self.points))))
        self.map_prior = MapPrior.from_basis(self.basis, depth, noise_std)
        self._is_eclipse_located |= is_orbit_final
        # Correlated noise would absorb a mistimed eclipse, and the orbit would then never move.
        for visit in () if self._is_eclipse_located else self.visits:
            if visit.error_mode is None and visit.noise_grid:
                visit.noise_candidates = visit.noise_grid.candidates[:1]

    def _has_converged(
        self, linearization: Linearization, contact_shift: float, rng: np.random.Generator
    ) -> bool:
        return contact_shift < CONTACT_TOLERANCE and not prune_candidates(self.visits, linearization, rng)

    def _finish_search(self, linearization: Linearization, draws: HyperparameterDraws) -> None:
        for index, visit in enumerate(self.visits):
            visit_draws = linearization.get_visit_draws(draws, index)
            visit.components = [component.recenter_grid(visit_draws) for component in visit.components]

    def _get_point_delays(self) -> np.ndarray:
        return get_point_delays(self.delays, self.observation.visit[self.points])

    def _compute_planet_flux(self, orbit: Orbit, days_since_epoch: np.ndarray) -> np.ndarray:
        """Return the current map's light curve on `orbit`, truncated at _DERIVATIVE_DEGREE."""
        exposure = self.observation.exposure[self.points]
        if exposure.max() < _MAX_UNINTEGRATED_EXPOSURE * compute_contacts(self.study.orbit).ingress_duration:
            exposure = np.zeros(len(exposure))
        design = integrate_design_matrix(orbit, days_since_epoch, exposure, _DERIVATIVE_DEGREE)
        return self._gains * (design @ self.harmonics[: design.shape[1]])

    def _estimate_noise_std(self) -> float:
        """Return the uniform σ that gives the points their total weight."""
        errors = np.concatenate([visit.error * visit.noise_candidates[0].scale for visit in self.visits])
        return float(np.mean(errors**-2.0) ** -0.5)

    def _update_geometry(self) -> None:
        orbit = self.orbit.apply_changes(self.orbit.center)
        del self.basis  # so that two design matrices are never in memory together
        self.basis = build_observed_basis(self.study, self.observation, orbit, self.delays)
        delays = self._get_point_delays()
        for visit in self.visits:
            days_since_epoch = visit.data.days_since_epoch - (orbit.epoch - self.study.orbit.epoch)
            days_since_epoch -= delays[visit.rows]
            visit.contact_mask, visit.unresolved_mask = find_contact_masks(orbit, days_since_epoch)


def _replace_delays(delays: VisitDelays, changes: dict[int, float]) -> VisitDelays:
    """Return `delays` with the `changes`, which are by visit index. It is empty if all are 0."""
    merged = {index: delay for index, delay in (dict(enumerate(delays)) | changes).items() if delay}
    return tuple(merged.get(index, 0.0) for index in range(max(merged, default=-1) + 1))
