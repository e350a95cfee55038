"""Readers for NumPy's .npz archives and .npy arrays."""

import math
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from eclmap.errors import InputError
from eclmap.io.column_names import infer_column_role
from eclmap.io.columns import extract_light_curves
from eclmap.io.light_curves import LightCurves
from eclmap.io.limits import MAX_FILE_VALUES, check_file_size
from eclmap.io.table import Table, to_float_array, validate_dtype
from eclmap.study.schema import Visit


def read_npz(visit: Visit) -> list[LightCurves]:
    """Read the archive `visit.file`, treating each array as a column."""
    path = visit.file
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        members = [member for member in archive.zip.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise InputError(f"{path} is a spreadsheet or an archive, not an .npz. Save the table as CSV.")
        names = [member.filename.removesuffix(".npy") for member in members]
        headers = [_read_header(archive.zip, member) for member in members]
        # An array as long as the wavelengths may have a row for each time and wavelength.
        wavelength_shapes = {
            shape
            for name, (shape, _) in zip(names, headers, strict=True)
            if infer_column_role(name) in ("wavelength", "low")
        }

        def read_column(index: int) -> np.ndarray:
            shape, dtype = headers[index]
            validate_dtype(path, names[index], dtype)
            _validate_size(path, names[index], shape)
            if len(shape) == 1 and shape not in wavelength_shapes:
                check_file_size(path, 1, shape[0])
            return to_float_array(path, names[index], archive[names[index]])

        return [extract_light_curves(Table(path, names, [""] * len(names), read_column), visit)]


def read_npy(visit: Visit) -> list[LightCurves]:
    """Read the array `visit.file`: a structured array, or a 2-D table without a header."""
    path = visit.file
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    fields = array.dtype.names
    if array.ndim != (1 if fields else 2):
        raise InputError(f"{path} holds an array shaped {array.shape}. Save columns of time, flux and error.")
    check_file_size(path, 1, max(array.shape))
    if fields:
        columns = [array[name] for name in fields]
    else:
        columns = list(array.T if len(array) >= array.shape[1] else array)  # time is the long axis
    names = fields or [str(index + 1) for index in range(len(columns))]

    def read_column(index: int) -> np.ndarray:
        _validate_size(path, names[index], columns[index].shape)
        return to_float_array(path, names[index], columns[index])

    return [
        extract_light_curves(
            Table(path, names, [""] * len(names), read_column, has_header=bool(fields)), visit
        )
    ]


def _read_header(archive: ZipFile, member: ZipInfo) -> tuple[tuple[int, ...], np.dtype]:
    """Return the shape and dtype that the .npy `member` of `archive` declares."""
    with archive.open(member) as stream:
        is_version_1 = read_magic(stream) == (1, 0)
        shape, _, dtype = (read_array_header_1_0 if is_version_1 else read_array_header_2_0)(stream)
    return shape, dtype


def _validate_size(path: Path, name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_FILE_VALUES:
        raise InputError(
            f"{path}: {name} is shaped {shape}, and the limit is {MAX_FILE_VALUES:,} values a file. Bin it "
            "in your pipeline, or split it by wavelength."
        )
