"""The model ranking, with A's light curve and the maps of `smooth` and A."""

from dataclasses import replace
from operator import itemgetter
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.results.quantities import format_delta, format_number
from eclmap.results.statements import format_amplitudes
from eclmap.store.selection import WEAK_ELPD, Row, Selection
from eclmap_tui.app.dialogs.prompt import TextPrompt
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.cells import ErrorBars
from eclmap_tui.app.views.map_panels import create_map_panels, show_maps
from eclmap_tui.app.views.view import PLOT_KEYS, POINT_KEYS, ROW_KEYS, View, cycle_value
from eclmap_tui.app.widgets.containers import Horizontal
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Cell, CellRenderer, Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.light_curve import build_light_curve_chart
from eclmap_tui.charts.primitives import NoDataError

_SORT_ORDERS = {
    "elpd": ("-elpd",),
    "BIC": ("bic",),
    "N": ("n", "lmax"),
    "lmax": ("lmax", "n"),
    "k": ("-max_k",),
    "mark": ("mark", "-elpd"),  # keep, reject, then unmarked
}
_FLAGS = ("tied", "leading", "recommended")
_MARK_SYMBOLS = {"keep": "✓", "reject": "✗", None: " "}


class ModelsView(View):
    """Ranks every fitted model against B."""

    NAME = "Models"
    KEY = "1"
    TABLE = "scores"
    QUESTION = "Which models lead, and what does this one look like?"
    HELP = f"""
    elpd is how well a model predicts each point when that point is left out; higher is better. Δelpd is a
    model's elpd less B's, and SE its standard error. A model is tied with B where |Δelpd| is under its SE
    or under {WEAK_ELPD}. The bars draw Δelpd ± SE, and an arrow stands for one that is off the scale.

    ΔBIC is from the grid's lowest BIC. k is the largest Pareto k: above 0.7, or at high leverage, the point
    was refitted. ★ marks the recommended model, the smallest of the grid that is tied with its best. ✓ is
    kept and ✗ rejected. smooth has a prior in place of a count of parameters, and exact scores, so it has
    neither ΔBIC nor k.

    The light curve has the data in grey, their binned means in the text's colour, and A's best fit as a
    line. Ingress and egress are shaded. × is masked. ○ was clipped as an outlier, and is drawn at the edge
    if it is off the scale.

    The first map is the smooth one, and under it are the ranges to quote for the depth and the hemisphere
    offset. A's map is beside it on the same scale, with its own medians where the data measure them. A small
    screen shows one map: A's once you move the cursor, and the smooth one again after the key a.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next model"),
        bind_key("k,up", "move_row(-1)", "The model before"),
        *ROW_KEYS,
        bind_key("s", "sort", "Sort by elpd, BIC, N, lmax, k or mark"),
        bind_key("/", "filter", "Filter the models"),
        bind_key("z", "zoom", "Zoom on the eclipse, ingress or egress"),
        *POINT_KEYS,
        bind_key("w", "select_worst_point", "Move the cursor to the next largest residual"),
        *PLOT_KEYS,
        bind_key("t", "toggle_kelvin", "Show the maps as brightness or as temperature"),
    ]
    _order = "elpd"
    _filter = ""

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield RowTablePanel(self.session, "ranking", "primary")
        yield Horizontal(Panel(self.session, "curve"), *create_map_panels(self.session), id="lower")

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = self.session.selection
        self.get_table_panel("ranking").show_with_cursor(
            selection.a, build_ranking_table, replace(selection, a=None), self._order, self._filter
        )
        self.get_panel("curve").show_content(
            build_light_curve_chart, replace(selection, b=None), self.session.choice.plot_options
        )
        show_maps(self)

    def action_sort(self) -> None:
        """Sort by the next column."""
        self._order = cycle_value(list(_SORT_ORDERS), self._order)
        self.update_panels()

    async def action_filter(self) -> None:
        """Prompt for the words that the listed models must match."""

        def apply_filter(text: str) -> None:
            self._filter = text.strip()
            self.update_panels()

        hint = "Words from a name, status or note; or tied, leading, keep, reject. -reject hides those."
        await self.app.push_screen(
            TextPrompt("Show only models that match", hint, apply_filter, self._filter)
        )

    def action_select_worst_point(self) -> None:
        """Move the point cursor to A's next largest residual, in units of `flux_err`."""
        session = self.session
        selection = session.selection
        point = session.choice.plot_options.point

        def find_point() -> int | None:
            curve = session.results.get_curve(selection)
            points = session.results.get_points(selection, selection.a)
            order = np.argsort(-np.abs(points["residual"] / curve["flux_err"][curve["used"]]))
            return cycle_value(points["point"][order[:50]].tolist(), point)

        session.queues.reading.submit(
            find_point,
            lambda worst_point: session.update_plot_options(point=worst_point, zoom="whole"),
            lambda error: session.notices.show_message(str(error)),
        )


def build_ranking_table(
    results: CachedResults, selection: Selection, order: str, filter_text: str
) -> RowTable:
    """Tabulate the models that match `filter_text` against B, sorted by `order`, a key of `_SORT_ORDERS`."""
    scores = _sort_rows(results.get_small_tables(selection)["scores"], (*_SORT_ORDERS[order], "model"))
    if not scores:
        raise NoDataError("No model is fitted yet.")
    versus = {row["model"]: row for row in results.get_rows(selection, "versus")}
    matching_rows = [row for row in scores if _is_filter_match(row, filter_text)]
    if not matching_rows:
        raise NoDataError(f"No model matches {filter_text}. / changes the filter.")
    bars = ErrorBars(list(versus.values()))
    columns = [
        Column(""),
        Column("model", align_left=True),
        Column("Δelpd"),
        Column("SE"),
        Column("Δ/SE"),
        Column(bars.format_scale, min_flex_width=15),
        Column("ΔBIC"),
        Column("k"),
        Column("p_loo", drop_priority=1),
        Column("χ²", drop_priority=2),
        Column("ESS", drop_priority=3),
        Column("status, note", align_left=True, min_flex_width=17),
    ]
    amplitudes = format_amplitudes(results.get_small_tables(selection)["summary"])
    rows = {
        row["model"]: _format_row(
            row, versus.get(row["model"]), bars, selection.b, amplitudes.get(row["model"])
        )
        for row in matching_rows
    }
    title = [f"Δelpd against {selection.b}", f"by {order}", f"filter: {filter_text}" if filter_text else ""]
    return RowTable(title, columns, rows, "s sort · / filter")


def _sort_rows(rows: list[Row], order: tuple[str, ...]) -> list[Row]:
    """Sort `rows` by the columns in `order` as `build_query` does, without querying the store again."""
    for column in reversed(order):
        name = column.removeprefix("-")
        non_null_rows = [row for row in rows if row[name] is not None]
        non_null_rows.sort(key=itemgetter(name), reverse=name != column)
        rows = non_null_rows + [row for row in rows if row[name] is None]
    return rows


def _format_row(
    row: Row, versus: Row | None, bars: ErrorBars, b: str | None, amplitude: str | None
) -> list[Cell | CellRenderer]:
    is_b = row["model"] == b
    color_role = "guide" if row["mark"] == "reject" or row["elpd"] is None else ""
    difference_cells = ["", "", ""]
    if versus and versus["delta_elpd"] is not None:
        ratio_text = "tied" if versus["tied"] else format_number(versus["ratio"], "+.1f")
        difference_cells = [
            format_delta(versus["delta_elpd"]),
            *(("", "") if is_b else (format_delta(versus["delta_se"], False), ratio_text)),
        ]
    notes = [
        "" if row["status"] == "ok" else row["status"],
        amplitude,
        row["note"],
        row["reason"],
        "" if row["has_map"] else "no map",
    ]
    return [
        (("B" if is_b else " ") + _MARK_SYMBOLS.get(row["mark"], " "), "b bold" if is_b else color_role),
        (row["model"] + (" ★" if row["recommended"] else ""), color_role),
        *((text, color_role) for text in difference_cells),
        bars.make_bar_cell(versus),
        (format_delta(row["delta_bic"]), color_role),
        (format_number(row["max_k"], ".2f"), color_role),
        (format_number(row["p_loo"]), color_role),
        (format_number(row["chi2"]), color_role),
        (format_number(row["ess"], ".0f"), color_role),
        (" · ".join(filter(None, notes)), color_role if row["status"] == "ok" else "a"),
    ]


def _is_filter_match(row: Row, filter_text: str) -> bool:
    fields = [row["model"], row["status"], row["mark"], row["note"], *(flag for flag in _FLAGS if row[flag])]
    text = " ".join(filter(None, fields)).lower()
    return all(
        word[1:] not in text if word[0] == "-" else word in text for word in filter_text.lower().split()
    )
