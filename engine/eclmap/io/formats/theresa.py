"""Reader for ThERESA's three text files: times, and flux and errors shaped (time, filter)."""

from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import format_name_list
from eclmap.io.column_units import find_unit_conversion, find_unit_factor
from eclmap.io.light_curves import LightCurves
from eclmap.io.table import Table
from eclmap.io.text.parser import read_text_table
from eclmap.io.time_labels import list_utc_remarks
from eclmap.io.unit_labels import parse_flux_scale
from eclmap.study.schema import Columns, Visit


def read_theresa(visit: Visit, time_file: Path) -> LightCurves:
    """Read the times in `time_file`, the flux in `visit.file` and the errors in `visit.error_file`."""
    if visit.regressors or visit.columns != Columns():
        raise InputError(f"{visit.file}: columns and regressors do not go with time_file. Use one table.")
    tables = [read_text_table(path) for path in (time_file, visit.file, visit.error_file) if path]
    time, flux, *error = (
        np.array([table.read_column(index) for index in range(len(table.names))]) for table in tables
    )
    if len(time) != 1:
        raise InputError(f"{time_file} has {len(time)} columns. A time_file has one time on each line.")
    for table, values in zip(tables[1:], (flux, *error), strict=True):
        if values.shape != (len(flux), time.size):
            raise InputError(
                f"{table.path} has {values.shape[1]:,} rows of {len(values)}, but there are {time.size:,} "
                f"times and {len(flux)} channel(s). Give one row per time; is one of the files cut off?"
            )
        _validate_units(table)
    conversion = find_unit_conversion((tables[1], 0), (tables[2], 0) if error else None)
    flux = conversion.convert_flux(flux)
    return LightCurves(
        time=time[0],
        flux=flux,
        error=conversion.convert_errors(error[0], flux) if error else None,
        regressors=np.empty((time.size, 0)),
        time_label=tables[0].get_label(0),
        flux_label=conversion.flux_label,
        error_label=conversion.error_label,
        remarks=(
            *(f"in {table.path.name}, {remark}" for table in tables for remark in table.remarks),
            *list_utc_remarks(tables[0].get_label(0), tables[0].comments),
            *conversion.remarks,
        ),
    )


def _validate_units(table: Table) -> None:
    """Raise InputError if the columns of `table` differ in unit, since the first unit is applied to all."""
    labels = [table.get_label(index) for index in range(len(table.names))]
    has_other_unit = any(find_unit_factor(table, index, 0) != 1 for index in range(len(labels)))
    if has_other_unit or len(set(map(parse_flux_scale, labels))) > 1:
        raise InputError(
            f"{table.path}: its columns do not all state the same unit: {format_name_list(labels)}. Give "
            "each the same one, or remove the header and state unit in the study's [[visit]]."
        )
