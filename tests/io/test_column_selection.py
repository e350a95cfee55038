"""Selection of the flux and error columns, and of their units."""

import numpy as np
import pytest
from astropy import units
from astropy.table import Table

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, simulate_eclipse, write_csv

TIME, FLUX, ERROR = simulate_eclipse(point_count=60)
CENTROID = np.random.default_rng(1).normal(12, 0.02, 60)
THERESA_KEYS = 'time_file = "time.txt"\nerror_file = "err.txt"'


def observe_columns(directory, header, *columns, keys=""):
    return observe_file(write_csv(directory / "a.csv", TIME, *columns, header=header), keys)


def assert_expected_curve(actual):
    np.testing.assert_allclose([actual.flux[0], actual.error[0]], [FLUX, ERROR], rtol=1e-9)


def test_centroid_column_is_not_selected_as_flux(tmp_path):
    assert_expected_curve(observe_columns(tmp_path, "time,flux,err,x,y", FLUX, ERROR, CENTROID, CENTROID))
    assert_expected_curve(observe_columns(tmp_path, "time,flux,err,y", FLUX, ERROR, CENTROID))
    for others in ("phot,err,x,y", "phot,err,fwhm,y", "phot,x,y,yerr"):
        with pytest.raises(InputError, match="usual name for the flux"):
            observe_columns(tmp_path, f"time,{others}", FLUX, ERROR, CENTROID, CENTROID)


@pytest.mark.parametrize(
    ("header", "keys"),
    [("t,y,err,flag", ""), ("t,y,yerr,airmass", ""), ("x,y,err,airmass", 'columns = { time = "x" }')],
)
def test_y_column_is_fallback_flux(tmp_path, header, keys):
    assert_expected_curve(observe_columns(tmp_path, header, FLUX, ERROR, CENTROID, keys=keys))


@pytest.mark.parametrize(
    "names", ["sap_flux,sap_flux_err,norm_flux", "flux,flux_err,phot", "counts,counts_err,flux"]
)
def test_errors_of_differently_scaled_flux_are_rejected(tmp_path, names):
    with pytest.raises(InputError, match=r"is named for .* another scale"):
        observe_columns(
            tmp_path, f"time,{names}", 5e4 * FLUX, 5e4 * ERROR, FLUX, keys="columns = { flux = 4 }"
        )


@pytest.mark.parametrize(
    ("name", "expects_remark"), [("raw_flux_err", True), ("err", False), ("flux_err", False)]
)
def test_errors_of_equally_scaled_flux_are_accepted(tmp_path, name, expects_remark):
    actual = observe_columns(
        tmp_path, f"t,raw_flux,{name},corr_flux", 1.01 * FLUX, ERROR, FLUX, keys="columns.flux = 4"
    )
    assert_expected_curve(actual)
    assert any("named for another flux" in remark for remark in actual.remarks) == expects_remark


def test_errors_in_another_unit_are_converted_or_rejected(tmp_path):
    Table({"time": TIME, "flux": FLUX * units.mJy, "err": 1e3 * ERROR * units.uJy}).write(tmp_path / "a.ecsv")
    assert_expected_curve(observe_file(tmp_path / "a.ecsv"))
    assert_expected_curve(observe_columns(tmp_path, "time,flux (Jy),err [mJy]", FLUX, 1e3 * ERROR))
    assert_expected_curve(
        observe_columns(tmp_path, "t,f_Jy,e_mJy", FLUX, 1e3 * ERROR, keys="columns = { flux = 2, error = 3 }")
    )
    for remark in ("(1 sigma)", "(m,s)"):
        assert_expected_curve(observe_columns(tmp_path, f'time,flux (Jy),"err {remark}"', FLUX, ERROR))
    for header in ("time,flux (Jy),err (electron/s)", "TIME,FLUX (JY),ERR (MJY)", "t,f (Jy),e (M Jy)"):
        with pytest.raises(InputError, match="Give both in one unit"):
            observe_columns(tmp_path, header, FLUX, ERROR)


def test_ppm_inside_word_is_not_parsed_as_unit(tmp_path):
    keys = "columns = { flux = 2, error = 3 }"
    assert_expected_curve(observe_columns(tmp_path, "time,appmean,err", FLUX, ERROR, keys=keys))
    assert_expected_curve(
        observe_columns(tmp_path, "time,ppmflux,errppm", 1e6 * (FLUX - 1), 1e6 * ERROR, keys=keys)
    )
    actual = observe_columns(tmp_path, "time,appmag,err", 11 - 2.5 * np.log10(FLUX), ERROR, keys=keys)
    np.testing.assert_allclose(actual.flux[0], FLUX / np.median(FLUX))


@pytest.mark.parametrize(("header", "flux"), [("flux", FLUX), ("# flux (ppm)", 1e6 * (FLUX - 1))])
def test_theresa_header_units_are_applied(tmp_path, header, flux):
    write_csv(tmp_path / "time.txt", TIME, header="")
    write_csv(tmp_path / "err.txt", 1e6 * ERROR, header="err_ppm")
    assert_expected_curve(observe_file(write_csv(tmp_path / "flux.txt", flux, header=header), THERESA_KEYS))


def test_theresa_columns_with_different_units_are_rejected(tmp_path):
    write_csv(tmp_path / "time.txt", TIME, header="")
    write_csv(tmp_path / "err.txt", 1e6 * ERROR, ERROR, header="err1 (ppm),err2")
    with pytest.raises(InputError, match="do not all state the same unit"):
        observe_file(write_csv(tmp_path / "flux.txt", FLUX, 2 * FLUX, header=""), THERESA_KEYS)
