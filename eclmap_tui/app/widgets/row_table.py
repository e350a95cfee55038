"""A table panel with a row cursor, which drops low-priority columns when it is too narrow."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from eclmap_tui.app.widgets.frame import Frame, join_within_width, to_single_line
from eclmap_tui.app.widgets.palette import Palette, make_style
from eclmap_tui.app.widgets.panel import CursorPanel

Cell = str | tuple[str, str]  # text, or (text, style name)
CellRenderer = Callable[[int], Cell]  # renders a cell for a given column width


@dataclass(frozen=True)
class Column:
    """A column's title, alignment and resizing behavior."""

    title: str | CellRenderer
    align_left: bool = False
    drop_priority: int = 0  # the highest is dropped first, and 0 last
    min_flex_width: int = 0  # if nonzero, the minimum width of a column that shares the free space


@dataclass(frozen=True)
class RowTable:
    """The content of a `RowTablePanel`: title parts, columns, rows and a note."""

    title: Sequence[str]
    columns: Sequence[Column]
    rows: Mapping[Any, Sequence[Cell | CellRenderer]]  # by cursor key
    note: str = ""
    get_fallback_key: Callable[[Any], Any] | None = None  # maps a key with no row to the key of another row


@dataclass(frozen=True)
class _TableLayout:
    table: RowTable
    header: Strip
    lines: dict[Hashable, Strip]


def get_adjacent_key(keys: Sequence[Any], current: object, step: int) -> Any:
    """Return the key `step` positions from `current`, clamped to `keys`, or None if `keys` is empty."""
    index = keys.index(current) + step if current in keys else 0
    return keys[max(0, min(index, len(keys) - 1))] if keys else None


class RowTablePanel(CursorPanel[_TableLayout]):
    """Displays a `RowTable`, and scrolls to keep the cursor visible."""

    _first_row = 0

    @dataclass
    class RowClicked(Message):
        """Posted when the row with `key` is clicked."""

        panel: RowTablePanel
        key: Any

    @property
    def row_keys(self) -> list[Any]:
        """The row keys, from top to bottom."""
        return list(self._content.lines) if self._content else []

    @property
    def cursor(self) -> Any:
        """The key passed to `show_with_cursor`, or its fallback if that key has no row."""
        if self._content and self._content.table.get_fallback_key and self._cursor not in self._content.lines:
            return self._content.table.get_fallback_key(self._cursor)
        return self._cursor

    def prepare_content(self, content: RowTable, size: Size, palette: Palette) -> _TableLayout:
        """Lay out every row of `content` for the width of `size`."""
        widths, gap = _compute_column_widths(content, size.width - 1)

        def render_row(cells: Sequence[Cell | CellRenderer], default_style: str = "") -> Strip:
            segments = []
            for index, width in widths.items():
                cell = cells[index]
                cell = cell(width) if callable(cell) else cell
                text, style_name = (cell, default_style) if isinstance(cell, str) else cell
                text = to_single_line(text)
                text = set_cell_size(text, width - 1) + "…" if cell_len(text) > width else text
                text = set_cell_size(text, width) if content.columns[index].align_left else text.rjust(width)
                segments.append(Segment(text + " " * gap, palette.get_style(style_name)))
            return Strip(segments)

        header = render_row([column.title for column in content.columns], "guide bold")
        return _TableLayout(content, header, {key: render_row(cells) for key, cells in content.rows.items()})

    def on_click(self, event: events.Click) -> None:
        """Post `RowClicked` for the row under the mouse `event`."""
        offset = event.get_content_offset(self)
        if offset and offset.y and self._first_row + offset.y <= len(self.row_keys):
            self.post_message(self.RowClicked(self, self.row_keys[self._first_row + offset.y - 1]))

    def draw_viewport(self, layout: _TableLayout, palette: Palette) -> Frame:
        """Return the frame for as many rows of `layout` around the cursor as fit."""
        keys = self.row_keys
        width, height = self.size
        cursor = self.cursor
        capacity = max(height - 1, 1)
        if cursor in keys:
            index = keys.index(cursor)
            scroll_margin = min(2, (capacity - 1) // 2)
            self._first_row = max(
                min(self._first_row, index - scroll_margin), index + scroll_margin - capacity + 1
            )
        self._first_row = max(0, min(self._first_row, len(keys) - capacity))
        lines = [Strip([Segment(" "), *layout.header])]
        for key in keys[self._first_row : self._first_row + capacity]:
            if key == cursor:
                line = Strip([Segment("▸", palette.get_style("a")), *layout.lines[key]]).adjust_cell_length(
                    width
                )
                lines.append(
                    line.apply_style(make_style(None, palette.get_background("cursor")) + Style(bold=True))
                )
            else:
                lines.append(Strip([Segment(" "), *layout.lines[key]]))
        first, *rest = layout.table.title
        range_label = (
            f"{self._first_row + 1}–{self._first_row + capacity} of {len(keys):,}"
            if len(keys) > capacity
            else ""
        )
        title = join_within_width([Text(to_single_line(first), "bold"), *rest], width - 4)
        return Frame(lines, title, join_within_width([layout.table.note, range_label], width - 4))


def _compute_column_widths(table: RowTable, available_width: int) -> tuple[dict[int, int], int]:
    """Return {column index: width} for the columns that fit `available_width`, and the gap between them.

    Columns are dropped whole, so that no number is truncated.
    """
    widths = {}
    for index, column in enumerate(table.columns):
        cells = [column.title, *(row[index] for row in table.rows.values())]
        texts = [cell if isinstance(cell, str) else cell[0] for cell in cells if not callable(cell)]
        widths[index] = column.min_flex_width or max(map(cell_len, texts))
    while len(widths) > 1 and sum(widths.values()) + len(widths) - 1 > available_width:
        del widths[max(widths, key=lambda index: (table.columns[index].drop_priority, index))]
    flexible = [index for index in widths if table.columns[index].min_flex_width]
    free_width = available_width - sum(widths.values())
    gap_count = max(len(widths) - 1, 1)
    gap = max(1, min(free_width // gap_count, 2 if flexible else 4))
    for index in flexible:
        widths[index] += max(0, free_width - gap * gap_count) // len(flexible)
    return widths, gap
