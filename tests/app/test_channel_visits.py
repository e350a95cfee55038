"""The app, in a channel that lacks some of the study's visits."""

import pytest

import eclmap
from tests.app.driver import LARGE, open_app
from tests.io.sample_data import format_study_toml
from tests.observation.test_channel_layout import write_visit_file


@pytest.mark.slow
async def test_visit_filter_is_ignored_in_channel_without_that_visit(tmp_path):
    files = [("a", [1, 2], 0), ("b", [1, 2], 3), ("c", [3, 4], 90)]
    text = format_study_toml(*(write_visit_file(tmp_path, *file) for file in files))
    (path := tmp_path / "study.toml").write_text(f"{text}[fit]\nlmax = 1\nn = 2\ndraws = 400")
    eclmap.fit(path, workers=1)
    async with open_app(path.with_suffix(".duckdb"), LARGE) as driver:
        await driver.press("4", "V")
        assert driver.app.screen.view.get_filtered_selection().visit == 0
        await driver.press("]")
        assert driver.app.screen.view.get_filtered_selection().visit is None
        assert driver.app.screen.view.get_table_selection().visit == 2
        await driver.press("l", "r", "V")
        assert "against" in driver.get_panel_text("ranked")
        assert "This channel has one visit" in driver.notifications
        await driver.visit_all_views()
