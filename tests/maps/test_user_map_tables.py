"""The table of a [[map]]: its grids, its projection onto the harmonics, its bands and its validation."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import eval_legendre, ive

from eclmap.errors import InputError
from eclmap.fitting.user_maps import read_user_maps
from eclmap.geometry.harmonics import evaluate_harmonics, get_degrees_and_orders, to_unit_vectors
from eclmap.observation.bands import make_flat_band
from eclmap.study.load import load_study
from tests.support import ORBIT, tabulate_map, write_map

CENTRE = to_unit_vectors(np.array(20.0), np.array(35.0))
SHARPNESS = 4.0
BAND = make_flat_band(4.0, 5.0)


def compute_spot(lon, lat):
    return np.exp(SHARPNESS * (to_unit_vectors(lat, lon) @ CENTRE - 1))


def read_coefficients(path, bands=(BAND,), names=("gcm",), **star):
    maps = [{"name": name, "file": path} for name in names]
    study = load_study({"orbit": ORBIT, "visit": [{"file": "none.csv"}], "star": star, "map": maps})
    return np.array([user_map.coefficients for user_map in read_user_maps(study, bands)[names[0]]])


GRIDS = {
    "centres from -180": (np.arange(-175, 180, 10), np.arange(-85, 90, 10)),
    "centres from 0": (np.arange(5, 360, 10), np.arange(85, -90, -10)),
    "edges with 0 and 360": (np.linspace(0, 360, 37), np.linspace(-90, 90, 19)),
    "edges with both 180s, and no poles": (np.linspace(-180, 180, 51), np.arange(-80, 90, 10)),
    "gaussian": (np.arange(64) * 5.625, np.degrees(np.arcsin(np.polynomial.legendre.leggauss(32)[0]))),
    "equal areas": (np.arange(0, 360, 5), np.degrees(np.arcsin(np.arange(-59, 60, 2) / 60))),
}


@pytest.mark.parametrize("grid", GRIDS)
def test_projection_matches_closed_form_of_fisher_spot(tmp_path, grid):
    rows = np.random.default_rng(0).permutation(tabulate_map(compute_spot, *GRIDS[grid]))
    degree, _ = get_degrees_and_orders(10)
    bessel = np.sqrt(np.pi / (2 * SHARPNESS)) * ive(degree + 0.5, SHARPNESS)
    expected = np.pi * bessel * evaluate_harmonics(CENTRE, 10)
    np.testing.assert_allclose(
        read_coefficients(write_map(tmp_path / "m.csv", rows))[0], expected, atol=2e-4 * expected[0]
    )


def test_detail_above_degree_ten_does_not_alias(tmp_path):
    def compute_ripple(lon, lat):
        return 1 + eval_legendre(21, to_unit_vectors(lat, lon) @ CENTRE)

    rows = tabulate_map(compute_ripple, np.arange(0, 360, 3), np.arange(-88.5, 90, 3))
    np.testing.assert_allclose(
        read_coefficients(write_map(tmp_path / "m.csv", rows))[0] / np.pi, np.eye(121)[0], atol=1e-4
    )


def test_temperature_converts_to_photon_ratio_per_band(tmp_path):
    def count_photons(kelvin, band):
        return quad(
            lambda microns: microns**-4 / np.expm1(14387.7688 / microns / kelvin), band.low, band.high
        )[0]

    path = write_map(tmp_path / "m.csv", tabulate_map(lambda lon, lat: 1400 + 0 * lon), "temperature (K)")
    bands = [make_flat_band(1.0, 1.5), BAND]
    expected = [ORBIT["rp_rs"] ** 2 * count_photons(1400, band) / count_photons(5000, band) for band in bands]
    np.testing.assert_allclose(
        read_coefficients(path, bands, teff=5000, model="blackbody")[:, 0], expected, rtol=2e-4
    )


def test_channel_averages_wavelengths_in_band_or_interpolates(tmp_path):
    layers = {2.0: 1.0, 3.0: 5.0, 4.0: 2.0, 5.0: 4.0}
    rows = [
        [*row[:2], value, microns] for microns, value in layers.items() for row in tabulate_map(compute_spot)
    ]
    path = write_map(tmp_path / "m.csv", rows, "intensity,wavelength")
    actual = read_coefficients(
        path, [make_flat_band(2.5, 3.5), make_flat_band(3.6, 5.4), make_flat_band(2.2, 2.3)]
    )
    np.testing.assert_allclose(actual[:, 0] / np.pi, [5, 3, 2])
    for band, message in ((None, "no band to choose"), (make_flat_band(4.9, 9), "miss the channel")):
        with pytest.raises(InputError, match=message):
            read_coefficients(path, [band])


@pytest.mark.parametrize(
    ("corrupt", "column", "message"),
    [
        (lambda rows: rows[1:], "intensity", "holes. 1 of its 648 cells .* lon 185, lat -85"),
        (lambda rows: np.where(rows == rows[7, 2], np.nan, rows), "intensity", "has holes"),
        (lambda rows: rows[abs(rows[:, 0]) < 90], "intensity", "hole, from lon 85 eastward for 190°"),
        (lambda rows: rows[rows[:, 0] != 5], "intensity", "hole, from lon 355"),
        (lambda rows: rows[rows[:, 1] != 15], "intensity", "hole, from lat 5 to 25"),
        (lambda rows: rows[rows[:, 1] != 85], "intensity", "hole, from lat 75 to 90"),
        (lambda rows: rows * [np.pi / 180, np.pi / 180, 1], "intensity", "in degrees"),
        (lambda rows: np.add(rows, [0, 90, 0]), "intensity", "from −90 to 90"),
        (lambda rows: np.r_[rows, rows * [1, 1, 2]], "intensity", "different values"),
        (lambda rows: rows[rows[:, 1] == 5], "intensity", "1 latitudes"),
        (lambda rows: rows * [1, 1, -1], "intensity", "mean must be positive, but is -"),
        (lambda rows: rows, "temperature", "in kelvin"),
        (lambda rows: rows, "pressure", "needs columns named lon and lat"),
        (lambda rows: rows[:, [0, 1, 2, 2]], "temperature,intensity", "both"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, corrupt, column, message):
    with pytest.raises(InputError, match=message):
        read_coefficients(
            write_map(tmp_path / "m.csv", corrupt(tabulate_map(compute_spot)), column), teff=5000
        )


@pytest.mark.parametrize(("band", "star"), [(BAND, {}), (None, {"teff": 5000})])
def test_temperature_requires_star_and_band(tmp_path, band, star):
    path = write_map(tmp_path / "m.csv", tabulate_map(compute_spot) * [1, 1, 2000], "temperature")
    with pytest.raises(InputError, match="need a star and a band"):
        read_coefficients(path, [band], **star)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        *(([name], "own models") for name in ("Smooth", "UNIFORM", "fourier2", "l2n5-e1", "L99N1")),
        (["gcm", "GCM"], "twice"),
        *(
            ([name], "letters, digits")
            for name in ("a,b", "../a", "[b]a", "a'b", "-a", "=1", "a\n", "a" * 25)
        ),
    ],
)
def test_reserved_duplicate_or_unsafe_name_is_rejected(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        read_coefficients(write_map(tmp_path / "m.csv", tabulate_map(compute_spot)), names=names)
