"""Reader for ECSV, the format of Eureka!'s stage 5 tables."""

import warnings
from dataclasses import replace

from astropy.table import Table as AstropyTable

from eclmap.io.columns import extract_light_curves
from eclmap.io.light_curves import LightCurves
from eclmap.io.streams import read_lines
from eclmap.io.text.parser import parse_text_table
from eclmap.study.schema import Visit


def read_ecsv(visit: Visit) -> list[LightCurves]:
    """Read `visit.file`. astropy parses the header; the text parser parses and validates the rows."""
    lines = read_lines(visit.file)
    header_index = next(
        (index for index, line in enumerate(lines) if line.strip() and not line.startswith("#")), 0
    )
    with warnings.catch_warnings(action="ignore"):
        header = AstropyTable.read(lines[: header_index + 1], format="ascii.ecsv")
    lines[:header_index] = [""] * header_index
    table = parse_text_table(visit.file, lines, header.colnames)
    # An astropy Time column stores its time scale separately from its unit.
    units = {
        name: f"{getattr(column, 'unit', None) or ''} {getattr(column, 'scale', '')}"
        for name, column in header.columns.items()
    }
    keywords = {str(key).upper(): value for key, value in header.meta.items()}
    time_keywords = str(keywords.get("TIME_UNITS", keywords.get("TIMESYS", "")))
    table = replace(
        table,
        units=[units.get(name, "") for name in table.names],
        time_keywords=time_keywords,
        keywords=keywords,
    )
    return [extract_light_curves(table, visit)]
