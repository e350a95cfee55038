"""Format detection and dispatch to a reader. Each format's library is imported on first use."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import numpy as np

from eclmap.errors import InputError
from eclmap.io.columns import extract_light_curves
from eclmap.io.formats.theresa import read_theresa
from eclmap.io.housekeeping import infer_housekeeping_role
from eclmap.io.light_curves import LightCurves
from eclmap.io.limits import check_file_size
from eclmap.io.spectral_orders import select_spectral_order
from eclmap.io.streams import open_binary
from eclmap.io.text.parser import read_text_table
from eclmap.study.schema import Visit

_SIGNATURE_SEARCH_BYTES = 16_384  # exceeds a journal table's title and a long author list
# Each format's signature, its reader as module.function, and its name in messages.
_FORMATS = (
    (rb"\x89HDF", "eureka.read_eureka", "HDF5"),
    (rb"SIMPLE  =", "fits.read_fits", "FITS"),
    (rb"PK\x03\x04", "npz.read_npz", ".npz"),
    (rb"\x93NUMPY", "npz.read_npy", ".npy"),
    (rb"(\xef\xbb\xbf)?\s*# %ECSV", "ecsv.read_ecsv", "ECSV"),
    (rb"(?is)(.*[\r\n])?Byte-by-byte Description", "journal.read_journal", "a journal's table"),
)
# Signatures of unsupported formats, and the description and remedy for the error message.
_UNSUPPORTED_FORMATS = {
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text, not UTF-8. Save it as CSV in UTF-8",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed, and not with gzip. Decompress it",
    (b"\xd0\xcf\x11\xe0",): "an Excel workbook. Save the table as CSV",
    (b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle, which is unsafe to open. Save it as .npz",
    (b"PAR1",): "a Parquet file. Save the table as CSV",
}


def read_visit(visit: Visit) -> list[LightCurves]:
    """Return one `LightCurves` per detector, from `visit.arrays` or from `visit.file` in any format."""
    if arrays := visit.arrays:
        check_file_size(visit.file, *arrays.flux.shape)
        columns = zip(visit.regressors or (), arrays.regressors.T, strict=True)
        housekeeping = {name: values for name, values in columns if infer_housekeeping_role(name)}
        return [
            LightCurves(arrays.time, arrays.flux, arrays.error, arrays.regressors, housekeeping=housekeeping)
        ]
    with open_binary(visit.file) as file:
        prefix = file.read(_SIGNATURE_SEARCH_BYTES)
    for signatures, description in _UNSUPPORTED_FORMATS.items():
        if prefix.startswith(signatures):
            raise InputError(f"{visit.file} is {description}.")
    reader_path, format_name = next(
        (entry[1:] for entry in _FORMATS if re.match(entry[0], prefix)), ("", "text")
    )
    module, _, function = reader_path.partition(".")
    if module != "fits":
        select_spectral_order(visit, [])
    if module and visit.time_file:
        raise InputError(f"{visit.file} is {format_name}, which holds its own times. Remove time_file.")
    if module:
        detectors = _call_reader(
            getattr(import_module(f"{__package__}.formats.{module}"), function), visit, format_name
        )
    elif visit.time_file:
        detectors = [read_theresa(visit, visit.time_file)]
    else:
        expected_names = [name for name in (*vars(visit.columns).values(), *(visit.regressors or ())) if name]
        detectors = [extract_light_curves(read_text_table(visit.file, expected_names), visit)]
    for curves in detectors:
        check_file_size(visit.file, *curves.flux.shape)
    return [_drop_missing_errors(curves) for curves in detectors]


def _drop_missing_errors(curves: LightCurves) -> LightCurves:
    """Return `curves` with `error=None` if no flux has a positive error. The scatter is then used."""
    if (
        curves.error is None
        or (np.isfinite(curves.flux) & np.isfinite(curves.error) & (curves.error > 0)).any()
    ):
        return curves
    remark = "every error is missing, zero or negative."
    return replace(curves, error=None, error_label="", remarks=(*curves.remarks, remark))


def _call_reader(
    reader: Callable[[Visit], list[LightCurves]], visit: Visit, format_name: str
) -> list[LightCurves]:
    try:
        return reader(visit)
    except InputError:
        raise
    except Exception as error:  # the libraries raise many exception types for a corrupt file
        raise InputError(
            f"Cannot read {visit.file} as {format_name}: {error}. If it is cut off or damaged, copy it "
            "again; otherwise save its light curve as plain numbers, in CSV."
        ) from error
