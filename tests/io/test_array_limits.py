"""Oversized NumPy files are rejected from their headers. The test arrays have no loadable values."""

import zipfile

import numpy as np
import pytest

from eclmap.errors import InputError
from tests.io.sample_data import read_light_curves


def write_headers(path, shapes, dtype):
    """Write an archive of array headers. Only a short `time` array has values."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, shape in shapes.items():
            with archive.open(f"{name}.npy", "w") as member:
                if name == "time" and shape[0] <= 1000:
                    np.save(member, np.arange(float(shape[0])))
                else:
                    header = {"descr": dtype, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(member, header)
    return path


@pytest.mark.parametrize(
    ("shapes", "dtype", "message"),
    [
        ({"time": (50_000_000,), "flux": (50_000_000,)}, "<f8", "limit is 1,000,000"),
        ({"time": (1000,), "flux": (1000, 150_000)}, "<f4", "limit is 100,000,000"),
        ({"time": (1000,), "flux": (1000,)}, "<U1000000", "plain numbers"),
        (dict.fromkeys(("time", "wavelength", "flux"), (200_000_000,)), "|i1", "limit is 100,000,000"),
    ],
)
def test_oversized_archive_is_rejected_from_headers(tmp_path, shapes, dtype, message):
    with pytest.raises(InputError, match=f"^(?!Cannot read).*{message}"):
        read_light_curves(write_headers(tmp_path / "a.npz", shapes, dtype))


def test_oversized_record_field_is_rejected_before_conversion(tmp_path, monkeypatch):
    monkeypatch.setattr("eclmap.io.formats.npz.MAX_FILE_VALUES", 100)
    np.save(tmp_path / "a.npy", np.ones(30, dtype=[("time", float), ("flux", float, 4)]))
    with pytest.raises(InputError, match=r"flux is shaped \(30, 4\), and the limit is 100"):
        read_light_curves(tmp_path / "a.npy")


def test_long_table_row_count_may_exceed_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("eclmap.io.limits.MAX_POINTS", 30)
    time = np.tile(np.arange(30.0), 2)
    np.savez(tmp_path / "a.npz", time=time, wavelength=np.repeat([1.0, 2.0], 30), flux=np.ones(60))
    assert read_light_curves(tmp_path / "a.npz")[0].flux.shape == (2, 30)
