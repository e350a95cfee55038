"""Readers of the multi-channel formats: Eureka!, exoTEDRF and .npz."""

import re

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, simulate_eclipse
from tests.support import SHARED_DATA, requires_shared_data

TIME, WHITE, _ = simulate_eclipse(point_count=40)
FLUX = np.outer([100.0, 200.0, 300.0], WHITE)
ERROR = FLUX / 1e4
CENTRES = np.array([1.5, 2.5, 3.5])


def write_stage4(path):
    with h5py.File(path, "w") as file:
        file.update(time=TIME, data=FLUX, err=ERROR, wave_low=CENTRES - 0.5, wave_hi=CENTRES + 0.5)


def write_stage5(path):
    columns = {"time": np.tile(TIME, 3), "wavelength": CENTRES.repeat(40), "bin_width": np.full(120, 0.5)}
    columns |= {
        "lcdata": FLUX.ravel(),
        "lcerr": ERROR.ravel(),
        "exp. ramp": np.ones(120),
        "model": FLUX.ravel(),
    }
    Table(columns).write(path, format="ascii.ecsv")


def write_exotedrf(path, suffixes=("",)):
    images = [fits.PrimaryHDU(), fits.ImageHDU(TIME, name="Time")]
    for scale, suffix in enumerate(suffixes, 1):
        arrays = {"Wave": CENTRES, "Flux": FLUX.T * scale, "Flux Err": ERROR.T}
        images += [fits.ImageHDU(values, name=name + suffix) for name, values in arrays.items()]
    fits.HDUList(images).writeto(path)


def write_npz(path):
    with path.open("wb") as file:
        np.savez(file, time=TIME, flux=FLUX.T, flux_err=ERROR.T, wavelength=CENTRES)


@pytest.mark.parametrize("write", [write_stage4, write_stage5, write_exotedrf, write_npz])
def test_each_format_gives_the_same_observation(tmp_path, write):
    write(tmp_path / "data")
    observation = observe_file(tmp_path / "data")
    for actual, expected in [(observation.time, TIME), (observation.flux, FLUX), (observation.error, ERROR)]:
        np.testing.assert_array_equal(actual, expected)
    assert [(band.low, band.high) for band in observation.bands] == [(1, 2), (2, 3), (3, 4)]


@pytest.mark.parametrize("write", [write_stage4, write_exotedrf, write_npz])
@pytest.mark.parametrize("fraction", [0.02, 0.5, 0.87])
def test_truncated_files_are_rejected(tmp_path, write, fraction):
    write(path := tmp_path / "data")
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match=re.escape(str(path))):
        observe_file(path)


def test_multi_order_file_requires_order(tmp_path):
    write_exotedrf(path := tmp_path / "soss.fits", (" O1", " O2"))
    np.testing.assert_array_equal(observe_file(path, "order = 2").flux, 2 * FLUX)
    with pytest.raises(InputError, match="order = 1"):
        observe_file(path)


def test_links_and_pickles_are_not_followed(tmp_path):
    write_stage4(tmp_path / "real.h5")
    (tmp_path / "raw").write_bytes(FLUX.tobytes())
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file.update(time=TIME, err=ERROR, data=h5py.ExternalLink("real.h5", "data"))
    with h5py.File(tmp_path / "stored.h5", "w") as file:
        file.update(time=TIME, err=ERROR)
        file.create_dataset("data", FLUX.shape, float, external=str(tmp_path / "raw"))
    np.savez(tmp_path / "objects.npz", time=TIME, flux=WHITE.astype(object))
    for name, message in [
        ("link.h5", "no links"),
        ("stored.h5", "no links"),
        ("objects.npz", "plain numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            observe_file(tmp_path / name)


def test_oversized_hdf5_is_rejected_before_loading(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        for name, shape in [("time", (500_000,)), ("data", (4000, 500_000)), ("err", (4000, 500_000))]:
            file.create_dataset(name, shape, float, chunks=True)
    with pytest.raises(InputError, match="limit is 100,000,000"):
        observe_file(tmp_path / "huge.h5")


@requires_shared_data
@pytest.mark.parametrize("path", sorted(SHARED_DATA.glob("data/**/*.h5")), ids=lambda path: path.stem)
def test_real_eureka_files_are_read_exactly(path):
    observation = observe_file(path)
    with h5py.File(path, locking=False) as file:
        is_valid = (file["mask"][()] == 0) & np.isfinite(file["data"][()])
        np.testing.assert_array_equal(observation.time, file["time"])
        np.testing.assert_array_equal(observation.flux, np.where(is_valid, file["data"], np.nan))
        np.testing.assert_array_equal(observation.error, np.where(is_valid, file["err"], np.nan))
        expected = [None] if "photometry" in path.name else list(file["wave_low"])
        assert [band and band.low for band in observation.bands] == expected


def test_stage5_masked_values_become_nan(tmp_path):
    flux = np.ma.array(WHITE, mask=np.arange(40) % 13 == 0)
    Table({"time": TIME, "lcdata": flux, "lcerr": flux / 1e4}).write(tmp_path / "a.txt", format="ascii.ecsv")
    np.testing.assert_array_equal(observe_file(tmp_path / "a.txt").flux[0], flux.filled(np.nan))
