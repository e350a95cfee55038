"""Recognition of housekeeping columns, which record the instrument's state, by their conventional names.

Only these names reach a detector model, so a pipeline's model or residuals never do.
"""

from collections.abc import Collection

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import match_column_role
from eclmap.io.table import Table

_CENTROID = (
    r"((centroid|center|centre|cent|cen|position|pos|d)?{0}"
    r"|{0}(c|0|o|cen|cent|center|centre|centroid|position|pos|off|offset))(px|pix|pixels?)?"
)
_PSF_WIDTH = r"(centroids|s|sig|sigma|fwhm|psfwidth|width){0}|{0}(w|width|fwhm)|psf{0}w"
_ROLE_PATTERNS = {
    "scan_direction": r"scan(dir|direction)?",
    "roll_angle": r"roll(angle)?(deg|degrees|rad|radians)?",
    "background": r"background|bg|bkg|sky",
    "contamination": r"contalc|conta|contam|contamination",
    "smearing": r"smearinglc|smear|smearing",
    "temperature": r"thermfront2|deltat|tf2|temperature",
    "centroid_x": _CENTROID.format("x"),
    "centroid_y": _CENTROID.format("y"),
    "width_x": _PSF_WIDTH.format("x"),
    "width_y": _PSF_WIDTH.format("y"),
    "noise_pixels": r"noisepix(els?)?|npp?",
    "pixel": r"(p|pix|pixel|pld)\d+",
}


def infer_housekeeping_role(name: str) -> str | None:
    """Return the quantity in a column called `name`, such as "roll_angle", or None."""
    return match_column_role(name, _ROLE_PATTERNS)


def read_housekeeping(
    table: Table, excluded: Collection[int | None], row_count: int
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the housekeeping columns (row_count,) of `table` by name, except at the indices `excluded`.

    Also return by name the error message of each text column that is not numeric. It is not raised here,
    since the visit's detector may not use that column.
    """
    # In Eureka!'s stage 5 table, xpos, ywidth and the like are components of the fitted model.
    has_model_columns = "lcdata" in table.names
    columns = {}
    errors = {}
    for index, name in enumerate(table.names):
        role = infer_housekeeping_role(name)
        if role and index not in excluded and (role == "scan_direction" or not has_model_columns):
            try:
                columns[name] = table.read_series(index, row_count)
            except InputError as error:
                if table.read_cells is None:
                    continue  # a binary column of another shape or type is another quantity
                directions = _parse_scan_labels(table.read_cells(index)) if role == "scan_direction" else None
                if directions is None:
                    errors[name] = str(error)
                else:
                    columns[name] = directions
    return columns, errors


def _parse_scan_labels(cells: list[str]) -> np.ndarray | None:
    """Return 0 or 1 for each of `cells`, or NaN if it is empty. Return None if there are over two labels."""
    cells = [cell.strip(" \t'").casefold() for cell in cells]
    labels = sorted(set(cells) - {""})
    return (
        np.array([labels.index(cell) if cell else np.nan for cell in cells], float)
        if len(labels) <= 2
        else None
    )
