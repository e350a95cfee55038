"""Reader for FITS: light-curve tables, such as TESS's and CHEOPS's, and pipeline spectra."""

import warnings
from typing import Any

import numpy as np
from astropy.io import fits

from eclmap.errors import InputError
from eclmap.io.column_names import format_name_list, infer_column_role
from eclmap.io.columns import extract_light_curves
from eclmap.io.formats.exotedrf import read_exotedrf
from eclmap.io.formats.jwst import read_x1dints
from eclmap.io.light_curves import LightCurves
from eclmap.io.limits import check_file_size
from eclmap.io.spectral_orders import select_spectral_order
from eclmap.io.streams import open_binary
from eclmap.io.table import Table, to_float_array
from eclmap.io.time_labels import MJD_ZERO
from eclmap.study.schema import Visit

# The reference-epoch keywords, and the Julian date from which the value of each is measured.
_REFERENCE_EPOCH_ZEROS = {"BJDREF": 0.0, "MJDREF": MJD_ZERO, "JDREF": 0.0}
_TIME_SCALES = {"TDB", "TT", "UTC", "TAI", "TCB", "TCG", "UT1", "GPS"}


def read_fits(visit: Visit) -> list[LightCurves]:
    """Read `visit.file`, selecting the layout by the names of its extensions."""
    with warnings.catch_warnings(), open_binary(visit.file) as file:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", message="(?s).*(truncated|Error validating header)")
        with fits.open(file, memmap=False) as extensions:
            images = {extension.name.upper(): extension for extension in extensions if extension.is_image}
            tables = [
                extension
                for extension in extensions
                if isinstance(extension, fits.BinTableHDU | fits.TableHDU)
            ]
            if "TIME" in images:
                return [read_exotedrf(visit, images)]
            if any(table.name == "EXTRACT1D" for table in tables):
                return read_x1dints(visit, tables, extensions[0].header)
            if not tables:
                raise InputError(
                    f"{visit.file} holds no table and no extension TIME, only "
                    f"{format_name_list(list(images))}. Give a light curve, or spectra from exoTEDRF or the "
                    "JWST pipeline (x1dints)."
                )
            select_spectral_order(visit, [])
            return [
                extract_light_curves(
                    _build_table(visit, _find_light_curve_extension(visit, tables), extensions[0].header),
                    visit,
                )
            ]


def _find_light_curve_extension(visit: Visit, tables: list[Any]) -> Any:
    """Return the one of `tables` with a flux, or else the first, so that the error lists its columns."""
    requested_name = (visit.columns.flux or "").casefold()

    def is_flux(name: str) -> bool:
        return (
            name.casefold() == requested_name
            if requested_name and not requested_name.isdecimal()
            else infer_column_role(name) == "flux"
        )

    flux_tables = [table for table in tables if any(map(is_flux, table.columns.names))]
    if len(flux_tables) > 1:
        names = format_name_list([table.name or "one without a name" for table in flux_tables])
        raise InputError(f"{visit.file} has a flux in several tables: {names}. Save each in its own file.")
    return (flux_tables or tables)[0]


def _build_table(visit: Visit, extension: Any, primary_header: Any) -> Table:
    names = extension.columns.names
    header = extension.header
    values_per_row = max(int(np.prod(column.dtype.shape)) for column in extension.columns)
    check_file_size(visit.file, values_per_row, header["NAXIS2"])
    coordinate_types = [(column.coord_type or "").upper() for column in extension.columns]
    override_scales = _TIME_SCALES - {header.get("TIMESYS")}  # a column's TCTYPn overrides the table's

    def read_column(index: int) -> np.ndarray:
        values = to_float_array(visit.file, names[index], extension.data.field(index))
        # FITS allows a time to be stored as the sum of two values, as astropy does for a Time.
        is_pair = values.shape[1:] == (2,) and coordinate_types[index] in {"TIME", *_TIME_SCALES}
        return values.sum(axis=1) if is_pair else values

    return Table(
        path=visit.file,
        names=names,
        units=[
            f"{column.unit or ''} {coordinate_type if coordinate_type in override_scales else ''}".strip()
            for column, coordinate_type in zip(extension.columns, coordinate_types, strict=True)
        ],
        read_column=read_column,
        time_keywords=_format_time_keywords(header),
        comments=str(primary_header.get("TIMESYS", "")),  # may not apply to this extension
        keywords={**primary_header, **header},
    )


def _format_time_keywords(header: Any) -> str:
    """Return the time keywords of `header` as a label, such as "BJD-2457000.0 d TDB"."""
    words = [str(header.get(key, "")) for key in ("TIMEUNIT", "TIMESYS")]
    if str(header.get("TREFPOS", header.get("TIMEREF", ""))).upper().startswith(("BARY", "SOLARSYSTEM")):
        words.append("barycentric")
    for key, keyword_zero in _REFERENCE_EPOCH_ZEROS.items():
        if key in header or f"{key}I" in header:
            days = header.get(f"{key}I", header.get(key)) + header.get(f"{key}F", 0.0)
            zero = keyword_zero + days + header.get("TIMEZERO", 0.0)
            return " ".join([f"{'BJD' if key == 'BJDREF' else 'JD'}-{zero}", *words])
    return " ".join(words)
