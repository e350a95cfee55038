"""Scrollable text pages: a view's help, and the full verdict."""

import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from eclmap.results.verdict import RANGE_EXPLANATION
from eclmap_tui.app.dialogs.prompt import Dialog
from eclmap_tui.app.keys import bind_key, filter_documented_bindings, format_keys
from eclmap_tui.app.session import Session
from eclmap_tui.text import replace_control_characters

if TYPE_CHECKING:
    from eclmap_tui.app.views.view import View


class Page(Dialog):
    """A dialog with scrollable content."""

    DEFAULT_CSS = "Page > .box { width: 100; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("q,?,i", "dismiss", "Close"),
        bind_key("j,down", "scroll_lines(1)", "Scroll down"),
        bind_key("k,up", "scroll_lines(-1)", "Scroll up"),
        bind_key("space", "scroll_lines(15)", "Scroll a page"),
    ]

    def __init__(self, title: str, content: RenderableType) -> None:
        super().__init__(title, "j k scroll · esc close", VerticalScroll(Static(content), classes="box"))

    def action_scroll_lines(self, lines: int) -> None:
        """Scroll down by `lines`."""
        self.query_one(".box").scroll_relative(y=lines, animate=False)


def build_help_page(view: View, global_bindings: Iterable[BindingType]) -> RenderableType:
    """Return the help text and key bindings of `view`, followed by `global_bindings`."""
    description = Text(
        "\n\n".join(" ".join(paragraph.split()) for paragraph in inspect.cleandoc(view.HELP).split("\n\n"))
    )
    return Group(
        Text(view.QUESTION, "bold"),
        description,
        *_build_key_table("Keys in this view", view.BINDINGS),
        *_build_key_table("Keys in every view", global_bindings),
        Text("\nA is the model under the cursor, and B the pinned one. ctrl+p lists every action by name."),
    )


def build_verdict_page(session: Session) -> RenderableType:
    """Return the full verdict of `session`, with its calibration and provenance."""
    overview = session.overview
    verdict = overview.verdict
    details = [
        *(text.capitalize() + "." for text in overview.calibration),
        *(
            f"Temperatures take the star as {row['star']}."
            for row in overview.channels
            if row["star"] and row["channel"] == overview.selection.channel
        ),
        f"Store: {session.source.store.path.name}",
    ]
    if record := overview.record:
        details += [
            f"Run {record.run}, by eclmap {record.version}",
            f"Data hash: {record.data_hash}",
            *record.remarks,
        ]
    lines = [
        *session.notices.errors.values(),
        *(verdict.sentences if verdict else ()),
        RANGE_EXPLANATION if verdict and verdict.quantities else "",
    ]
    return Group(
        Text(replace_control_characters("\n\n".join(filter(None, lines)))),
        Text("\nBehind it", "bold"),
        Text(replace_control_characters("\n".join(details))),
    )


def _build_key_table(title: str, bindings: Iterable[BindingType]) -> list[RenderableType]:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", min_width=12)
    for binding in filter_documented_bindings(bindings):
        table.add_row(Text(format_keys(binding)), Text(binding.tooltip))
    return [Text(f"\n{title}", "bold underline"), table]
