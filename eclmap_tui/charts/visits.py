"""Each visit's own depth and eclipse time."""

import numpy as np

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import DEPTH
from eclmap.results.verdict import NO_NUMBERS
from eclmap.store.selection import Row, Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.maps import SMOOTH_COLOR_ROLE
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Intervals, Layer, NoDataError, Rule

_MAX_TICKS = 10


def build_visits_chart(results: CachedResults, selection: Selection, with_delays: bool = True) -> Chart:
    """Return the depth by visit, with the shared range. `with_delays` adds the delays as a lower panel."""
    selection = clear_filters(selection)
    if not results.has_acceptable_fit(selection):
        raise NoDataError(NO_NUMBERS)
    rows = results.get_rows(selection, "visit_summary")
    depths = [row for row in rows if row["quantity"] == DEPTH.name]
    if len(depths) < 2:
        raise NoDataError("The depth by visit needs two visits with an eclipse.")
    visits = [row["visit"] for row in depths]
    limits = (visits[0] - 0.5, visits[-1] + 0.5)
    tick_step = -(-(visits[-1] - visits[0] + 1) // _MAX_TICKS)
    x = Axis("visit", "visit", limits, ticks=range(visits[0], visits[-1] + 1, tick_step))
    (shared,) = results.get_rows(selection, "summary", model=SMOOTH.name, quantity=DEPTH.name)
    shared_range = [Rule(shared["low"], "b", label="shared range"), Rule(shared["high"], "b")]
    lower_panel = None
    if with_delays and (delays := [row for row in rows if row["quantity"] == "eclipse_delay"]):
        lower_panel = Chart(
            "", x, Axis("delay (s)", "s"), [Rule(0.0, "guide"), *_build_error_bars(delays, "")]
        )
    y = Axis(f"{DEPTH.label} ({DEPTH.unit})", DEPTH.unit)
    layers = [*shared_range, *_build_error_bars(depths, "own value")]
    return Chart("Depth by visit", x, y, layers, lower_panel=lower_panel)


def _build_error_bars(rows: list[Row], label: str) -> list[Layer]:
    visit, median, low, high = (
        np.array([row[column] for row in rows]) for column in ("visit", "median", "low", "high")
    )
    return [
        Intervals(visit, low, high, SMOOTH_COLOR_ROLE),
        Dots(visit, median, SMOOTH_COLOR_ROLE, "●", label),
    ]
