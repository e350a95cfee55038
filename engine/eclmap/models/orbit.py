"""An uncertain orbit as a linear term: the light curve's derivatives, under a prior on the changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.models.block import Block
from eclmap.models.parameter import Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm

ORBIT_VALUES = ("epoch", "period", "a_rs", "inc", "rp_rs")
ECCENTRICITY = ("e_cos", "e_sin")  # e·cos ω shifts the eclipse from the transit, and e·sin ω lengthens it
# The rows of the `orbit` table, by name.
ORBIT_PARAMETERS = {
    parameter.name: parameter
    for parameter in (
        Parameter("t_eclipse", Role.ORBIT, "d", "time of mid-eclipse"),
        Parameter("t_transit", Role.ORBIT, "d", "time of mid-transit"),
        Parameter("period", Role.ORBIT, "d", "period"),
        Parameter("a_rs", Role.ORBIT, "", "scaled semi-major axis", latex_label=r"$a/R_\star$"),
        Parameter("inc", Role.ORBIT, "deg", "inclination"),
        Parameter("rp_rs", Role.ORBIT, "", "radius ratio", latex_label=r"$R_p/R_\star$"),
        Parameter("ecc", Role.ORBIT, "", "eccentricity"),
    )
}
# Some ephemerides are much worse than typical: this fraction of them, by this factor in σ.
TAIL_PROBABILITY = 0.1
TAIL_WIDTH = 5.0

# Of an orbit whose epoch is 0, and of the days since that epoch.
type FluxFunction = Callable[[Orbit, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class UncertainOrbit:
    """The `stated` orbit, with a prior on changes to the values `names`. The other values are exact.

    Changes are in the orbit's units. That of the epoch applies `pivot` periods after it, so a change of
    period leaves that time fixed.
    """

    stated: Orbit
    names: tuple[str, ...]
    sources: tuple[str, ...]  # of each σ: "stated", "typical" or "transit"
    pivot: float
    weights: np.ndarray  # (mixture,)
    covariances: np.ndarray  # (mixture, name, name), of which the first excludes the tail
    mean: np.ndarray  # (name,)
    center: np.ndarray  # (name,) the changes about which the light curve is linearized
    timing_name: str | None = None  # the value that holds the eclipse's typical timing error, given a transit

    def apply_changes(self, changes: np.ndarray) -> Orbit:
        """Return the orbit with `changes` (name,). Raises InputError if that orbit is impossible."""
        change = dict(zip(self.names, changes.tolist(), strict=True))
        epoch = self.stated.epoch + change.pop("epoch", 0.0) - self.pivot * change.get("period", 0.0)
        values: dict[str, Any] = {
            name: getattr(self.stated, name) + value for name, value in change.items() if name in ORBIT_VALUES
        }
        if "e_cos" in change:
            vector = self.compute_eccentricity_vector(changes)
            values |= {"ecc": float(np.abs(vector)), "omega": float(np.angle(vector, deg=True))}
        return replace(self.stated, **values).with_epoch(epoch)

    def compute_eccentricity_vector(self, changes: np.ndarray) -> np.ndarray:
        """Return e·cos ω + i·e·sin ω for `changes` (…, name), which must include both."""
        e_cos, e_sin = (changes[..., self.names.index(name)] for name in ECCENTRICITY)
        return self.stated.ecc * np.exp(1j * np.radians(self.stated.omega)) + e_cos + 1j * e_sin

    def with_transit_posterior(self, draws: np.ndarray) -> UncertainOrbit:
        """Return the orbit whose prior has the moments of a transit fit's `draws` (draw, name)."""
        unmeasured_names = ("period", *ECCENTRICITY, self.timing_name)
        sources = tuple(
            source if name in unmeasured_names else "transit"
            for name, source in zip(self.names, self.sources, strict=True)
        )
        covariances = np.atleast_2d(np.cov(draws.T))[None]
        return replace(
            self, sources=sources, weights=np.ones(1), covariances=covariances, mean=draws.mean(axis=0)
        )

    def with_timing_tail(self) -> UncertainOrbit:
        """Return the orbit after a transit fit, with the wide tail on the eclipse's time restored."""
        if self.timing_name is None:
            return self
        core = self.covariances[0]
        index = self.names.index(self.timing_name)
        tail = core + (TAIL_WIDTH**2 - 1) * np.outer(core[index], core[index]) / core[index, index]
        weights = np.array([1 - TAIL_PROBABILITY, TAIL_PROBABILITY])
        return replace(self, weights=weights, covariances=np.array([core, tail]))

    def compute_flux(
        self, changes: np.ndarray, days_since_epoch: np.ndarray, flux: FluxFunction
    ) -> np.ndarray:
        """Return `flux` on the orbit with `changes`. `days_since_epoch` counts from the stated epoch."""
        # The epoch is moved to 0, since a Julian date would round the smallest changes away.
        orbit = replace(self, stated=self.stated.with_epoch(0.0)).apply_changes(changes)
        return flux(orbit.with_epoch(0.0), days_since_epoch - orbit.epoch)

    def compute_eclipse_times(self, changes: np.ndarray, cycles: np.ndarray) -> np.ndarray:
        """Return the days from the stated epoch to mid-eclipse, `cycles` periods on, with `changes`."""
        orbit = replace(self, stated=self.stated.with_epoch(0.0)).apply_changes(changes)
        return orbit.mid_eclipse + cycles * orbit.period

    def build_terms(self, days_since_epoch: np.ndarray, flux: FluxFunction) -> Iterator[LinearTerm]:
        """Yield the term of the derivatives of `flux` at `center`, if any value is uncertain."""
        if not self.names:
            return
        steps = self._get_difference_steps(days_since_epoch)
        central, *shifted = (
            self.compute_flux(changes, days_since_epoch, flux)
            for changes in (self.center, *(self.center + np.diag(steps)))
        )
        columns = np.column_stack([values - central for values in shifted]) / steps
        parameters = tuple(f"delta_{name}" for name in self.names)
        block = Block("orbit", Role.ORBIT, parameters, columns, origin=self.center)
        yield LinearTerm(block, MixturePrior.from_covariances(self.weights, self.covariances, self.mean))

    def build_core_prior_rows(self) -> np.ndarray:
        """Return the prior without its tail: `Block.prior`, with `Block.prior_mean` as a last column."""
        rows = np.linalg.inv(np.linalg.cholesky(self.covariances[0]))
        return np.column_stack([rows, rows @ self.mean])

    def compute_contact_shifts(self, changes: np.ndarray, days_since_epoch: np.ndarray) -> np.ndarray:
        """Return how far `changes` move each contact from `center`, in ingress durations.

        The contacts are those at both ends of `days_since_epoch`. Raises InputError for an impossible orbit.
        """
        before = self.apply_changes(self.center)
        after = self.apply_changes(changes)
        end_days = days_since_epoch[[0, -1]] + before.epoch - before.mid_eclipse
        period_counts = np.round(end_days / before.period)[:, None]

        def compute_contact_times(orbit: Orbit) -> np.ndarray:
            contacts = compute_contacts(orbit)
            offsets = [contacts.first, contacts.second, contacts.third, contacts.fourth, contacts.transit_end]
            return orbit.mid_eclipse - self.stated.epoch + period_counts * orbit.period + np.array(offsets)

        shifts = compute_contact_times(after) - compute_contact_times(before)
        return shifts.ravel() / compute_contacts(before).ingress_duration

    def _get_difference_steps(self, days_since_epoch: np.ndarray) -> np.ndarray:
        """Return finite-difference steps (name,) that each move the contacts by 1e-4 of an ingress."""
        orbit = self.stated
        time_step = 1e-4 * compute_contacts(orbit).ingress_duration
        steps = {
            "epoch": time_step,
            "period": time_step / (1 + np.abs(days_since_epoch / orbit.period - self.pivot).max()),
            "a_rs": 1e-4 * orbit.rp_rs * orbit.a_rs,
            "inc": np.degrees(1e-4 * orbit.rp_rs / orbit.a_rs),
            "rp_rs": 1e-4 * orbit.rp_rs,
            "e_cos": time_step / orbit.period,
            "e_sin": 1e-4 * orbit.rp_rs,
        }
        return np.array([steps[name] for name in self.names])
