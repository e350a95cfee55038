"""The checks, with their messages and links to their evidence."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from eclmap.results.quantities import format_count, format_delta, format_number
from eclmap.store.selection import Row, Selection, clear_filters
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.view import ROW_KEYS, View
from eclmap_tui.app.widgets.containers import Horizontal, Vertical
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.check_evidence import parse_evidence
from eclmap_tui.charts.noise import build_noise_chart
from eclmap_tui.charts.primitives import NoDataError
from eclmap_tui.charts.visits import build_visits_chart
from eclmap_tui.text import replace_control_characters

_VERDICT_COLORS = {"pass": "b", "look": "a bold", "fail": "a bold reverse"}
_NO_CHECKS_MESSAGE = "The checks come once the whole grid is fitted."


class ChecksView(View):
    """Lists the checks beside the message of the one under the cursor."""

    NAME = "Checks"
    KEY = "9"
    TABLE = "checks"
    QUESTION = "Can I trust this, and what do I do next?"
    HELP = """
    A ranking always has a winner, even when the data hold no map. These are the questions that a referee
    would ask. pass needs nothing from you. look means: read the message, and see the evidence. fail means
    that a leading model's numbers cannot be used, or for goodness that there are no numbers to quote. Those
    that need further fits are not run until you ask. enter goes to the plot or table that holds the
    check's figure, and escape there brings back the usual view.

    The red-noise plot has the scatter of the binned residuals against the size of the bins. White noise
    follows the dotted line. Points above it mean correlated noise, which favours complex models.
    The visit-agreement plot has each visit's own depth, and the shared range between dotted lines.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next check"),
        bind_key("k,up", "move_row(-1)", "The check before"),
        *ROW_KEYS[2:],
        bind_key("enter", "open_evidence", "Go to the evidence", "enter evidence"),
        bind_key("m", "mask", "Mask the outliers, and fit again", "m mask outliers"),
        bind_key("l,right,pagedown", "scroll_message(3)", "Scroll a long message down"),
        bind_key("h,left,pageup", "scroll_message(-3)", "Scroll a long message up"),
    ]
    _selected_name: str | None = None
    _displayed_detail: tuple[str, str, list[list[str]]] | None = None

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        message_box = VerticalScroll(
            Static(id="message"), id="message-box", classes="bordered", can_focus=False
        )
        detail = Vertical(message_box, Panel(self.session, "noise", "large-screen-only"), id="detail")
        yield Horizontal(RowTablePanel(self.session, "list", "primary"), detail, id="content")

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = clear_filters(self.session.selection)
        check = self._get_selected_check()
        self.get_table_panel("list").show_with_cursor(check.get("name"), _build_checks_table, selection)
        self.set_class(check.get("name") in ("red-noise", "visit-agreement"), "has-chart")
        if check.get("name") == "visit-agreement":
            with_delays = self.screen.has_class("large-screen")
            self.get_panel("noise").show_content(build_visits_chart, selection, with_delays)
        else:
            self.get_panel("noise").show_content(build_noise_chart, selection)
        evidence = parse_evidence(check)
        title = f"{check['name']}: {check['verdict']}" if check else ""
        message = _format_message(check) if check else _NO_CHECKS_MESSAGE
        message += "\n\nm masks them and fits again." if evidence.get("mask") else ""
        content = (title, message, evidence.get("table", []))
        if content != self._displayed_detail:
            self._displayed_detail = content
            self.query_one("#message-box").border_title = Text(replace_control_characters(title), "bold")
            self.query_one("#message-box").scroll_home(animate=False)
            self.query_one("#message", Static).update(
                Group(Text(replace_control_characters(message)), *_build_evidence_table(content[2]))
            )

    def select_row(self, key: Any) -> None:
        """Show the check named `key`."""
        self._selected_name = key
        self.update_panels()

    def action_scroll_message(self, lines: int) -> None:
        """Scroll the message down by `lines`."""
        self.query_one("#message-box").scroll_relative(y=lines, animate=False)

    async def action_mask(self) -> None:
        """Ask for confirmation, then mask the points that the `outliers` check flagged."""
        if spans := parse_evidence(self.session.overview.checks.get("outliers", {})).get("mask"):
            await self.study_editor.confirm_mask(
                [tuple(span) for span in spans], format_count(len(spans), "outlier")
            )
        else:
            self.session.notices.show_message("The outliers check has found none.")

    async def action_open_evidence(self) -> None:
        """Open the view, models and points that the selected check's evidence refers to."""
        session = self.session
        check = self._get_selected_check()
        evidence = parse_evidence(check)
        if "view" not in evidence:
            session.notices.show_message(
                "This check has not been run. c runs it." if check else _NO_CHECKS_MESSAGE
            )
            return
        point = next(iter(evidence.get("points", ())), None)
        curve = session.overview.curve
        if "window" in evidence and curve is not None:
            point = int(curve["point"][np.abs(curve["time"] - np.mean(evidence["window"])).argmin()])
        a = evidence.get("a", session.choice.a)
        b = evidence.get("b", session.choice.b)
        session.update_choice(
            a=a,
            b=b,
            region=None,
            visit=None,
            plot_options=replace(session.choice.plot_options, zoom="whole", point=point),
        )
        if missing := [name for name in (a, b) if name and name not in session.overview.scores]:
            self.watcher.start_fit("fit", f"--models={','.join(missing)}")
        await self.app.run_action(f"view({evidence['view']!r})", self.screen)
        for view in self.screen.query(View):
            if view.display and view is not self:
                session.check = check
                view.show_evidence(evidence)
                session.on_change()

    def _get_selected_check(self) -> Row:
        checks = self.session.overview.checks
        return checks.get(self._selected_name or "") or next(iter(checks.values()), {})


def _format_message(check: Row) -> str:
    """Return the message of `check`, with the app's key substituted for `eclmap check`."""
    return (
        "This needs further fits. c runs them."
        if parse_evidence(check).get("needs_fits")
        else check["message"]
    )


def _build_evidence_table(rows: list[list[str]]) -> list[RenderableType]:
    """Return a blank line and a table of `rows`, whose first is the header. Empty without data rows."""
    if not rows[1:]:
        return []
    table = Table(*rows[0], box=None, pad_edge=False, collapse_padding=True)
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    return [Text(), table]


def _build_checks_table(results: CachedResults, selection: Selection) -> RowTable:
    rows = {
        row["name"]: [
            (row["verdict"], _VERDICT_COLORS.get(row["verdict"], "guide")),
            row["name"],
            format_delta(row["value"], signed=False)
            if abs(row["value"] or 0) >= 100
            else format_number(row["value"], ".3g"),
            (_format_message(row), "guide"),
        ]
        for row in results.get_rows(selection, "checks")
    }
    if not rows:
        raise NoDataError(_NO_CHECKS_MESSAGE)
    return RowTable(
        ["Checks"],
        [
            Column("", True),
            Column("check", True),
            Column("value"),
            Column("", True, drop_priority=1, min_flex_width=20),
        ],
        rows,
    )
