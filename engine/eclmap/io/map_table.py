"""Reader of the table of a [[map]], which must be a grid that covers the planet."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import format_name_list, infer_column_role, normalize_column_name
from eclmap.io.table import Table
from eclmap.io.text.parser import read_text_table
from eclmap.maps.temperature import TEMPERATURES

MAP_COLUMNS = "lon and lat in degrees, and temperature (K) or intensity"
_COLUMN_PATTERNS = {
    "lon": r"lon(g|gitude)?(deg|degrees)?",
    "lat": r"lat(itude)?(deg|degrees)?",
    "temperature": r"(t|temp|temperature)k?",
    "intensity": r"intensity",
}
_MIN_AXIS_LENGTH = 4  # for cubic interpolation
_MAX_AXIS_LENGTH = 1441  # a step of a quarter of a degree
_DECIMALS = 4  # of a degree, so that 352.1 and −7.9 are one meridian
_MAX_STEP_RATIO = 1.5  # to the median step: a missing row gives 2, and a Gaussian grid 1.01
_MAX_POLAR_STEPS = 1.1  # from the last row to the pole: 1 if only the pole is omitted, 1.5 if a row is
_EQUAL_AREA_TOLERANCE = 0.05  # relative, to allow for rounded latitudes
_DUPLICATE_TOLERANCE = 1e-3  # of the largest value, to allow for rounding in two rows of one cell


@dataclass(frozen=True)
class MapTable:
    """A map on a grid that covers the planet."""

    lat: np.ndarray  # degrees, ascending
    lon: np.ndarray  # degrees east, ascending from 0 to below 360
    wavelength: np.ndarray | None  # microns, ascending
    values: np.ndarray  # (wavelength, latitude, longitude), with one layer if there is no wavelength
    is_temperature: bool  # `values` are in kelvin if true, and otherwise intensities


def read_map_table(path: Path) -> MapTable:
    """Read the map in `path`, a text table with one row for each grid cell, in any order."""
    table = read_text_table(
        path, [*_COLUMN_PATTERNS, "longitude", "latitude"], content_description=MAP_COLUMNS
    )
    columns = _select_columns(table)
    is_temperature = "temperature" in columns
    values = columns.pop("temperature" if is_temperature else "intensity")
    for name, column in columns.items():
        if missing_count := np.count_nonzero(~np.isfinite(column)):
            raise InputError(f"{path}: {missing_count:,} row(s) have no {name}. Complete or remove them.")
    lat = columns["lat"].round(_DECIMALS)
    lon = (columns["lon"] % 360).round(_DECIMALS) % 360
    if np.abs(lat).max() > 90:
        raise InputError(
            f"{path}: lat runs from {lat.min():g} to {lat.max():g}. Give degrees from −90 to 90."
        )
    coordinates = (columns.get("wavelength", np.zeros(len(lat))), lat, lon)
    axes, axis_indices = zip(*(np.unique(column, return_inverse=True) for column in coordinates), strict=True)
    _validate_coverage(path, axes[1], axes[2])
    grid = _build_grid(table, axes, axis_indices, values)
    if is_temperature and not (grid.min() >= 0 and TEMPERATURES[0] < grid.max() < TEMPERATURES[-1]):
        raise InputError(
            f"{path}: temperature runs from {grid.min():g} to {grid.max():g}. Give it in kelvin."
        )
    if (mean_value := grid.mean(axis=(1, 2)).min()) <= 0:
        raise InputError(
            f"{path}: the map's mean must be positive, but is {mean_value:g}. Give the total intensity, not "
            "its logarithm or its variation."
        )
    return MapTable(axes[1], axes[2], axes[0] if "wavelength" in columns else None, grid, is_temperature)


def _select_columns(table: Table) -> dict[str, np.ndarray]:
    """Return the map's columns in `table`, by role."""
    index_by_role: dict[str, int] = {}
    for index, name in enumerate(table.names):
        role = next(
            (
                role
                for role, pattern in _COLUMN_PATTERNS.items()
                if re.fullmatch(pattern, normalize_column_name(name))
            ),
            infer_column_role(name),
        )
        if role in (*_COLUMN_PATTERNS, "wavelength") and index_by_role.setdefault(str(role), index) != index:
            raise InputError(f"{table.path}: several columns could be the {role}. Keep one of them.")
    if {"temperature", "intensity"} <= index_by_role.keys():
        raise InputError(f"{table.path} has both a temperature and an intensity. Keep one of them.")
    if len(index_by_role.keys() - {"wavelength"}) < 3:
        header_description = (
            f"the columns {format_name_list(table.names)}" if table.has_header else "no header"
        )
        raise InputError(f"{table.path} has {header_description}. A map needs columns named {MAP_COLUMNS}.")
    return {role: table.read_column(index) for role, index in index_by_role.items()}


def _validate_coverage(path: Path, lat: np.ndarray, lon: np.ndarray) -> None:
    """Raise InputError if the axes `lat` and `lon` do not cover the planet, as in a dayside-only grid."""
    if not _MIN_AXIS_LENGTH <= min(len(lat), len(lon)) <= max(len(lat), len(lon)) <= _MAX_AXIS_LENGTH:
        raise InputError(
            f"{path} has {len(lon):,} different longitudes and {len(lat):,} latitudes. Put the map on a "
            f"regular grid, with {_MIN_AXIS_LENGTH} to {_MAX_AXIS_LENGTH:,} of each."
        )
    remedy = "Give the whole planet on a regular grid, in degrees."
    steps = np.diff(lon, append=lon[0] + 360)
    if steps.max() > _MAX_STEP_RATIO * np.median(steps):
        start = lon[steps.argmax()]
        raise InputError(
            f"{path}: the grid has a hole, from lon {start:g} eastward for {steps.max():g}°. {remedy}"
        )
    # Rows of equal area are evenly spaced in the sine of the latitude.
    sines = np.sin(np.radians(lat))
    has_equal_areas = np.allclose(np.diff(sines), np.diff(sines).mean(), rtol=_EQUAL_AREA_TOLERANCE)
    if not _is_evenly_spaced(sines if has_equal_areas else lat / 90):
        edges = np.r_[-90, lat, 90]
        index = np.diff(edges).argmax()
        raise InputError(
            f"{path}: the grid has a hole, from lat {edges[index]:g} to {edges[index + 1]:g}. {remedy}"
        )


def _is_evenly_spaced(rows: np.ndarray) -> bool:
    """Return whether the ascending `rows` cover −1 to 1 in approximately equal steps."""
    step = np.median(np.diff(rows))
    return (
        np.diff(rows).max() <= _MAX_STEP_RATIO * step
        and max(1 + rows[0], 1 - rows[-1]) <= _MAX_POLAR_STEPS * step
    )


def _build_grid(
    table: Table, axes: tuple[np.ndarray, ...], axis_indices: tuple[np.ndarray, ...], values: np.ndarray
) -> np.ndarray:
    """Return `values` (row,) on the grid of `axes`. `axis_indices` has each row's index along each axis."""
    shape = tuple(map(len, axes))
    is_finite = np.isfinite(values)
    cell = np.ravel_multi_index(axis_indices, shape)[is_finite]
    values = values[is_finite]
    size = int(np.prod(shape))

    def format_cell(cell_index: int) -> str:
        wavelength, lat, lon = (
            axis[index] for axis, index in zip(axes, np.unravel_index(cell_index, shape), strict=True)
        )
        return f"lon {lon:g}, lat {lat:g}" + (f", wavelength {wavelength:g}" if wavelength else "")

    if len(filled := np.unique(cell)) < size:
        first_missing = np.count_nonzero(filled == np.arange(len(filled)))
        raise InputError(
            f"{table.path}: the grid has holes. {size - len(filled):,} of its {size:,} cells have "
            f"no value, the first at {format_cell(int(first_missing))}. Give a row for every pair of lon "
            "and lat." + "".join(f" Also, {message}" for message in table.remarks)
        )
    grid = np.bincount(cell, values) / np.bincount(cell)
    deviation = np.abs(values - grid[cell])
    if deviation.max() > _DUPLICATE_TOLERANCE * np.abs(values).max():
        raise InputError(
            f"{table.path} gives different values for {format_cell(cell[deviation.argmax()])}. "
            "Keep one row for each cell: one pressure level and one time, and the same value at "
            "longitudes 360° apart."
        )
    return grid.reshape(shape)
