"""Contact times, light travel time, regions and validation of an orbit."""

import numpy as np
import pytest

from eclmap import InputError, Orbit
from eclmap.geometry.contacts import REGIONS, classify_regions, compute_contacts

ORBIT_ELEMENTS = {"period": 1.0, "a_rs": 4.0, "inc": 83.0, "rp_rs": 0.12}


def test_circular_contacts_equal_the_closed_form():
    contacts = compute_contacts(Orbit(**ORBIT_ELEMENTS, t_eclipse=2459000.0))
    inc = np.radians(83)
    outer, inner = np.arcsin(np.sqrt(np.array([1.12, 0.88]) ** 2 - (4 * np.cos(inc)) ** 2) / 4 / np.sin(inc))
    expected = np.array([-outer, -inner, inner, outer, outer - np.pi, np.pi - outer]) / (2 * np.pi)
    np.testing.assert_allclose(list(vars(contacts).values()), expected, atol=1e-12)


def test_light_travel_delays_the_eclipse_once():
    from_transit = Orbit(**ORBIT_ELEMENTS, t_transit=0.0, star_radius=1.2)
    delay = 2 * 4 * np.sin(np.radians(83)) * 1.2 * 695700 / 299792.458
    assert (from_transit.mid_eclipse - 0.5) * 86400 == pytest.approx(delay)
    from_eclipse = Orbit(**ORBIT_ELEMENTS, t_eclipse=from_transit.mid_eclipse, star_radius=1.2)
    times = np.linspace(0, 1, 500)
    difference_seconds = (
        from_eclipse.compute_apparent_state(times)[1] - from_transit.compute_apparent_state(times)[1] + np.pi
    ) % (2 * np.pi) - np.pi
    difference_seconds *= 86400 / (2 * np.pi)
    assert np.abs(difference_seconds).max() < 0.03  # the second order in v/c
    assert from_eclipse.compute_apparent_state(np.array([from_eclipse.mid_eclipse]))[0][
        0, 0
    ] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_regions_agree_with_the_separation(seed):
    rng = np.random.default_rng(seed)
    ecc = rng.uniform(0, 0.9)
    orbit = Orbit(
        period=3.0, t_transit=1.0, a_rs=rng.uniform(3, 9) / (1 - ecc), inc=rng.uniform(89.7, 90), rp_rs=0.1,
        ecc=ecc, omega=rng.uniform(0, 360), star_radius=1.0,
    )  # fmt: skip
    times = rng.uniform(-5, 5, 20000)
    (x, y, z), _ = orbit.compute_apparent_state(times)
    region = np.array(REGIONS)[classify_regions(orbit, times)]
    separation = np.hypot(x, y)
    np.testing.assert_array_equal(region == "transit", (separation < 1.1) & (z > 0))
    np.testing.assert_array_equal(region == "total", (separation < 0.9) & (z < 0))
    np.testing.assert_array_equal(np.isin(region, ["pre", "post"]), separation >= 1.1)


def test_grazing_eclipse_splits_at_conjunction():
    orbit = Orbit(**ORBIT_ELEMENTS | {"inc": 75.5}, t_eclipse=0.0)
    assert [REGIONS[index] for index in classify_regions(orbit, np.array([-1e-7, 1e-7]))] == [
        "ingress",
        "egress",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inc": 1.45}, "radians"),
        ({"a_rs": 0.02}, "AU"),
        ({"inc": 60.0}, "never eclipsed"),
        ({"t_transit": 0.0}, "exactly one"),
        ({"t_eclipse": None, "t_transit": 0.0}, "light_travel = false"),
        ({"period": float("nan")}, "finite"),
        ({"ecc": 1.2}, "ecc = 1.2 must lie between"),
    ],
)
def test_invalid_orbits_are_rejected(change, message):
    with pytest.raises(InputError, match=message):
        Orbit(**ORBIT_ELEMENTS | {"t_eclipse": 0.0} | change)
