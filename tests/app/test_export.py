import errno
import json
from pathlib import Path

import pytest

from eclmap_tui.cli.export_writers import EXPORT_KINDS
from eclmap_tui.cli.main import main
from eclmap_tui.figures import evidence, paper
from tests.app.driver import open_app, query_store
from tests.support import run_command


def get_keys_to_entry(kind):
    return ["down"] * (1 + list(EXPORT_KINDS).index(kind))


async def test_dialog_and_palette_list_every_export_kind(store):
    async with open_app(store) as driver:
        titles = [command.title for command in driver.app.get_system_commands(driver.app.screen)]
        await driver.press("e")
        for name, kind in EXPORT_KINDS.items():
            assert kind.summary in driver.screen_text and f"Export {name}" in titles


@pytest.mark.slow
async def test_export_matches_command_and_does_not_block_keys(store):
    async with open_app(store) as driver:
        await driver.submit_prompt("f", "L2N3")
        await driver.press("e", *get_keys_to_entry("tables"), "enter", "2")
        assert driver.app.screen.view.NAME == "Grid"
        await driver.wait_until(lambda: "Exported tables" in driver.screen_text)
        await driver.press("escape", "e", *get_keys_to_entry("tables"), "enter")
        assert "tables exists" in driver.screen_text
    assert main(["export", str(store), "tables", "--models", "L2N3", "-o", "command"]) == 0
    assert {path.name for path in Path("tables").iterdir()} == {
        path.name for path in Path("command").iterdir()
    }
    for name in ("pair.csv", "tables-provenance.json"):
        assert Path("tables", name).read_text() == Path("command", name).read_text()


@pytest.mark.slow
async def test_export_error_is_displayed(store):
    async with open_app(store) as driver:
        await driver.press("e", *get_keys_to_entry("zones"), "enter")
        await driver.wait_until(lambda: "Could not export zones" in driver.screen_text)
        assert "eclmap: " in driver.screen_text


async def test_table_export_writes_provenance(store):
    async with open_app(store) as driver:
        await driver.press("e", "enter")
        record = driver.app.session.overview.record
        pair = driver.model_pair
    provenance = json.loads(Path("scores-provenance.json").read_text())
    assert (provenance["run"], provenance["data_hash"]) == (record.run, record.data_hash)
    assert (provenance["selection"]["a"], provenance["selection"]["b"]) == pair


@pytest.mark.slow
def test_paper_defaults_to_best_channel(spectrum_store, monkeypatch):
    monkeypatch.setattr(paper, "FIGURES", {"noise": evidence.plot_noise})
    monkeypatch.setattr(paper, "OVERVIEWS", {})
    monkeypatch.setenv("PATH", "")  # skips pdflatex
    query = "SELECT channel, wavelength FROM spectrum ORDER BY (depth_high - depth_low) / depth LIMIT 1"
    ((channel, wavelength),) = (row.values() for row in query_store(spectrum_store, query))
    assert channel > 0, "the first channel is the shallowest, and would also be a trivial default"
    outcome = run_command("export", spectrum_store, "paper", "-o", "paper")
    assert outcome.exit_code == 0 and f"Taking channel {channel} ({wavelength:g} µm)" in outcome.stderr
    assert f"those of channel {channel}." in " ".join(Path("paper/methods.tex").read_text().split())
    assert f"results of channel {channel}," in " ".join(Path("paper/results.tex").read_text().split())


async def test_app_exports_displayed_channel(spectrum_store):
    async with open_app(spectrum_store) as driver:
        await driver.press("]")
        await driver.press("e", *get_keys_to_entry("paper"))
        assert "eclmap export paper --channel=1" in driver.screen_text


async def test_table_is_preserved_if_provenance_write_fails(store, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr("eclmap.results.export.format_provenance", raise_disk_full)
    Path("scores.csv").write_text("earlier")
    async with open_app(store) as driver:
        await driver.press("e", "enter", "y")
        await driver.wait_until(lambda: "No space left" in driver.notifications)
    assert Path("scores.csv").read_text() == "earlier"
