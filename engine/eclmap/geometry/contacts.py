"""Exact contact times, and the regions of the light curve that they bound."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eclmap.geometry.orbit import SECONDS_PER_DAY, Orbit

REGIONS = ("pre", "ingress", "total", "egress", "post", "transit")
ECLIPSE_REGION_INDICES = [REGIONS.index(name) for name in ("ingress", "total", "egress")]
# Integrating over a shorter exposure changes the flux by less than 1e-4 of the depth.
_MIN_EXPOSURE_INGRESS_FRACTION = 0.02


@dataclass(frozen=True)
class Contacts:
    """Contact times in days from mid-eclipse. In a grazing eclipse, `second` and `third` are 0."""

    first: float
    second: float
    third: float
    fourth: float
    transit_end: float  # of the transit before the eclipse
    transit_start: float  # of the transit after it

    @property
    def ingress_duration(self) -> float:
        """The duration of ingress, in days."""
        return self.second - self.first


@lru_cache(maxsize=32)
def compute_contacts(orbit: Orbit) -> Contacts:
    """Return the four eclipse contacts of `orbit` and the limits of the adjacent transits."""
    # BJD-sized times would round the contacts to 40 microseconds.
    orbit = orbit.with_epoch(0.0)
    eclipse = orbit.mid_eclipse
    transit = orbit.mid_transit
    days_before = eclipse - transit
    days_after = transit + orbit.period - eclipse
    outer = 1 + orbit.rp_rs
    inner = 1 - orbit.rp_rs
    eclipse_closest = _find_closest_approach(orbit, eclipse)
    transit_closest = _find_closest_approach(orbit, transit)
    times = [
        _find_crossing_time(orbit, eclipse_closest, -days_before, outer, eclipse),
        _find_crossing_time(orbit, eclipse_closest, -days_before, inner, eclipse),
        _find_crossing_time(orbit, eclipse_closest, days_after, inner, eclipse),
        _find_crossing_time(orbit, eclipse_closest, days_after, outer, eclipse),
        _find_crossing_time(orbit, transit_closest, days_before, outer, transit),
        _find_crossing_time(orbit, transit_closest, -days_after, outer, transit) + orbit.period,
    ]
    return Contacts(*(time - eclipse for time in times))


def classify_regions(orbit: Orbit, times: np.ndarray, exposure: np.ndarray | float = 0.0) -> np.ndarray:
    """Return the index in `REGIONS` of each of `times` (days), with the shape of `times`.

    A point whose `exposure` (days) overlaps the transit is classified as transit.
    """
    contacts = compute_contacts(orbit)
    phase = (times - orbit.mid_eclipse - contacts.transit_end) % orbit.period + contacts.transit_end
    index = np.searchsorted(
        [contacts.first, contacts.second, contacts.third, contacts.fourth], phase, side="right"
    )
    in_transit = (phase + exposure / 2 > contacts.transit_start) | (
        phase - exposure / 2 < contacts.transit_end
    )
    return np.where(in_transit, REGIONS.index("transit"), index)


def infer_exposure_days(orbit: Orbit, exposure_seconds: float | None, times: np.ndarray) -> float:
    """Return `exposure_seconds` in days or, if that is None, the median spacing of `times` (days).

    A spacing that is negligible against ingress, or longer than the eclipse, gives 0.
    """
    if exposure_seconds is not None:
        return exposure_seconds / SECONDS_PER_DAY
    spacing = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    contacts = compute_contacts(orbit)
    min_spacing = _MIN_EXPOSURE_INGRESS_FRACTION * contacts.ingress_duration
    return spacing if min_spacing < spacing < contacts.fourth - contacts.first else 0.0


def _find_closest_approach(orbit: Orbit, conjunction: float) -> float:
    """Return the time of minimum separation, which differs from `conjunction` on an eccentric orbit."""
    center = conjunction
    half_width = orbit.period / orbit.a_rs * np.sqrt(1 - orbit.ecc) / 8
    for _ in range(3):
        times = center + np.linspace(-half_width, half_width, 65)
        (x, y, z), _ = orbit.compute_apparent_state(times)
        center = times[np.argmin(np.where(z * z[32] > 0, np.hypot(x, y), np.inf))]
        half_width = half_width / 32
    return float(center)


def _find_crossing_time(
    orbit: Orbit, start: float, span: float, separation: float, default_time: float
) -> float:
    """Return the first time within `span` days of `start` at which the centers are `separation` apart.

    Return `default_time` if they are at least that far apart at `start`.
    """
    for _ in range(8):
        times = start + np.linspace(0, span, 129)
        (x, y, z), _ = orbit.compute_apparent_state(times)
        is_outside = (np.hypot(x, y) >= separation) | (z * z[0] <= 0)
        if is_outside[0]:
            return default_time
        start = float(times[np.argmax(is_outside) - 1 if is_outside.any() else -2])
        span = span / 128
        default_time = start
    return start
