"""Conversion of a file's times to the epoch's time system."""

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time

from eclmap.errors import InputError
from eclmap.observation.observe import observe
from tests.io.sample_data import EPOCH, build_study, observe_file, simulate_eclipse, write_csv

TIME, FLUX, ERROR = simulate_eclipse()
TDB_MINUS_UTC = 69.184  # seconds, since 2017


def assert_shift(observation, seconds):
    np.testing.assert_allclose((observation.days_since_epoch - (TIME - EPOCH)) * 86400, seconds, atol=1e-3)


@pytest.mark.parametrize(
    ("header", "has_utc_message"),
    [
        ("# converted from BJD_UTC\ntime,flux,err", True),
        ("time,flux,err\n# BJD_UTC, once, converted", True),
        ("# TIMESYS = UTC\nt,f,e", True),
        ("# BJD_UTC + 69.184 s", True),
        ("# converted from BJD_UTC\nBJD_TDB,flux,err", False),
        ("# written at 12:00 UTC\ntime,flux,err", False),
    ],
)
def test_comment_does_not_shift_times(tmp_path, header, has_utc_message):
    observation = observe_file(write_csv(tmp_path / "a.csv", TIME, FLUX, ERROR, header=header))
    assert_shift(observation, 0)
    assert any("name the column BJD_UTC" in message for message in observation.remarks) == has_utc_message


@pytest.mark.parametrize("units", ["BJD_UTC,,", "# BJD_UTC, -, -"])
def test_unit_row_sets_time_system(tmp_path, units):
    assert_shift(
        observe_file(write_csv(tmp_path / "a.csv", TIME, FLUX, ERROR, header=f"time,flux,err\n{units}")),
        TDB_MINUS_UTC,
    )


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        ("time,BJD_UTC", 'columns = { time = "time" }'),
        ("time,BJD_UTC", 'columns = { time = "BJD_UTC" }'),
        ("int_mid_BJD_TDB,int_mid_MJD_UTC", ""),
    ],
)
def test_only_selected_column_sets_time_system(tmp_path, names, keys):
    observation = observe_file(
        write_csv(tmp_path / "a.csv", TIME, TIME - TDB_MINUS_UTC / 86400, FLUX, header=f"{names},flux"), keys
    )
    assert_shift(observation, 0)
    assert not any("mentions UTC" in message for message in observation.remarks)


def test_column_name_overrides_table_keywords(tmp_path):
    for name, seconds in [("BJD_TDB", 0), ("time", TDB_MINUS_UTC)]:
        table = Table({name: TIME, "flux": FLUX}, meta={"time_units": "BJD_UTC"})
        table.write(tmp_path / f"{name}.ecsv")
        assert_shift(observe_file(tmp_path / f"{name}.ecsv"), seconds)


def test_astropy_time_column_overrides_fits_timesys(tmp_path):
    """astropy saves each time as two numbers, under a TIMESYS of UTC whatever the column's scale."""
    for scale in ("tdb", "utc", "tai"):
        Table({"time": Time(TIME, format="jd", scale=scale), "flux": FLUX}).write(tmp_path / f"{scale}.fits")
    assert_shift(observe_file(tmp_path / "tdb.fits"), 0)
    for scale, cause in (("utc", "declares UTC"), ("tai", "in TAI, not TDB")):
        with pytest.raises(InputError, match=cause):
            observe_file(tmp_path / f"{scale}.fits")


def test_array_name_sets_time_system(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(bjd_utc=TIME, data=FLUX, err=ERROR)
    assert_shift(observe_file(tmp_path / "a.h5", 'columns = { time = "bjd_utc" }'), TDB_MINUS_UTC)


@pytest.mark.parametrize(
    ("name", "zero"), [("time-2457000", 2457000), ("Time (BMJD - 59000)", 2459000.5), ("time", 2457000)]
)
def test_labelled_zero_point_is_added(tmp_path, name, zero):
    assert_shift(observe_file(write_csv(tmp_path / "a.csv", TIME - zero, FLUX, header=f"{name},flux")), 0)


def test_unlabelled_zero_point_is_not_inferred_far_from_epoch(tmp_path):
    path = write_csv(tmp_path / "a.csv", TIME - 2457000, FLUX, header="# BJD-2457000\ntime,flux")
    with pytest.raises(InputError, match="in their column's name"):
        observe_file(path, t_eclipse=EPOCH - 13)


@pytest.mark.parametrize(
    ("zero", "keywords", "seconds"),
    [
        (2454833.25, {"BJDREFI": 2454833, "BJDREFF": 0.25, "TIMESYS": "TDB", "TIMEUNIT": "d"}, 0),
        (2459000.5, {"MJDREF": 59000.0, "TIMESYS": "UTC", "TREFPOS": "BARYCENTER"}, TDB_MINUS_UTC),
        (2450001.0, {"JDREF": 2450000.0, "TIMEZERO": 1.0}, 0),
    ],
)
def test_fits_header_sets_time_system(tmp_path, zero, keywords, seconds):
    table = fits.table_to_hdu(Table({"TIME": TIME - zero, "FLUX": FLUX}, meta=keywords))
    table.writeto(tmp_path / "a.fits")
    assert_shift(observe_file(tmp_path / "a.fits"), seconds)


@pytest.mark.parametrize("zero", [0, 2400000.5, 2457000])
def test_times_rounded_to_float32_are_rejected(tmp_path, zero):
    time = (TIME - zero).astype(np.float32)
    np.savez(tmp_path / "a.npz", time=time, flux=FLUX)
    for path in (tmp_path / "a.npz", write_csv(tmp_path / "a.csv", time, FLUX, ERROR)):
        with pytest.raises(InputError, match="single precision"):
            observe_file(path, t_eclipse=EPOCH - zero)


def test_float32_times_near_zero_are_accepted(tmp_path):
    np.savez(tmp_path / "a.npz", time=(TIME - EPOCH).astype(np.float32), flux=FLUX)
    assert_shift(observe_file(tmp_path / "a.npz", t_eclipse=0.0), 0)


def test_ambiguous_bmjd_epoch_is_reported(tmp_path):
    path = write_csv(tmp_path / "a.csv", TIME - 2400000, FLUX, header="BJD-2400000,flux")
    observation = observe_file(path, t_eclipse=EPOCH - 2400000)
    assert_shift(observation, 0)
    assert any("half a day" in message for message in observation.remarks)
    with pytest.raises(InputError, match=r"half a day.*full BJD"):
        observe_file(path, t_eclipse=EPOCH - 2400000.5)


@pytest.mark.parametrize(
    "zeros",
    [
        {"BTJD": 2457000, "time-2459000": 2459000},
        {"BJD-2400000": 2400000, "BMJD": 2400000.5},
        {"BJD-2400000": 2400000, "BJD": 0},
    ],
)
def test_files_with_different_zeros_need_a_full_epoch(tmp_path, zeros):
    for index, (name, zero) in enumerate(zeros.items()):
        write_csv(tmp_path / f"{index}.csv", TIME - zero, (1 + index) * FLUX, header=f"{name},flux")
    files = 'file = "0.csv"', 'file = "1.csv"'
    np.testing.assert_allclose(
        observe(build_study(tmp_path, *files)).days_since_epoch, np.tile(TIME - EPOCH, 2), atol=1e-8
    )
    with pytest.raises(InputError, match=r"different zeros.*full BJD"):
        observe(build_study(tmp_path, *files, t_eclipse=EPOCH - next(iter(zeros.values()))))


@pytest.mark.parametrize("scale", ["tai", "tcb"])
def test_unsupported_time_scales_are_rejected(tmp_path, scale):
    Table({"time": Time(TIME, format="jd", scale=scale), "flux": FLUX}).write(tmp_path / "a.ecsv")
    Table({"BJD": TIME, "FLUX": FLUX}, meta={"TIMESYS": scale.upper()}).write(tmp_path / "a.fits")
    for name in ("a.ecsv", "a.fits"):
        with pytest.raises(InputError, match=f"in {scale.upper()}, not TDB"):
            observe_file(tmp_path / name)


def test_comment_in_time_file_does_not_shift_times(tmp_path):
    write_csv(tmp_path / "time.txt", TIME, header="# converted from BJD_UTC")
    assert_shift(observe_file(write_csv(tmp_path / "flux.txt", FLUX, header=""), 'time_file = "time.txt"'), 0)
