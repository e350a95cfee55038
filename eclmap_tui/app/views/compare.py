"""The pointwise comparison of models A and B."""

from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.models.maps.eigenmaps import get_grid_model
from eclmap.results.quantities import format_number
from eclmap.store.selection import WEAK_ELPD, Selection, build_query
from eclmap.store.views import QueryResult
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.cells import DIFFERENCE_COLUMNS, format_difference_cells
from eclmap_tui.app.views.view import PLOT_KEYS, POINT_KEYS, ROW_KEYS, View
from eclmap_tui.app.widgets.containers import Horizontal
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.check_evidence import highlight_check_window
from eclmap_tui.charts.compare import build_comparison_chart, build_cumulative_elpd_chart, require_pair
from eclmap_tui.charts.primitives import Chart, NoDataError
from eclmap_tui.charts.steps import describe_selection
from eclmap_tui.charts.timeline import PlotOptions

_MAX_DRIVER_COUNT = 100


class CompareView(View):
    """Shows where along the light curve A gains on B, and where it loses."""

    NAME = "Compare"
    KEY = "5"
    TABLE = "pair"
    NEEDS_DISTINCT_B = True
    SHOWS_CHECK_MESSAGE = False
    QUESTION = "Which points make A beat B?"
    HELP = f"""
    Each point is coloured by its elpd under A less its elpd under B: orange and ▲ favour A, blue and ▼
    favour B. A's best fit is the solid line and B's the dotted one. Where there is room, the lower strips
    show all three less B's fit.

    Unless you have pinned another model, B is a rival that tells something: the best smaller model that the
    data reject, or else the best phase curve with no map. An A that is not tied with the best meets the best.

    The running sum climbs where A predicts better. A sudden step is one point, and perhaps an outlier; a
    steady slope is a real difference in shape, or noise that was not allowed for. Under correlated noise, a
    point is scored on what the points before it did not already predict.

    The table sums Δelpd by region. Δ/SE > 1 is a preference, unless it is weak: |Δelpd| < {WEAK_ELPD}. The
    drivers are the points with the largest |Δelpd|, and the cursor on them is the cursor in the plots.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next driver", "j,k driver"),
        bind_key("k,up", "move_row(-1)", "The driver before"),
        *ROW_KEYS,
        bind_key("p", "compare_step(0)", "Compare A with its N − 1", "p N−1"),
        bind_key(">", "compare_step(1)", "Compare the next N with A"),
        bind_key("<", "compare_step(-1)", "Compare the N before with its N − 1"),
        bind_key("z", "zoom", "Zoom the first plot on the eclipse, ingress or egress"),
        *POINT_KEYS,
        bind_key("V", "cycle_visit", "Sum over one visit, or all"),
        *PLOT_KEYS,
    ]

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        session = self.session
        yield Horizontal(*(Panel(session, name) for name in ("whole", "ingress", "egress")))
        yield Horizontal(
            Panel(session, "sum"),
            RowTablePanel(session, "pair"),
            RowTablePanel(session, "drivers", "primary"),
            id="lower",
        )

    def get_table_selection(self) -> Selection:
        """Return the selection, restricted to the chosen visit but not to a region."""
        return replace(self.get_filtered_selection(), region=None)

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = self.session.selection
        options = highlight_check_window(self.session.choice.plot_options, self.session.check)
        scores = self.session.overview.scores
        scored_models = {
            name for name in (selection.a, selection.b) if scores.get(name or "", {}).get("points")
        }
        self.set_class(len(scored_models) < 2, "unpaired")
        self.get_table_panel("pair").show_content(_build_pair_table, self.get_table_selection())
        self.get_table_panel("drivers").show_with_cursor(
            options.point, _build_drivers_table, self.get_table_selection()
        )
        self.get_panel("whole").show_content(_build_overview_chart, selection, options)
        for zoom in ("ingress", "egress"):
            self.get_panel(zoom).show_content(build_comparison_chart, selection, replace(options, zoom=zoom))
        self.get_panel("sum").show_content(build_cumulative_elpd_chart, self.get_table_selection(), options)

    def select_row(self, key: Any) -> None:
        """Move the point cursor to the point `key`."""
        self.session.update_plot_options(point=key)

    def action_compare_step(self, step: int) -> None:
        """Move A by `step` in N, and set B to the model with one component fewer."""
        model = self.session.eigenmap_model_a
        if not model.n:
            self.session.notices.show_message("A has no component to take away.")
            return
        if step < 0 and len(model.components) > 1:
            model = model.omit_component(model.n)
        elif (
            step > 0
            and (larger := get_grid_model(model.lmax, model.n + 1)).name in self.session.overview.scores
        ):
            model = larger
        self.session.update_choice(a=model.name, b=model.omit_component(model.n).name)


def _build_overview_chart(results: CachedResults, selection: Selection, options: PlotOptions) -> Chart:
    if selection.a and selection.a == selection.b:
        raise NoDataError(f"No model but {selection.a} has a score yet.")
    return build_comparison_chart(results, selection, options)


def _query_pair_tables(results: CachedResults, selection: Selection) -> list[QueryResult]:
    require_pair(results, selection)
    return results.run_queries(
        build_query(selection, "pair"), build_query(selection, "drivers", limit=_MAX_DRIVER_COUNT)
    )


def _build_pair_table(results: CachedResults, selection: Selection) -> RowTable:
    rows = {
        row["region"]: [
            (row["region"], "bold" if row["region"] == "all" else ""),
            f"{row['points']:,}",
            *format_difference_cells(row),
        ]
        for row in _query_pair_tables(results, selection)[0].to_rows()
    }
    columns = [Column("region", True), Column("points", drop_priority=1), *DIFFERENCE_COLUMNS]
    return RowTable([f"{selection.a} − {selection.b}", describe_selection(selection)], columns, rows)


def _build_drivers_table(results: CachedResults, selection: Selection) -> RowTable:
    rows = {
        row["point"]: [
            f"{row['time']:.5f}",
            format_number(row["hours"], "+.3f"),
            row["region"],
            (format_number(row["delta_elpd"], "+.2f"), "a" if row["delta_elpd"] > 0 else "b"),
        ]
        for row in _query_pair_tables(results, selection)[1].to_rows()
    }
    columns = [
        Column("time", drop_priority=2),
        Column("hours"),
        Column("region", True, drop_priority=1),
        Column("Δelpd"),
    ]
    return RowTable(["Drivers", "" if selection.visit is None else f"visit {selection.visit}"], columns, rows)
