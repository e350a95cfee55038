"""The bars around the active view: title, tabs, verdict and key hints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.style import Style
from rich.text import Text
from textual.widget import Widget

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import format_count
from eclmap.results.verdict import NO_SCORE, summarize_verdict
from eclmap_tui.app.keys import filter_documented_bindings
from eclmap_tui.app.session import Session
from eclmap_tui.app.widgets.frame import join_within_width, to_single_line
from eclmap_tui.app.widgets.palette import Palette

if TYPE_CHECKING:
    from eclmap_tui.app.views.view import View

_MAX_TAB_NAME_LENGTH = 7  # characters; longer names are abbreviated if the tabs do not fit otherwise
_CHANNEL_LABEL_WIDTH = 14  # reserved, so that a long study name cannot hide the channel number
_MESSAGE_STYLES = {
    "choice": "bold",
    "caution": "a",
    "look": "a",
    "error": "a bold",
    "fail": "a bold",
    "not run": "guide",
}
_OPTIONAL_KINDS = ("not run", "pass")  # message kinds that get no row of their own on a small screen


class Bar(Widget):
    """Base class of the bars. It refreshes only when its text changes, so an idle app writes no output."""

    view: View | None = None
    available_views: Sequence[type[View]] = ()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._rendered_text = Text()

    def update_context(self, view: View, available_views: Sequence[type[View]]) -> None:
        """Set the active `view` and the `available_views`, then rebuild the text."""
        self.view = view
        self.available_views = available_views
        self.on_resize()

    def on_resize(self) -> None:
        """Rebuild the text for the screen's width, and refresh if the text changed."""
        text = self.build_text(self.screen.size.width - 2, Palette.from_app(self.app))
        if text != self._rendered_text:
            height_changed = text.plain.count("\n") != self._rendered_text.plain.count("\n")
            self._rendered_text = text
            self.refresh(layout=height_changed)

    def render(self) -> Text:
        """Return the most recently built text."""
        return self._rendered_text

    def build_text(self, width: int, palette: Palette) -> Text:
        """Return the bar's text for `width` columns, styled with `palette`."""
        raise NotImplementedError


class TitleBar(Bar):
    """The study name, the channel, models A and B, and the fit progress."""

    def build_text(self, width: int, palette: Palette) -> Text:
        """Return the study and channel at the left, and the models and status at the right, of `width`."""
        overview = self.session.overview
        selection = self.session.selection
        model_labels = [
            Text(f"{color_role.upper()} {to_single_line(name)}", palette.get_style(f"{color_role} bold"))
            for color_role, name in (("a", selection.a), ("b", selection.b))
            if name
        ]
        right = Text("  ").join([*model_labels, Text(self._format_status())])
        name = Text(to_single_line(selection.study), "bold")
        parts: list[Text | str] = [name]
        for channel in overview.channels:
            if channel["channel"] == selection.channel:
                if len(overview.channels) > 1:
                    parts.append(f"channel {channel['channel']}")
                    parts.append(f"{channel['wavelength']:.4g} µm" if channel["wavelength"] else "")
                parts += [*overview.calibration, format_count(channel["points"], "point")]
        available_width = width - right.cell_len - 2
        name.truncate(
            max(1, available_width - (_CHANNEL_LABEL_WIDTH if len(overview.channels) > 1 else 0)),
            overflow="ellipsis",
        )
        left = join_within_width(parts, available_width)
        return Text.assemble(left, " " * (width - left.cell_len - right.cell_len), right, no_wrap=True)

    def _format_status(self) -> str:
        if progress := self.session.progress:
            count = f" {progress.done}/{progress.total}" if progress.total else ""
            remaining = f", {progress.seconds_left:.0f} s left" if progress.seconds_left else ""
            return (
                "compiling, once"
                if progress.stage == "compiling"
                else f"{to_single_line(progress.stage)}{count}{remaining}"
            )
        scores = self.session.overview.scores
        expected_models = self.session.overview.default_model_names | set(scores)
        failed_count = sum(row["status"] == "failed" for row in scores.values())
        return f"{len(scores) - failed_count}/{len(expected_models)} fitted" + (
            f", {failed_count} failed" if failed_count else ""
        )


class Tabs(Bar):
    """The available views and their keys."""

    def build_text(self, width: int, palette: Palette) -> Text:
        """Return the tabs in the widest layout that fits `width` columns."""
        for separator, padding, abbreviate in (
            (" ", " ", False),
            (" ", "", False),
            ("", "", False),
            ("", "", True),
        ):
            tabs = []
            for view in self.available_views:
                is_active = isinstance(self.view, view)
                name = view.NAME if separator else view.NAME.removeprefix(view.KEY)
                name = f"{name[:4]}." if abbreviate and len(name) > _MAX_TAB_NAME_LENGTH else name
                tab = Text.assemble(
                    padding,
                    (view.KEY + separator, palette.get_style("" if is_active else "guide")),
                    name,
                    padding,
                )
                tab.stylize(
                    Style(
                        reverse=is_active,
                        bold=is_active,
                        meta={"@click": f"screen.view('{view.NAME.lower()}')"},
                    )
                )
                tabs.append(tab)
            line = Text.assemble("" if padding else " ", Text(" ").join(tabs), no_wrap=True)
            if line.cell_len <= width + 2:
                break
        return line

    def on_mount(self) -> None:
        """Disable link styling. The tabs remain clickable."""
        self.auto_links = False


class VerdictBar(Bar):
    """Any error messages, followed by a summary of the verdict."""

    def build_text(self, width: int, palette: Palette) -> Text:
        """Return the messages, packed into lines of `width` columns."""
        errors = dict.fromkeys(self.session.notices.errors.values(), "error")
        # A check's message replaces the verdict, so that the plots keep their height.
        shows_check = self.screen.has_class("large-screen") or (self.view and self.view.SHOWS_CHECK_MESSAGE)
        check = self.session.check if shows_check else {}
        messages = (
            {f"{check['name']}: {check['message']}": "caution"}
            if check
            else self._get_verdict_messages(width >= 90)
        )
        # Wrap a message only if it is wider than a line, so that a value stays beside its range.
        lines: list[Text] = []
        for text, kind in (errors | messages).items():
            part = Text(to_single_line(text), palette.get_style(_MESSAGE_STYLES.get(kind, "")))
            if fitting_lines := [line for line in lines if line.cell_len + 2 + part.cell_len <= width]:
                fitting_lines[0].append("  ").append(part)
            elif kind not in _OPTIONAL_KINDS or self.screen.has_class("large-screen"):
                lines.append(Text().append(part))
        return Text("\n").join(
            wrapped_line for line in lines for wrapped_line in line.wrap(self.app.console, max(width, 1))
        )

    def _get_verdict_messages(self, is_wide: bool) -> dict[str, str]:
        overview = self.session.overview
        verdict = overview.verdict
        if verdict is None or not (verdict.recommended or verdict.quantities or verdict.failure):
            return {self._describe_missing_verdict(): ""}
        rows = list(overview.scores.values()), list(overview.checks.values())
        return summarize_verdict(
            verdict, overview.selection, *rows, overview.summary.get(SMOOTH.name, []), is_wide
        )

    def _describe_missing_verdict(self) -> str:
        session = self.session
        overview = session.overview
        if session.is_data_rejected:
            return "Nothing is fitted."
        for row in overview.channels:
            if row["channel"] == overview.selection.channel and row["reason"]:
                return f"This channel cannot be fitted. {row['reason']}"
        if session.progress or session.revision is None:
            return "Results appear as they land."
        return NO_SCORE + (" f and Enter fit the grid." if session.fitter else "")


class KeyBar(Bar):
    """As many key hints as fit. The last two, help and quit, are always shown."""

    def build_text(self, width: int, palette: Palette) -> Text:
        """Return the key hints that fit `width` columns."""
        hints = []
        for binding in filter_documented_bindings(
            [*self.view.BINDINGS, *self.screen.BINDINGS] if self.view else ()
        ):
            keys, _, label = binding.description.partition(" ")
            if label:
                hints.append(Text.assemble((keys, palette.get_style("a bold")), f" {label}"))
        right = Text("  ").join(hints[-2:])
        left = join_within_width(hints[:-2], width - right.cell_len - 2, "  ")
        return Text.assemble(left, " " * (width - left.cell_len - right.cell_len), right, no_wrap=True)
