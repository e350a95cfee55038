"""`Table`, the format-independent representation of named columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eclmap.errors import InputError

# A unit in ASCII or full-width brackets, or a suffix as in flux_mJy and err x10^-6.
_UNIT_IN_NAME = re.compile(r"[(\[\uff08](.*)[)\]\uff09]|_(.?Jy)$|[\s_x×*]((?:10\^|10\*\*|1[eE])-?\d+)$")


@dataclass(frozen=True)
class Table:
    """The columns of a file. Each is converted to floats on demand."""

    path: Path
    names: Sequence[str]  # "1", "2", … where the file has no header
    units: Sequence[str]
    read_column: Callable[[int], np.ndarray]  # raises InputError where the column is not all numbers
    has_header: bool = True
    time_keywords: str = ""  # values of the standard time keywords, such as FITS's TIMESYS
    comments: str = ""  # free text, used only for remarks
    remarks: tuple[str, ...] = ()
    keywords: Mapping[str, object] = field(default_factory=dict)  # of a FITS or ECSV header, in upper case
    read_cells: Callable[[int], list[str]] | None = None  # a text table's column, unparsed

    def read_series(self, index: int, row_count: int) -> np.ndarray:
        """Return column `index`. Raise InputError unless it is shaped (row_count,)."""
        values = self.read_column(index)
        if values.shape != (row_count,):
            raise InputError(
                f"{self.path}: {self.names[index]} must have one value for each of {row_count} times, but is "
                f"shaped {values.shape}."
            )
        return values

    def get_label(self, index: int) -> str:
        """Return the name and unit of column `index`."""
        return f"{self.names[index]} {self.units[index]}".strip()

    def get_unit(self, index: int) -> str:
        """Return the unit of column `index`, from `units` or else from the column's name."""
        match = _UNIT_IN_NAME.search(self.names[index])
        return self.units[index].strip(" ()[]") or ("".join(match.groups("")) if match else "")


def validate_dtype(path: Path, name: str, dtype: np.dtype) -> None:
    """Raise InputError unless `dtype`, of the binary column `name`, is numeric."""
    if dtype.kind not in "biuf":
        raise InputError(f"{path}: {name} holds {dtype}. Save it as plain numbers.")


def to_float_array(path: Path, name: str, values: np.ndarray) -> np.ndarray:
    """Return `values`, the binary column `name`, as floats with NaN for masked entries."""
    validate_dtype(path, name, values.dtype)
    return np.where(np.ma.getmaskarray(values), np.nan, np.asarray(values, dtype=float))
