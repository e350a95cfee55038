"""A test driver for the app: it sends keys and reads the screen."""

import asyncio
import re
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from unittest.mock import patch

from textual import events
from textual.keys import _character_to_key

from eclmap.results.source import open_source
from eclmap.store.selection import Query
from eclmap_tui.app.application import EclmapApp
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.cli.export_writers import EXPORT_KINDS

SMALL = (80, 24)
LARGE = (160, 48)


class AppDriver:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    async def press(self, *keys):
        """Send `keys` in one burst, as over a slow link, and wait until the app is idle."""
        for key in keys:
            character = " " if key == "space" else key if len(key) == 1 else None
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))
        await self.wait_until_idle()

    async def submit_prompt(self, key, text):
        """Open the prompt bound to `key`, replace its text with `text`, and press enter."""
        await self.press(key, "ctrl+u", *text, "enter")

    async def wait_until_idle(self):
        """Wait until the work queues are empty, and assert that no panel failed to render.

        They must be empty twice in a row, since a layout triggers rendering and rendering may change the
        layout.
        """
        idle_count = 0
        while idle_count < 2:
            await self.pilot.pause(0.02)
            idle_count = 0 if self.app.session.queues.is_busy else idle_count + 1
            while self.app.session.queues.is_busy:
                await asyncio.sleep(0.01)
        assert not [panel.render_error for panel in self.app.screen.query(Panel) if panel.render_error]

    async def wait_until(self, condition):
        async with asyncio.timeout(180):
            while not condition():
                await asyncio.sleep(0.05)
        await self.wait_until_idle()

    async def wait_for_query_start(self):
        """Wait until a user's query is running on the store."""
        while not self.app.session.source.store._active_connection:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.1)

    async def wait_for_fit(self):
        await self.wait_until(
            lambda: not self.app.session.fitter.is_running and not self.app.session.progress
        )

    async def open_evidence(self, check_name):
        """Press enter on `check_name` in the Checks view. Return the evidence's text, without the header."""
        await self.press("9")
        self.app.screen.view.select_row(check_name)
        await self.press("enter")
        return (
            self.get_panel_text("noise") if check_name == "red-noise" else self.screen_text.partition("╭")[2]
        )

    async def visit_all_views(self):
        """Activate each view, and assert that it renders without an error."""
        for view in self.app.screen.get_available_views():
            await self.press(view.KEY)
            self.assert_view_rendered(view)

    def assert_view_rendered(self, view_class):
        """Assert that a `view_class` is active, and that its first visible panel is not blank."""
        view = self.app.screen.view
        assert isinstance(view, view_class)
        panel = next(panel for panel in view.query(Panel) if panel.region.area)
        assert "".join(self.get_panel_text(panel.id).split("\n")[1:-1]).strip("│ "), view.NAME

    @property
    def screen_text(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips) + "\n"

    def get_panel_text(self, name):
        """Return the text of the panel with the id `name`, including its border."""
        region = self.app.screen.view.get_panel(name).region
        return "\n".join(
            line[region.x : region.right] for line in self.screen_text.split("\n")[region.y : region.bottom]
        )

    def get_row_numbers(self, panel, label):
        """Return the numbers after `label` in its row of `panel`."""
        row = re.search(rf"(?m)^│[ ▸B\d]*?{re.escape(label)} (.*)", self.get_panel_text(panel))[1]
        return [float(text.replace("−", "-")) for text in re.findall(r"(?<!\w)[+−]?\d[\d.]*", row)]

    @property
    def header_text(self):
        """The text above the first panel, with whitespace collapsed."""
        return " ".join(self.screen_text.partition("╭")[0].split())

    @property
    def model_pair(self):
        return re.search(r" A (\S+)  B (\S+)", self.screen_text.split("\n")[0]).groups()

    @property
    def notifications(self):
        return " ".join(notification.message for notification in self.app._notifications)


@asynccontextmanager
async def open_app(path, size=SMALL, prefetch=False):
    """Run the app on `path` at `size`, and yield its driver. Without `prefetch`, a test uses less CPU."""
    with nullcontext() if prefetch else patch("eclmap_tui.app.workbench.Prefetcher"):
        async with EclmapApp(path, workers=1, exports=EXPORT_KINDS).run_test(size=size) as pilot:
            driver = AppDriver(pilot)
            await driver.wait_until(lambda: driver.app.session and len(driver.app.screen_stack) > 1)
            yield driver


def query_store(path, sql, **selection):
    """Run `sql` on the store at `path`, with the `Selection` fields in `selection`. Return the rows."""

    source = open_source(path)
    return source.store.run_queries(Query(replace(source.selection, **selection), sql))[0].to_rows()
