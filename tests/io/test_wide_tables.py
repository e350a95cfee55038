"""Tables with one flux column for each channel."""

import numpy as np
import pytest

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, simulate_eclipse, write_csv

TIME, WHITE, _ = simulate_eclipse(point_count=40)
FLUX = np.outer([1.0, 2.0, 3.0], WHITE)
ERROR = np.outer([1e-4, 3e-4, 5e-4], np.ones(40))


def write_table(directory, flux_name, error_name, labels=(1, 2, 10)):
    """Write the flux columns in reverse order, so that only their names can sort and pair them."""
    names = [*(flux_name.format(labels[index]) for index in (2, 1, 0)), *map(error_name.format, labels)]
    return write_csv(directory / "a.csv", TIME, *FLUX[::-1], *ERROR, header=",".join(["BJD_TDB", *names]))


@pytest.mark.parametrize(
    "names",
    [
        ("Flux_ch{}", "Error_Flux_ch{}"),
        ("flux{}", "err{}"),
        ("flux_{}", "flux_{}_err"),
        ("f_{}", "e_{}"),
        ("ch{}_flux", "ch{}_sigma"),
        ("Flux channel {} (Jy)", "Error channel {} (Jy)"),
        ("flux[{}]", "flux_err[{}]"),
        ("FLUX_BIN{:02}", "FLUXERR_BIN{:02}"),
    ],
)
def test_numbered_columns_are_channels(tmp_path, names):
    path = write_table(tmp_path, *names)
    actual = observe_file(path)
    np.testing.assert_array_equal([actual.flux, actual.error], [FLUX, ERROR])
    assert actual.bands == (None, None, None)
    second = observe_file(path, f'columns.flux = "{names[0].format(2)}"')
    np.testing.assert_array_equal([second.flux, second.error], [FLUX[1:2], ERROR[1:2]])


@pytest.mark.parametrize(
    ("template", "labels"),
    [
        ("_{}um", (1.5, 2.5, 3.5)),
        (" ({} µm)", (1.5, 2.5, 3.5)),
        ("_{}nm", (1500, 2500, 3500)),
        ("_{}_micron", ("1.0-2.0", "2.0-3.0", "3.0-4.0")),
    ],
)
def test_wavelengths_in_names_give_bands(tmp_path, template, labels):
    path = write_table(tmp_path, f"flux{template}", f"err{template}", labels)
    actual = observe_file(path)
    np.testing.assert_array_equal([actual.flux, actual.error], [FLUX, ERROR])
    assert [(band.low, band.high) for band in actual.bands] == [(1, 2), (2, 3), (3, 4)]
    assert [(band.low, band.high) for band in observe_file(path, "columns.flux = 3").bands] == [(2, 3)]


@pytest.mark.parametrize("unit", ["ppm", "10^-6"])
def test_error_unit_applies_to_every_channel(tmp_path, unit):
    flux = np.array([WHITE, WHITE + 1e-3])
    header = f"time,flux_ch1,flux_ch2,err_ch1 ({unit}),err_ch2 ({unit})"
    actual = observe_file(write_csv(tmp_path / "a.csv", TIME, *flux, *(1e6 * ERROR[:2]), header=header))
    np.testing.assert_allclose([actual.flux, actual.error], [flux, ERROR[:2]])


@pytest.mark.parametrize(
    ("header", "keys", "message"),
    [
        ("flux_1,flux_2,err_1,err_3", "", "flux_2 has 0 error columns"),
        ("flux_1,flux_2,err_1 (ppm),err_2", "", "differ in name or unit"),
        ("flux_1,flux_2,err_1,err_2", 'columns.error = "err_1"', "names one error"),
        ("raw_flux_1,corr_flux_2,a,b", "", "several columns could be the flux"),
        ("flux_1 (ppm),flux_2,a,b", "", "several columns could be the flux"),
        ("flux_1,flux_2,time_1,time_2", "columns.time = 1", "several columns could be the flux"),
        ("x1,y1,x2,y2", "", "usual name for the flux"),
    ],
)
def test_ambiguous_columns_are_rejected(tmp_path, header, keys, message):
    with pytest.raises(InputError, match=message):
        observe_file(
            write_csv(tmp_path / "a.csv", TIME, *FLUX[:2], *ERROR[:2], header=f"time,{header}"), keys
        )
