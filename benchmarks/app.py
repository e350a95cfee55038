"""Latency of the app on a 160 × 48 terminal.

An external timer cannot distinguish a key's repaint from a running fit's. `measure_key_latency` therefore
runs this module as a program: the real app, with an autopilot that presses the keys and times them.
"""

import asyncio
import json
import sys
import time
from collections.abc import Sequence
from functools import partial, partialmethod
from pathlib import Path
from typing import NamedTuple

from textual import events
from textual.keys import _character_to_key
from textual.pilot import Pilot

from benchmarks.measure import open_terminal
from eclmap_tui.app.application import EclmapApp
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.cli.main import console

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("Opening")
Empty().run()
"""
PAUSE_SECONDS = 0.3  # between key presses
_EXIT_ALTERNATE_SCREEN = b"\x1b[?1049l"  # the last output of the app


class KeyLatency(NamedTuple):
    """The time from a key press until its view is repainted."""

    seconds: float
    cpu: float  # seconds, excluding the fit subprocess
    while_fitting: bool


def measure_first_frame(command: Sequence[object], text: bytes) -> float:
    """Return the minimum, over five launches, of the seconds until `command` displays `text`."""
    times = []
    for _ in range(5):
        start_time = time.perf_counter()
        with open_terminal(command) as screen:
            screen.wait_for_text(text)
            times.append(time.perf_counter() - start_time)
    return min(times)


def measure_key_latency(study: Path, keys: str) -> list[KeyLatency]:
    """Open `study`, wait for its first results, and return the latency of each of `keys`."""
    report_path = study.with_name("presses.json")
    report_path.unlink(missing_ok=True)
    with open_terminal([sys.executable, "-m", "benchmarks.app", study, keys, report_path]) as screen:
        screen.wait_for_text(_EXIT_ALTERNATE_SCREEN)
        screen.wait_until_idle()  # the app is terminating its fit subprocess
    return [KeyLatency(*row) for row in json.loads(report_path.read_text())]


def _get_visible_panels(app: EclmapApp) -> list[Panel]:
    return [widget for widget in app.screen._compositor.visible_widgets if isinstance(widget, Panel)]


def _is_rendered(app: EclmapApp) -> bool:
    """Return whether every visible panel of `app` displays its most recently requested content."""
    is_channel_loaded = app.session.overview.selection.channel == app.session.channel
    return is_channel_loaded and all(
        panel._displayed_source == panel._requested_source for panel in _get_visible_panels(app)
    )


async def _wait_until_painted(app: EclmapApp) -> None:
    while True:
        while not _is_rendered(app):
            await asyncio.sleep(0.005)
        refreshed = asyncio.Event()
        app.screen.call_after_refresh(refreshed.set)
        await refreshed.wait()
        # A new layout may have brought other panels into view.
        if (
            _get_visible_panels(app)
            and _is_rendered(app)
            and not any(panel._repaint_required for panel in _get_visible_panels(app))
        ):
            return


async def _press_keys(keys: str, report_path: Path, pilot: Pilot) -> None:
    app = pilot.app
    latencies = []
    while not (app.session and len(app.session.overview.scores) > 1):
        await asyncio.sleep(0.1)
    await _wait_until_painted(app)
    for key in keys:
        await asyncio.sleep(PAUSE_SECONDS)
        start_time = time.perf_counter()
        start_cpu_time = time.process_time()
        app.post_message(events.Key(_character_to_key(key), key))
        await pilot._wait_for_screen()
        await _wait_until_painted(app)
        latencies.append(
            KeyLatency(
                time.perf_counter() - start_time,
                time.process_time() - start_cpu_time,
                bool(app.session.progress),
            )
        )
    report_path.write_text(json.dumps(latencies))
    app.exit()


if __name__ == "__main__":
    study, keys, report_path = sys.argv[1:]
    EclmapApp.run_async = partialmethod(
        EclmapApp.run_async, auto_pilot=partial(_press_keys, keys, Path(report_path))
    )
    sys.argv[1:] = ["open", study]
    console()
