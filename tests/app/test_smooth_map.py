"""The smooth map is displayed first, and numbers that the data do not support are hidden."""

import gzip
import re
import subprocess
import sys

import numpy as np
import pytest

import eclmap
from eclmap_tui.app.views import VIEWS
from tests.app.driver import LARGE, SMALL, open_app, query_store
from tests.support import ROOT, index_by, run_command, simulate_light_curve, write_study


@pytest.mark.slow
async def test_all_views_accept_smooth_as_a_and_b(spectrum_store):
    (depth,) = query_store(
        spectrum_store, "FROM summary WHERE model = 'smooth' AND quantity = 'depth'", channel=0
    )
    async with open_app(spectrum_store, LARGE) as driver:
        assert f"range {depth['low']:.0f} to {depth['high']:.0f} ppm" in driver.get_panel_text("smooth")
        assert driver.screen_text.index("─ smooth ·") < driver.screen_text.rindex(
            f"─ {driver.model_pair[0]} ·"
        )
        await driver.submit_prompt("f", "smooth")
        assert len(driver.get_row_numbers("ranking", "smooth")) <= 6 and "nan" not in driver.screen_text
        await driver.visit_all_views()
        await driver.press("8")
        assert "y1_-1 (ppm)" in driver.get_panel_text("histogram")
        await driver.press("B")
        assert driver.model_pair[1] == "smooth"
        await driver.visit_all_views()


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.slow
async def test_unmeasured_offset_is_blank_and_clipped_point_is_marked(faint_results, size):
    summary = index_by("quantity", faint_results.table("summary", "L1N3"))
    assert summary["hemisphere_offset"]["range_low"] is None
    async with open_app(faint_results.store, size) as driver:
        assert "offset not measured" in driver.get_panel_text("smooth")
        await driver.submit_prompt("f", "L1N3")
        assert f"{summary['depth']['median']:.0f} ppm" in driver.get_panel_text("map")
        assert not re.search(r"\d\.\d°", driver.get_panel_text("map"))
        assert "1 clipped" in driver.get_panel_text("curve") and driver.get_panel_text("curve").count("○") > 1
        await driver.press("6")
        assert re.search(r"hemisphere offset, ° +not measured +│", driver.get_panel_text("summary"))


@pytest.mark.slow
async def test_failed_goodness_check_hides_numbers(flare_store, tmp_path):
    async with open_app(flare_store, LARGE) as driver:
        assert all("no numbers to quote" in driver.get_panel_text(name) for name in ("smooth", "map"))
        await driver.press("6")
        assert all("No model describes" in driver.get_panel_text(name) for name in ("summary", "spread"))
    assert "no numbers to quote" in run_command("export", flare_store, "map", "-o", tmp_path / "out").stderr


@pytest.fixture
def format_1_store(tmp_path):
    store = tmp_path / "old.duckdb"
    store.write_bytes(gzip.decompress((ROOT / "tests/stores/format-1.duckdb.gz").read_bytes()))
    return store


async def test_format_1_store_opens_in_all_views(format_1_store):
    async with open_app(format_1_store, LARGE) as driver:
        assert "fit again" in driver.header_text
        assert len(driver.app.screen.get_available_views()) == len(VIEWS)
        await driver.visit_all_views()


@pytest.mark.slow
def test_format_1_store_exports(format_1_store, tmp_path):
    results = eclmap.load(format_1_store)
    recommended = results.verdict().recommended
    for kind in ("tables", "figures", "map", "arviz"):
        outcome = run_command("export", format_1_store, kind, "--channel", 0, "-o", tmp_path / kind)
        assert outcome.exit_code == 0 and f"Exporting {recommended}" in outcome.stderr
    np.testing.assert_equal(results.map(), results.map(recommended))
    outcome = run_command("export", format_1_store, "arviz", "-o", tmp_path / "default_channel")
    assert outcome.exit_code == 0 and outcome.stderr.count("fit the study again") == 1
    assert all(depth > 0 for (depth,) in results.table("spectrum").select("depth").fetchall())


@pytest.mark.slow
def test_app_does_not_import_numba_for_correlated_noise(tmp_path):
    time, flux, error = simulate_light_curve()
    flux += np.convolve(np.random.default_rng(1).normal(0, 6e-5, len(time)), np.ones(8), "same")
    study = write_study(tmp_path / "study", (time, flux, error), fit={"draws": 400})
    results = eclmap.fit(study, models="L1N2", workers=1)
    terms = index_by("term", results.table("systematics"))
    assert sum(terms[name]["probability"] for name in ("red_noise", "matern_noise", "oscillation")) > 0.9
    script = f"""
import asyncio, sys
from pathlib import Path
from eclmap_tui.app.application import EclmapApp

async def browse():
    async with EclmapApp(Path({str(results.store)!r})).run_test(size=(160, 48)) as pilot:
        while len(pilot.app.screen_stack) < 2 or not pilot.app.session.overview.scores:
            await pilot.pause(0.05)
        for key in "15678":
            await pilot.press(key)
            while pilot.app.session.queues.is_busy:
                await pilot.pause(0.05)

asyncio.run(browse())
print("numba" in sys.modules, "eclmap.models.noise" in sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert process.stdout.split() == ["False", "True"], process.stderr
