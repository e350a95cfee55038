"""Conversion of magnitudes to flux."""

import numpy as np
import pytest

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, simulate_eclipse, write_csv

TIME, FLUX, ERROR = simulate_eclipse()
MAGNITUDES = -2.5 * np.log10(FLUX)
MAGNITUDE_ERRORS = 2.5 * np.log10(1 + ERROR / FLUX)


def observe_columns(directory, names, values, errors, keys=""):
    path = write_csv(directory / "a.csv", TIME, values, errors, header=f"time,{names}")
    return observe_file(path, f"columns = {{ flux = 2, error = 3 }}\n{keys}")


@pytest.mark.parametrize(
    ("names", "values", "errors"),
    [
        ("mag,mag_err", 9.3 + MAGNITUDES, MAGNITUDE_ERRORS),
        ("Vmag,e", MAGNITUDES - 12, MAGNITUDE_ERRORS),
        ("delta_magnitude,err_mmag", MAGNITUDES, 1e3 * MAGNITUDE_ERRORS),
        ("dmag (mmag),sigma", 1e3 * MAGNITUDES, 1e3 * MAGNITUDE_ERRORS),
        ("flux [mag],err_ppm", MAGNITUDES, 1e6 * ERROR / FLUX),
    ],
)
def test_magnitudes_convert_to_original_flux(tmp_path, names, values, errors):
    observation = observe_columns(tmp_path, names, values, errors)
    np.testing.assert_allclose(observation.flux[0], FLUX / np.median(FLUX), rtol=1e-9)
    np.testing.assert_allclose(observation.error[0], ERROR / np.median(FLUX), rtol=1e-3)
    assert any("converted to flux" in message for message in observation.remarks)


@pytest.mark.parametrize("name", ["image_sum", "magellan_flux"])
def test_mag_inside_a_word_does_not_mean_magnitudes(tmp_path, name):
    np.testing.assert_allclose(observe_columns(tmp_path, f"{name},e", FLUX, ERROR).flux[0], FLUX)


def test_placeholder_magnitude_is_excluded(tmp_path):
    values = 9.3 + MAGNITUDES
    values[[5, 9]] = 99.99, -99
    observation = observe_columns(tmp_path, "mag,e", values, MAGNITUDE_ERRORS)
    assert np.flatnonzero(np.isnan(observation.flux[0])).tolist() == [5, 9]


def test_unit_key_is_rejected_for_magnitudes(tmp_path):
    with pytest.raises(InputError, match="Remove the unit"):
        observe_columns(tmp_path, "mag,e", MAGNITUDES, MAGNITUDE_ERRORS, 'unit = "ppm"')


def test_unlabelled_magnitudes_near_zero_are_rejected(tmp_path):
    with pytest.raises(InputError, match="magnitudes"):
        observe_columns(tmp_path, "flux,e", MAGNITUDES, MAGNITUDE_ERRORS)
