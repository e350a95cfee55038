"""Wide-format tables, with one flux column per channel: Flux_ch1, Error_ch1, Flux_ch2, Error_ch2."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import (
    find_column_by_name,
    format_name_list,
    infer_column_role,
    infer_column_roles,
    normalize_column_name,
)
from eclmap.io.light_curves import compute_pixel_edges
from eclmap.io.limits import check_file_size
from eclmap.io.table import Table
from eclmap.study.schema import Columns

_NUMBER = r"\d+(?:[.,p]\d+)?"
_CHANNEL_LABEL = re.compile(
    r"(?:(?<![a-z])(?:channel|chan|ch|bin|band)|(?<=flux)ch|(?<=err)ch)?[\s_]*"
    rf"(?P<low>{_NUMBER})(?:\s*(?:[-–_]|to)\s*(?P<high>{_NUMBER}))?"
    r"(?:[\s_]*(?P<unit>[uµμ]m|microns?|nm)(?![a-z]))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _ChannelColumn:
    """A column whose name consists of a conventional `stem` and a channel `label`."""

    index: int
    stem: str
    role: str | None
    label: tuple[float, float]  # a number twice, or a range
    is_wavelength: bool  # the label is in microns


@dataclass(frozen=True)
class WideTable:
    """A table whose per-channel columns are merged into a flux and an error column, each (row, channel)."""

    table: Table
    columns: Columns  # selects the merged columns
    edges: np.ndarray | None  # (channel, 2) microns, from the column names


def merge_channel_columns(table: Table, requested: Columns) -> WideTable | None:
    """Merge all channels of `table`, or select `requested.flux`. Return None if there are no channels."""
    labelled = [column for index, name in enumerate(table.names) if (column := _parse_name(index, name))]
    labelled.sort(key=lambda column: column.label)
    # y1 and y2 are usually centroids.
    fluxes = [
        column for column in labelled if column.role == "flux" and normalize_column_name(column.stem) != "y"
    ]
    if requested.flux is None:
        if not _is_channel_set(table, fluxes, labelled):
            return None
        selected = fluxes
    else:
        requested_index = find_column_by_name(table.path, table.names, requested.flux)
        selected = [column for column in fluxes if column.index == requested_index]
        fluxes = [column for column in fluxes if selected and column.stem == selected[0].stem]
    if not selected or (len(fluxes) == 1 and infer_column_role(table.names[fluxes[0].index])):
        return None
    if requested.error and len(selected) > 1:
        raise InputError(
            f"{table.path} has {len(fluxes)} flux columns, and columns names one error, {requested.error}. "
            "Name its flux too, or remove error from columns."
        )
    errors = _match_errors(table, selected, labelled) if requested.error is None else []
    edges = _find_edges(fluxes)
    edges = None if edges is None else edges[[fluxes.index(column) for column in selected]]
    if len(selected) > 1:
        table = _merge_columns(table, [selected, errors] if errors else [selected])
    error_column = str(errors[0].index + 1) if errors else requested.error
    return WideTable(table, replace(requested, flux=str(selected[0].index + 1), error=error_column), edges)


def _parse_name(index: int, name: str) -> _ChannelColumn | None:
    match = _CHANNEL_LABEL.search(name)
    if not match:
        return None
    stem = re.sub(r"\(\s*\)|\[\s*\]", "", name[: match.start()] + name[match.end() :]).strip(" _-")
    # A number that is only part of a bracket, as in "flux (10^-6)", belongs to the unit.
    if (
        normalize_column_name(stem) == normalize_column_name(name)
        and re.search(r"[(\[]", stem)
        and not re.search(rf"[(\[]\s*{re.escape(match[0].strip())}\s*[)\]]", name)
    ):
        return None
    unit = (match["unit"] or "").lower()
    low, high = (
        float(re.sub("[,pP]", ".", number)) / (1000 if unit == "nm" else 1)
        for number in (match["low"], match["high"] or match["low"])
    )
    # 4_5um may be 4.5 µm or the range from 4 to 5.
    is_ambiguous = bool(re.search(r"(?<![\d.])\d+_\d+(?![\d.])", match[0]))
    return _ChannelColumn(index, stem, infer_column_role(stem), (low, high), bool(unit) and not is_ambiguous)


def _is_channel_set(table: Table, fluxes: list[_ChannelColumn], labelled: list[_ChannelColumn]) -> bool:
    """Return whether `fluxes` are one quantity at common times, and `table` has no other flux."""
    indices = {column.index for column in fluxes}
    has_other_flux = any(
        role == "flux" and index not in indices for index, role in enumerate(infer_column_roles(table.names))
    )
    labels = {column.label for column in fluxes}
    time_labels = {column.label for column in labelled if column.role == "time"}
    return (
        len(fluxes) == len(labels)
        and len({(column.stem.casefold(), table.units[column.index]) for column in fluxes}) == 1
        and not has_other_flux
        and len(time_labels & labels) < 2
    )


def _match_errors(
    table: Table, fluxes: list[_ChannelColumn], labelled: list[_ChannelColumn]
) -> list[_ChannelColumn]:
    """Return the error column of each of `fluxes`, or [] if no error column has a channel label."""
    by_label = defaultdict(list)
    for column in labelled:
        if column.role == "error":
            by_label[column.label].append(column)
    if not by_label:
        return []
    for flux in fluxes:
        if len(by_label[flux.label]) != 1:
            raise InputError(
                f"{table.path}: {table.names[flux.index]} has {len(by_label[flux.label])} error columns. "
                'Give each channel one, or set columns = { error = "" } to take the errors from the scatter.'
            )
    errors = [by_label[flux.label][0] for flux in fluxes]
    if len({(column.stem.casefold(), table.units[column.index]) for column in errors}) > 1:
        labels = format_name_list([table.get_label(column.index) for column in errors])
        raise InputError(f"{table.path}: {labels} differ in name or unit. Name each channel's errors alike.")
    return errors


def _find_edges(fluxes: list[_ChannelColumn]) -> np.ndarray | None:
    if not all(column.is_wavelength for column in fluxes):
        return None
    edges = np.sort([column.label for column in fluxes], axis=1)
    return edges if (edges[:, 0] < edges[:, 1]).all() else compute_pixel_edges(edges.mean(axis=1))


def _merge_columns(table: Table, groups: list[list[_ChannelColumn]]) -> Table:
    """Return `table` with each of `groups` merged into the group's first column.

    The other columns remain with empty names, so that no index changes.
    """
    names = list(table.names)
    members = {group[0].index: [column.index for column in group] for group in groups}
    for group in groups:
        for column in group:
            names[column.index] = column.stem if column is group[0] else ""

    def read_column(index: int) -> np.ndarray:
        first = table.read_column(index)
        if index not in members:
            return first
        check_file_size(table.path, len(members[index]), len(first))
        return np.column_stack([table.read_series(member, len(first)) for member in members[index]])

    remark = (
        f"{format_name_list([table.names[column.index] for column in groups[0]])} are read as "
        f"{len(groups[0]):,} "
        "channels. If they are apertures or stars, choose one with columns = { flux = … }."
    )
    return replace(table, names=names, read_column=read_column, remarks=(*table.remarks, remark))
