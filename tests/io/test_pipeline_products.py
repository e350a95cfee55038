"""Products of the JWST pipeline and of Eureka!, including their invalid metadata."""

import h5py
import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import QTable, Table

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, read_light_curves, simulate_eclipse

TIME, FLUX, ERROR = simulate_eclipse(point_count=40)
BMJD = TIME - 2400000.5


def make_spectra(wavelengths, rows=slice(None), scale=1.0, **keywords):
    flux = scale * np.outer(FLUX, np.arange(len(wavelengths)) + 1)
    columns = {"INT_NUM": np.arange(101, 141), "WAVELENGTH": np.tile(wavelengths, (40, 1)), "TDB-MID": BMJD}
    columns |= {"FLUX": flux, "FLUX_ERROR": flux / 1e4, "DQ": np.zeros(flux.shape, int)}
    return Table(columns, meta={"EXTNAME": "EXTRACT1D", **keywords})[rows]


def write_x1dints(path, tables, **keywords):
    primary = fits.PrimaryHDU(header=fits.Header(keywords))
    fits.HDUList([primary, *map(fits.table_to_hdu, tables)]).writeto(path)
    return path


def make_stripe_times(stripe_count):
    step = (BMJD[1] - BMJD[0]) / stripe_count
    middle = (BMJD[:, None] + step * (np.arange(stripe_count) - (stripe_count - 1) / 2)).ravel()
    columns = {"integration_number": np.arange(101, 141).repeat(stripe_count)}
    columns |= {"stripe_number": np.tile(np.arange(stripe_count) + 1, 40), "int_mid_BJD_TDB": middle}
    columns |= {"int_start_BJD_TDB": middle - step / 2, "int_end_BJD_TDB": middle + step / 2}
    return Table(columns, meta={"EXTNAME": "INT_TIMES_STRIPE"})


def test_nirspec_detectors_are_separate_instruments(tmp_path):
    tables = [
        make_spectra(wavelengths, rows, scale, DETECTOR=detector, SPORDER=-1)
        for rows in (slice(25), slice(25, None))
        for detector, wavelengths, scale in (("NRS2", [4.0, 4.5, 5.0], 2), ("NRS1", [3.0, 3.5], 1))
    ]
    path = write_x1dints(tmp_path / "x1dints.fits", tables)
    first, second = read_light_curves(path)
    np.testing.assert_array_equal([first.time, second.time], [BMJD, BMJD])
    np.testing.assert_allclose(first.flux, np.outer([1, 2], FLUX))
    np.testing.assert_allclose(second.flux, np.outer([2, 4, 6], FLUX))
    white = observe_file(path, "[channels]\nbins = 1")
    assert white.instrument == (0, 1)
    assert [(band.low, band.high) for band in white.bands] == [(2.75, 3.75), (3.75, 5.25)]


def test_soss_stripes_have_separate_times(tmp_path):
    stripe_times = make_stripe_times(3)
    tables = [make_spectra(np.linspace(2.8, 0.85, 2048), slice(5, None)), stripe_times]
    stripes = read_light_curves(write_x1dints(tmp_path / "a.fits", tables, SUBARRAY="SUB680STRIPE_SOSS"))
    # The first stripe is at the highest columns. The 4 reference columns at each end join their neighbour.
    for index, (start, stop) in enumerate([(1364, 2048), (684, 1364), (0, 684)]):
        np.testing.assert_array_equal(stripes[index].time, stripe_times["int_mid_BJD_TDB"][index::3][5:])
        np.testing.assert_allclose(stripes[index].flux, np.outer(np.arange(start, stop) + 1, FLUX[5:]))
    assert len(stripes) == 3
    exposure = stripe_times["int_end_BJD_TDB"][0] - stripe_times["int_start_BJD_TDB"][0]
    assert observe_file(tmp_path / "a.fits", "[channels]\nbins = 1").exposure == pytest.approx(exposure)


def test_white_light_of_stripes_matches_the_signal_at_its_times(tmp_path):
    stripe_times = make_stripe_times(3)
    times = np.asarray(stripe_times["int_mid_BJD_TDB"]).reshape(40, 3)
    spectra = make_spectra(np.linspace(2.8, 0.85, 2048))
    levels = np.linspace(1, 9, 2048) ** 2
    # A linear signal, which each column samples at its stripe's times.
    spectra["FLUX"] = levels * (1 + times[:, np.repeat([2, 1, 0], [684, 680, 684])] - BMJD[0])
    path = write_x1dints(tmp_path / "a.fits", [spectra, stripe_times], SUBARRAY="SUB680STRIPE_SOSS")
    white = observe_file(path, 'columns.flux = "flux_white"')
    # At the integrations' middle times, the error would be 1.4e-3.
    np.testing.assert_allclose(white.flux[0] / levels.sum(), 1 + white.time - BMJD[0], rtol=1e-5)


def test_stripes_of_unknown_layout_are_rejected(tmp_path):
    tables = [make_spectra([1.0, 2.0]), make_stripe_times(4)]
    with pytest.raises(InputError, match=r"4 stripes.*S128M4_PRM"):
        read_light_curves(write_x1dints(tmp_path / "a.fits", tables, SUBARRAY="S128M4_PRM"))


def write_photometry(path, times):
    fluxes = {"aperture_sum": FLUX + 5, "aperture_sum_err": 2 * ERROR, "aperture_bkg": np.full(40, 5.0)}
    fluxes |= {"net_aperture_sum": FLUX, "net_aperture_sum_err": ERROR, "psf_flux": 3 * FLUX}
    table = QTable(times | {name: values * units.Jy for name, values in fluxes.items()})
    (table if path.suffix == ".ecsv" else Table(table)).write(path)
    return path


@pytest.mark.parametrize("suffix", [".ecsv", ".csv"])
def test_photometry_table_gives_the_net_flux_at_barycentric_times(tmp_path, suffix):
    path = write_photometry(tmp_path / f"phot{suffix}", {"MJD": BMJD - 0.003, "BJD_TDB": BMJD})
    actual = observe_file(path)
    np.testing.assert_array_equal([actual.time, actual.flux[0], actual.error[0]], [BMJD, FLUX, ERROR])
    np.testing.assert_array_equal(observe_file(path, 'columns.flux = "aperture_sum"').error[0], 2 * ERROR)
    with pytest.raises(InputError, match=r"UTC at the spacecraft.*column BJD_TDB"):
        observe_file(path, 'columns.time = "MJD"')


@pytest.mark.parametrize("suffix", [".ecsv", ".csv"])
def test_spacecraft_utc_times_are_rejected(tmp_path, suffix):
    Table({"MJD": BMJD, "whitelight_flux": FLUX}).write(tmp_path / f"whtlt{suffix}")
    with pytest.raises(InputError, match=r"UTC at the spacecraft.*x1dints"):
        observe_file(tmp_path / f"whtlt{suffix}")
    with pytest.raises(InputError, match=r"UTC at the spacecraft.*INT_TIMES"):
        observe_file(write_photometry(tmp_path / f"phot{suffix}", {"MJD": BMJD}))


def write_stage4(path, band, names=(), error=ERROR):
    with h5py.File(path, "w") as file:
        file.update(time=TIME, data=[FLUX], err=[error], wave_low=[band[0]], wave_hi=[band[1]])
        file.update(dict.fromkeys(names, np.arange(40.0)))
    return path


def assert_band(path, file_band, is_used):
    actual = observe_file(path)
    assert [band and (band.low, band.high) for band in actual.bands] == [file_band if is_used else None]
    assert any("no temperature until" in remark for remark in actual.remarks) != is_used
    stated = observe_file(path, "band = [13.5, 16.5]")
    assert (stated.bands[0].low, stated.bands[0].high) == (13.5, 16.5)
    assert not any("no temperature until" in remark for remark in stated.remarks)


@pytest.mark.parametrize(
    ("band", "names", "is_used"),
    [
        ((1.5, 4.5), (), False),
        ((5, 12), ("centroid_x", "centroid_sx"), False),
        ((5, 12), ("centroid_x", "centroid_sx", "driftmask"), True),
        ((5, 12), ("centroid_y", "centroid_sy"), True),
    ],
)
def test_stage4_photometry_has_no_band(tmp_path, band, names, is_used):
    assert_band(write_stage4(tmp_path / "a.h5", band, names), band, is_used)


@pytest.mark.parametrize(
    ("name", "band", "is_used"),
    [
        ("S5_b_Table_Save_white.txt", (5, 6), False),
        ("b_white.ecsv", (5, 6), False),
        ("S5_b_Table_Save_ch0.txt", (1.5, 4.5), False),
        ("S5_b_white_Table_Save_ch0.txt", (5, 6), True),
    ],
)
def test_stage5_white_light_has_no_band(tmp_path, name, band, is_used):
    columns = {"time": TIME, "wavelength": np.full(40, np.mean(band)), "lcdata": FLUX, "lcerr": ERROR}
    Table(columns | {"bin_width": np.full(40, np.ptp(band) / 2)}).write(tmp_path / name, format="ascii.ecsv")
    assert_band(tmp_path / name, band, is_used)


@pytest.mark.parametrize("placeholder", [np.nan, 0.0, -999.0])
def test_errors_that_are_all_missing_come_from_the_scatter(tmp_path, placeholder):
    errors = np.full(40, placeholder)
    Table({"time": TIME, "flux": FLUX, "err": errors}).write(tmp_path / "a.csv")
    for path in (tmp_path / "a.csv", write_stage4(tmp_path / "a.h5", (5, 12), error=errors)):
        assert read_light_curves(path)[0].error is None
        np.testing.assert_array_equal(observe_file(path).flux[0], FLUX)


def test_spreadsheet_error_in_an_unused_first_column_keeps_its_row(tmp_path):
    path = write_photometry(tmp_path / "phot.csv", {"MJD": BMJD - 0.003, "BJD_TDB": BMJD})
    path.write_text(path.read_text().replace(str(BMJD[5] - 0.003), "#DIV/0!"))
    np.testing.assert_array_equal(observe_file(path).time, BMJD)


def test_white_light_of_stripes_keeps_its_depth_with_missing_pixels(tmp_path):
    spectra = make_spectra(np.linspace(2.8, 0.85, 2048))
    in_eclipse = np.abs(np.arange(40) - 21) < 6
    is_red = np.arange(2048) < 400
    spectra["FLUX"] = 1 - np.outer(in_eclipse, np.where(is_red, 6e-3, 1e-3))
    spectra["DQ"][np.ix_([19, 22], is_red)] = 1
    tables = [spectra, make_stripe_times(3)]
    path = write_x1dints(tmp_path / "a.fits", tables, SUBARRAY="SUB680STRIPE_SOSS")
    white = observe_file(path, 'columns.flux = "flux_white"')
    # Rescaling the present pixels would be wrong by 7e-4 in those rows.
    np.testing.assert_allclose(white.flux[0], spectra["FLUX"].sum(axis=1), rtol=1e-5)
    assert (white.bands[0].low, white.bands[0].high) == pytest.approx((0.85, 2.8), abs=1e-3)
