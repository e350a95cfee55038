"""The elpd gain from each added component."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.geometry.contacts import REGIONS
from eclmap.store.selection import WEAK_ELPD, Selection
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.cells import DIFFERENCE_COLUMNS, format_difference_cells
from eclmap_tui.app.views.view import ROW_KEYS, View, cycle_value
from eclmap_tui.app.widgets.containers import Horizontal
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.steps import build_steps_chart, describe_selection, get_step_rows


class StepsView(View):
    """Lists and plots each model's Δelpd against the model with one component fewer."""

    NAME = "Steps"
    KEY = "3"
    TABLE = "steps"
    QUESTION = "Did each added component earn its place, in SE?"
    HELP = f"""
    A step is a model against the one with a component fewer; for N = 1, against a uniform map. Above the
    dotted line, Δelpd/SE > 1, the component improves the prediction by more than its error. Each digit is
    an lmax, and ◆ is A. The axis is linear near 0 and logarithmic far from it.

    A ratio is weak, drawn ○, where |Δelpd| < {WEAK_ELPD}. Monte Carlo noise alone can then give any ratio,
    so do not lean on it.

    Choose a region to see which part of the light curve a component serves. A gain before and after the
    eclipse comes from the phase curve; a gain in ingress or egress comes from the eclipse's shape.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next step"),
        bind_key("k,up", "move_row(-1)", "The step before"),
        *ROW_KEYS,
        bind_key("l,right,r", "cycle_region(1)", "The next region", "h,l region"),
        bind_key("h,left", "cycle_region(-1)", "The region before"),
        bind_key("s", "sort", "Sort by Δ/SE, N or lmax", "s sort"),
        bind_key("V", "cycle_visit", "Sum over one visit, or all"),
    ]
    _order = "Δ/SE"

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield Horizontal(Panel(self.session, "chart"), RowTablePanel(self.session, "ranked", "primary"))

    def get_table_selection(self) -> Selection:
        """Return the selection, restricted to the chosen region and visit."""
        return self.get_filtered_selection()

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = replace(self.get_filtered_selection(), b=None)
        self.get_table_panel("ranked").show_with_cursor(
            selection.a, _build_steps_table, replace(selection, a=None), self._order
        )
        self.get_panel("chart").show_content(build_steps_chart, selection)

    def action_cycle_region(self, step: int) -> None:
        """Move `step` positions through the regions, including the choice of all regions."""
        self.session.update_choice(
            region=cycle_value([None, *REGIONS[:-1]], self.session.choice.region, step)
        )

    def action_sort(self) -> None:
        """Sort by the next column."""
        self._order = cycle_value(list(_SORT_KEYS), self._order)
        self.update_panels()


_SORT_KEYS = {
    "Δ/SE": lambda row: (row["weak"], -(row["ratio"] or 0)),
    "N": lambda row: (row["n"] or 0, row["lmax"] or 0),
    "lmax": lambda row: (row["lmax"] or 0, row["n"] or 0),
}


def _build_steps_table(results: CachedResults, selection: Selection, order: str) -> RowTable:
    rows = {
        row["model"]: [
            (row["model"], f"lmax{row['lmax']}" if row["lmax"] else ""),
            *format_difference_cells(row),
        ]
        for row in sorted(get_step_rows(results, selection), key=_SORT_KEYS[order])
    }
    columns = [Column("model", True), *DIFFERENCE_COLUMNS]
    return RowTable([describe_selection(selection), f"by {order}"], columns, rows)
