"""Bounds on the duration, ingress and depth of the eclipses that an orbit can produce."""

import math
from dataclasses import dataclass

import numpy as np

from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.study.schema import OrbitSigma

SPEED_TOLERANCE = 0.1  # of the duration: catalogue errors in a_rs, and an omitted small eccentricity
_IMPACT_TOLERANCE = 0.15  # stellar radii: a degree of inclination at a_rs = 9
_MAX_HOTSPOT_OFFSET = 0.7  # planet radii: a point source at latitude ±45°
_MAX_INGRESS_RATIO = 2.0  # a bright limb gives under 1.5, and rp_rs² mistaken for rp_rs over 4
_MAX_DEPTH_RATIO = 2.0  # of rp_rs²: no planet is twice as bright per area as its star
_SIGMA_COUNT = 3  # multiple of the study's σ that widens the bounds


@dataclass(frozen=True)
class ShapeBounds:
    """Bounds on the eclipses that an orbit can produce. Times are in days."""

    nominal_duration: float  # for the stated orbit
    min_duration: float
    max_duration: float
    max_ingress: float  # no minimum, since a small hotspot is occulted almost instantly
    max_depth: float  # fraction of the stellar flux


def compute_shape_bounds(orbit: Orbit, sigma: OrbitSigma) -> ShapeBounds:
    """Return the bounds for any map, allowing for catalogue errors in `orbit` and three times `sigma`."""
    contacts = compute_contacts(orbit)
    half_window = min(
        max(4 * (contacts.fourth - contacts.first), orbit.period / orbit.a_rs), orbit.period / 2
    )
    days_from_centre, step = np.linspace(-half_window, half_window, 20001, retstep=True)
    (x, y, z), _ = orbit.compute_apparent_state(orbit.mid_eclipse + days_from_centre)
    impact = abs(float(y[len(y) // 2]))

    def compute_duration_within(radius: float, impact_offset: float) -> float:
        """Return the days within `radius` of the star's centre, with `impact_offset` added to the impact."""
        distance_y = np.abs(y) + max(impact_offset, -impact)
        return float(step * np.count_nonzero((np.hypot(x, distance_y) < radius) & (z < 0)))

    relative_a_rs_sigma = (sigma.a_rs or 0) / orbit.a_rs
    impact_sigma = math.hypot(orbit.a_rs * math.radians(sigma.inc or 0), impact * relative_a_rs_sigma)
    impact_tolerance = (
        math.hypot(_IMPACT_TOLERANCE, _MAX_HOTSPOT_OFFSET * orbit.rp_rs) + _SIGMA_COUNT * impact_sigma
    )
    speed_factor = (
        1 + SPEED_TOLERANCE + _SIGMA_COUNT * (relative_a_rs_sigma + (sigma.period or 0) / orbit.period)
    )
    radius = orbit.rp_rs + _SIGMA_COUNT * (sigma.rp_rs or 0)
    is_grazing = impact + impact_tolerance + radius > 1
    ingress = (
        max(
            compute_duration_within(1 + radius, offset) - compute_duration_within(1 - radius, offset)
            for offset in (-impact_tolerance, 0, impact_tolerance)
        )
        / 2
    )
    return ShapeBounds(
        nominal_duration=(contacts.fourth + contacts.third - contacts.second - contacts.first) / 2,
        min_duration=compute_duration_within(1, impact_tolerance) / speed_factor,
        max_duration=compute_duration_within(1 + radius if is_grazing else 1, -impact_tolerance)
        * speed_factor,
        max_ingress=_MAX_INGRESS_RATIO * ingress,
        max_depth=_MAX_DEPTH_RATIO * radius**2,
    )
