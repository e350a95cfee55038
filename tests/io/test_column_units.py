"""Conversion of flux and error units that contain a power of ten or differ in dimension."""

import numpy as np
import pytest
from astropy import units
from astropy.table import Table

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, simulate_eclipse, write_csv, write_journal_table

TIME, FLUX, ERROR = simulate_eclipse(point_count=60)


def assert_expected_curve(actual):
    np.testing.assert_allclose([actual.flux[0], actual.error[0]], [FLUX, ERROR], rtol=1e-9)


@pytest.mark.parametrize(
    ("flux", "flux_unit", "error_scale", "error_unit"),
    [
        (FLUX, "---", 1e6, "10-6"),
        (FLUX, "---", 1e4, "10-4"),
        (FLUX, "---", 1e2, "%"),
        (FLUX, "mJy", 1e3, "10-3mJy"),
        (1e6 * (FLUX - 1), "10-6", 1e6, "10-6"),
        (1e5 * (FLUX - 1), "10-5", 1e5, "---"),
        (1e3 * (FLUX - 1), "10-3", 1e6, "ppm"),
    ],
)
def test_journal_units_are_converted(tmp_path, flux, flux_unit, error_scale, error_unit):
    path = write_journal_table(tmp_path / "a.txt", TIME, flux, flux_unit, error_scale * ERROR, error_unit)
    assert_expected_curve(observe_file(path))


def test_power_of_ten_scales_errors_in_magnitudes(tmp_path):
    magnitudes = 10 - 2.5 * np.log10(FLUX)
    path = write_journal_table(
        tmp_path / "a.txt", TIME, magnitudes, "mag", np.full(60, 0.2), "10-3mag", "Vmag"
    )
    actual = observe_file(path, 'columns = { flux = "Vmag", error = "e_Vmag" }')
    np.testing.assert_allclose(actual.error[0] / actual.flux[0], 10 ** (0.4 * 2e-4) - 1, rtol=1e-3)


@pytest.mark.parametrize("suffix", [".ecsv", ".fits"])
def test_scaled_dimensionless_unit_is_converted(tmp_path, suffix):
    Table({"time": TIME, "flux": FLUX, "err": 1e6 * ERROR * units.Unit(1e-6)}).write(tmp_path / f"a{suffix}")
    assert_expected_curve(observe_file(tmp_path / f"a{suffix}"))


@pytest.mark.parametrize("unit", ["1e-6", "10^-6", "x10^{-6}", "× 10⁻⁶", "10**-6", "1.0E-06", "0.000001"])
def test_typed_power_of_ten_is_converted(tmp_path, unit):
    assert_expected_curve(
        observe_file(write_csv(tmp_path / "a.csv", TIME, FLUX, 1e6 * ERROR, header=f"time,flux,err ({unit})"))
    )


def test_theresa_error_file_unit_is_converted(tmp_path):
    write_csv(tmp_path / "time.txt", TIME, header="")
    write_csv(tmp_path / "err.txt", 1e3 * ERROR, header="err (mJy)")
    path = write_csv(tmp_path / "flux.txt", FLUX, header="flux (Jy)")
    assert_expected_curve(observe_file(path, 'time_file = "time.txt"\nerror_file = "err.txt"'))


def test_magnitude_errors_of_linear_flux_are_converted(tmp_path):
    actual = observe_file(
        write_csv(tmp_path / "a.csv", TIME, 50 * FLUX, np.full(60, 0.2), header="t,flux,err (mmag)")
    )
    np.testing.assert_allclose(actual.error[0], 50 * FLUX * (10 ** (0.4 * 2e-4) - 1), rtol=1e-3)


@pytest.mark.parametrize("unit", ["10 s bins", "1 sigma", "10-20 px"])
def test_non_unit_numbers_in_brackets_are_ignored(tmp_path, unit):
    assert_expected_curve(
        observe_file(write_csv(tmp_path / "a.csv", TIME, FLUX, ERROR, header=f"time,flux,err ({unit})"))
    )


@pytest.mark.parametrize(("level", "header"), [(1, "flux,err (x 1e6)"), (500, "flux (Jy),err (1e-6)")])
def test_ambiguous_scale_is_rejected(tmp_path, level, header):
    with pytest.raises(InputError, match="Give both in one unit"):
        observe_file(write_csv(tmp_path / "a.csv", TIME, level * FLUX, 1e6 * ERROR, header=f"time,{header}"))


@pytest.mark.parametrize("name", ["err 10^-6", "err \uff081e-6\uff09"])
def test_power_of_ten_needs_no_ascii_brackets(tmp_path, name):
    assert_expected_curve(
        observe_file(write_csv(tmp_path / "a.csv", TIME, FLUX, 1e6 * ERROR, header=f"time,flux,{name}"))
    )


@pytest.mark.parametrize("scale", [1, 1e6])
def test_errors_above_the_flux_get_a_remark(tmp_path, scale):
    remarks = observe_file(write_csv(tmp_path / "a.csv", TIME, FLUX, scale * ERROR)).remarks
    assert any("errors exceed the flux" in remark for remark in remarks) == (scale > 1)


def test_units_are_parsed_with_carriage_returns_or_leading_blank_line(tmp_path):
    journal = write_journal_table(tmp_path / "a.txt", TIME, FLUX, "---", 1e6 * ERROR, "10-6")
    journal.write_bytes(journal.read_bytes().replace(b"\n", b"\r"))
    assert_expected_curve(observe_file(journal))
    ecsv = tmp_path / "a.ecsv"
    Table({"time": TIME, "flux": FLUX, "err": 1e6 * ERROR * units.Unit(1e-6)}).write(ecsv)
    ecsv.write_text("\n" + ecsv.read_text())
    assert_expected_curve(observe_file(ecsv))
