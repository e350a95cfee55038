"""The main screen: the bars, the active view and the global key bindings."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult, SystemCommand
from textual.binding import BindingType
from textual.screen import Screen

from eclmap.results.source import Source
from eclmap_tui.app.dialogs.export import ExportDialog, copy_table
from eclmap_tui.app.dialogs.pages import Page, build_help_page, build_verdict_page
from eclmap_tui.app.dialogs.sql import SqlPrompt
from eclmap_tui.app.fit_processes import FitProcesses
from eclmap_tui.app.keys import bind_key, filter_documented_bindings, format_keys
from eclmap_tui.app.model_actions import ModelActions
from eclmap_tui.app.notices import Notices
from eclmap_tui.app.prefetch import Prefetcher
from eclmap_tui.app.session import Session
from eclmap_tui.app.store_watcher import StoreWatcher
from eclmap_tui.app.study_edits import StudyEditor
from eclmap_tui.app.views import VIEWS
from eclmap_tui.app.views.view import View
from eclmap_tui.app.widgets.bars import KeyBar, Tabs, TitleBar, VerdictBar
from eclmap_tui.app.widgets.containers import Container
from eclmap_tui.app.widgets.row_table import get_adjacent_key
from eclmap_tui.app.work_queue import WorkQueues
from eclmap_tui.export_kind import ExportKind

_POLL_SECONDS = 0.25
_LARGE_SCREEN_SIZE = (130, 36)  # columns and rows from which the views show their extra panels


class Workbench(Screen):
    """Owns the session and its controllers, and shows one view at a time between the bars."""

    CSS_PATH = "workbench.tcss"
    BLANK = True  # as in widgets/containers.py
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("b", "pin", "Pin A as B, or let B follow the best again", "b pin"),
        bind_key("space", "run_model_action('toggle_keep')", "Keep A, or take that back", "space keep"),
        bind_key("x", "run_model_action('toggle_reject')", "Reject A, or take that back", "x reject"),
        bind_key("n", "run_model_action('prompt_note')", "Write a note on A", "n note"),
        bind_key(
            "f", "run_model_action('prompt_model')", "Go to a model by name, fitting it if need be", "f fit"
        ),
        bind_key("e", "export", "Export a table, the figures, a map or more", "e export"),
        bind_key(":", "open_sql", "Query the tables in SQL", ": SQL"),
        bind_key("i", "show_verdict", "Read the whole verdict, and what stands behind it", "i verdict"),
        bind_key("J,shift+down", "move_rank(1)", "Move A down the ranking"),
        bind_key("K,shift+up", "move_rank(-1)", "Move A up the ranking"),
        bind_key("a", "select_recommended", "Move A to the recommended model"),
        bind_key("B", "swap", "Swap A and B"),
        bind_key("o", "run_model_action('prompt_component')", "Fit A without one component"),
        bind_key("c", "run_model_action('start_checks')", "Run the checks that need further fits", "c check"),
        bind_key("X,ctrl+c", "run_model_action('cancel_fits')", "Cancel the fits"),
        bind_key("u", "edit_study('undo_edit')", "Undo the last change to the study"),
        bind_key("W", "edit_study('prompt_band')", "State the band's wavelengths in the study"),
        bind_key("S", "edit_study('prompt_teff')", "State the star's temperature, teff, in the study"),
        bind_key("y", "copy", "Copy the view's table to the clipboard"),
        bind_key("]", "move_channel(1)", "Next channel"),
        bind_key("[", "move_channel(-1)", "Previous channel"),
        bind_key("tab", "cycle_view(1)", "Next view"),
        bind_key("shift+tab", "cycle_view(-1)", "Previous view"),
        *(
            bind_key(view.KEY, f"view('{name}')", f"{view.NAME}: {view.QUESTION}")
            for name, view in VIEWS.items()
        ),
        bind_key(
            "escape",
            "clear_transients",
            "Put away the point's cursor, a fit's message and a check's evidence",
        ),
        bind_key("T", "app.toggle_dark", "Switch between a light and a dark theme"),
        bind_key("?", "show_help", "Help on this view", "? help"),
        bind_key("q", "app.quit", "Quit", "q quit"),
    ]

    def __init__(
        self, source: Source, workers: int | None, scheduler: str | None, exports: Mapping[str, ExportKind]
    ) -> None:
        super().__init__()
        self._exports = exports
        fitter = (
            FitProcesses(source.run.study.path, source.store.path, workers, scheduler) if source.run else None
        )
        self.session = Session(source, WorkQueues(self.call_later), Notices(self.app), fitter)
        self.watcher = StoreWatcher(self.session, self.app.exit)
        self._prefetcher = Prefetcher(self.session, self.call_after_refresh)
        self._model_actions = ModelActions(self.watcher, self.app)
        self._study_editor = StudyEditor(self.watcher, self.app)
        self.view = self._create_view("models")
        self._views = {"models": self.view}
        self._bars = [bar(self.session) for bar in (TitleBar, Tabs, VerdictBar, KeyBar)]

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield from self._bars[:-1]
        yield Container(self.view, id="views")
        yield self._bars[-1]

    def on_mount(self) -> None:
        """Start fitting any missing models, and start polling the store."""
        self.session.on_change = self.update_widgets
        self.watcher.on_channel_loaded = self._prefetcher.prefetch_channel
        self.watcher.on_data_rejected = partial(self.call_later, self.action_view, "data")
        self.app.theme_changed_signal.subscribe(self, lambda theme: self.update_widgets())
        self.set_focus(self.view)
        if self.session.fitter:
            self.watcher.start_fit("fit")
        self.watcher.poll_changes()
        self.update_widgets()
        self.set_interval(_POLL_SECONDS, self.watcher.poll_changes)

    def on_resize(self, event: events.Resize) -> None:
        """Set the `large-screen` class, which shows the views' extra panels, on a large screen."""
        self.set_class(
            event.size.width >= _LARGE_SCREEN_SIZE[0] and event.size.height >= _LARGE_SCREEN_SIZE[1],
            "large-screen",
        )
        self.update_widgets()

    def update_widgets(self) -> None:
        """Update the bars and the active view from the session."""
        for bar in self._bars:
            bar.update_context(self.view, self.get_available_views())
        self.view.update_panels()
        self._prefetcher.prefetch_models(self.view.predict_next_models())

    def get_available_views(self) -> list[type[View]]:
        """Return the view classes for this study. `ChannelsView` requires multiple channels."""
        has_multiple_channels = len(self.session.overview.channels) > 1
        return [view for name, view in VIEWS.items() if has_multiple_channels or name != "channels"]

    def iter_commands(self) -> Iterator[SystemCommand]:
        """Yield a command palette entry for each key binding and each kind of export."""
        for owner in (self.view, self):
            for binding in filter_documented_bindings(owner.BINDINGS):
                yield SystemCommand(
                    binding.tooltip, format_keys(binding), partial(owner.run_action, binding.action)
                )
        for name, kind in self._exports.items():
            yield SystemCommand(f"Export {name}", kind.summary, partial(self.action_export, name))

    async def action_view(self, name: str) -> None:
        """Activate the view `name`, creating it on first use."""
        if VIEWS[name] not in self.get_available_views():
            self.session.notices.show_message("This study has one channel.")
            return
        self.view.display = False
        self.session.check = {}
        if name not in self._views:
            self._views[name] = self._create_view(name)
            await self.query_one("#views").mount(self._views[name])
        self.view = self._views[name]
        self.view.display = True
        self.session.needs_distinct_b = self.view.NEEDS_DISTINCT_B
        self.session.shows_all_channels = self.view.SHOWS_ALL_CHANNELS
        self.set_focus(self.view, scroll_visible=False)
        self.update_widgets()

    async def action_cycle_view(self, step: int) -> None:
        """Activate the view `step` tabs to the right, wrapping around."""
        views = self.get_available_views()
        index = views.index(type(self.view)) if type(self.view) in views else 0
        await self.action_view(views[(index + step) % len(views)].NAME.lower())

    async def action_run_model_action(self, name: str) -> None:
        """Call the `ModelActions` method `name`."""
        await getattr(self._model_actions, name)()

    async def action_edit_study(self, name: str) -> None:
        """Call the `StudyEditor` method `name`."""
        await getattr(self._study_editor, name)()

    def action_move_rank(self, step: int) -> None:
        """Move A `step` rows down the ranking."""
        if names := list(self.session.overview.scores):
            self.session.update_choice(a=get_adjacent_key(names, self.session.selection.a, step))

    def action_select_recommended(self) -> None:
        """Reset A to track the recommended model."""
        self.session.update_choice(a=None)

    def action_clear_transients(self) -> None:
        """Clear the notifications, the fit error, the check's evidence and the point cursor."""
        self.app.clear_notifications()
        self.session.notices.errors.pop("fit", None)
        self.session.check = {}
        self.session.update_plot_options(point=None)

    def action_pin(self) -> None:
        """Pin A as B, or reset B to track the best model if it is already pinned there."""
        a = self.session.selection.a
        self.session.update_choice(a=a, b=None if self.session.choice.b == a else a)
        if self.session.needs_distinct_b and self.session.choice.b:
            self.session.notices.show_message(f"{a} is pinned, and becomes B when A moves on.")

    def action_swap(self) -> None:
        """Swap A and B."""
        self.session.update_choice(a=self.session.selection.b, b=self.session.selection.a)

    def action_move_channel(self, step: int) -> None:
        """Add `step` to the selected channel's index."""
        self.watcher.select_channel(self.session.channel + step)

    def action_copy(self) -> None:
        """Copy the view's table to the clipboard."""
        copy_table(self.watcher, self.app, self.view.get_export_query()[1])

    async def action_export(self, kind: str | None = None) -> None:
        """Open the export dialog on the export `kind`, or else on the view's table."""
        await self.app.push_screen(
            ExportDialog(self.watcher, *self.view.get_export_query(), self._exports, kind)
        )

    async def action_open_sql(self) -> None:
        """Open the SQL prompt."""
        await self.app.push_screen(SqlPrompt(self.watcher))

    async def action_show_help(self) -> None:
        """Open the view's help."""
        await self.app.push_screen(Page(f"{self.view.NAME}: help", build_help_page(self.view, self.BINDINGS)))

    async def action_show_verdict(self) -> None:
        """Open the full verdict."""
        await self.app.push_screen(Page("The verdict", build_verdict_page(self.session)))

    def _create_view(self, name: str) -> View:
        return VIEWS[name](self.watcher, self._model_actions, self._study_editor)
