"""Text snapshots of each view. `pytest tests/app --snapshot-update` regenerates them."""

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from eclmap_tui.app.views import VIEWS
from tests.app.driver import LARGE, SMALL, open_app


class TextSnapshot(SingleFileSnapshotExtension):
    file_extension = _file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize("size", [SMALL, LARGE], ids=["80x24", "160x48"])
async def test_view(size, store, spectrum_store, snapshot, monkeypatch):
    # Without colour, maps are rendered with shade characters, which a text snapshot captures.
    monkeypatch.setenv("NO_COLOR", "1")
    for path, names in ((store, list(VIEWS)[:-1]), (spectrum_store, ["channels"])):
        async with open_app(path, size) as driver:
            await driver.submit_prompt("f", "L2N3")
            for name in names:
                await driver.press(VIEWS[name].KEY, *"jj" * (name == "checks"))
                assert driver.screen_text == snapshot(name=name, extension_class=TextSnapshot)
