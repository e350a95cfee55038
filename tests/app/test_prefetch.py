"""The app's cached and prefetched results match the store."""

from dataclasses import replace

import pytest

from eclmap.results.source import open_source
from eclmap.store.selection import build_query
from eclmap.store.store import Store
from eclmap_tui.app.views.models import _SORT_ORDERS, build_ranking_table
from eclmap_tui.charts.cached_results import CachedResults
from tests.app.driver import LARGE, open_app

pytestmark = pytest.mark.slow


def open_first_channel(path):
    source = open_source(path)
    return source.store, replace(source.selection, channel=0)


@pytest.mark.parametrize("order", _SORT_ORDERS)
def test_ranking_order_matches_store(writable_store, order):
    store, selection = open_first_channel(writable_store)
    store.set_mark(selection, "L2N2", "reject", None)
    store.set_mark(selection, "L2N3", "keep", None)
    (expected,) = store.run_queries(build_query(selection, "scores", order=(*_SORT_ORDERS[order], "model")))
    assert list(build_ranking_table(CachedResults(store), selection, order, "").rows) == list(
        expected["model"]
    )


def test_external_write_appears_after_refresh_revision(writable_store):
    store, selection = open_first_channel(writable_store)
    results = CachedResults(store)
    assert not results.get_rows(selection, "scores", mark="keep")
    store.set_mark(selection, "L2N3", "keep", None)
    assert not results.get_rows(selection, "scores", mark="keep")
    results.refresh_revision()
    assert [row["model"] for row in results.get_rows(selection, "scores", mark="keep")] == ["L2N3"]


def reject_query(*arguments):
    raise AssertionError("The store was queried for results that should have been prefetched.")


@pytest.mark.parametrize("key", ["j", "2", "3", "6", "9"])
async def test_prefetched_content_needs_no_query(store, key, monkeypatch):
    async with open_app(store, LARGE, prefetch=True) as driver:
        before = driver.screen_text
        monkeypatch.setattr(Store, "run_queries", reject_query)
        await driver.press(key)
        assert driver.screen_text != before


async def test_key_press_updates_last_key_time(store):
    async with open_app(store) as driver:
        before = driver.app.session.last_key_time
        await driver.press("j")
        assert driver.app.session.last_key_time > before


async def test_prefetched_channel_needs_no_query(spectrum_store, monkeypatch):
    async with open_app(spectrum_store, LARGE, prefetch=True) as driver:
        monkeypatch.setattr(Store, "run_queries", reject_query)
        await driver.press("]")
        assert "channel 1 · 4.5 µm" in driver.screen_text and "own depth" in driver.get_panel_text("map")
