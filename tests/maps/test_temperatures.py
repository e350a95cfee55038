"""Brightness temperatures: the model atmosphere, the star's error, and reflected light."""

import numpy as np
import pytest
from scipy import constants
from scipy.integrate import quad
from scipy.optimize import brentq

import eclmap
from eclmap.geometry.harmonics import build_intensity_matrix
from eclmap.maps.reflection import compute_lambert_harmonics, compute_unit_reflection
from eclmap.observation.bands import make_flat_band
from eclmap.observation.starlight import build_temperature_scale
from eclmap.observation.stellar_model import compute_intensity, compute_model_sigma
from eclmap.runner.zones import compute_zone_temperatures
from tests.support import (
    ORBIT,
    SHARED_DATA,
    index_by,
    requires_shared_data,
    simulate_light_curve,
    tabulate_map,
    write_map,
    write_study,
)

RP_RS = ORBIT["rp_rs"]
UNIT_REFLECTION = (RP_RS / ORBIT["a_rs"]) ** 2
EXACT_STAR = {"teff": 5500, "model": "blackbody", "teff_sigma": 0}
TESS_BAND = (0.6, 1.0)


def count_photons(band, temperature):
    return quad(lambda microns: microns**-4 / np.expm1(14387.76877 / microns / temperature), *band)[0]


def compute_flux(band, temperature, teff=5500):
    return RP_RS**2 * count_photons(band, temperature) / count_photons(band, teff)


def invert_flux(band, flux, teff=5500):
    return brentq(lambda temperature: compute_flux(band, temperature, teff) - flux, 100, 1e4)


def make_scale(band, star, **planet):
    visit = {"time": np.arange(50.0), "flux": np.ones(50)}
    study = eclmap.load_study({"orbit": ORBIT, "visit": [visit], "star": star, "planet": planet})
    return build_temperature_scale(study, make_flat_band(*band))


def fit_smooth(band, harmonics, star, noise=2e-6, **planet):
    """Fit the smooth map to a planet with these `harmonics`, on an exact orbit. Return the results."""
    time = np.linspace(99.87, 100.13, 200)
    planet_flux = eclmap.design_matrix(eclmap.Orbit(**ORBIT), time, 10) @ harmonics
    flux = 1 + planet_flux + np.random.default_rng(1).normal(0, noise, len(time))
    visit = {"time": time, "flux": flux, "error": noise, "band": band}
    study = {"orbit": ORBIT, "visit": [visit], "star": star, "planet": planet, "fit": {"infer": False}}
    return eclmap.fit(study, models="smooth", workers=1)


def get_dayside(results):
    return index_by("quantity", results.table("summary"))["dayside_temperature"]


def make_uniform_harmonics(flux):
    return flux * np.eye(121)[0]


@pytest.mark.parametrize("teff", [2500, 3300, 4400, 5772, 7000])
def test_model_atmosphere_emits_the_stefan_boltzmann_flux(teff):
    wavelength = np.geomspace(0.1, 300, 20_000)
    flux = np.pi * np.trapezoid(compute_intensity(wavelength, teff), wavelength)
    assert flux == pytest.approx(constants.sigma * teff**4, rel=0.01)


# Vega's flux defines the zero magnitudes of 2MASS K, IRAC and MIPS.
@pytest.mark.parametrize(
    ("microns", "jansky"), [(2.159, 666.8), (4.493, 179.7), (7.872, 64.13), (23.67, 7.14)]
)
def test_hot_star_extrapolation_matches_vega(microns, jansky):
    teff = 9550
    solid_angle = np.pi / 4 * (3.3e-3 * constants.arcsec) ** 2
    wavelength = microns * np.linspace(0.95, 1.05, 50)
    per_hertz = compute_intensity(wavelength, teff) * 1e-6 * wavelength**2 / constants.c
    assert 1e26 * solid_angle * per_hertz.mean() == pytest.approx(jansky, rel=compute_model_sigma(teff, 1))


@pytest.mark.parametrize(
    ("teff", "band", "expected_ratio"),
    [(2600, (13.5, 16.5), 0.73), (4400, (5, 10.5), 0.91), (4400, (1.1, 1.7), 1.18), (6400, TESS_BAND, 1.01)],
)
def test_default_star_has_the_bt_settl_band_flux(teff, band, expected_ratio):
    flux = make_scale(band, {"teff": teff}).to_flux(np.array(1500.0))
    assert compute_flux(band, 1500, teff) / flux == pytest.approx(expected_ratio, abs=0.01)


@pytest.mark.parametrize("band", [TESS_BAND, (5, 12)])
def test_star_error_follows_teff_sigma_and_includes_the_model(band):
    expected = np.log(count_photons(band, 5600) / count_photons(band, 5400)) / 2
    assert make_scale(band, EXACT_STAR | {"teff_sigma": 100}).star_sigma == pytest.approx(expected, rel=0.01)
    assert make_scale(band, EXACT_STAR).star_sigma == 0
    model_sigma = make_scale(band, {"teff": 5500, "teff_sigma": 0}).star_sigma
    assert 0.02 <= model_sigma < make_scale(band, {"teff": 5500}).star_sigma


def test_dayside_and_cell_ranges_include_the_star_error():
    band = (5, 12)
    flux = compute_flux(band, 1500)
    results = fit_smooth(band, make_uniform_harmonics(flux), EXACT_STAR | {"teff_sigma": 300}, albedo=0)
    expected = [invert_flux(band, flux, teff) for teff in (5200, 5500, 5800)]
    dayside = get_dayside(results)
    assert [dayside["low"], dayside["median"], dayside["high"]] == pytest.approx(expected, abs=3)
    cells = results.map()
    centre = np.argmin(np.hypot(cells["lon"], cells["lat"]))
    assert (
        cells["temperature_high"][centre] - cells["temperature_low"][centre] >= expected[2] - expected[0] - 3
    )


def test_lambert_harmonics_give_the_lambert_sphere():
    harmonics = compute_lambert_harmonics()
    orbit = eclmap.Orbit(period=1.0, t_eclipse=0.0, a_rs=50.0, inc=90.0, rp_rs=0.1, light_travel=False)
    phase_angle = np.radians([5.0, 45, 90, 135])
    expected = (np.sin(phase_angle) + (np.pi - phase_angle) * np.cos(phase_angle)) / np.pi
    actual = eclmap.design_matrix(orbit, phase_angle / (2 * np.pi), 10) @ harmonics
    assert actual == pytest.approx(expected, abs=1e-3)
    intensity = build_intensity_matrix(np.zeros(2), np.array([0.0, 60.0]), 10) @ harmonics
    assert np.pi * intensity == pytest.approx([1.5, 0.75], abs=0.02)


def test_reflection_uses_the_distance_at_eclipse():
    # With omega = 90, transit is at periastron and so the eclipse is at apastron.
    orbit = eclmap.Orbit(**ORBIT | {"ecc": 0.3, "omega": 90.0})
    assert compute_unit_reflection(orbit) == pytest.approx(UNIT_REFLECTION / 1.3**2)


def test_stated_albedo_is_subtracted_from_the_dayside_and_the_cells():
    thermal = make_uniform_harmonics(compute_flux(TESS_BAND, 2400))
    reflected = 0.3 * UNIT_REFLECTION * compute_lambert_harmonics()
    results = fit_smooth(TESS_BAND, thermal + reflected, EXACT_STAR, noise=2e-7, albedo=0.3)
    assert get_dayside(results)["median"] == pytest.approx(2400, abs=5)
    cells = results.map()
    is_central = np.hypot(cells["lon"], cells["lat"]) < 40
    assert np.mean(cells["temperature"][is_central]) == pytest.approx(2400, abs=50)


def test_unstated_albedo_gives_a_limit_where_reflection_could_be_all_the_light():
    depth = compute_flux(TESS_BAND, 1500) + 0.2 * UNIT_REFLECTION
    results = fit_smooth(TESS_BAND, make_uniform_harmonics(depth), EXACT_STAR)
    dayside = get_dayside(results)
    assert dayside["median"] is dayside["range_low"] is None
    assert np.isnan(results.map()["temperature"]).all()
    assert dayside["upper_limit"] == pytest.approx(invert_flux(TESS_BAND, depth), abs=8)


def test_unstated_albedo_widens_a_hot_optical_dayside_downward():
    depth = compute_flux(TESS_BAND, 3500)
    dayside = get_dayside(fit_smooth(TESS_BAND, make_uniform_harmonics(depth), EXACT_STAR))
    albedos = 0.25 * np.array([1.405, 0.674, 0.202])  # a half-normal's 84%, 50% and 16% points
    expected = [invert_flux(TESS_BAND, depth - albedo * UNIT_REFLECTION) for albedo in albedos]
    assert [dayside["low"], dayside["median"], dayside["high"]] == pytest.approx(expected, abs=3)


def test_zone_temperatures_include_the_star_the_radius_and_reflection():
    band = (5, 12)
    flux = compute_flux(band, 1500)
    brightness = np.full((1, 3), flux + 1.2 * 0.5 * UNIT_REFLECTION)
    scale = make_scale(band, EXACT_STAR | {"teff_sigma": 300}, albedo=0.5)
    (actual,) = compute_zone_temperatures(scale, brightness, np.array([1.2]), np.full(3, RP_RS))
    assert actual == pytest.approx([invert_flux(band, flux, teff) for teff in (5500, 5200, 5800)], abs=3)

    radii = RP_RS * np.array([1, 0.95, 1.05])
    scale = make_scale(band, EXACT_STAR, albedo=0)
    (actual,) = compute_zone_temperatures(scale, np.full((1, 3), flux), np.ones(1), radii)
    assert actual == pytest.approx([invert_flux(band, flux / factor**2) for factor in (1, 1.05, 0.95)], abs=1)


def test_user_temperature_map_follows_the_stated_reflection_and_the_star_error(tmp_path):
    thermal = make_uniform_harmonics(compute_flux(TESS_BAND, 2400))
    time, _, error = simulate_light_curve(point_count=100, noise=1e-6)
    design = eclmap.design_matrix(eclmap.Orbit(**ORBIT), time, 10)
    flux = 1 + design @ (thermal + 0.3 * UNIT_REFLECTION * compute_lambert_harmonics())
    write_map(tmp_path / "gcm.csv", tabulate_map(lambda lon, lat: np.full(len(lon), 2400.0)), "temperature")
    study = write_study(
        tmp_path,
        (time, flux + np.random.default_rng(0).normal(0, error), error),
        visit={"band": list(TESS_BAND)},
        star=EXACT_STAR,
        planet={"albedo": 0.3},
        map=[{"name": "gcm", "file": "gcm.csv"}],
        infer=False,
    )
    summary = index_by("quantity", eclmap.fit(study, models="gcm", workers=1).table("summary", "gcm"))
    assert summary["amplitude"]["median"] == pytest.approx(1, abs=0.005)

    study.write_text(study.read_text().replace("teff_sigma = 0", "teff_sigma = 100"))
    amplitude = index_by("quantity", eclmap.fit(study, models="gcm", workers=1).table("summary", "gcm"))[
        "amplitude"
    ]
    expected = count_photons(TESS_BAND, 5600) / count_photons(TESS_BAND, 5400)
    assert amplitude["high"] / amplitude["low"] == pytest.approx(expected, rel=0.005)


@requires_shared_data
@pytest.mark.slow
def test_wasp43b_dayside_agrees_with_the_published_temperature(tmp_path):
    results = eclmap.fit(
        SHARED_DATA / "data/wasp43b/study.toml", tmp_path / "store.duckdb", "smooth", workers=1
    )
    dayside = get_dayside(results)
    # Bell et al. (2024) give 1524 ± 35 K.
    assert dayside["low"] < 1524 < dayside["high"]
    assert (dayside["high"] - dayside["low"]) / 2 == pytest.approx(35, rel=0.3)
