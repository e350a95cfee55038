"""Quality flags and dilution in the products of TESS, Kepler and CHEOPS."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from tests.io.sample_data import read_light_curves, simulate_eclipse
from tests.support import SHARED_DATA, requires_shared_data

TIME, FLUX, ERROR = simulate_eclipse(point_count=22)
SINGLE_BIT_FLAGS = np.r_[2 ** np.arange(21), 0]
SPOC_COLUMNS = {"TIME": TIME - 2457000, "SAP_FLUX": 2 * FLUX + 1, "SAP_FLUX_ERR": 2 * ERROR}
SPOC_COLUMNS |= {"PDCSAP_FLUX": FLUX, "PDCSAP_FLUX_ERR": ERROR}
CHEOPS_COLUMNS = {"BJD_TIME": TIME, "FLUX": FLUX, "FLUXERR": ERROR}
PIPE_COLUMNS = CHEOPS_COLUMNS | {"XC": FLUX, "YC": FLUX, "FLAG": np.arange(22) % 4}
# The sums that lightkurve calls DEFAULT_BITMASK.
TESS_BITMASK = 17087
KEPLER_BITMASK = 1130799


def read_product(path, columns, keys="", **keywords):
    if path.suffix == ".csv":
        columns = {name.lower(): values for name, values in columns.items()}
    Table(columns, meta=keywords).write(path, overwrite=True)
    (curves,) = read_light_curves(path, keys)
    return curves


@pytest.mark.parametrize("suffix", [".fits", ".ecsv", ".csv"])
@pytest.mark.parametrize(("name", "bitmask"), [("QUALITY", TESS_BITMASK), ("SAP_QUALITY", KEPLER_BITMASK)])
def test_quality_flags_use_mission_default_bitmask(tmp_path, suffix, name, bitmask):
    curves = read_product(tmp_path / f"a{suffix}", SPOC_COLUMNS | {name: SINGLE_BIT_FLAGS})
    assert SINGLE_BIT_FLAGS[curves.flagged].sum() == bitmask
    assert not curves.flagged[-1]
    assert not any("not applied" in remark for remark in curves.remarks)


@pytest.mark.parametrize(("telescope", "bitmask"), [("TESS", TESS_BITMASK), ("Kepler", KEPLER_BITMASK)])
def test_primary_header_identifies_the_mission(tmp_path, telescope, bitmask):
    table = fits.table_to_hdu(Table({"TIME": TIME, "FLUX": FLUX, "QUALITY": SINGLE_BIT_FLAGS}))
    primary = fits.PrimaryHDU(header=fits.Header({"TELESCOP": telescope}))
    fits.HDUList([primary, table]).writeto(tmp_path / "a.fits")
    assert SINGLE_BIT_FLAGS[read_light_curves(tmp_path / "a.fits")[0].flagged].sum() == bitmask


def test_lightkurve_export_uses_its_flux_and_keplers_bitmask(tmp_path):
    columns = {
        "flux": 3 * FLUX,
        "flux_err": 3 * ERROR,
        "quality": SINGLE_BIT_FLAGS,
        "sap_quality": SINGLE_BIT_FLAGS,
    }
    curves = read_product(tmp_path / "a.csv", SPOC_COLUMNS | columns)
    np.testing.assert_allclose([curves.flux[0], curves.error[0]], [3 * FLUX, 3 * ERROR])
    assert SINGLE_BIT_FLAGS[curves.flagged].sum() == KEPLER_BITMASK


@pytest.mark.parametrize("suffix", [".fits", ".csv"])
def test_cheops_status_and_event_digits_flag_rows(tmp_path, suffix):
    events = np.zeros(22, int)
    events[:9] = [1, 10, 200, 1000, 10000, 300000, 100, 200000, 100100]
    columns = CHEOPS_COLUMNS | {"STATUS": (np.arange(22) == 20).astype(int), "EVENT": events}
    curves = read_product(tmp_path / f"a{suffix}", columns)
    assert np.flatnonzero(curves.flagged).tolist() == [0, 1, 2, 3, 4, 5, 20]


@pytest.mark.parametrize("suffix", [".fits", ".csv"])
def test_pipe_flags_are_applied_and_its_psf_flux_is_undiluted(tmp_path, suffix):
    curves = read_product(tmp_path / f"a{suffix}", PIPE_COLUMNS | {"CONTA_LC": np.full(22, 0.1)})
    np.testing.assert_array_equal(curves.flagged, np.arange(22) % 4 > 0)
    assert curves.dilution is None


@pytest.mark.parametrize("name", ["quality", "flag", "status", "qual_flag", "isBad", "TGLC_flags", "f_Flux"])
def test_undefined_flag_column_is_reported_and_not_applied(tmp_path, name):
    curves = read_product(tmp_path / "a.ecsv", CHEOPS_COLUMNS | {name: np.ones(22, int)})
    assert curves.flagged is None
    assert sum(f"column {name} is not applied" in remark for remark in curves.remarks) == 1


def test_long_table_flags_are_merged_by_time(tmp_path):
    columns = {"BTJD": np.tile(TIME - 2457000, 2), "flux": np.r_[FLUX, 2 * FLUX]}
    columns |= {"wavelength": np.repeat([0.7, 0.9], 22), "quality": (np.arange(44) == 25).astype(int)}
    assert np.flatnonzero(read_product(tmp_path / "a.ecsv", columns).flagged).tolist() == [3]


@pytest.mark.parametrize("suffix", [".fits", ".csv"])
def test_cheops_contamination_is_the_dilution(tmp_path, suffix):
    expected = np.linspace(0.1, 0.2, 22)
    contamination = np.where(np.arange(22) == 10, np.nan, expected)
    curves = read_product(tmp_path / f"a{suffix}", CHEOPS_COLUMNS | {"CONTA_LC": contamination})
    np.testing.assert_allclose(np.delete(curves.dilution, 10), np.delete(expected, 10))
    assert curves.dilution[10] == pytest.approx(np.nanmedian(contamination))


@pytest.mark.parametrize("suffix", [".fits", ".ecsv"])
def test_crowding_dilutes_only_the_sap_flux(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    # The aperture holds 80 units of the target's light and 20 of other stars'.
    keywords = {"CROWDSAP": 0.8, "FLFRCSAP": 0.6}
    assert read_product(path, SPOC_COLUMNS, **keywords).dilution is None
    sap = read_product(path, SPOC_COLUMNS, 'columns.flux = "SAP_FLUX"', **keywords)
    np.testing.assert_allclose(sap.dilution, np.full(22, 20 / 80))
    for origin, is_diluted in (("SAP_FLUX", True), ("PDCSAP_FLUX", False)):
        columns = SPOC_COLUMNS | {"FLUX": SPOC_COLUMNS[origin] / 7, "FLUX_ERR": ERROR}
        assert (read_product(path, columns, **keywords).dilution is not None) == is_diluted


@pytest.mark.parametrize("keywords", [{}, {"CROWDSAP": 0.0}, {"CROWDSAP": ""}])
def test_sap_flux_without_valid_crowding_gets_a_remark(tmp_path, keywords):
    curves = read_product(tmp_path / "a.fits", SPOC_COLUMNS, 'columns.flux = "SAP_FLUX"', **keywords)
    assert curves.dilution is None
    assert any("no CROWDSAP" in remark for remark in curves.remarks)


@requires_shared_data
def test_cheops_archive_file_has_flags_and_dilution():
    path = SHARED_DATA / "data/formats/cheops/lightcurve.fits"
    (curves,) = read_light_curves(path)
    assert curves.flagged.sum() == 28
    np.testing.assert_array_equal(curves.dilution, fits.getdata(path, 1)["CONTA_LC"])
