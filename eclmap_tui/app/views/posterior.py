"""The posterior draws of the parameters of A and B."""

import math
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.models.maps import parse_model
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import QUANTITIES, format_number
from eclmap.store.selection import Row, Selection, clear_filters
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.view import ROW_KEYS, View, cycle_value
from eclmap_tui.app.widgets.containers import Horizontal, Vertical
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Cell, Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.posterior import (
    build_histogram_chart,
    build_sampler_comparison_chart,
    build_scatter_chart,
    find_ppm_parameters,
    get_component_numbers,
)
from eclmap_tui.charts.primitives import NoDataError


class PosteriorView(View):
    """Lists the parameters of A and B, and draws the one under the cursor."""

    NAME = "Posterior"
    KEY = "8"
    TABLE = "summary"
    QUESTION = "How does a coefficient differ between A and B?"
    HELP = """
    c0 weighs the uniform map, c1, c2, … the eigencurves, and s_corr corrects the star's level; these are in
    ppm. The rest are the systematics, and changes to the orbit. The list has the medians, with their 16–84%
    intervals where there is room. Each lmax has its own eigencurves, so compare a coefficient only within
    one lmax. smooth has harmonics in their place, listed to degree 2: y2_1 has l = 2 and m = 1, in ppm. Its
    draws span every setting that was inferred, and its upright line is their mean.

    The histograms are A's draws, solid, and B's, dotted, with the best fits as upright lines. A best fit at
    the edge of its histogram is pressed against positivity.

    The lower plot has two coefficients against each other. A straight edge is a positivity constraint.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next coefficient"),
        bind_key("k,up", "move_row(-1)", "The coefficient before"),
        *ROW_KEYS,
        bind_key(
            "l,right", "cycle_other_parameter(1)", "Plot it against the next coefficient", "h,l against"
        ),
        bind_key("h,left", "cycle_other_parameter(-1)", "Plot it against the coefficient before"),
    ]
    _parameter = ""
    _other_parameter = ""  # the scatter plot's second parameter

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        lower = Panel(self.session, "scatter"), RowTablePanel(self.session, "mixing")
        plots = Vertical(Panel(self.session, "histogram"), *lower)
        yield Horizontal(RowTablePanel(self.session, "parameters", "primary"), plots)

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = self.session.selection
        names = self._list_parameters()
        if names and not self._parameter:
            model_parameters = parse_model(selection.a or "uniform", selection.map_names).parameters
            self._parameter = next((name for name in model_parameters[1:] if name in names), names[0])
        if names and self._parameter not in names:
            self._parameter = names[0]
        if names and (self._other_parameter not in names or self._other_parameter == self._parameter):
            self._other_parameter = cycle_value(names, self._parameter, -1)
        self.get_table_panel("parameters").show_with_cursor(
            self._parameter, _build_parameters_table, selection, tuple(names)
        )
        shows_evidence = bool(self.session.check)
        self.set_class(shows_evidence, "evidence")
        self.get_panel("histogram").show_content(
            build_sampler_comparison_chart if shows_evidence else build_histogram_chart,
            selection,
            self._parameter,
        )
        self.get_panel("scatter").show_content(
            build_scatter_chart, selection, self._parameter, self._other_parameter
        )
        self.get_table_panel("mixing").show_with_cursor(
            selection.a, _build_convergence_table, clear_filters(selection)
        )

    def show_evidence(self, evidence: dict[str, Any]) -> None:
        """Select the parameter in `evidence`, on which the samplers differ most."""
        self._parameter = evidence.get("parameter", self._parameter)

    def select_row(self, key: Any) -> None:
        """Plot the parameter named `key`."""
        self._parameter = key
        self.update_panels()

    def action_cycle_other_parameter(self, step: int) -> None:
        """Move the scatter plot's second parameter by `step` in the list."""
        if others := [name for name in self._list_parameters() if name != self._parameter]:
            self._other_parameter = cycle_value(others, self._other_parameter, step)
            self.update_panels()

    def _list_parameters(self) -> list[str]:
        """Return the parameter names of A and then of B, with the component coefficients first."""
        selection = self.session.selection
        summary = self.session.overview.summary
        rows = [row for model in (selection.a, selection.b) for row in summary.get(model or "", ())]
        names = [row["quantity"] for row in rows if row["quantity"] not in QUANTITIES]
        return list(
            dict.fromkeys([*(name for name in get_component_numbers(selection) if name in names), *names])
        )


def _build_parameters_table(results: CachedResults, selection: Selection, names: tuple[str, ...]) -> RowTable:
    if not names:
        raise NoDataError("Neither A nor B has draws.")
    summary = {
        (row["model"], row["quantity"]): row for row in results.get_rows(clear_filters(selection), "summary")
    }
    ppm_parameters = find_ppm_parameters(results, selection)
    rows = {
        name: [
            name,
            *_format_estimate(summary.get((selection.a, name)), "a", ppm_parameters),
            *_format_estimate(summary.get((selection.b, name)), "b", ppm_parameters),
        ]
        for name in names
    }
    columns = [
        Column("", True),
        Column("A"),
        Column("16–84%", drop_priority=1),
        Column("B"),
        Column("16–84%", drop_priority=2),
    ]
    return RowTable(
        ["Medians", f"A {selection.a}", f"B {selection.b}"], columns, rows, "c, y and s_corr in ppm"
    )


def _build_convergence_table(results: CachedResults, selection: Selection) -> RowTable:
    scores = results.get_small_tables(selection)["scores"]
    leading = [row for row in scores if row["leading"] or (row["model"] == SMOOTH.name and row["ess"])]
    if not leading:
        raise NoDataError("No model is fitted yet.")
    rows = {row["model"]: [row["model"], f"{row['ess']:.0f}", f"{row['rhat']:.3f}"] for row in leading}
    columns = [Column("model", True), Column("ESS"), Column("R-hat")]
    worst_diagnostics = (
        f"ESS ≥ {min(row['ess'] for row in leading):.0f}, R-hat ≤ {max(row['rhat'] for row in leading):.3f}"
    )
    return RowTable(["smooth and the leading models"], columns, rows, worst_diagnostics)


def _format_estimate(row: Row | None, color_role: str, ppm_parameters: set[str]) -> list[Cell]:
    """Format the median and interval of `row`, rounded to two significant digits of the interval's width."""
    if row is None:
        return ["", ""]
    values = [
        (1e6 if row["quantity"] in ppm_parameters else 1) * row[name] for name in ("median", "low", "high")
    ]
    width = values[2] - values[1]
    decimals = max(0, 1 - math.floor(math.log10(width))) if width > 0 else 3
    median, low, high = (format_number(value, f".{decimals}f") for value in values)
    return [(median, color_role), (f"{low} to {high}", "guide")]
