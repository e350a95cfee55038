"""Base classes for dialogs, a text prompt and a confirmation dialog."""

import asyncio
from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from eclmap.errors import InputError
from eclmap_tui.app.keys import bind_key
from eclmap_tui.text import replace_control_characters


class Dialog(ModalScreen[None]):
    """A modal box that the escape key closes."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > .box {
        width: 72; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
        background: $surface; border: round $primary; border-title-color: $foreground;
        border-title-style: bold; border-subtitle-color: $foreground 65%; scrollbar-size-vertical: 1;
    }
    Dialog .hint { color: $text-muted; }
    Dialog .error { color: $text-warning; text-style: bold; }
    Dialog Input, Dialog Input:focus { background: $panel; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [bind_key("escape", "dismiss", "Close")]

    def __init__(self, title: str, key_hints: str, box: Widget) -> None:
        """Show the container `box`, with `title` in its top border and `key_hints` in its bottom border."""
        super().__init__()
        self._box = box
        box.border_title = Text(replace_control_characters(title))
        box.border_subtitle = Text(key_hints)

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield self._box

    def show_hint(self, text: str, is_error: bool = False) -> None:
        """Show `text` inside the box, styled as an error if `is_error`."""
        hint = self.query_one(".hint", Static)
        hint.update(Text(replace_control_characters(text)))
        hint.set_class(is_error, "error")


class LineDialog(Dialog):
    """A dialog with one input line. The enter key calls `submit_text`."""

    BINDINGS: ClassVar[list[BindingType]] = [bind_key("enter", "submit_line", "Accept")]

    def __init__(
        self,
        title: str,
        key_hints: str,
        *,
        value: str = "",
        placeholder: str = "",
        hint: str = "",
        above: Sequence[Widget] = (),
        below: Sequence[Widget] = (),
    ) -> None:
        """Stack the widgets `above`, the input line with its initial `value`, `hint`, and those `below`."""
        self.line = Line(value, placeholder, compact=True, select_on_focus=False)
        box = Vertical(*above, self.line, Static(Text(hint), classes="hint"), *below, classes="box")
        super().__init__(title, key_hints, box)

    def on_mount(self) -> None:
        """Put the cursor at the end of the line."""
        self.line.cursor_blink = False
        self.line.cursor_position = len(self.line.value)
        self.set_focus(self.line)

    async def action_submit_line(self) -> None:
        """Submit the input line, and show any InputError in the dialog."""
        await self.line.wait_for_pending_keys()
        try:
            await self.submit_text(self.line.value)
        except InputError as error:
            self.show_hint(str(error), is_error=True)

    async def submit_text(self, text: str) -> None:
        """Process the input line's `text`. Raise InputError to reject it."""
        raise NotImplementedError


class Line(Input):
    """An input that keeps a burst of keys in order.

    Textual would run an editing key after later characters.
    """

    async def on_key(self, event: events.Key) -> None:
        """Run the action of an editing key immediately."""
        for binding in Binding.make_bindings(Input.BINDINGS):
            if binding.key == event.key:
                event.stop()
                await self.run_action(binding.action)

    async def wait_for_pending_keys(self) -> None:
        """Wait until all typed characters are processed.

        A priority binding can otherwise run before earlier characters reach this widget.
        """
        for pump in (self.screen, self):
            processed = asyncio.Event()
            if pump.call_later(processed.set):
                await processed.wait()


class TextPrompt(LineDialog):
    """Prompts for one line of text. An InputError raised by `on_submit` is shown in the dialog."""

    def __init__(self, title: str, hint: str, on_submit: Callable[[str], object], value: str = "") -> None:
        super().__init__(title, "enter accept · esc cancel", value=value, hint=hint)
        self._on_submit = on_submit

    async def submit_text(self, text: str) -> None:
        """Pass `text` to `on_submit`, and close the dialog unless that raises."""
        self._on_submit(text)
        self.dismiss()


class ConfirmDialog(Dialog):
    """Asks a yes-or-no `question`, and calls `on_confirm` on yes."""

    BINDINGS: ClassVar[list[BindingType]] = [bind_key("y", "confirm", "Yes"), bind_key("n", "dismiss", "No")]

    def __init__(self, question: str, on_confirm: Callable[[], object]) -> None:
        box = Vertical(Static(Text(replace_control_characters(question))), classes="box")
        super().__init__("Are you sure?", "y yes · n no", box)
        self._on_confirm = on_confirm

    def action_confirm(self) -> None:
        """Close the dialog, and call `on_confirm`."""
        self.dismiss()
        self._on_confirm()
