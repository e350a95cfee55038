"""Seeded eclipses with the stellar and instrumental signals that the pilot fits, on right or wrong orbits."""

from dataclasses import replace

import numpy as np

from eclmap.geometry.contacts import compute_contacts
from tests.ephemeris.random_eclipses import draw_orbit, draw_planet_flux, get_alignment_error

MINUTE = 1 / 1440
CONTAMINANTS = ("none", "transit", "eclipse", "flare", "pulsation", "depths", "times", "hst", "cheops")


def draw_log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def draw_rounded_dip(rng, days, half_duration, limb_darkening):
    """Return a dip of depth 1, with another shape than a trapezoid, that overlaps or adjoins the eclipse."""
    half_width = half_duration * draw_log_uniform(rng, 0.4, 1.8)
    distance = np.abs(days - half_duration * rng.uniform(-2.5, 2.5)) / half_width
    edge = np.sin(np.pi / 2 * np.clip((1 - distance) / rng.uniform(0.1, 0.35), 0, 1)) ** 2
    return edge * (1 - limb_darkening * np.minimum(distance, 1) ** 2)


def draw_contaminant(rng, contaminant, orbit, days, depth):
    """Return the flux that `contaminant` adds at `days` from mid-eclipse."""
    half_duration = compute_contacts(orbit).fourth
    if contaminant == "transit":
        return (
            -draw_log_uniform(rng, 0.3, 2) * orbit.rp_rs**2 * draw_rounded_dip(rng, days, half_duration, 0.3)
        )
    if contaminant == "eclipse":
        return -draw_log_uniform(rng, 0.3, 2) * depth * draw_rounded_dip(rng, days, half_duration, 0)
    if contaminant == "flare":
        x = (days - half_duration * rng.uniform(-1.5, 1.5)) / (draw_log_uniform(rng, 3, 30) * MINUTE)
        decay = 0.69 * np.exp(-1.6 * np.abs(x)) + 0.31 * np.exp(-0.28 * np.abs(x))
        return draw_log_uniform(rng, 0.3, 10) * depth * np.where(x < 0, np.exp(-4 * x**2), decay)
    if contaminant == "pulsation":
        periods = draw_log_uniform(rng, 30, 180) * MINUTE * rng.uniform(0.7, 1.3, (3, 1))
        amplitudes = draw_log_uniform(rng, 0.2, 2) * depth * np.array([1, rng.uniform(), rng.uniform(0, 0.3)])
        return amplitudes @ np.sin(2 * np.pi * (days / periods + rng.uniform(size=(3, 1))))
    if contaminant == "hst":
        orbit_index, elapsed = np.divmod(days - days[0] + 1e-9, 96 * MINUTE)
        hook = np.exp(-elapsed / (rng.uniform(4, 20) * MINUTE)) * np.where(orbit_index, 1, rng.uniform(1, 3))
        scan = draw_log_uniform(rng, 1e-4, 5e-3) * (-1) ** np.arange(len(days))
        return scan - draw_log_uniform(rng, 5e-4, 3e-3) * hook + rng.normal(0, 3e-3) * days
    if contaminant == "cheops":
        angle = 2 * np.pi * days / (98.8 * MINUTE) + rng.uniform(0, 2 * np.pi)
        glint = np.exp(rng.uniform(2, 10) * (np.cos(angle + rng.uniform(0, 2 * np.pi)) - 1))
        return draw_log_uniform(rng, 1e-4, 1e-3) * (np.sin(angle) + rng.normal(0, 1.5) * glint)
    return 0.0


def draw_days(rng, contaminant, half_duration):
    """Return a visit's days from mid-eclipse. HST and CHEOPS have a gap in every spacecraft orbit."""
    if contaminant not in ("hst", "cheops"):
        return half_duration * np.linspace(-rng.uniform(2.5, 4), rng.uniform(2.5, 4), 400)
    period, visible, cadence = (96, 48, 2) if contaminant == "hst" else (98.8, 60, 1)
    half_span = max(3 * half_duration / MINUTE, 2.5 * period)
    minutes = np.arange(0, 2 * half_span, cadence)
    return (minutes[minutes % period < visible] - half_span + rng.uniform(0, period / 2)) * MINUTE


def validate_contaminated_eclipse(seed, contaminant, orbit_error=None):
    """Return the error message, if any, for an eclipse of 2 to 50 point σ with `contaminant`."""
    rng = np.random.default_rng([seed, CONTAMINANTS.index(contaminant)])
    orbit = stated_orbit = draw_orbit(rng)
    contacts = compute_contacts(orbit)
    depth = rng.uniform(0.02, 0.3) * orbit.rp_rs**2
    noise = depth / draw_log_uniform(rng, 2, 50)
    days = draw_days(rng, contaminant, contacts.fourth)
    visit_count = 4 if contaminant in ("depths", "times") or orbit_error == "period" else 1
    map_seed = rng.integers(2**32)
    fluxes = []
    for _ in range(visit_count):
        scale = rng.uniform(0.7, 1.3) if contaminant == "depths" else 1
        delay = rng.uniform(-3, 3) * MINUTE if contaminant == "times" else 0
        planet_flux = draw_planet_flux(np.random.default_rng(map_seed), orbit, days - delay, scale * depth)
        contamination = draw_contaminant(rng, contaminant, orbit, days, depth)
        fluxes.append(1 + planet_flux + contamination + rng.normal(0, noise, len(days)))

    sign = rng.choice([-1, 1])
    if orbit_error == "small shift":
        days = days + sign * rng.uniform(0.8, 2) * contacts.ingress_duration
    elif orbit_error == "large shift":
        days = days + sign * rng.uniform(0.5, 3) * contacts.fourth
    elif orbit_error in ("longer", "shorter"):
        days = days * rng.uniform(1.5, 2.5) ** (1 if orbit_error == "longer" else -1)
    elif orbit_error == "period":
        drift = sign * rng.uniform(0.3, 2) * contacts.ingress_duration
        stated_orbit = replace(orbit, period=orbit.period + drift / 3)
    all_days = np.concatenate([days + 3 * index * orbit.period for index in range(visit_count)])
    return get_alignment_error(stated_orbit, all_days, np.concatenate(fluxes), visit_count=visit_count)
