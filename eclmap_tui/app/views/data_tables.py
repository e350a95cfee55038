"""The Data view's tables: each visit's terms, the orbit and the budget."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from eclmap.models.components.column_groups import DETECTOR_GROUP
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.parameter import Role
from eclmap.models.registry import CLIPPED, EXPOSURE, get_parameter
from eclmap.results.detectors import identify_detector
from eclmap.results.quantities import QUANTITIES, format_count, format_number
from eclmap.results.term_assignment import VARIATION_KEYS
from eclmap.results.transients import TRANSIENTS_GROUP, condense_transients
from eclmap.store.selection import Row, Selection, build_query
from eclmap_tui.app.widgets.row_table import Cell, CellRenderer, Column, RowTable
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import NoDataError

_MAX_ASYMMETRY = 1.5  # the ratio of an interval's two sides beyond which ± would mislead
_MIN_VALUE_WIDTH = len("2460000.12345 d")
_DIM_PROBABILITY = 0.5  # the probability below which a term is dimmed
# A group of parameters that a visit lacks still gets a row, so that the user can state it.
_STATABLE_GROUPS = (
    *("slope", "curvature", "cubic", "ramp", "jumps", TRANSIENTS_GROUP, "regressors", DETECTOR_GROUP),
    *(model.AMPLITUDE.group for model in CORRELATED_NOISE_MODELS),
    CLIPPED.group,
)
# The groups that may be allowed and yet empty. Each is also a key of [[visit]].
_SEARCHED_GROUPS = ("jumps", TRANSIENTS_GROUP, "regressors", DETECTOR_GROUP)

TermKey = tuple[int | None, str]  # a visit, or None for a shared term, and a term


def build_terms_table(results: CachedResults, selection: Selection, visit: int | None) -> RowTable:
    """Return the terms of one `visit` or of all, and the shared ones. A row's key is (visit, term)."""
    all_rows = condense_transients(_require_rows(results, selection, "systematics"))
    rows_by_visit: dict[int | None, list[Row]] = {}
    for row in all_rows:
        rows_by_visit.setdefault(row["visit"], []).append(row)
    has_several_visits = len(rows_by_visit.keys() - {None}) > 1
    rows: dict[TermKey, list[Cell | CellRenderer]] = {}

    def add_row(
        key: TermKey, value: str | CellRenderer, probability: str = "", color_role: str = "guide"
    ) -> None:
        has_prefix = has_several_visits and visit is None and key[0] is not None
        name = f"{key[0]} {key[1]}" if has_prefix else key[1]
        rows[key] = [
            partial(_format_name, name, color_role),
            (value, color_role) if isinstance(value, str) else value,
            (probability, color_role),
        ]

    for visit_index, visit_rows in rows_by_visit.items():
        if visit is not None and visit_index not in (visit, None):
            continue
        parameters = [get_parameter(row["term"]) for row in visit_rows]
        for row, parameter in zip(visit_rows, parameters, strict=True):
            if parameter.group == DETECTOR_GROUP and (visit_index, DETECTOR_GROUP) not in rows:
                detector = identify_detector(visit_rows, visit_index) or ""
                add_row((visit_index, DETECTOR_GROUP), detector, "stated" if row["stated"] else "", "")
            color_role = "guide" if row["probability"] < _DIM_PROBABILITY else ""
            is_time = row["unit"] == "d" and row["median"] is not None
            value = partial(_format_time, row, color_role) if is_time else _format_value(row)
            add_row((visit_index, row["term"]), value, _format_probability(row), color_role)
        # A visit that holds only a transit lists only its limb darkening.
        if visit_index is None or all(parameter.role is Role.LIMB_DARKENING for parameter in parameters):
            continue
        groups = {parameter.group for parameter in parameters}
        for group in (group for group in _STATABLE_GROUPS if group not in groups):
            is_allowed = group in _SEARCHED_GROUPS and not _is_stated(results, selection, visit_index, group)
            add_row((visit_index, group), "none" if is_allowed else "forbidden")
    visit_count = sum(row["term"] == EXPOSURE.name for row in all_rows)
    for term, text, probability in _iter_shared_fallbacks(
        results.get_run_record(selection).settings, visit_count
    ):
        if (None, term) not in rows:
            add_row((None, term), text, probability, "" if probability else "guide")
    title = ["Terms", "" if not has_several_visits else "by visit" if visit is None else f"visit {visit}"]
    value_width = max(
        _MIN_VALUE_WIDTH, *(len(value[0]) for _, value, _ in rows.values() if not callable(value))
    )
    columns = [
        Column("term", True, min_flex_width=10),
        Column("value", drop_priority=1, min_flex_width=value_width),
        Column("chance"),
    ]
    return RowTable(title, columns, rows, get_fallback_key=partial(_find_nearest_key, list(rows)))


def build_orbit_table(results: CachedResults, selection: Selection) -> RowTable:
    """Return the fitted orbit, with the source of each value's σ."""
    rows = {
        row["name"]: [row["name"], _format_interval(row), row["source"]]
        for row in _require_rows(results, selection, "orbit")
    }
    return RowTable(
        ["Orbit"], [Column("", True), Column("value"), Column("σ from", True, drop_priority=1)], rows
    )


def build_budget_table(results: CachedResults, selection: Selection) -> RowTable:
    """Return each range's half width with one group of nuisance parameters fixed."""
    widths: dict[str, dict[str, float]] = {}
    for row in _require_rows(results, selection, "budget"):
        widths.setdefault(row["known"], {})[row["quantity"]] = row["half_width"]
    if not results.has_acceptable_fit(selection):
        raise NoDataError("No model describes these data, so there are no ranges.")
    quantities = [QUANTITIES[name] for name in widths["nothing"]]
    full_widths = widths["nothing"]

    def get_min_ratio(group: str) -> float:
        ratios = (
            width / full_widths[name] for name, width in widths[group].items() if width and full_widths[name]
        )
        return 0.0 if group == "nothing" else min(ratios, default=1.0)

    # A small screen shows only the first rows, so the groups that narrow a range most come first.
    widths = {group: widths[group] for group in sorted(widths, key=get_min_ratio)}
    rows = {
        group: [
            group,
            *(
                format_number(group_widths.get(quantity.name), quantity.format_spec.lstrip("+"))
                for quantity in quantities
            ),
        ]
        for group, group_widths in widths.items()
    }
    columns = [Column("were this known", True), *(Column(quantity.heading) for quantity in quantities)]
    return RowTable(["Budget", "half of each range"], columns, rows)


def _require_rows(results: CachedResults, selection: Selection, table: str) -> list[Row]:
    if rows := results.get_rows(selection, table):
        return rows
    raise NoDataError(f"These results hold no {table} so far.")


def _iter_shared_fallbacks(settings: dict[str, Any], visit_count: int) -> Iterator[tuple[str, str, str]]:
    """Yield the name, value and chance to show for each shared term if the fit of `settings` lacks it."""
    yield "ellipsoidal", "forbidden", ""
    for term, key in VARIATION_KEYS.items() if visit_count > 1 else ():
        yield term, "forbidden" if settings["fit"].get(key) is False else "none", ""
    ratios = sorted({ratio for section in settings["visits"] for ratio in section.get("dilution") or ()})
    if any(ratios):
        yield "dilution", "–".join(dict.fromkeys(f"{ratio:g}" for ratio in (ratios[0], ratios[-1]))), "stated"
    else:
        # Without a transit it is not inferred, but the file may give one.
        yield "dilution", "forbidden" if ratios else "unset", ""


def _is_stated(results: CachedResults, selection: Selection, visit: int, key: str) -> bool:
    """Return whether the study gives `visit` a value under `key`, which forbids everything not in it."""
    sections = results.get_run_record(selection).settings["visits"]
    has_value = [section.get(key) not in (None, True) for section in sections]
    if len(set(has_value)) == 1:
        return has_value[0]
    # A file may hold several visits, and the store does not say which. All candidate sections must agree.
    query = build_query(selection, "_times", "visit", order=("-visit",), limit=1)
    (last_visit,) = results.run_queries(query)[0]["visit"]
    extra_visit_count = last_visit + 1 - len(sections)
    if extra_visit_count < 0:
        # Some [[visit]] sections are segments of one visit, which has the value if any of them does.
        return any(has_value[visit : visit + 1 - extra_visit_count])
    return all(has_value[max(visit - extra_visit_count, 0) : visit + 1])


def _find_nearest_key(keys: list[TermKey], removed_key: TermKey) -> TermKey:
    """Return the first of `keys` in the visit and group of `removed_key`, or else in its visit."""
    visit, term = removed_key
    group = get_parameter(term).group
    return min(keys, key=lambda key: (key[0] != visit, get_parameter(key[1]).group != group))


def _format_name(name: str, color_role: str, width: int) -> Cell:
    """Elide the middle of a `name` longer than `width`: terms such as by_centroid_x differ at the end."""
    if len(name) > width:
        name = f"{name[: width // 2]}…{name[-((width - 1) // 2) :]}"
    return name, color_role


def _format_probability(row: Row) -> str:
    parameter = get_parameter(row["term"])
    # A stated detector's terms are still averaged by their evidence.
    if row["stated"] and parameter.group != DETECTOR_GROUP:
        return "stated"
    return f"{row['probability']:.0%}" if parameter.is_optional else ""


def _format_time(row: Row, color_role: str, width: int) -> Cell:
    """Format a time of the data file, without its interval if that exceeds `width`."""
    text = _format_value(row)
    return (text if len(text) <= width else f"{row['median']:.5f} d"), color_role


def _format_value(row: Row) -> str:
    if row["median"] is None:
        return ""
    if row["term"] == CLIPPED.name:
        return format_count(round(row["median"]), "point")
    return f"{_format_interval(row)} {row['unit']}".strip()


def _format_interval(row: Row) -> str:
    """Format the median ± two figures of the half width, or the ends of an asymmetric interval."""
    half_width = (row["high"] - row["low"]) / 2
    if not half_width > 0:
        if "unit" not in row:
            return format_number(row["median"], ".12g")
        format_spec = ".5f" if row["unit"] == "d" else ".0f" if abs(row["median"]) >= 100 else ".4g"
        return format_number(row["median"], format_spec)
    format_spec = f".{max(0, 1 - math.floor(math.log10(half_width)))}f"
    shorter, longer = sorted([row["high"] - row["median"], row["median"] - row["low"]])
    if longer > _MAX_ASYMMETRY * shorter:
        separator = " to " if row["low"] < 0 else "–"
        return separator.join(format_number(row[end], format_spec) for end in ("low", "high"))
    return f"{format_number(row['median'], format_spec)}±{format_number(half_width, format_spec)}"
