"""A prompt for read-only SQL over the tables, with its history."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

from platformdirs import user_state_path
from rich.segment import Segment
from rich.text import Text
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.strip import Strip
from textual.widgets import DataTable, Static

from eclmap.errors import InputError
from eclmap.files import write_atomically
from eclmap.results.quantities import format_count
from eclmap.store.selection import TABLES, Query
from eclmap.store.store import QueryInterrupted
from eclmap.store.views import QueryResult
from eclmap_tui.app.dialogs.export import ExportDialog, copy_table
from eclmap_tui.app.dialogs.prompt import LineDialog
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.store_watcher import QUERY_TIMEOUT_SECONDS, StoreWatcher
from eclmap_tui.app.widgets.frame import to_single_line

_MAX_ROWS = 500
_MAX_HISTORY_LENGTH = 200
_MAX_CELL_WIDTH = 200


class SqlPrompt(LineDialog):
    """Runs the user's queries over the selected channel, A and B."""

    DEFAULT_CSS = """
    SqlPrompt > .box { width: 100%; height: 100%; }
    SqlPrompt .hint { max-height: 8; margin-bottom: 1; }
    SqlPrompt #tables { width: 15; color: $text-muted; }
    SqlPrompt DataTable { width: 1fr; height: 1fr; scrollbar-size: 1 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("escape,ctrl+c", "stop", "Stop the query, or close"),
        bind_key("up", "move_history(-1)", "The query before"),
        bind_key("down", "move_history(1)", "The query after"),
        bind_key("ctrl+s", "export", "Export the result"),
        bind_key("ctrl+y", "copy", "Copy the result"),
    ]

    def __init__(self, watcher: StoreWatcher) -> None:
        selection = watcher.session.selection
        super().__init__(
            f"SQL · channel {selection.channel} · A {selection.a} · B {selection.b}",
            "↑↓ history · tab result · ctrl+s export · ctrl+y copy · esc stop, close",
            placeholder="SELECT model, delta_elpd, delta_se FROM scores WHERE tied",
            hint="One read-only query. DESCRIBE scores lists a table's columns.",
            below=[
                Horizontal(Static(Text("\n".join(TABLES)), id="tables"), _ResultTable(zebra_stripes=True))
            ],
        )
        self._watcher = watcher
        self._session = watcher.session
        self._history = _read_history()
        self._history_index = len(self._history)
        self._is_query_running = False
        self._completed_query: Query | None = None

    def on_unmount(self) -> None:
        """Stop a query that is still running."""
        if self._is_query_running:
            self._session.source.store.interrupt_query()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Enable enter and the history keys only while the input line has focus."""
        return action not in ("move_history", "submit_line") or self.line.has_focus

    async def submit_text(self, text: str) -> None:
        """Start the query `text`, and add it to the history."""
        if self._is_query_running or not text.strip():
            return
        self._history = [*(line for line in self._history if line != text), text][-_MAX_HISTORY_LENGTH:]
        self._history_index = len(self._history)
        self._is_query_running = True
        self._completed_query = None
        self.query_one(DataTable).clear(columns=True)
        self.show_hint("Running. esc stops it.")
        query = Query(self._session.selection, text)
        store = self._session.source.store

        def run_query() -> QueryResult:
            _write_history(self._history)
            return store.run_user_query(query, _MAX_ROWS + 1)

        self._session.queues.writing.submit(run_query, partial(self._show_result, query), self._show_error)

    def action_stop(self) -> None:
        """Stop the running query, or close if there is none."""
        if self._is_query_running:
            self._session.source.store.interrupt_query()
        else:
            self.dismiss()

    async def action_move_history(self, step: int) -> None:
        """Move `step` entries forward in the history."""
        await self.line.wait_for_pending_keys()
        if (
            self._history
            and self._history[-1] == self.line.value
            and self._history_index == len(self._history)
        ):
            self._history_index -= 1
        self._history_index = max(0, min(self._history_index + step, len(self._history)))
        self.line.value = [*self._history, ""][self._history_index]
        self.line.cursor_position = len(self.line.value)

    async def action_export(self) -> None:
        """Open the export dialog for the full result."""
        if self._completed_query:
            await self.app.push_screen(ExportDialog(self._watcher, "query", self._completed_query, {}))

    def action_copy(self) -> None:
        """Copy the full result to the clipboard."""
        if self._completed_query:
            copy_table(self._watcher, self.app, self._completed_query)

    def _show_result(self, query: Query, table: QueryResult) -> None:
        self._is_query_running = False
        self._completed_query = query
        result = self.query_one(DataTable)
        rows = table.to_rows()
        result.add_columns(*(Text(to_single_line(name)) for name in table.columns))
        result.add_rows([_format_cell(value) for value in row.values()] for row in rows[:_MAX_ROWS])
        truncation_note = f"The first {_MAX_ROWS} rows. An export has them all."
        self.show_hint(truncation_note if len(rows) > _MAX_ROWS else format_count(len(rows), "row"))

    def _show_error(self, error: Exception) -> None:
        self._is_query_running = False
        message = str(error)
        if isinstance(error, QueryInterrupted) and self._session.progress:
            message += f" While a fit runs, a query has {QUERY_TIMEOUT_SECONDS:.0f} s."
        self.show_hint(message, is_error=True)


class _ResultTable(DataTable[Text]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("h", "cursor_left"),
        ("j", "cursor_down"),
        ("k", "cursor_up"),
        ("l", "cursor_right"),
    ]

    def render_line(self, y: int) -> Strip:
        """Render line `y` with an ellipsis at each cropped edge, so that no cropped number looks whole."""
        line = super().render_line(y)
        width = self.scrollable_content_region.width
        if y > self.row_count:
            return line
        ellipsis = Strip([Segment("…", self.rich_style)])
        if self.scroll_x > 0:
            line = ellipsis + line.crop(1, width)
        return line.crop(0, width - 1) + ellipsis if self.scroll_x < self.max_scroll_x else line


def _format_cell(value: object) -> Text:
    if isinstance(value, bool) or value is None:
        return Text({True: "true", False: "false", None: ""}[value])
    if isinstance(value, float | int):
        # Enough digits for a Julian date to a tenth of a second.
        return Text(
            f"{value:.{13 if abs(value) >= 1e4 else 7}g}" if isinstance(value, float) else str(value),
            justify="right",
        )
    text = Text(to_single_line(value))
    text.truncate(_MAX_CELL_WIDTH, overflow="ellipsis")
    return text


def _get_history_path() -> Path:
    return user_state_path("eclmap") / "sql_history"


def _read_history() -> list[str]:
    with suppress(OSError, ValueError):
        return _get_history_path().read_text(encoding="utf-8").splitlines()
    return []


def _write_history(history: list[str]) -> None:
    """Save `history`. Errors are ignored: a full or read-only home directory must not prevent a query."""
    with suppress(OSError, InputError):
        _get_history_path().parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(_get_history_path()) as temporary_path:
            temporary_path.write_text("\n".join(history), encoding="utf-8")
