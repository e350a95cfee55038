"""A Keplerian orbit, and the planet's apparent position with light travel time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from eclmap.errors import InputError

SECONDS_PER_DAY = 86400.0
SOLAR_RADIUS_IN_LIGHT_DAYS = 6.957e8 / 299792458.0 / SECONDS_PER_DAY
MAX_ECCENTRICITY = 0.99


@dataclass(frozen=True, kw_only=True)
class Orbit:
    """A planet's Keplerian orbit. Impossible values raise InputError.

    Times are in days, angles in degrees, `a_rs` and `rp_rs` in stellar radii, and `star_radius` in solar
    radii. Give one of `t_transit` and `t_eclipse`: a geometric conjunction on the observer's clock.
    """

    period: float
    a_rs: float
    inc: float
    rp_rs: float
    t_transit: float | None = None
    t_eclipse: float | None = None
    ecc: float = 0.0
    omega: float = 90.0
    light_travel: bool = True
    spin_axis: str = "orbit"
    star_radius: float | None = None

    def __post_init__(self) -> None:
        # A NumPy value in single precision would round every time computed from it.
        for name, value in vars(self).items():
            if value is not None and name not in ("light_travel", "spin_axis"):
                try:
                    object.__setattr__(self, name, float(np.asarray(value, dtype=float).item()))
                except TypeError, ValueError:
                    raise InputError(f"{name} must be one number, not {value!r}.") from None
        if message := _find_validation_error(self):
            raise InputError(message)

    @property
    def epoch(self) -> float:
        """Whichever of `t_transit` and `t_eclipse` was given, in days."""
        epoch = self.t_transit if self.t_eclipse is None else self.t_eclipse
        assert epoch is not None
        return epoch

    def with_epoch(self, epoch: float) -> Orbit:
        """Return a copy with `t_transit` or `t_eclipse`, whichever is set, replaced by `epoch` (days)."""
        return replace(self, t_transit=epoch) if self.t_eclipse is None else replace(self, t_eclipse=epoch)

    @property
    def mid_transit(self) -> float:
        """A transit's conjunction on the observer's clock: the one before `mid_eclipse`."""
        return self._compute_arrival_time(_TRANSIT)

    @property
    def mid_eclipse(self) -> float:
        """An eclipse's conjunction on the observer's clock, within a period of the epoch."""
        return self._compute_arrival_time(_ECLIPSE)

    def compute_eclipse_offsets(self, times: np.ndarray) -> np.ndarray:
        """Return the days from the nearest mid-eclipse to each of `times`; negative before the eclipse."""
        return (times - self.mid_eclipse + self.period / 2) % self.period - self.period / 2

    def compute_apparent_state(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the planet's position (3, time) and sub-observer longitude (radians) observed at `times`.

        The position is in stellar radii from the star, with x along the motion in transit and z toward the
        observer. The longitude is 0 at mid-eclipse and decreases with time; it is not wrapped.
        """
        arrival_times = (np.asarray(times, dtype=float) - self.epoch) % self.period
        # To first order in v/c, which is accurate to a few hundredths of a second.
        emission_times = (
            arrival_times - self._compute_light_delay(self._compute_position(arrival_times)[2])
            if self._days_per_radius
            else arrival_times
        )
        longitude = -2 * np.pi * (emission_times - self._compute_emission_time(_ECLIPSE)) / self.period
        return self._compute_position(emission_times), longitude

    @property
    def _days_per_radius(self) -> float:
        return (self.star_radius or 0.0) * SOLAR_RADIUS_IN_LIGHT_DAYS if self.light_travel else 0.0

    @property
    def _epoch_event(self) -> float:
        return _TRANSIT if self.t_eclipse is None else _ECLIPSE

    def _compute_distance(self, event: float) -> float:
        return self.a_rs * (1 - self.ecc**2) / (1 + self.ecc * math.cos(event - math.radians(self.omega)))

    def _compute_z(self, event: float) -> float:
        return self._compute_distance(event) * math.sin(event) * math.sin(math.radians(self.inc))

    def _compute_light_delay(self, z: np.ndarray | float) -> np.ndarray | float:
        return (self._compute_z(self._epoch_event) - z) * self._days_per_radius

    def _compute_mean_anomaly(self, event: float) -> float:
        half_anomaly = (event - math.radians(self.omega)) / 2
        anomaly = 2 * math.atan2(
            math.sqrt(1 - self.ecc) * math.sin(half_anomaly), math.sqrt(1 + self.ecc) * math.cos(half_anomaly)
        )
        return anomaly - self.ecc * math.sin(anomaly)

    def _compute_emission_time(self, event: float) -> float:
        """Return the days from the epoch's event to `event`, without light travel time."""
        if event == self._epoch_event:
            return 0.0
        gap = (
            (self._compute_mean_anomaly(_ECLIPSE) - self._compute_mean_anomaly(_TRANSIT))
            / (2 * math.pi)
            % 1
            * self.period
        )
        return gap if event == _ECLIPSE else -gap

    def _compute_arrival_time(self, event: float) -> float:
        return (
            self.epoch
            + self._compute_emission_time(event)
            + float(self._compute_light_delay(self._compute_z(event)))
        )

    def _compute_position(self, emission_times: np.ndarray) -> np.ndarray:
        mean_anomaly = (
            self._compute_mean_anomaly(self._epoch_event) + 2 * np.pi * emission_times / self.period
        )
        anomaly = solve_kepler_equation(mean_anomaly, self.ecc)
        perifocal_x = self.a_rs * (np.cos(anomaly) - self.ecc)
        perifocal_y = self.a_rs * math.sqrt(1 - self.ecc**2) * np.sin(anomaly)
        omega = math.radians(self.omega)
        inc = math.radians(self.inc)
        edge_on_z = perifocal_x * math.sin(omega) + perifocal_y * math.cos(omega)
        x = perifocal_y * math.sin(omega) - perifocal_x * math.cos(omega)
        return np.stack([x, -edge_on_z * math.cos(inc), edge_on_z * math.sin(inc)])


# The events, as omega plus the true anomaly.
_TRANSIT = math.pi / 2
_ECLIPSE = 3 * math.pi / 2


def solve_kepler_equation(mean_anomaly: np.ndarray, ecc: float) -> np.ndarray:
    """Return the eccentric anomaly for each `mean_anomaly`, both in radians, at eccentricity `ecc`.

    Kepler's equation is solved by Newton's method, from Danby's starting value.
    """
    if ecc == 0:
        return mean_anomaly
    anomaly = mean_anomaly + 0.85 * ecc * np.sign(np.sin(mean_anomaly))
    for _ in range(50):
        step = (anomaly - ecc * np.sin(anomaly) - mean_anomaly) / (1 - ecc * np.cos(anomaly))
        anomaly = anomaly - step
        if not np.any(np.abs(step) > 1e-12):
            break
    return anomaly


def _find_validation_error(orbit: Orbit) -> str | None:
    if (orbit.t_transit is None) == (orbit.t_eclipse is None):
        return "Give exactly one of t_transit and t_eclipse."
    for name, value in vars(orbit).items():
        if isinstance(value, float) and not math.isfinite(value):
            return f"{name} = {value} is not a finite number."
    if orbit.period <= 0:
        return f"period = {orbit.period} must be a positive number of days."
    if not 0 < orbit.rp_rs < 1:
        return f"rp_rs = {orbit.rp_rs} must lie between 0 and 1: it is the planet's radius over the star's."
    if not 0 <= orbit.ecc <= MAX_ECCENTRICITY:
        return f"ecc = {orbit.ecc} must lie between 0 and {MAX_ECCENTRICITY}."
    if orbit.spin_axis not in ("orbit", "sky"):
        return f'spin_axis = "{orbit.spin_axis}" must be "orbit" or "sky".'
    if orbit.star_radius is not None and not 0 < orbit.star_radius < 1000:
        return f"The star's radius, {orbit.star_radius}, must be positive and in solar radii."
    if orbit.a_rs * (1 - orbit.ecc) <= 1 + orbit.rp_rs:
        return (
            f"a_rs = {orbit.a_rs} with ecc = {orbit.ecc} takes the planet inside the star. a_rs is in "
            "stellar radii: if yours is in AU, multiply it by 215.03 and divide by the star's radius."
        )
    if not 0 < orbit.inc < 180:
        return f"inc = {orbit.inc} must lie between 0 and 180 degrees."
    impact = orbit._compute_distance(_ECLIPSE) * abs(math.cos(math.radians(orbit.inc)))
    if impact >= 1 + orbit.rp_rs:
        remedy = (
            f"inc is in degrees: if yours is in radians, write {math.degrees(orbit.inc):.4f}."
            if orbit.inc < math.pi
            else "Check inc, a_rs, ecc and omega."
        )
        return (
            f"With inc = {orbit.inc} the planet is never eclipsed (impact parameter {impact:.2f}). {remedy}"
        )
    if orbit.light_travel and orbit.t_eclipse is None and orbit.star_radius is None:
        return (
            "Light travel time moves the eclipse by tens of seconds from t_transit, and needs the star's "
            "size. Give the radius (star.radius in a study, star_radius in Python), give t_eclipse in "
            "place of t_transit, or set light_travel = false."
        )
    return None
