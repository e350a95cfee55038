"""The application's entry point. The first frame needs only Textual; all other modules load after it."""

import asyncio
import gc
import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Static

from eclmap.errors import InputError
from eclmap_tui.app.hangup import TerminalOutput, has_hung_up, make_driver_class
from eclmap_tui.export_kind import ExportKind
from eclmap_tui.text import replace_control_characters

if TYPE_CHECKING:
    from eclmap.results.source import Source
    from eclmap_tui.app.session import Session
    from eclmap_tui.app.store_watcher import StoreWatcher

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Textual reads a closed terminal in a busy loop, so a hangup must be detected quickly.
_HANGUP_POLL_SECONDS = 0.5
# Each garbage collection pauses the UI. With these thresholds, generations 0 and 1 take a few ms, and
# the rare generation 2 tens of ms.
_GC_THRESHOLDS = (10_000, 1, 100)


class EclmapApp(App[InputError]):
    """The terminal app. Its return value is the error, if any, that left nothing to display."""

    TITLE = "eclmap"
    CSS = "#opening { height: 1fr; content-align: center middle; color: $text-muted; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "quit", show=False)]

    def __init__(
        self,
        path: Path,
        store: Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        exports: Mapping[str, ExportKind] | None = None,
    ) -> None:
        """Open the study or store at `path`.

        `exports` are the kinds of `eclmap export` that the app offers.
        """
        super().__init__()
        self._exports = exports or {}
        self.animation_level = "none"
        self.loaded_callback: Callable[[], object] = lambda: None
        self._watcher: StoreWatcher | None = None
        self._path = path
        self._store = store
        self._worker_count = workers
        self._scheduler = scheduler

    @property
    def session(self) -> Session | None:
        """The shared state, or None until the study is loaded."""
        return self._watcher.session if self._watcher else None

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        yield Static(f"Opening {replace_control_characters(self._path.name)}", id="opening", markup=False)

    def on_ready(self) -> None:
        """Open the study once the first frame is on the screen."""
        self.run_worker(self._open_workbench())

    def on_unmount(self) -> None:
        """Complete pending writes, and stop the fits."""
        if self._watcher:
            self._watcher.close()

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        """Record the key time and run the action. During exit, drop it: opening a dialog would crash."""
        # Key presses delay reloads. All bindings have priority, so `on_key` would not receive them.
        if self.session:
            self.session.last_key_time = time.monotonic()
        return self.return_code is None and await super().run_action(*arguments, **options)

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        """Yield the command palette's entries for `screen`."""
        yield from getattr(screen, "iter_commands", list)()
        yield SystemCommand(
            "Change the theme", "Choose among the light and dark themes", self.action_change_theme
        )

    async def _open_workbench(self) -> None:
        try:
            source = await asyncio.to_thread(self._load_source)
        except InputError as error:
            self.exit(error)
            return
        from eclmap_tui.app.workbench import Workbench

        self.loaded_callback()
        workbench = Workbench(source, self._worker_count, self._scheduler, self._exports)
        self._watcher = workbench.watcher
        await self.push_screen(workbench)

    def _load_source(self) -> Source:
        from eclmap_tui.app.store_watcher import open_watched_source

        source = open_watched_source(self._path, self._store)
        import_module("eclmap_tui.app.workbench")
        return source


def _configure_garbage_collector() -> None:
    """Collect often, to keep pauses short, and exclude the objects that the imports created."""
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)


def run_app(
    path: Path,
    store: Path | None,
    workers: int | None,
    scheduler: str | None,
    exports: Mapping[str, ExportKind],
) -> int:
    """Run the app until the user quits, a signal arrives or the terminal closes. Return the exit status."""
    app = EclmapApp(path, store, workers, scheduler, exports)
    output = TerminalOutput()
    app.driver_class = make_driver_class(output)
    app.loaded_callback = _configure_garbage_collector
    app.error_console.file = output  # type: ignore[assignment]
    handlers = {signal_number: signal.getsignal(signal_number) for signal_number in _SIGNALS}
    received_signals: list[int] = []

    async def run_until_exit() -> InputError | None:
        loop = asyncio.get_running_loop()

        def request_exit(signal_number: int, frame: object = None) -> None:
            received_signals.append(signal_number)
            output.is_exiting = True
            # `App.exit()` restores the terminal mode and terminates the fit subprocess.
            if not loop.is_closed():
                loop.call_soon_threadsafe(app.exit)

        def poll_hangup() -> None:
            if has_hung_up():
                request_exit(signal.SIGHUP)
            else:
                loop.call_later(_HANGUP_POLL_SECONDS, poll_hangup)

        # The event loop's signal handlers would not run while it is blocked on a stalled terminal.
        for signal_number, handler in handlers.items():
            if handler != signal.SIG_IGN:
                signal.signal(signal_number, request_exit)
        poll_hangup()
        return await app.run_async()

    # The UI thread acquires the GIL sooner while another thread is rendering.
    sys.setswitchinterval(0.001)
    try:
        error = asyncio.run(run_until_exit())
    finally:
        for signal_number, handler in handlers.items():
            signal.signal(signal_number, handler)
    if received_signals:
        return 128 + received_signals[0]
    if error:
        raise error
    return app.return_code or 0
