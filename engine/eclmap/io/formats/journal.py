"""Reader for journals' machine-readable tables (MRT), which have a byte-by-byte description."""

import warnings

from astropy.io import ascii as astropy_ascii

from eclmap.io.columns import extract_light_curves
from eclmap.io.light_curves import LightCurves
from eclmap.io.streams import read_lines
from eclmap.io.table import Table, to_float_array
from eclmap.study.schema import Visit


def read_journal(visit: Visit) -> list[LightCurves]:
    """Read `visit.file`. Column labels and units are interpreted; explanations are treated as comments."""
    lines = [line for line in read_lines(visit.file) if line.strip()]
    with warnings.catch_warnings(action="ignore"):
        columns = list(astropy_ascii.read(lines, format="mrt", guess=False).itercols())
    table = Table(
        path=visit.file,
        names=[column.name for column in columns],
        units=[str(column.unit or "") for column in columns],
        read_column=lambda index: to_float_array(visit.file, columns[index].name, columns[index]),
        comments="\n".join(column.description or "" for column in columns),
    )
    return [extract_light_curves(table, visit)]
