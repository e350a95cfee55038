"""A bordered widget whose content is loaded and rendered on a worker thread."""

import asyncio
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from rich.style import Style
from rich.text import Text
from textual import events, on
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from eclmap.errors import InputError
from eclmap_tui.app.session import Session
from eclmap_tui.app.widgets.frame import Frame, to_single_line
from eclmap_tui.app.widgets.map_renderer import draw_map
from eclmap_tui.app.widgets.palette import Palette
from eclmap_tui.app.work_queue import WorkQueue
from eclmap_tui.charts.primitives import Chart, MapImage, NoDataError

_TIMEOUT_SECONDS = 2.0
_EMPTY_STRIP = Strip([])


class Panel(Widget):
    """Base class of panels. Title and content update together, so a stale panel is labeled correctly."""

    def __init__(self, session: Session, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.session = session
        self.render_error: Exception | None = None
        self._requested_source: tuple[Callable[..., Any], tuple[Hashable, ...]] | None = None
        self._last_request: object = None
        self._displayed_source: object = None
        self._frame = Frame([], Text(), Text())
        self._base_style = Style()

    def show_content(self, build_content: Callable[..., Any], *arguments: Hashable) -> None:
        """Display `build_content(results, *arguments)`, unless it is current or the panel is hidden."""
        self._requested_source = (build_content, arguments)
        self._submit_render_task()

    @on(events.Resize)
    @on(events.Show)
    def _submit_render_task(self) -> None:
        size = self.size
        palette = Palette.from_app(self.app)
        results = self.session.results
        request = (self._requested_source, size, palette, self.session.revision)
        # A and B are unknown until the overview is loaded, so an earlier frame would be discarded.
        is_ready = self.session.revision is not None
        if is_ready and self._requested_source and size.area and request != self._last_request:
            self._last_request = request
            build_content, arguments = self._requested_source
            self.get_work_queue().submit(
                lambda: self.prepare_content(build_content(results, *arguments), size, palette),
                partial(self._handle_task_result, self._requested_source, self.apply_content),
                partial(self._handle_task_result, self._requested_source, partial(self._show_error, size)),
                key=self,
            )

    def _handle_task_result(self, source: object, callback: Callable[[Any], None], result: object) -> None:
        self._displayed_source = source
        callback(result)

    async def wait_until_current(self) -> None:
        """Wait up to `_TIMEOUT_SECONDS` for the requested content, so that buffered keys act on it."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        is_visible = all(node.display for node in self.ancestors_with_self)
        while is_visible and self._displayed_source != self._requested_source and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    def get_work_queue(self) -> WorkQueue:
        """Return the queue whose thread loads and prepares this panel's content."""
        return self.session.queues.drawing

    def prepare_content(self, content: Any, size: Size, palette: Palette) -> Any:
        """Do the expensive part of rendering `content` at `size`. This runs on a worker thread."""
        if isinstance(content, Chart):
            # Imported lazily, so that the slow import of plotext does not delay the verdict.
            from eclmap_tui.app.widgets.chart_renderer import draw_chart

            return draw_chart(content, *size, palette)
        assert isinstance(content, MapImage)
        return draw_map(content, *size, palette)

    def apply_content(self, content: Any) -> None:
        """Display `content`, the result of `prepare_content`. This runs on the UI thread."""
        self.set_frame(content)

    def set_frame(self, frame: Frame) -> None:
        """Display `frame`, and refresh if it differs from the current frame."""
        self.render_error = None
        if frame != self._frame:
            self._frame = frame
            self.border_title = frame.title
            self.border_subtitle = frame.subtitle
            self.refresh()

    def get_line_filters(self) -> list[LineFilter]:
        """Return the line filters without `ANSIToTruecolor`, since all colors are truecolor already."""
        return [
            line_filter
            for line_filter in super().get_line_filters()
            if not isinstance(line_filter, ANSIToTruecolor)
        ]

    def render_lines(self, crop: Region) -> list[Strip]:
        """Render the lines in `crop`, evaluating the expensive `rich_style` once for all of them."""
        self._base_style = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        """Return line `y` of the frame. Textual pads or crops it to the panel's width."""
        lines = self._frame.lines
        return lines[y].apply_style(self._base_style) if y < len(lines) else _EMPTY_STRIP

    def _show_error(self, size: Size, error: Exception) -> None:
        is_expected = isinstance(error, NoDataError | InputError)
        message = str(error) if is_expected else f"Rendering failed because of a bug in eclmap: {error!r}"
        style = Palette.from_app(self.app).get_style("guide" if isinstance(error, NoDataError) else "a bold")
        wrapped = Text(to_single_line(message)).wrap(self.app.console, max(size.width - 2, 1))
        lines = [Text(line.plain.strip().center(size.width), style) for line in wrapped]
        strips = [Strip(line.render(self.app.console)).apply_style(style) for line in lines]
        self.set_frame(Frame([Strip([])] * ((size.height - len(lines)) // 2) + strips, Text(), Text()))
        self.render_error = None if is_expected else error


class CursorPanel[Content](Panel):
    """A panel that retains its prepared content, so that a cursor move redraws it without a worker task."""

    _content: Content | None = None
    _cursor: Any = None

    def show_with_cursor(
        self, cursor: Hashable, build_content: Callable[..., Any], *arguments: Hashable
    ) -> None:
        """Call `show_content` with `build_content` and `arguments`, and move the cursor to `cursor`."""
        self.show_content(build_content, *arguments)
        if cursor != self._cursor:
            self._cursor = cursor
            self._redraw_viewport()

    def get_work_queue(self) -> WorkQueue:
        """Return the reading queue, so that this panel does not wait for plots."""
        return self.session.queues.reading

    def apply_content(self, content: Content) -> None:
        """Retain `content` and draw it."""
        self._content = content
        self._redraw_viewport()

    def draw_viewport(self, content: Content, palette: Palette) -> Frame:
        """Return the frame for as much of `content` around the cursor as fits."""
        raise NotImplementedError

    @on(events.Resize)
    @on(events.Show)
    def _redraw_viewport(self) -> None:
        if self._content and self.size.area:
            self.set_frame(self.draw_viewport(self._content, Palette.from_app(self.app)))

    def _show_error(self, size: Size, error: Exception) -> None:
        self._content = None
        super()._show_error(size, error)
