"""Extraction of light curves from a `Table`, independent of the file format."""

from dataclasses import replace

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import (
    find_column_by_name,
    find_column_by_role,
    find_other_flux_columns,
    format_name_list,
    get_flux_qualifier,
    infer_column_roles,
)
from eclmap.io.column_units import find_unit_conversion, find_unit_factor
from eclmap.io.flux_statistics import estimate_point_scatter
from eclmap.io.housekeeping import read_housekeeping
from eclmap.io.invalid_metadata import drop_stage5_band, validate_jwst_time_column
from eclmap.io.light_curves import LightCurves, compute_pixel_edges, merge_band_edges, stack_columns
from eclmap.io.long_table import unstack_channels
from eclmap.io.missions import add_mission_metadata
from eclmap.io.table import Table
from eclmap.io.time_labels import build_time_label, list_utc_remarks
from eclmap.io.wide_table import merge_channel_columns
from eclmap.study.schema import Visit


def extract_light_curves(table: Table, visit: Visit) -> LightCurves:
    """Return the light curves in the columns of `table` that `visit` names, or else that have known names."""
    if wide_table := merge_channel_columns(table, visit.columns):
        table = wide_table.table
        visit = replace(visit, columns=wide_table.columns)
    time_index, flux_index, error_index = _select_columns(table, visit)
    validate_jwst_time_column(table, time_index)
    times = table.read_column(time_index)
    if times.ndim != 1:
        raise InputError(
            f"{table.path}: {table.names[time_index]} is shaped {times.shape}. Save a 1-D array of times."
        )
    regressor_indices = [
        find_column_by_name(table.path, table.names, name) for name in visit.regressors or ()
    ]
    if flux_index in regressor_indices:
        raise InputError(
            f"{table.path}: the flux column, {table.names[flux_index]}, cannot be its own regressor. "
            "Remove it from regressors."
        )
    conversion = find_unit_conversion(
        (table, flux_index), None if error_index is None else (table, error_index)
    )
    fluxes = conversion.convert_flux(_read_channels(table, flux_index, len(times)))
    errors = None
    error_remarks = list(conversion.remarks)
    if error_index is not None:
        errors = _read_channels(table, error_index, len(times))
        if errors.shape != fluxes.shape:
            raise InputError(
                f"{table.path}: the flux and its errors differ in shape, {fluxes.shape} and {errors.shape}. "
                "Save one error per flux value."
            )
        errors = conversion.convert_errors(errors, fluxes)
        if visit.columns.error is None:
            error_remarks += _validate_error_column(table, error_index, flux_index)
    unused_names = [
        name
        for index, name in enumerate(table.names)
        if index not in (time_index, flux_index, error_index) and name
    ]
    time_label = build_time_label(table.get_label(time_index), table.time_keywords)
    housekeeping, housekeeping_errors = read_housekeeping(
        table, (time_index, flux_index, error_index), len(times)
    )
    curves = LightCurves(
        time=times,
        flux=fluxes,
        error=errors,
        regressors=stack_columns(
            [table.read_series(index, len(times)) for index in regressor_indices], len(times)
        ),
        housekeeping=housekeeping,
        housekeeping_errors=housekeeping_errors,
        time_label=time_label,
        flux_label=conversion.flux_label,
        error_label=conversion.error_label,
        other_columns=tuple(
            name
            for name, role in zip(table.names, infer_column_roles(table.names), strict=True)
            if name in unused_names and role is None
        ),
        remarks=(
            *table.remarks,
            *list_utc_remarks(time_label, table.comments),
            *_describe_column_choices(table, visit, time=time_index, flux=flux_index),
            *error_remarks,
            *_describe_column_defaults(table, visit, error_index, unused_names),
        ),
    )
    curves = add_mission_metadata(table, curves, flux_index)
    if wide_table and wide_table.edges is not None:
        return replace(curves, edges=wide_table.edges)
    curves = _attach_wavelengths(
        table, curves, is_white="white" in get_flux_qualifier(table.names[flux_index])
    )
    return drop_stage5_band(table, curves, visit)


def _select_columns(table: Table, visit: Visit) -> tuple[int, int, int | None]:
    """Return the indices of the time, flux and error columns. The last is None if there are no errors."""
    path = table.path
    names = table.names
    indices = dict[str, int | None]()
    for position, (role, requested_name) in enumerate(vars(visit.columns).items()):
        if requested_name is not None:
            indices[role] = find_column_by_name(path, names, requested_name) if requested_name else None
        elif table.has_header:
            selected_flux = indices.get("flux")
            indices[role] = find_column_by_role(
                path, names, role, flux_name="" if selected_flux is None else names[selected_flux]
            )
        else:
            indices[role] = position if position < len(names) <= 3 else None
    time_index, flux_index, error_index = indices.values()
    if not table.has_header and visit.columns.error is None and error_index in (time_index, flux_index):
        error_index = None
    if time_index is None or flux_index is None:
        role = "time" if time_index is None else "flux"
        problem = (
            f"no column has a usual name for the {role}; they are {format_name_list(names)}"
            if table.has_header
            else f"there is no header to say what its {len(names)} column(s) hold"
        )
        raise InputError(
            f"{path}: {problem}. Give names or numbers in the study's [[visit]], as in "
            "columns = { time = 1, flux = 2, error = 3 }, or time_file if the times are in another file. "
            "For eclmap init, these are --time-column, --flux-column, --error-column and --time-file."
        )
    if len(set(selected := (time_index, flux_index, error_index))) < 3:
        raise InputError(
            f"{path}: time, flux and error must be different columns, but they are "
            f"{format_name_list([names[index] for index in selected if index is not None])}. "
            "Check columns in the study."
        )
    if not table.has_header and visit.columns.time is None and _is_row_counter(table.read_column(time_index)):
        raise InputError(
            f"{path} has no header, and its first column looks like a row number. Number the columns in "
            "the study's [[visit]], as in columns = { time = 2, flux = 3 }, or with eclmap init's "
            "--time-column and --flux-column."
        )
    return time_index, flux_index, error_index


def _validate_error_column(table: Table, error_index: int, flux_index: int) -> list[str]:
    """Return a remark if column `error_index` is named for a flux other than column `flux_index`.

    Raise InputError if that flux has a different scale.
    """
    names = table.names
    other_indices = find_other_flux_columns(names, error_index, flux_index)
    if other_indices is None:
        return []
    if other_indices and not any(
        _has_same_scale(table.read_column(flux_index), table.read_column(index)) for index in other_indices
    ):
        raise InputError(
            f"{table.path}: {names[error_index]} is named for {names[other_indices[0]]}, which is on another "
            f"scale than the flux, {names[flux_index]}. Name the flux's own errors in the study's [[visit]], "
            f'as in columns = {{ flux = "{names[flux_index]}", error = … }}, where error = "" takes them '
            "from the scatter. For eclmap init, this is --error-column."
        )
    return [
        f"the errors of {names[flux_index]} are taken from {names[error_index]}, though it is named for "
        "another flux."
    ]


def _has_same_scale(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two fluxes have similar medians or, as after baseline subtraction, similar noise."""
    first = first[np.isfinite(first)]
    second = second[np.isfinite(second)]
    if not len(first) or not len(second):
        return False
    same_level = np.isclose(np.median(first), np.median(second), rtol=0.1, atol=0)
    return bool(
        same_level
        or estimate_point_scatter(first) / 1.5
        < estimate_point_scatter(second)
        < 1.5 * estimate_point_scatter(first)
    )


def _is_row_counter(values: np.ndarray) -> bool:
    return len(values) > 5 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _describe_column_choices(table: Table, visit: Visit, **indices_by_role: int) -> list[str]:
    return [
        f"of {format_name_list(candidates)}, the {role} is taken from {table.names[index]}. columns chooses "
        "another."
        for role, index in indices_by_role.items()
        if getattr(visit.columns, role) is None
        if len(
            candidates := [
                name
                for name, column_role in zip(table.names, infer_column_roles(table.names), strict=True)
                if column_role == role
            ]
        )
        > 1
    ]


def _describe_column_defaults(
    table: Table, visit: Visit, error_index: int | None, unused_names: list[str]
) -> list[str]:
    remarks = []
    if not table.has_header and None in (visit.columns.time, visit.columns.flux):
        remarks.append(
            f"no header, so the columns are read as time, flux{', error' * (error_index is not None)}."
        )
    if error_index is None and unused_names and visit.columns.error is None:
        remarks.append(
            f"if one of {format_name_list(unused_names)} holds the errors, name it in columns = "
            f"{{ error = … }}."
        )
    return remarks


def _read_channels(table: Table, index: int, row_count: int) -> np.ndarray:
    """Return column `index` shaped (channel, row)."""
    values = table.read_column(index)
    if values.ndim != 2:
        return table.read_series(index, row_count)[None]
    if values.shape.count(row_count) != 1:
        raise InputError(
            f"{table.path}: {table.names[index]} is shaped {values.shape}, and just one of its axes must "
            f"match the {row_count} times. Save it as (time, channel), leaving out a channel if it is square."
        )
    return values.T if len(values) == row_count else values


def _attach_wavelengths(table: Table, curves: LightCurves, is_white: bool) -> LightCurves:
    """Return `curves` with the band edges in `table`, unstacked if each row has a wavelength."""
    indices = [
        find_column_by_role(table.path, table.names, role)
        for role in ("wavelength", "half_width", "low", "high")
    ]
    centre, half_width, low, high = (
        None if index is None else table.read_column(index).ravel() for index in indices
    )
    if half_width is not None and indices[0] is not None and indices[1] is not None:
        half_width = half_width * find_unit_factor(table, indices[1], indices[0])
    edges: np.ndarray | None = None
    if low is not None and high is not None and low.shape == high.shape:
        centre = (low + high) / 2
        edges = np.column_stack([low, high])
    elif centre is None:
        return curves
    elif half_width is not None and half_width.size in (1, centre.size):
        edges = np.column_stack([centre - half_width, centre + half_width])
    if edges is not None and not (np.ptp(edges, axis=1) > 0).any():
        edges = None  # every width is 0 or missing
    if len(curves.flux) == 1 and len(centre) == len(curves.time):
        return unstack_channels(table.path, curves, centre, edges)
    edges = compute_pixel_edges(centre) if edges is None else edges
    if len(centre) == len(curves.flux):
        return replace(curves, edges=edges)
    if is_white and len(curves.flux) == 1:
        return replace(curves, edges=None if edges is None else merge_band_edges(edges))
    raise InputError(
        f"{table.path} has {len(centre)} wavelengths for {len(curves.flux)} channel(s). Save one per channel."
    )
