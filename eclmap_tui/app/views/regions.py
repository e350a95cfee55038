"""elpd summed by region, and the ranking within a movable time window."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.results.quantities import format_count
from eclmap.store.selection import Selection
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.cells import DIFFERENCE_COLUMNS, format_difference_cells
from eclmap_tui.app.views.view import PLOT_KEYS, ROW_KEYS, View
from eclmap_tui.app.widgets.containers import Horizontal
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.light_curve import build_window_chart
from eclmap_tui.charts.primitives import NoDataError
from eclmap_tui.charts.steps import MAPPED_REGIONS, build_region_chart


class RegionsView(View):
    """Shows each region's scores against N, and ranks the models within a window of time."""

    NAME = "Regions"
    KEY = "4"
    TABLE = "versus"
    QUESTION = "Which part of the light curve asked for a component?"
    HELP = """
    Above, each model's elpd summed over one region, less the best sum there, against N. A line that rises
    at N says that this region wants component N. Each digit is an lmax, and ◆ is A. The axis is linear near
    0 and logarithmic far from it. The total eclipse is left out, since the planet is hidden there.

    Below, the shaded window is yours to move. Beside it the models are ranked on the window's points alone,
    with Δelpd against B. Choosing a window after seeing the scores favours whatever you went looking for.

    An export offers that ranking first; the sums above are the table named regions.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next model in the window's ranking"),
        bind_key("k,up", "move_row(-1)", "The model before"),
        *ROW_KEYS,
        bind_key("l,right", "move_window(0.25)", "Move the window later", "h,l move"),
        bind_key("h,left", "move_window(-0.25)", "Move the window earlier"),
        bind_key("L,shift+right", "move_window(1e-9)", "Move the window one point later"),
        bind_key("H,shift+left", "move_window(-1e-9)", "Move the window one point earlier"),
        bind_key("+,=", "resize_window(0.25)", "Widen the window", "+,- size"),
        bind_key("-", "resize_window(-0.2)", "Narrow the window"),
        bind_key("r", "snap_window", "Put the window on the next region", "r region"),
        bind_key("z", "zoom", "Zoom on the window", "z zoom"),
        bind_key("m", "mask", "Mask the window, and fit again", "m mask"),
        bind_key("V", "cycle_visit", "Sum over one visit, or all"),
        PLOT_KEYS[0],
    ]
    _window: tuple[int, float, float] | None = None  # visit, start time, end time

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield Horizontal(*(Panel(self.session, region) for region in MAPPED_REGIONS))
        yield Horizontal(Panel(self.session, "curve"), RowTablePanel(self.session, "ranked", "primary"))

    def get_table_selection(self) -> Selection:
        """Return the selection, restricted to the window."""
        if self._window is None:
            return self.session.selection
        return replace(self.session.selection, visit=self._window[0], window=self._window[1:])

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        self._ensure_window()
        selection = self.get_table_selection()
        self.get_table_panel("ranked").show_with_cursor(
            selection.a, _build_window_table, replace(selection, a=None)
        )
        self.get_panel("curve").show_content(
            build_window_chart, replace(selection, b=None), self.session.choice.plot_options
        )
        for region in MAPPED_REGIONS:
            self.get_panel(region).show_content(
                build_region_chart, replace(self.get_filtered_selection(), b=None), region
            )

    def action_move_window(self, fraction: float) -> None:
        """Move the window later by `fraction` of its point count, and by at least one point."""
        if self._window:
            times, first, last = self._get_window_indices()
            step = int(
                np.clip(
                    np.sign(fraction) * np.ceil(abs(fraction) * (last - first + 1)),
                    -first,
                    len(times) - 1 - last,
                )
            )
            self._set_window(self._window[0], times[first + step], times[last + step])

    def action_resize_window(self, fraction: float) -> None:
        """Move the window's end later by `fraction` of its point count, and by at least one point."""
        if self._window:
            times, first, last = self._get_window_indices()
            step = int(np.sign(fraction) * np.ceil(abs(fraction) * (last - first + 1)))
            self._set_window(
                self._window[0], times[first], times[np.clip(last + step, first, len(times) - 1)]
            )

    def action_snap_window(self) -> None:
        """Set the window to the next region."""
        if self._window:
            segments = self._list_region_segments()
            self._set_window(
                *next((span for span, _ in segments if span[:2] > self._window[:2]), segments[0][0])
            )

    def action_zoom(self) -> None:
        """Toggle the zoom on the window."""
        self.session.update_plot_options(
            zoom="eclipse" if self.session.choice.plot_options.zoom == "whole" else "whole"
        )

    async def action_mask(self) -> None:
        """Ask for confirmation, then mask the window's points."""
        if self._window:
            _, first, last = self._get_window_indices()
            _, start, end = self._window
            await self.study_editor.confirm_mask(
                [self._window], f"{format_count(last - first + 1, 'point')} from {start:.6f} to {end:.6f}"
            )

    def _set_window(self, visit: int, start: float, end: float) -> None:
        self._window = (visit, float(start), float(end))
        self.update_panels()

    def _get_window_indices(self) -> tuple[np.ndarray, int, int]:
        """Return the times of the window's visit, and the indices of the window's first and last points."""
        curve = self.session.overview.curve
        assert curve is not None and self._window
        times = curve["time"][curve["visit"] == self._window[0]]
        first = min(int(np.searchsorted(times, self._window[1])), len(times) - 1)
        return times, first, max(first, int(np.searchsorted(times, self._window[2], "right")) - 1)

    def _list_region_segments(self) -> list[tuple[tuple[int, float, float], str]]:
        """Return (window, region) for each contiguous run of one region in the selected visits."""
        curve = self.session.overview.curve
        selected_visit = self.get_selected_visit()
        if curve is None:
            return []
        visit = curve["visit"]
        time = curve["time"]
        region = curve["region"]
        starts = np.flatnonzero(np.append(True, (region[1:] != region[:-1]) | (np.diff(visit) != 0)))
        return [
            ((int(visit[first]), float(time[first]), float(time[end - 1])), region[first])
            for first, end in zip(starts, [*starts[1:], len(time)], strict=True)
            if region[first] != "transit" and selected_visit in (None, visit[first])
        ]

    def _ensure_window(self) -> None:
        """Set the window to the first ingress, if it is unset or its visit is no longer displayed."""
        curve = self.session.overview.curve
        selected_visit = self.get_selected_visit()
        if curve is None or (
            self._window and selected_visit in (None, self._window[0]) and self._window[0] in curve["visit"]
        ):
            return
        segments = sorted(self._list_region_segments(), key=lambda segment: segment[1] != "ingress")
        self._window = segments[0][0] if segments else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable all actions until the light curve is loaded."""
        return self.session.overview.curve is not None


def _build_window_table(results: CachedResults, selection: Selection) -> RowTable:
    versus = results.get_rows(selection, "versus")
    if not versus:
        raise NoDataError("No point in the window has a score.")
    rows = {
        row["model"]: [
            row["model"],
            *(format_difference_cells(row) if row["model"] != selection.b else [("B", "b bold"), "", ""]),
        ]
        for row in versus
    }
    columns = [Column("model", True), *DIFFERENCE_COLUMNS]
    return RowTable([format_count(versus[0]["points"], "point"), f"against {selection.b}"], columns, rows)
