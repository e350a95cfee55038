"""Peak locations, quantiles, cell visibility and brightness temperatures."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad

from eclmap import InputError, Orbit
from eclmap.geometry.harmonics import build_intensity_matrix
from eclmap.maps.cells import LONGITUDES, compute_visible_mask
from eclmap.maps.summary import QUANTILES, compute_peak_sensitivities, compute_quantiles, estimate_peaks
from eclmap.observation.observation import Band
from eclmap.observation.starlight import build_temperature_scale
from eclmap.simulation.true_maps import Hotspot, compute_true_offsets
from eclmap.study.load import load_study
from tests.support import ORBIT, write_study

BAND = Band(np.array([3.0, 5.0]), np.array([0.2, 1.0]), 3.0, 5.0)


def build_spot(lon, lat, width=30):
    return Hotspot(1000, lon, lat, width, 0.1).compute_coefficients(Orbit(**ORBIT))


def test_peaks_match_fine_grid_search_of_asymmetric_map():
    coefficients = build_spot(-12, 22) + 0.8 * build_spot(33, -8, 22)
    lat = np.arange(-89.5, 90)
    lon = np.arange(-179.75, 180, 0.5)
    intensity = np.array([build_intensity_matrix(row, lon, 10) @ coefficients for row in lat])
    weight = np.cos(np.radians(lat))
    hemisphere = np.cos(np.radians(lon[:, None] - lon)).clip(0) @ (weight**2 @ intensity)
    row, column = np.unravel_index(intensity.argmax(), intensity.shape)
    expected = {
        "hemisphere_offset": lon[hemisphere.argmax()],
        "offset": lon[(weight @ intensity).argmax()],
        "hotspot_lon": lon[column],
        "hotspot_lat": lat[row],
    }
    assert compute_true_offsets(coefficients) == pytest.approx(expected, abs=0.6)


def test_peak_on_search_boundary_is_nan():
    assert np.isnan(list(compute_true_offsets(build_spot(130, 0)).values())).all()
    polar = compute_true_offsets(build_spot(10, 75))
    assert np.isnan(polar["hotspot_lat"])
    assert polar["offset"] == pytest.approx(10, abs=0.1)


def get_medians(draws, maps, lmax):
    return {estimate.quantity: estimate.median for estimate in estimate_peaks(draws, maps, lmax)}


def build_dipole(lon, lat):
    """Return the harmonics to degree 1 of the pure dipole that peaks at `lon` and `lat`, in degrees."""
    return build_intensity_matrix(lat, lon, 1).ravel() * [0, 1, 1, 1]


def test_peaks_do_not_depend_on_which_parameter_is_uniform():
    maps = np.array([build_spot(25, 10), build_spot(-20, 30), build_spot(0, -25)])
    weights = np.array([1.0, 0.4, 0.3])
    expected = compute_true_offsets(weights @ maps)
    assert get_medians(np.tile(weights, (2, 1)), maps, 10) == pytest.approx(expected, abs=1e-3)
    first_only = get_medians(np.tile([1.0, 0.0, 0.0], (2, 1)), maps, 10)
    assert first_only["offset"] == pytest.approx(25, abs=0.1)


def test_a_free_dipole_has_a_sensitivity_of_one_radian():
    expected = np.degrees([1 / np.cos(np.radians(20))] * 3 + [1])
    assert compute_peak_sensitivities(build_dipole(10, 20), np.eye(4), 1) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("dipoles", "expected_measured"),
    [
        ([(15, 12)], set()),
        # On one tilted great circle, the longitude implies the latitude.
        ([(15, 25), (90, 0)], {"hemisphere_offset", "offset", "hotspot_lon"}),
        # On one meridian, no longitude can change.
        ([(15, 12), (15, 80)], {"hotspot_lat"}),
        ([(15, 12), (90, 0), (0, 90)], {"hemisphere_offset", "offset", "hotspot_lon", "hotspot_lat"}),
    ],
)
def test_peak_fixed_by_the_basis_is_nan(dipoles, expected_measured):
    maps = np.array([[1, 0, 0, 0], *(build_dipole(*position) for position in dipoles)])
    draws = np.random.default_rng(0).normal([2, 1, 0.3, 0.1], 0.05, (200, 4))[:, : len(maps)]
    medians = get_medians(draws, maps, 1)
    assert {name for name, median in medians.items() if np.isfinite(median)} == expected_measured


def test_quantiles_equal_numpy():
    draws = np.random.default_rng(0).normal(size=(3, 401))
    np.testing.assert_allclose(compute_quantiles(draws), np.quantile(draws, QUANTILES, axis=1).T)


def test_partly_visible_cell_counts_as_visible():
    visible_longitudes = LONGITUDES[compute_visible_mask(np.radians([-20.0, 1.0]) + 4 * np.pi)]
    assert (visible_longitudes.min(), visible_longitudes.max()) == (-108.75, 93.75)


def count_photons(temperature):
    return quad(lambda w: (0.2 + 0.4 * (w - 3)) / w**4 / np.expm1(14387.76877 / (w * temperature)), 3, 5)[0]


def test_temperature_inverts_the_photon_weighted_ratio(tmp_path):
    scale = build_temperature_scale(
        load_study(write_study(tmp_path, star={"teff": 5500, "model": "blackbody"}, infer=False)), BAND
    )
    ratios = np.array([0.14**2 * count_photons(kelvin) / count_photons(5500) for kelvin in (400, 1500, 3000)])
    np.testing.assert_allclose(scale.to_temperature(ratios), [400, 1500, 3000], atol=0.1)
    assert np.isnan(scale.to_temperature(np.array([-1e-5, 0.0]))).all()
    assert "a black body at 5500 ± 110 K" in scale.star


def test_stellar_spectrum_is_used_and_its_units_are_validated(tmp_path):
    study = load_study(write_study(tmp_path, star={"spectrum": "star.txt"}, infer=False))
    microns = np.linspace(2, 6, 4000)
    surface = 3.741771852e8 / microns**5 / np.expm1(14387.76877 / (microns * 5500))
    np.savetxt(study.star.spectrum, np.column_stack([microns, surface]))
    ratio = np.array(0.14**2 * count_photons(1500) / count_photons(5500))
    assert build_temperature_scale(study, BAND).to_temperature(ratio) == pytest.approx(1500, abs=0.1)
    for name, columns, message in [
        ("cgs", (microns, surface / 10), "unit"),
        ("angstrom", (1e4 * microns, surface), "cover"),
    ]:
        np.savetxt(tmp_path / name, np.column_stack(columns))
        with pytest.raises(InputError, match=message):
            build_temperature_scale(replace(study, star=replace(study.star, spectrum=tmp_path / name)), BAND)
