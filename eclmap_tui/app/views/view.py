"""The base class of the views, and the key bindings that several views share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from textual.widget import Widget

from eclmap.geometry.contacts import Contacts
from eclmap.results.quantities import format_number
from eclmap.store.selection import Query, Selection, build_query
from eclmap.store.views import QueryResult
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.model_actions import ModelActions
from eclmap_tui.app.store_watcher import StoreWatcher
from eclmap_tui.app.study_edits import StudyEditor
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import RowTablePanel, get_adjacent_key
from eclmap_tui.charts.primitives import NoDataError
from eclmap_tui.charts.timeline import ZOOMS, Timeline, build_timeline, is_folded

_COARSE_STEP_COUNT = 50  # coarse cursor steps across a plot

ROW_KEYS = (
    bind_key("pagedown", "move_row(10)", "Ten rows down"),
    bind_key("pageup", "move_row(-10)", "Ten rows up"),
    bind_key("g,home", "move_row(-1000000)", "The first row"),
    bind_key("G,end", "move_row(1000000)", "The last row"),
)
PLOT_KEYS = (
    bind_key("d", "toggle_systematics", "Show the light curve with or without its systematics"),
    bind_key("F", "toggle_fold", "Fold the light curve on the orbit's phase, or unfold it"),
)
POINT_KEYS = (
    bind_key("l,right", "move_point(1, True)", "Move the cursor on along the light curve"),
    bind_key("h,left", "move_point(-1, True)", "Move the cursor back along the light curve"),
    bind_key("L,shift+right", "move_point(1, False)", "The next point"),
    bind_key("H,shift+left", "move_point(-1, False)", "The point before"),
    bind_key("m", "mask_point", "Mask the point under the cursor, and fit again"),
)


def cycle_value[T](values: Sequence[T], current: T, step: int = 1) -> T:
    """Return the item `step` positions after `current` in `values`, wrapping around, or else the first."""
    return values[(values.index(current) + step) % len(values) if current in values else 0]


class View(Widget, can_focus=True, inherit_bindings=False):
    """One tab of the app. It displays stored results that answer its `QUESTION`, and computes nothing."""

    DEFAULT_CSS = "View { height: 1fr; }"
    BLANK = True  # as in widgets/containers.py
    NAME: ClassVar[str]
    KEY: ClassVar[str]
    QUESTION: ClassVar[str]
    HELP: ClassVar[str]
    TABLE: ClassVar[str]  # the export dialog's first entry
    NEEDS_DISTINCT_B: ClassVar[bool] = False  # whether B defaults to A's comparison model
    SHOWS_ALL_CHANNELS: ClassVar[bool] = False  # whether it shows more than the selected channel
    SHOWS_CHECK_MESSAGE: ClassVar[bool] = True  # whether a small screen has rows for a check's message

    def __init__(self, watcher: StoreWatcher, model_actions: ModelActions, study_editor: StudyEditor) -> None:
        super().__init__()
        self.session = watcher.session
        self.watcher = watcher
        self.model_actions = model_actions
        self.study_editor = study_editor

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        raise NotImplementedError

    def select_row(self, key: Any) -> None:
        """Handle the cursor's move to the row `key` of the table with the CSS class `primary`."""
        self.session.update_choice(a=key)

    def show_evidence(self, evidence: dict[str, Any]) -> None:
        """Switch to the page or row that a check's `evidence` refers to."""

    def predict_next_models(self) -> list[str]:
        """Return the likely next choices of A: its neighbors in the primary table, or in the ranking."""
        a = self.session.selection.a
        key_lists = (table.row_keys for table in self.query(RowTablePanel) if table.has_class("primary"))
        names = next((keys for keys in key_lists if a in keys), list(self.session.overview.scores))
        return [get_adjacent_key(names, a, step) for step in (1, -1, 2)]

    def get_table_selection(self) -> Selection:
        """Return the selection of points and models for the view's table."""
        return self.session.selection

    def get_export_query(self) -> tuple[str, Query]:
        """Return the name of the view's table, and the query for its displayed rows."""
        return self.TABLE, build_query(self.get_table_selection(), self.TABLE)

    def get_panel(self, name: str) -> Panel:
        """Return the panel with the id `name`."""
        return self.query_one(f"#{name}", Panel)

    def get_table_panel(self, name: str) -> RowTablePanel:
        """Return the table panel with the id `name`."""
        return self.query_one(f"#{name}", RowTablePanel)

    def get_filtered_selection(self) -> Selection:
        """Return the session's selection, restricted to the chosen region and visit."""
        return replace(
            self.session.selection, region=self.session.choice.region, visit=self.get_selected_visit()
        )

    def get_selected_visit(self) -> int | None:
        """Return the chosen visit, or None (all visits) if none is chosen or the channel lacks it."""
        visit = self.session.choice.visit
        return visit if any(row["visit"] == visit for row in self.session.overview.visits) else None

    def on_row_table_panel_row_clicked(self, event: RowTablePanel.RowClicked) -> None:
        """Move the primary table's cursor to the clicked row."""
        if event.panel.has_class("primary"):
            self.select_row(event.key)

    async def action_move_row(self, step: int) -> None:
        """Move the primary table's cursor `step` rows down."""
        table = self.query_one(".primary", RowTablePanel)
        # During a fit, use the displayed rows: a reload may be blocked on the store.
        if not (table.row_keys and self.session.progress):
            await table.wait_until_current()
        if (key := get_adjacent_key(table.row_keys, table.cursor, step)) is not None:
            self.select_row(key)

    def action_zoom(self) -> None:
        """Cycle through the zoom levels in `ZOOMS`."""
        self.session.update_plot_options(zoom=cycle_value(ZOOMS, self.session.choice.plot_options.zoom))

    def action_toggle_systematics(self) -> None:
        """Show the light curve with or without its systematics."""
        self.session.update_plot_options(systematics=not self.session.choice.plot_options.systematics)

    def action_toggle_fold(self) -> None:
        """Fold the light curve on the orbit's phase, or unfold it."""
        if (curve := self.session.overview.curve) is not None:
            self.session.update_plot_options(folded=not is_folded(curve, self.session.choice.plot_options))

    def action_toggle_kelvin(self) -> None:
        """Switch the maps between brightness and temperature."""
        if any(row["star"] for row in self.session.overview.channels):
            self.session.update_choice(kelvin=not self.session.choice.kelvin)
        else:
            self.session.notices.show_message(
                "A temperature needs the star's teff and the band. S and W state them."
            )

    def action_cycle_visit(self) -> None:
        """Select the next visit, or all visits after the last."""
        visits = [row["visit"] for row in self.session.overview.visits]
        if len(visits) > 1:
            self.session.update_choice(visit=cycle_value([None, *visits], self.get_selected_visit()))
        else:
            scope = "channel" if len(self.session.overview.channels) > 1 else "study"
            self.session.notices.show_message(f"This {scope} has one visit.")

    def build_timeline(self, curve: QueryResult, contacts: Contacts) -> Timeline:
        """Return the time axis of `curve` along which the point cursor moves."""
        return build_timeline(curve, contacts, self.session.choice.plot_options)

    def action_move_point(self, step: int, is_coarse: bool) -> None:
        """Move the point cursor by `step` points, or by `step` coarse steps if `is_coarse`."""
        overview = self.session.overview
        options = self.session.choice.plot_options
        if overview.curve is None or overview.contacts is None:
            return
        try:
            timeline = self.build_timeline(overview.curve, overview.contacts)
        except NoDataError:
            return
        rows = np.flatnonzero(timeline.visible_mask & overview.curve["used"])
        points = overview.curve["point"][rows[np.argsort(timeline.x[rows], kind="stable")]].tolist()
        if points:
            step *= max(1, len(points) // _COARSE_STEP_COUNT) if is_coarse else 1
            index = points.index(options.point) + step if options.point in points else len(points) // 2
            self.session.update_plot_options(point=points[max(0, min(index, len(points) - 1))])

    async def action_mask_point(self) -> None:
        """Ask for confirmation, then mask the point under the cursor."""
        curve = self.session.overview.curve
        point = self.session.choice.plot_options.point
        if curve is None or point not in curve["point"][curve["used"]]:
            self.session.notices.show_message("Put the cursor on a point first, with h and l.")
            return
        row = np.argmax(curve["point"] == point)
        time = float(curve["time"][row])
        await self.study_editor.confirm_mask(
            [(int(curve["visit"][row]), time, time)], f"the point at {format_number(time, '.6f')}"
        )
