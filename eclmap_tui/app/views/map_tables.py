"""The Map view's tables: the medians, their spread, and the evidence of `agreement` and `robustness`."""

from operator import itemgetter

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.comparison import (
    AGREEMENT_QUANTITIES,
    ROBUSTNESS_QUANTITIES,
    format_delta_with_error,
    is_outside_95_interval,
)
from eclmap.results.quantities import (
    QUANTITIES,
    QUOTED_QUANTITY_NAMES,
)
from eclmap.results.statements import LIMIT_LEVEL, NOT_MEASURED, format_range, is_undetected
from eclmap.results.variants import ASSUMPTIONS
from eclmap.results.verdict import NO_NUMBERS, NO_RECOMMENDATION
from eclmap.store.selection import Row, Selection, clear_filters
from eclmap_tui.app.widgets.row_table import Cell, Column, RowTable
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import NoDataError

_VARIANT_LABELS = {"study": "as in the study"} | {
    kind: variant.label for kind, variant in ASSUMPTIONS.items()
}
_CHECK_LEGEND = "! is what the check objects to · esc for the ranges"


class _SummaryFormatter:
    """Formats one channel's map quantities. A quantity that is not measured is blank for every model."""

    def __init__(self, results: CachedResults, selection: Selection) -> None:
        if not results.has_acceptable_fit(selection):
            raise NoDataError(NO_NUMBERS)
        rows = results.get_rows(clear_filters(selection), "summary")
        self.rows = {(row["model"], row["quantity"]): row for row in rows}
        if rows and all(row["model"] != SMOOTH.name for row in rows):
            raise NoDataError("These results have no smooth map. Fit the study again.")

    def format_smooth_cells(self, name: str) -> list[Cell]:
        """Format the smooth map's median and range, or its upper limit, for the quantity `name`."""
        row = self.rows.get((SMOOTH.name, name))
        median, interval = self.format_estimate(row)
        return [(median, "bold"), ((row and format_range(row)) or interval or NOT_MEASURED, "bold")]

    def format_95_interval(self, name: str) -> str:
        """Format the smooth map's 95% interval for the quantity `name`, if it has a range."""
        row = self.rows.get((SMOOTH.name, name))
        return _format_95_interval(row) if row and self.format_estimate(row)[1] else ""

    def format_estimate(self, row: Row | None) -> tuple[str, str]:
        """Format the median and 16–84% interval of `row`, a row of `summary` or `spread`."""
        if row is None:
            return "", ""
        smooth = self.rows.get((SMOOTH.name, row["quantity"]), {})
        if smooth.get("range_low") is None or smooth["upper_limit"] is not None:
            return "", ""
        quantity = QUANTITIES[row["quantity"]]
        return quantity.format_value(row["median"]), quantity.format_interval(row["low"], row["high"])


def build_summary_table(results: CachedResults, selection: Selection) -> RowTable:
    """Tabulate each quantity for the smooth map and for models A and B of `selection`."""
    summary = _SummaryFormatter(results, selection)
    rows: dict[str, list[Cell]] = {}
    for name, quantity in QUANTITIES.items():
        smooth, a, b = (
            summary.rows.get((str(model), name)) for model in (SMOOTH.name, selection.a, selection.b)
        )
        if smooth or a or b:
            cells = [
                (text, color_role)
                for row, color_role in ((a, "a"), (b, "b"))
                for text in summary.format_estimate(row)
            ]
            rows[name] = [
                quantity.heading,
                *summary.format_smooth_cells(name),
                summary.format_95_interval(name),
                *cells,
            ]
    if not rows:
        raise NoDataError("Neither A nor B has a fit.")
    columns = [
        Column("", True),
        Column(SMOOTH.name),
        Column("range"),
        Column("95%"),
        Column(f"A {selection.a}"),
        Column("16–84%", drop_priority=1),
        Column(f"B {selection.b}"),
        Column("16–84%", drop_priority=2),
    ]
    has_limit = any(summary.rows.get((SMOOTH.name, name), {}).get("upper_limit") for name in rows)
    return RowTable(
        ["Medians", "quote the range"], columns, rows, f"< is a {LIMIT_LEVEL}" if has_limit else ""
    )


def build_spread_table(results: CachedResults, selection: Selection) -> RowTable:
    """Tabulate the range, followed by the interval of each leading model."""
    summary = _SummaryFormatter(results, selection)
    spread: dict[tuple[str, str, str], Row] = {
        (row["model"], row["assumption"], row["quantity"]): row
        for row in results.get_rows(selection, "spread")
    }
    if not spread:
        is_eclipse_undetected = is_undetected(list(summary.rows.values()))
        raise NoDataError(
            NO_RECOMMENDATION if is_eclipse_undetected else "No model of the grid is fitted yet."
        )
    quantities = QUOTED_QUANTITY_NAMES[::-1]
    ranges = [summary.format_smooth_cells(name)[1] for name in quantities]
    rows: dict[object, list[Cell]] = {"range": [("range", "bold"), *ranges, ""]}
    for model, assumption, _ in spread:
        spans = [summary.format_estimate(spread.get((model, assumption, name)))[1] for name in quantities]
        rows[model, assumption] = [model, *spans, _VARIANT_LABELS.get(assumption, assumption)]
    columns = [Column("model", True), *(Column(QUANTITIES[name].heading) for name in quantities)]
    note = "each holds only if its model does"
    return RowTable(["Spread over the leading models"], [*columns, Column("fitted", True)], rows, note)


def build_agreement_table(results: CachedResults, selection: Selection) -> RowTable:
    """Tabulate the leading models' lowest and highest medians, and the smooth map's 95% interval."""
    summary = _SummaryFormatter(results, selection)
    rows: dict[str, list[Cell]] = {}
    leading = [row["model"] for row in results.get_small_tables(selection)["scores"] if row["leading"]]
    for quantity in AGREEMENT_QUANTITIES:
        smooth = summary.rows[SMOOTH.name, quantity.name]
        model_rows = [summary.rows[model, quantity.name] for model in leading]
        sorted_rows = sorted(
            (row for row in model_rows if summary.format_estimate(row)[0]), key=itemgetter("median")
        )
        cells = [
            cell
            for row in sorted_rows[:1] + sorted_rows[-1:]
            for cell in (row["model"], _format_checked_median(row, smooth))
        ]
        rows[quantity.name] = [quantity.heading, _format_95_interval(smooth), *(cells or [""] * 4)]
    extreme_columns = [Column("lowest"), Column(""), Column("highest"), Column("")]
    return RowTable(
        ["Leading models"], [Column("", True), Column("smooth, 95%"), *extreme_columns], rows, _CHECK_LEGEND
    )


def build_robustness_table(results: CachedResults, selection: Selection) -> RowTable:
    """Tabulate A's medians and Δelpd under each alternative assumption, and its baseline 95% intervals."""
    summary = _SummaryFormatter(results, selection)
    model = str(selection.a)
    rows: dict[str, list[Cell]] = {}
    model_rows = [summary.rows[model, quantity.name] for quantity in ROBUSTNESS_QUANTITIES]
    measured_rows = [row for row in model_rows if row["range_low"] is not None]
    for kind, label in _VARIANT_LABELS.items():
        if (variant := results.find_variant(selection, kind)) is None:
            continue
        scores = results.get_rows(variant, "scores")
        score = next((row for row in scores if row["model"] == model and row["elpd"] is not None), None)
        if score is None:
            rows[kind] = [label, *("" for _ in measured_rows), "", "no fit"]
            continue
        variant_rows = {row["quantity"]: row for row in results.get_rows(variant, "summary", model=model)}
        delta_text = format_delta_with_error(score)
        rows[kind] = [
            label,
            *(_format_checked_median(variant_rows[row["quantity"]], row) for row in measured_rows),
            next(row["model"] for row in scores if row["best"]),
            delta_text if score["tied"] else (f"! {delta_text}", "a bold"),
        ]
    rows["interval"] = ["its own 95%", *map(_format_95_interval, measured_rows), "", ""]
    headings = [QUANTITIES[row["quantity"]].heading.replace("hemisphere", "hem.") for row in measured_rows]
    columns = [Column("", True), *map(Column, headings), Column("best", drop_priority=1), Column("Δelpd")]
    return RowTable([f"{model} fitted in other ways"], columns, rows, _CHECK_LEGEND)


def _format_95_interval(row: Row) -> str:
    if row["range_low"] is None:
        return NOT_MEASURED
    return QUANTITIES[row["quantity"]].format_interval(row["low95"], row["high95"])


def _format_checked_median(row: Row, reference: Row) -> Cell:
    """Format the median of `row`, flagged if it is outside the 95% interval of `reference`."""
    text = QUANTITIES[row["quantity"]].format_value(row["median"])
    if not text or reference["low95"] is None or not is_outside_95_interval(row, reference):
        return text
    return f"! {text}", "a bold"
