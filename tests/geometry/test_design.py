"""The design and intensity matrices against starry, SciPy and direct integration."""

import json

import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy.special import sph_harm_y

from eclmap import InputError, Orbit, design_matrix
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.design import integrate_design_matrix
from eclmap.geometry.harmonics import build_intensity_matrix
from tests.support import SHARED_DATA, requires_shared_data

ORBIT_ELEMENTS = {"period": 1.0, "t_eclipse": 0.0, "a_rs": 4.0, "inc": 83.0, "rp_rs": 0.12}
ORBITS = {
    "circular": Orbit(**ORBIT_ELEMENTS),
    "grazing": Orbit(**ORBIT_ELEMENTS | {"inc": 75.5}),
    "eccentric": Orbit(**ORBIT_ELEMENTS | {"ecc": 0.4, "omega": 20.0, "a_rs": 6.0, "star_radius": 1.0}),
    "tiny": Orbit(**ORBIT_ELEMENTS | {"rp_rs": 0.005}),
    "huge": Orbit(**ORBIT_ELEMENTS | {"rp_rs": 0.9, "inc": 89.5}),
}


@requires_shared_data
@pytest.mark.parametrize(
    "case", ["eccentric", "edge-on", "grazing", "small-planet", "wasp18", "wasp18-sky-axis", "wasp43"]
)
def test_design_matrix_equals_starry(case):
    oracle = json.loads((SHARED_DATA / "oracles/starry" / f"{case}.json").read_text())
    actual = design_matrix(Orbit(**oracle["orbit"]), oracle["times"], lmax=oracle["lmax"])
    np.testing.assert_allclose(actual, oracle["matrix"], rtol=0, atol=1e-9)


@requires_shared_data
def test_intensity_equals_starry():
    oracle = json.loads((SHARED_DATA / "oracles/starry/intensity.json").read_text())
    actual = build_intensity_matrix(np.array(oracle["lat"]), np.array(oracle["lon"]), oracle["lmax"])
    np.testing.assert_allclose(actual, oracle["matrix"], rtol=0, atol=1e-9)


def compute_scipy_intensity(x, y, z, lmax):
    columns = []
    for degree in range(lmax + 1):
        for m in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(m), np.arccos(z.clip(-1, 1)), np.arctan2(y, x)) * (-1) ** m
            columns.append((value.imag if m < 0 else value.real) * (np.sqrt(2) if m else 1))
    return np.stack(columns, axis=-1) * 2 / np.sqrt(np.pi)


def test_intensity_equals_scipy_to_lmax_10():
    lat, lon = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 50)) * [[1], [2]]
    expected = compute_scipy_intensity(np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon), 10)
    np.testing.assert_allclose(build_intensity_matrix(*np.degrees([lat, lon]), 10), expected, atol=1e-12)


def integrate_visible_surface(orbit, time, lmax):
    """Integrate the visible surface in rings about the disc's centre, with no Green's theorem."""
    (x, y, _), (longitude,) = orbit.compute_apparent_state(np.array([time]))
    distance = np.hypot(x[0], y[0]) / orbit.rp_rs
    star_radius = 1 / orbit.rp_rs
    nodes, weights = leggauss(60)
    mapped_nodes = (1 + np.sin(nodes * np.pi / 2)) / 2
    mapped_weights = weights * np.cos(nodes * np.pi / 2) * np.pi / 4
    tangent_angle = np.arcsin(abs(distance - star_radius))
    polar = np.r_[tangent_angle * mapped_nodes, tangent_angle + (np.pi / 2 - tangent_angle) * mapped_nodes][
        :, None
    ]
    polar_weights = np.r_[tangent_angle * mapped_weights, (np.pi / 2 - tangent_angle) * mapped_weights][
        :, None
    ]
    rho = np.sin(polar)
    visible_half_angle = np.pi - np.arccos(
        ((rho**2 + distance**2 - star_radius**2) / (2 * rho * distance)).clip(-1, 1)
    )
    azimuth = np.arctan2(y[0], x[0]) + visible_half_angle * nodes
    area = polar_weights * rho * np.cos(polar) * visible_half_angle * weights
    sky_x = rho * np.cos(azimuth)
    sky_y = rho * np.sin(azimuth)
    sky_z = np.cos(polar) + 0 * azimuth
    inc = np.radians(orbit.inc)
    north = sky_y * np.sin(inc) + sky_z * np.cos(inc)
    front = sky_z * np.sin(inc) - sky_y * np.cos(inc)
    cos = np.cos(longitude)
    sin = np.sin(longitude)
    intensity = compute_scipy_intensity(sky_x * cos + front * sin, north, front * cos - sky_x * sin, lmax)
    return np.einsum("ra,rah->h", area, intensity)


@pytest.mark.parametrize("name", ORBITS)
def test_design_matrix_equals_brute_force_to_lmax_10(name):
    orbit = ORBITS[name]
    contacts = compute_contacts(ORBITS[name])
    times = [
        contacts.first + 0.2 * contacts.ingress_duration,
        contacts.third + 0.25 * (contacts.fourth - contacts.third),
    ]
    expected = [integrate_visible_surface(orbit, time, 10) for time in times]
    np.testing.assert_allclose(design_matrix(orbit, times, 10), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ORBITS)
def test_design_matrix_is_continuous_at_contacts(name):
    contacts = compute_contacts(ORBITS[name])
    for contact in (contacts.first, contacts.second, contacts.third, contacts.fourth):
        flux = design_matrix(ORBITS[name], contact + np.array([-1e-12, -1e-15, 0, 1e-15, 1e-12]), 10)
        assert np.ptp(flux, axis=0).max() < 1e-9


def test_long_exposures_average_the_light_curve():
    orbit = ORBITS["circular"]
    exposure = 300 / 86400
    times = np.linspace(-0.05, 0.05, 41)
    offsets = (np.arange(2000) + 0.5) / 2000 - 0.5
    expected = [design_matrix(orbit, time + exposure * offsets, 2).mean(axis=0) for time in times]
    np.testing.assert_allclose(
        integrate_design_matrix(orbit, times, np.full(41, exposure), 2), expected, atol=5e-5
    )


@pytest.mark.parametrize(
    ("times", "lmax", "message"),
    [([np.nan], 2, "finite"), ([[0.0]], 2, "one-dimensional"), ([0.0], 11, "lmax = 11")],
)
def test_invalid_arguments_are_rejected(times, lmax, message):
    with pytest.raises(InputError, match=message):
        design_matrix(ORBITS["circular"], times, lmax)
