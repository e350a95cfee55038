"""Validation accepts the signals that the pilot fits, and still rejects a wrong orbit."""

import numpy as np
import pytest

from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from tests.ephemeris.contaminated_eclipses import CONTAMINANTS, MINUTE, validate_contaminated_eclipse
from tests.ephemeris.random_eclipses import draw_planet_flux, get_alignment_error

ORBIT = Orbit(period=1.5, t_eclipse=0.0, a_rs=15.0, inc=89.5, rp_rs=0.09)
HALF_DURATION = compute_contacts(ORBIT).fourth


def simulate_planet(days, depth, noise, transit_delay=0.0):
    rng = np.random.default_rng(0)
    occulted = compute_occulted_starlight(ORBIT, days - transit_delay, 0 * days)
    transit = occulted @ compute_flux_fractions(0.3, 0.1)
    return 1 + draw_planet_flux(rng, ORBIT, days, depth) - transit + rng.normal(0, noise, len(days))


@pytest.mark.parametrize("contaminant", CONTAMINANTS)
def test_contaminated_eclipse_is_accepted(contaminant):
    # These seeds put a second planet's transit where it outweighs the eclipse.
    seeds = (3, 10, 21) if contaminant == "transit" else (0,)
    assert [validate_contaminated_eclipse(seed, contaminant) for seed in seeds] == [""] * len(seeds)


@pytest.mark.slow
@pytest.mark.parametrize("orbit_error", ["small shift", "large shift", "longer", "shorter", "period"])
def test_wrong_orbit_is_usually_rejected(orbit_error):
    assert sum(bool(validate_contaminated_eclipse(seed, "none", orbit_error)) for seed in range(6)) >= 4


def test_deep_dip_is_rejected_only_if_the_transit_is_missing():
    days = np.arange(-0.9, 0.15, MINUTE)
    flux = simulate_planet(days, 1e-3, 2e-4, transit_delay=0.3)
    assert "neither transit nor eclipse" in get_alignment_error(ORBIT, days, flux)
    with_both = flux + simulate_planet(days, 0, 0) - 1
    assert not get_alignment_error(ORBIT, days, with_both)


def test_deep_dip_is_accepted_if_other_visits_show_the_eclipse():
    days = np.linspace(-4, 4, 200) * HALF_DURATION
    all_days = np.concatenate([days, days + 1.5, days + 3, days + 4.2])
    foreign = 1 - 0.008 * np.clip((HALF_DURATION - np.abs(all_days - 4.2)) / 0.003, 0, 1)
    assert not get_alignment_error(
        ORBIT, all_days, foreign * simulate_planet(all_days, 1e-3, 2e-4), visit_count=4
    )
    assert get_alignment_error(ORBIT, all_days, foreign * simulate_planet(all_days, 0, 2e-4), visit_count=4)


@pytest.mark.parametrize(("minutes", "is_rejected"), [(4.5, False), (12, True)])
def test_transit_may_be_as_late_as_its_fit_can_correct(minutes, is_rejected):
    days = np.arange(-0.9, 0.15, MINUTE)
    message = get_alignment_error(ORBIT, days + minutes * MINUTE, simulate_planet(days, 1e-5, 5e-4))
    assert ("from the orbit's transit" in message) == is_rejected == bool(message)
