"""Convergence of the relinearization loop and of the chains, for the pilot and for the transit fit."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from eclmap.errors import InputError
from eclmap.inference.samplers.chains import ChainDraws, Quantities
from eclmap.inference.samplers.posterior import get_required_ess, get_rhat_limit
from eclmap.models.orbit import UncertainOrbit

_MIN_STEP = 0.004  # of an ingress. If the contacts would move less, the linearization point stays.
_STALLED_RELAXATION = 0.25
_CYCLE_WINDOW = 8  # the last iterations, over which a loop that did not converge is assessed
_MAX_CYCLE_RANGE = 1.0  # in posterior σ. An error of up to ±0.5σ adds at most 12% to σ in quadrature.


@dataclass
class OrbitStepper:
    """Gauss-Newton steps of the orbit's linearization point, under-relaxed where they oscillate.

    For a faint or misfitted eclipse, full steps overshoot and end in a cycle of period 2.
    """

    _relaxation: float = 1.0
    _previous_shifts: np.ndarray | None = None

    @property
    def is_stalled(self) -> bool:
        """Whether the steps keep reversing, as they do about a misfit that no orbit explains."""
        return self._relaxation < _STALLED_RELAXATION

    def compute_step(
        self, orbit: UncertainOrbit, target: np.ndarray, days_since_epoch: np.ndarray
    ) -> tuple[UncertainOrbit, float]:
        """Return `orbit` with its center moved toward `target`, and the unrelaxed distance in ingresses.

        The distance is that of the contact that moves most. It is infinite if no valid step exists.
        """
        for fraction in (1, 0.5, 0.25):
            change = fraction * (target - orbit.center)
            # A full step may lead to an orbit with no eclipse.
            with suppress(InputError):
                shifts = orbit.compute_contact_shifts(orbit.center + change, days_since_epoch)
                distance = float(np.abs(shifts).max())
                self._update_relaxation(shifts)
                if distance > _MIN_STEP:
                    orbit = replace(orbit, center=orbit.center + self._relaxation * change)
                return orbit, distance
        return orbit, np.inf

    def _update_relaxation(self, shifts: np.ndarray) -> None:
        previous = self._previous_shifts
        if previous is not None and shifts @ previous < 0:
            # The secant through the last two steps crosses zero at this fraction of the previous one.
            self._relaxation *= previous @ previous / (previous @ (previous - shifts))
        else:
            self._relaxation = min(1.0, 2 * self._relaxation)
        self._previous_shifts = shifts


@dataclass
class IterationHistory:
    """The posterior means in each iteration of a relinearization loop, and whether the loop `converged`."""

    converged: bool = False
    _means: list[dict[str, float]] = field(default_factory=list)
    _center: dict[str, float] = field(default_factory=dict)

    def record_iteration(self, quantities: Quantities, orbit: UncertainOrbit) -> None:
        """Add one iteration's `quantities`, and the `orbit` about which the next one is linearized."""
        self._means.append({name: float(draws.mean()) for name, draws in quantities.items()})
        self._center = dict(zip(orbit.names, orbit.center.tolist(), strict=True))

    @property
    def iteration_count(self) -> int:
        """The number of iterations recorded."""
        return len(self._means)

    def find_unstable_quantity(self, final: Quantities) -> tuple[str, float] | None:
        """Return the quantity that varies most in the last iterations and its range, in the σ of `final`.

        Return None if the loop converged, or if its cycle is harmless, as a marginal outlier's is.
        """
        if self.converged:
            return None
        # The final linearization point counts too, or an orbit that cannot reach its target would pass.
        recent = [*self._means[-_CYCLE_WINDOW:], self._center]
        ranges = {
            name: float(np.ptp([means[name] for means in recent if name in means]) / draws.std())
            for name, draws in final.items()
        }
        name = max(ranges, key=ranges.__getitem__)
        return (name, ranges[name]) if ranges[name] > _MAX_CYCLE_RANGE else None


def describe_convergence_failures(
    subject: str, history: IterationHistory, chains: ChainDraws, chain_remedy: str
) -> tuple[str, ...]:
    """Return a message for each part of the fit called `subject` that did not converge.

    `chain_remedy` is the sentence that tells the user what to do about chains that disagree.
    """
    messages = []
    if unstable := history.find_unstable_quantity(chains.quantities):
        name, sigma_count = unstable
        messages.append(
            f"{subject} did not converge in {history.iteration_count} iterations: {name} varied by "
            f"{sigma_count:.1f}σ over the last {_CYCLE_WINDOW} (limit {_MAX_CYCLE_RANGE:.0f}σ). Check "
            "the orbit and narrow [orbit.sigma], mask what the model cannot fit, or state jumps and clip."
        )
    if not chains.converged:
        draw_count = len(chains.draws.shared_coefficients)
        messages.append(
            f"{subject} has chains that did not converge: ESS {chains.ess:.0f} (minimum "
            f"{get_required_ess(draw_count):.0f}), R-hat {chains.rhat:.3f} (limit "
            f"{get_rhat_limit(draw_count):.3f}). {chain_remedy}"
        )
    return tuple(messages)
