"""A panel's rendered frame, and the single-line text of its labels."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.text import Text
from textual.strip import Strip

from eclmap_tui.text import replace_control_characters


def to_single_line(text: object) -> str:
    """Return `str(text)` with newlines and control characters replaced by spaces."""
    return replace_control_characters(str(text)).replace("\n", " ")


def join_within_width(parts: Iterable[Text | str], width: int, separator: str = " · ") -> Text:
    """Join the `parts` that fit in `width` columns. Parts are omitted whole, so no number is truncated."""
    line = Text()
    for part in filter(None, parts):
        piece = Text.assemble(
            separator if line else "", to_single_line(part) if isinstance(part, str) else part
        )
        if line.cell_len + piece.cell_len <= width:
            line += piece
    return line


@dataclass(frozen=True)
class Frame:
    """A panel's rendered lines and border labels."""

    lines: list[Strip]
    title: Text
    subtitle: Text
