"""elpd and BIC over lmax × N."""

from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.models.maps.eigenmaps import get_grid_model
from eclmap.store.selection import clear_filters
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.map_panels import create_map_panels, show_maps
from eclmap_tui.app.views.view import View, cycle_value
from eclmap_tui.app.widgets.containers import Container, Horizontal
from eclmap_tui.app.widgets.heatmap import HeatmapPanel
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.charts.grid import GRID_METRICS, build_heatmap
from eclmap_tui.charts.light_curve import build_light_curve_chart


class GridView(View):
    """Shows two heatmaps over the grid, with the cursor on A."""

    NAME = "Grid"
    KEY = "2"
    TABLE = "scores"
    SHOWS_CHECK_MESSAGE = False
    QUESTION = "Where do elpd and BIC level off over lmax × N?"
    HELP = """
    Each row is an lmax and each column a number of components. Yellow is better. The colours stop at the
    ends of their key, so that hopeless models do not flatten the rest. Look for the N at which elpd stops
    rising: BIC's minimum should lie on that plateau.

    ★ is the recommended model, or BIC's choice in BIC's table. = is tied with the best, ! is unreliable,
    and · is not fitted.

    The second table can also show Δ/SE from the best model; p_loo, the effective number of parameters; the
    largest Pareto k; and how much χ² rises because the map must be positive.

    On a large screen A's light curve is below, then the smooth map with the ranges to quote, and A's map.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("l,right", "move_cell(0, 1)", "One more component"),
        bind_key("h,left", "move_cell(0, -1)", "One component fewer"),
        bind_key("j,down", "move_cell(1, 0)", "A higher lmax"),
        bind_key("k,up", "move_cell(-1, 0)", "A lower lmax"),
        bind_key("v", "cycle_metric", "Show BIC, Δ/SE, p_loo, k or positivity's cost", "v measure"),
    ]
    _metric = "delta_bic"

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield Container(
            HeatmapPanel(self.session, "elpd", "primary"), HeatmapPanel(self.session, "other"), id="tables"
        )
        yield Horizontal(
            Panel(self.session, "curve"), *create_map_panels(self.session), classes="large-screen-only"
        )

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = self.session.selection
        for panel, metric in zip(self.query(HeatmapPanel), ("delta_elpd", self._metric), strict=True):
            panel.show_with_cursor(
                (selection.a, selection.b), build_heatmap, clear_filters(selection), metric
            )
        self.get_panel("curve").show_content(
            build_light_curve_chart, replace(selection, b=None), self.session.choice.plot_options
        )
        show_maps(self)

    def action_move_cell(self, lmax_step: int, n_step: int) -> None:
        """Move A by `lmax_step` in lmax and `n_step` in N."""
        selection = self.session.selection
        model = self.session.eigenmap_model_a
        lmax = max(1, min(model.lmax + lmax_step, selection.lmax))
        self.session.update_choice(a=get_grid_model(lmax, min(model.n + n_step, selection.n)).name)

    def action_cycle_metric(self) -> None:
        """Show the next metric in the second heatmap."""
        self._metric = cycle_value(list(GRID_METRICS)[1:], self._metric)
        self.update_panels()

    def show_evidence(self, evidence: dict[str, Any]) -> None:
        """Show the metric in `evidence`, or else BIC, in the second heatmap."""
        self._metric = evidence.get("measure", GridView._metric)
