"""The relinearization loop of the pilot, the white-light fit and the transit fit."""

from abc import ABC, abstractmethod

import numpy as np

from eclmap.fitting.convergence import IterationHistory, OrbitStepper
from eclmap.fitting.linearization import Linearization
from eclmap.fitting.residual_search import prune_candidates, update_noise_and_outliers
from eclmap.fitting.visits import VisitFit
from eclmap.inference.samplers.chains import Quantities
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.models.orbit import UncertainOrbit

MAX_ITERATIONS = 36
_INITIAL_ORBIT_ITERATIONS = 12  # that the orbit is given to find the eclipse
CONTACT_TOLERANCE = 0.02  # of an ingress. The orbit is stable once an iteration moves the contacts by less.
_ORBIT_ITERATIONS = 6  # that the orbit is given to follow a change of the components
_SWEEP_COUNT = 60  # in each iteration


class IterativeFit(ABC):
    """A signal that is fitted together with the orbit and each visit's systematics, outliers and noise."""

    def __init__(self, visits: list[VisitFit], orbit: UncertainOrbit) -> None:
        self.visits = visits
        self.orbit = orbit
        self.days_since_epoch = np.concatenate([visit.data.days_since_epoch for visit in visits])
        self.signal = np.zeros(len(self.days_since_epoch))
        self.history = IterationHistory()
        self._stepper = OrbitStepper()

    def iterate_until_converged(self, rng: np.random.Generator) -> Linearization:
        """Relinearize until the outliers, the components and the orbit converge, for at most MAX_ITERATIONS.

        Return the final linearization, which has every plausible noise. `history` records the outcome.
        """
        deadline = _INITIAL_ORBIT_ITERATIONS  # from which no search waits for a stable orbit
        for iteration in range(MAX_ITERATIONS):
            linearization = self._linearize_model()
            draws = linearization.create_sampler(rng).sample_conditional_means(_SWEEP_COUNT)
            contact_shift, quantities = self._update_signal(iteration, linearization, draws)
            self.history.record_iteration(quantities, self.orbit)
            is_stable = contact_shift < CONTACT_TOLERANCE or self._stepper.is_stalled
            is_orbit_final = is_stable or iteration >= deadline
            has_changed = update_noise_and_outliers(
                self.visits, linearization, draws, self.signal, is_stable, is_orbit_final
            )
            self._finish_iteration(is_orbit_final)
            if not has_changed and self._has_converged(linearization, contact_shift, rng):
                self.history.converged = True
                break
            if has_changed:
                deadline = max(deadline, iteration + _ORBIT_ITERATIONS)
            if has_changed and self._stepper.is_stalled:
                self._stepper = OrbitStepper()  # the reversals were the previous model's
        self._finish_search(linearization, draws)
        if not self.history.converged:
            prune_candidates(self.visits, self._linearize_model(), rng)
        for visit in self.visits:
            if visit.error_mode is None and visit.noise_grid:
                visit.noise_candidates = visit.noise_grid.select_representatives()
        return self._linearize_model()

    def get_orbit_quantities(self, linearization: Linearization, draws: HyperparameterDraws) -> Quantities:
        """Return the draws of each uncertain orbit value, or nothing if `linearization` has no orbit term."""
        orbit_draws = linearization.get_shared_draws(draws).get("orbit")
        return dict(zip(self.orbit.names, orbit_draws.coefficients.T, strict=True)) if orbit_draws else {}

    def _step_orbit(self, linearization: Linearization, draws: HyperparameterDraws) -> float:
        """Move the orbit's center toward the mean of `draws`. Return the contacts' shift, in ingresses."""
        target = linearization.get_shared_draws(draws)["orbit"].coefficients.mean(axis=0)
        self.orbit, contact_shift = self._stepper.compute_step(self.orbit, target, self.days_since_epoch)
        return contact_shift

    @abstractmethod
    def _linearize_model(self) -> Linearization:
        """Return the linearization about the current estimates."""

    @abstractmethod
    def _update_signal(
        self, iteration: int, linearization: Linearization, draws: HyperparameterDraws
    ) -> tuple[float, Quantities]:
        """Update `signal` and `orbit` from `draws`. Return the contacts' shift and the draws to record."""

    @abstractmethod
    def _has_converged(
        self, linearization: Linearization, contact_shift: float, rng: np.random.Generator
    ) -> bool:
        """Return whether the fit has converged, given that its outliers and components did not change."""

    def _finish_iteration(self, is_orbit_final: bool) -> None:  # noqa: B027
        """Prepare the next iteration. The orbit `is_orbit_final` if it is stable or out of iterations."""

    def _finish_search(self, linearization: Linearization, draws: HyperparameterDraws) -> None:  # noqa: B027
        """Adjust the components to the last iteration's `draws`."""
