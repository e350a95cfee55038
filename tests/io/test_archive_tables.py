"""Tables from archives, journals and pipelines."""

import gzip
import tracemalloc

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from eclmap.errors import InputError
from tests.io.sample_data import (
    EPOCH,
    observe_file,
    read_light_curves,
    simulate_eclipse,
    write_csv,
    write_journal_table,
)
from tests.support import SHARED_DATA, requires_shared_data

TIME, FLUX, ERROR = simulate_eclipse(point_count=40)
BMJD = TIME - 2400000.5
SPECTRA = np.outer(FLUX, [1.0, 2.0, 3.0])
CENTRES = np.array([5.5, 6.5, 7.5])


def write_fits(path, *tables):
    primary = fits.PrimaryHDU(header=fits.Header({"TIMESYS": "UTC"}))
    fits.HDUList([primary, *map(fits.table_to_hdu, tables)]).writeto(path)


def write_tess(path):
    columns = {"TIME": TIME - 2457000, "SAP_FLUX": 2 * FLUX, "SAP_FLUX_ERR": 2 * ERROR}
    columns |= {"PDCSAP_FLUX": FLUX, "PDCSAP_FLUX_ERR": ERROR, "QUALITY": np.zeros(40, int)}
    write_fits(path, Table({"START": [1.0]}), Table(columns, meta={"BJDREFI": 2457000, "TIMESYS": "TDB"}))


def write_cheops(path):
    columns = {"UTC_TIME": ["2023-02-24T18:00"] * 40, "MJD_TIME": BMJD - 0.003, "BJD_TIME": TIME}
    write_fits(path, Table(columns | {"FLUX": FLUX, "FLUXERR": ERROR}, meta={"TIMESYS": "TT"}))


def write_jwst_white_light(path):
    columns = {"MJD_UTC_NRS1": BMJD - 0.003, "BJD_TDB_NRS1": BMJD}
    columns |= {"whitelight_flux_NRS1": FLUX, "whitelight_flux_err_NRS1": ERROR}
    Table(columns).write(path, format="ascii.ecsv")


def write_journal(path):
    write_journal_table(path, TIME, FLUX, "---", ERROR, "---")


def write_plain_array(path):
    with path.open("wb") as file:
        np.save(file, np.array([TIME, FLUX, ERROR]))


def write_structured_array(path):
    with path.open("wb") as file:
        np.save(file, np.rec.fromarrays([ERROR, TIME, FLUX], names="err,time,flux"))


def write_gzipped_text(path):
    path.write_bytes(gzip.compress(write_csv(path, TIME, FLUX, ERROR).read_bytes()))


def write_gzipped_fits(path):
    write_tess(path)
    path.write_bytes(gzip.compress(path.read_bytes()))


@pytest.mark.parametrize(
    "write",
    [
        write_tess,
        write_cheops,
        write_jwst_white_light,
        write_journal,
        write_plain_array,
        write_structured_array,
        write_gzipped_text,
        write_gzipped_fits,
    ],
)
def test_each_table_gives_the_same_light_curve(tmp_path, write):
    write(tmp_path / "data")
    actual = observe_file(tmp_path / "data")
    np.testing.assert_allclose(actual.days_since_epoch, TIME - EPOCH, rtol=0, atol=2e-9)
    np.testing.assert_allclose([actual.flux[0], actual.error[0]], [FLUX, ERROR], rtol=1e-11)


@pytest.mark.parametrize("write", [write_tess, write_plain_array, write_gzipped_text, write_gzipped_fits])
def test_truncated_table_is_rejected(tmp_path, write):
    write(path := tmp_path / "data")
    path.write_bytes(path.read_bytes()[: int(0.85 * path.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        observe_file(path)


def test_error_column_matches_selected_flux(tmp_path):
    write_tess(tmp_path / "a.fits")
    actual = observe_file(tmp_path / "a.fits", 'columns = { flux = "SAP_FLUX" }')
    np.testing.assert_array_equal([actual.flux[0], actual.error[0]], [2 * FLUX, 2 * ERROR])


def test_missing_flux_error_lists_fits_columns(tmp_path):
    write_fits(tmp_path / "a.fits", Table({"TIME": TIME, "RATE": FLUX}))
    with pytest.raises(InputError, match="they are TIME, RATE"):
        observe_file(tmp_path / "a.fits")


@pytest.mark.parametrize("has_table_per_integration", [False, True])
def test_x1dints_layouts_give_same_spectra(tmp_path, has_table_per_integration):
    quality = np.full(SPECTRA.shape, 4)
    quality[7, 1] = 5
    tables = [Table({"integration_number": np.arange(1, 41), "int_mid_BJD_TDB": BMJD})]
    tables[0].meta["EXTNAME"] = "INT_TIMES"
    for order in (1, 2):
        columns = {"WAVELENGTH": np.tile(CENTRES, (40, 1)), "FLUX": order * SPECTRA, "DQ": quality}
        columns["FLUX_ERROR"] = SPECTRA / 1e4
        meta = {"EXTNAME": "EXTRACT1D", "SPORDER": order}
        if has_table_per_integration:
            tables += [
                Table(
                    {name: values[index] for name, values in columns.items()},
                    meta=meta | {"INT_NUM": index + 1},
                )
                for index in range(40)
            ]
        else:
            all_integrations = Table(columns | {"TDB-MID": BMJD, "MJD-AVG": BMJD - 0.003}, meta=meta)
            tables += [all_integrations[:25], all_integrations[25:]]
    write_fits(tmp_path / "x1dints.fits", *tables)
    actual = observe_file(tmp_path / "x1dints.fits", "order = 2")
    np.testing.assert_array_equal(actual.time, BMJD)
    np.testing.assert_array_equal(actual.flux.T, np.where(quality == 5, np.nan, 2 * SPECTRA))
    np.testing.assert_array_equal(actual.error[0], SPECTRA[:, 0] / 1e4)
    assert [(band.low, band.high) for band in actual.bands] == [(5, 6), (6, 7), (7, 8)]


@pytest.mark.parametrize("name", ["a.h5", "a.npz"])
def test_white_light_array_is_selectable(tmp_path, name):
    arrays = {"time": TIME, "flux": SPECTRA.T, "err": SPECTRA.T / 1e4, "flux_white": FLUX, "err_white": ERROR}
    arrays |= {"wave_low": CENTRES - 0.5, "wave_hi": CENTRES + 0.5}
    np.savez(tmp_path / "a.npz", **arrays)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(arrays)
    np.testing.assert_array_equal(observe_file(tmp_path / name).flux, SPECTRA.T)
    white = observe_file(tmp_path / name, 'columns = { flux = "flux_white" }')
    np.testing.assert_array_equal([white.flux, white.error], [[FLUX], [ERROR]])
    assert [(band.low, band.high) for band in white.bands] == [(5, 8)]


@pytest.mark.parametrize(
    ("low", "high", "bins"), [([1.5], [4.5], ""), ([1500], [4500], ""), ([1, 2], [2, 3], "1")]
)
def test_study_band_overrides_file_band(tmp_path, low, high, bins):
    np.savez(tmp_path / "a.npz", time=TIME, flux=SPECTRA[:, : len(low)], wave_low=low, wave_hi=high)
    actual = observe_file(
        tmp_path / "a.npz", "band = [2.0, 2.2]" + (f"\n[channels]\nbins = {bins}" if bins else "")
    )
    assert [(band.low, band.high) for band in actual.bands] == [(2.0, 2.2)]


@pytest.mark.parametrize(("scales", "expects_remark"), [([1, 1, 1], True), ([1, 2, 3], False)])
def test_duplicate_channels_get_a_remark(tmp_path, scales, expects_remark):
    np.savez(tmp_path / "a.npz", time=TIME, flux=np.outer(FLUX, scales))
    remarks = observe_file(tmp_path / "a.npz").remarks
    assert any("2 of its 3 channels are identical" in remark for remark in remarks) == expects_remark


def test_oversized_text_file_is_rejected_with_bounded_memory(tmp_path):
    (path := tmp_path / "huge.csv").write_bytes(b"time,flux\n" + b"1,1\n" * 12_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="more than 5,000,000 lines"):
            observe_file(path)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()
        path.unlink()


@requires_shared_data
def test_real_cheops_file_is_read_exactly():
    path = SHARED_DATA / "data/formats/cheops/lightcurve.fits"
    (curves,) = read_light_curves(path)
    table = fits.getdata(path, 1)
    np.testing.assert_array_equal(
        [curves.time, curves.flux[0], curves.error[0]], [table["BJD_TIME"], table["FLUX"], table["FLUXERR"]]
    )
