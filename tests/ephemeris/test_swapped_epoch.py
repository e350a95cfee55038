"""The planet's own limb-darkened transit, at the eclipse's time, is not accepted as another planet's."""

import numpy as np
import pytest

from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from tests.ephemeris.contaminated_eclipses import validate_contaminated_eclipse
from tests.ephemeris.random_eclipses import get_alignment_error

DISTANT_ORBIT = Orbit(period=2.0, t_eclipse=0.0, a_rs=7.0, inc=87.0, rp_rs=0.09)
CLOSE_ORBIT = Orbit(period=0.82, t_eclipse=0.0, a_rs=3.6, inc=87.2, rp_rs=0.144)


@pytest.mark.parametrize(
    ("orbit", "shift_fraction", "speed"), [(DISTANT_ORBIT, -0.25, 1.0), (CLOSE_ORBIT, 0.0, 1.05)]
)
def test_limb_darkened_transit_at_the_eclipse_time_is_rejected(orbit, shift_fraction, speed):
    half_duration = compute_contacts(orbit).fourth
    days = half_duration * np.linspace(-2.6, 2.6, 400)
    times = orbit.mid_transit + speed * (days - shift_fraction * half_duration)
    transit = compute_occulted_starlight(orbit, times, 0 * days) @ compute_flux_fractions(0.55, 0.25)
    flux = 1 - transit + np.random.default_rng(0).normal(0, 4e-5, len(days))
    assert "as deep as the transit" in get_alignment_error(orbit, days, flux)


def test_message_for_a_concentric_foreign_transit_names_both_causes():
    message = validate_contaminated_eclipse(145, "transit")
    assert "are swapped" in message
    assert "another planet's transit overlaps the eclipse" in message
