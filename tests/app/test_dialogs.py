"""Marks and notes, the export dialog and the SQL prompt."""

import csv
import io
import re
from pathlib import Path

import pytest

from eclmap.store.lease import Lease
from eclmap_tui.cli.export_writers import EXPORT_KINDS
from tests.app.driver import open_app, query_store

ENDLESS_QUERY = "SELECT count(*) FROM range(10000000000000) WHERE hash(range) = 1"


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.slow
async def test_marks_are_stored_and_exported_as_text(writable_store):
    async with open_app(writable_store) as driver:
        await driver.press("f", *"L2N44", "backspace", "backspace", "3", "enter", "space", "space", "space")
        await driver.submit_prompt("n", "=1+[b]'2")
        assert re.search(r"✓ +L2N3 .*=1\+\[b\]'2", driver.get_panel_text("ranking"))
        await driver.press("j", "x")
        rejected = driver.model_pair[0]

        await driver.press("e", "enter")
        rows = {row["model"]: row for row in read_csv(Path("scores.csv").read_text())}
        assert (rows["L2N3"]["mark"], rows["L2N3"]["note"]) == ("keep", "'=1+[b]'2")
        assert rows[rejected]["mark"] == "reject"
        assert (
            float(rows["L2N3"]["elpd"])
            == query_store(writable_store, "FROM scores WHERE model = 'L2N3'")[0]["elpd"]
        )
        await driver.press("y")
        assert driver.app.clipboard == Path("scores.csv").read_text()
        await driver.press("x")
    assert [row["model"] for row in query_store(writable_store, "FROM scores WHERE mark IS NOT NULL")] == [
        "L2N3"
    ]


@pytest.mark.slow
async def test_export_confirms_overwrite_and_protects_store(store):
    target = Path("steps_ingress.csv")
    target.write_text("original")
    async with open_app(store) as driver:
        await driver.press("3", "l", "l", "e", "enter")
        assert "Overwrite it?" in driver.screen_text
        await driver.press("n")
        assert target.read_text() == "original"
        await driver.press("enter", "y")
        expected = query_store(store, "FROM steps", region="ingress")
        assert [float(row["delta_elpd"]) for row in read_csv(target.read_text())] == [
            row["delta_elpd"] for row in expected
        ]

        await driver.submit_prompt("e", str(store))
        assert "own files" in " ".join(
            " ".join(line[5:75].split()) for line in driver.screen_text.split("\n")
        )
        await driver.press("ctrl+u", *"nowhere/a.csv", "enter")
        assert "There is no directory nowhere" in driver.screen_text
        await driver.press("escape", "e", *["down"] * (1 + len(EXPORT_KINDS)), "enter")
        assert len(read_csv(Path("data.csv").read_text())) == len(query_store(store, "FROM data"))


async def test_invalid_model_names_are_rejected_in_prompt(store):
    async with open_app(store) as driver:
        before = driver.model_pair
        await driver.submit_prompt("f", "L1N9")
        assert "lmax 1 has N from 1 to 3" in driver.screen_text
        await driver.press("escape")
        await driver.submit_prompt("o", "9")
        assert "has the components 1" in driver.screen_text
        await driver.press("escape", "l", "m")
        assert driver.model_pair == before and "nothing can be masked" in driver.notifications


@pytest.mark.slow
async def test_sql_prompt_is_read_only_and_keeps_history(store):
    query = "SELECT count(*) * 1001 AS n, '[b]x' FROM scores"
    revision = store.stat().st_mtime_ns
    async with open_app(store) as driver:
        await driver.submit_prompt(":", query)
        assert re.search(r"17017 +\[b\]x", driver.screen_text) and "visit_regions" in driver.screen_text
        await driver.press("ctrl+s", "enter")
        assert read_csv(Path("query.csv").read_text())[0]["n"] == "17017"
        for invalid_query, expected_message in (
            ("DELETE FROM fits", "read-only"),
            ("FROM read_csv('query.csv')", "Permission"),
            ("SELECT nope FROM scores", "nope"),
        ):
            await driver.press("ctrl+u", *invalid_query, "enter")
            assert (
                expected_message in driver.screen_text.split("\n", 2)[2] and "17017" not in driver.screen_text
            )
        await driver.press("ctrl+u", *"FROM scores", "enter")
        assert re.search(r"L2N2 .*…", driver.screen_text)
        await driver.press("escape", ":", *["up"] * 5, "enter")
        assert "17017" in driver.screen_text
    assert store.stat().st_mtime_ns == revision


@pytest.mark.slow
async def test_endless_query_is_interrupted_by_escape_or_timeout(writable_store, monkeypatch):
    async with open_app(writable_store) as driver:
        await driver.press(":", *ENDLESS_QUERY)
        await driver.pilot.press("enter")
        await driver.wait_for_query_start()
        await driver.press("escape")
        assert "The query was stopped" in driver.screen_text

        monkeypatch.setattr("eclmap_tui.app.store_watcher.QUERY_TIMEOUT_SECONDS", 0.1)
        lease = Lease(writable_store)
        assert lease.try_acquire()
        await driver.press("enter")
        lease.release()
        assert "While a fit runs" in driver.screen_text
