"""A non-detection gives upper limits, recommends no map, and does not hide an eclipse at another time."""

import math
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import truncnorm

import eclmap
from eclmap.maps.limits import compute_normal_limit, compute_upper_limit, is_detected
from eclmap.maps.summary import summarize_draws
from eclmap.results.quantities import DEPTH
from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import LIMIT_GLYPH, Dots
from eclmap_tui.charts.spectrum import build_spectrum_chart
from eclmap_tui.manuscript.data import load_manuscript_data
from eclmap_tui.manuscript.results import render_results
from tests.app.driver import SMALL, open_app
from tests.fitting import simulated
from tests.maps.test_temperatures import EXACT_STAR, invert_flux
from tests.support import fetch_records, index_by, run_command, simulate_light_curve, write_study

pytestmark = pytest.mark.xdist_group("upper-limits")
NORMALS = np.random.default_rng(0).standard_normal(40_000)
NOISE = 100e-6


@pytest.mark.parametrize("mean", [-12.0, -4.0, -1.0, 0.0, 2.5])
def test_upper_limit_matches_the_truncated_normal_quantile(mean):
    expected = 10 * truncnorm.ppf(0.997, -mean, np.inf, loc=mean)
    assert compute_normal_limit(10 * mean, 10) == pytest.approx(expected)
    assert compute_upper_limit(10 * (mean + NORMALS)) == pytest.approx(expected, rel=0.05)


def test_upper_limit_covers_a_second_mode():
    assert compute_upper_limit(np.r_[NORMALS, 20 + NORMALS[:400]]) > 20


def test_detection_requires_three_sigma_and_no_mode_at_zero():
    assert is_detected(summarize_draws("flux", 3.1 + NORMALS))
    assert not is_detected(summarize_draws("flux", 2.9 + NORMALS))
    assert not is_detected(summarize_draws("flux", np.r_[20 + NORMALS, NORMALS[:4000]]))


@pytest.fixture(scope="module")
def study_path(tmp_path_factory):
    """A fitted study with no eclipse in channel 0 and a deep eclipse in channel 1."""
    directory = tmp_path_factory.mktemp("undetected")
    time, deep_flux, _ = simulate_light_curve(point_count=300, noise=NOISE)
    flux = np.column_stack([np.random.default_rng(3).normal(1, NOISE, len(time)), deep_flux])
    np.savez(directory / "spectra.npz", time=time, flux=flux, wave_low=[3.0, 4.0], wave_high=[4.0, 5.0])
    settings = {"lmax": 1, "n": 2, "draws": 1000}
    path = write_study(directory, visit={"file": "spectra.npz"}, fit=settings, star=EXACT_STAR, infer=False)
    eclmap.fit(path, check=True, workers=1)
    return path


@cache
def load_limits(study_path):
    """Return channel 0's upper limits on the depth (ppm) and the dayside temperature (K)."""
    row = fetch_records(eclmap.load(study_path).table("spectrum"))[0]
    return row["depth_upper_limit"], row["dayside_temperature_upper_limit"]


def test_tables_give_limits_only_where_the_eclipse_is_not_detected(study_path):
    results = eclmap.load(study_path)
    undetected, detected = fetch_records(results.table("spectrum"))
    sigma = (undetected["depth_high"] - undetected["depth_low"]) / 2
    expected = truncnorm.ppf(0.997, -undetected["depth"] / sigma, np.inf, undetected["depth"], sigma)
    depth_limit, temperature_limit = load_limits(study_path)
    assert depth_limit == pytest.approx(expected, rel=0.2)
    assert temperature_limit == pytest.approx(invert_flux((3, 4), 1e-6 * depth_limit), abs=0.5)
    assert undetected["dayside_temperature"] is undetected["hemisphere_offset"] is None
    assert undetected["recommended"] is None
    assert detected["depth_upper_limit"] is detected["dayside_temperature_upper_limit"] is None
    assert detected["recommended"]
    zones = fetch_records(results.table("zone_spectra"))
    assert {(row["channel"], row["temperature"] is None) for row in zones} == {(0, True), (1, False)}
    summary = index_by("quantity", results.table("summary", "smooth", channel=0))
    assert summary["depth"]["upper_limit"] == depth_limit


def test_verdict_gives_limits_and_recommends_no_map(study_path):
    verdict = eclmap.load(study_path).verdict(0)
    depth_limit, temperature_limit = map(math.ceil, load_limits(study_path))
    assert verdict.quantities == (
        f"Eclipse not detected, depth < {depth_limit} ppm (99.7% limit)",
        f"Dayside temperature < {temperature_limit} K (99.7% limit)",
    )
    assert verdict.recommended is None
    assert verdict.choice.startswith("No map is recommended")
    assert verdict.checks == "Every check passes."
    assert int(re.search(r"cover well.*< (\d+) ppm", " ".join(verdict.cautions))[1]) > depth_limit


def test_spectrum_chart_and_paper_give_the_limit(study_path):
    source = open_source(study_path)
    selection = replace(source.selection, channel=0)
    depth_limit, temperature_limit = load_limits(study_path)
    chart = build_spectrum_chart(CachedResults(source.store), selection, DEPTH)
    dots = {layer.glyph: layer.y for layer in chart.layers if isinstance(layer, Dots)}
    np.testing.assert_equal(dots[LIMIT_GLYPH], [depth_limit, np.nan])
    assert np.isnan(dots["●"]).tolist() == [True, False]

    text = " ".join(render_results(load_manuscript_data(source.store, selection)).split())
    assert "The eclipse is not detected" in text
    assert f"The depth is $< {math.ceil(depth_limit)}$" in text
    assert (
        f"0 & 3.500 & $< {math.ceil(depth_limit)}$ & not measured & $< {math.ceil(temperature_limit)}$"
        in text
    )
    assert "recommended" not in text


@pytest.mark.slow
async def test_app_shows_the_limit_in_every_view(study_path, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    limit = f"< {math.ceil(load_limits(study_path)[0])}"
    async with open_app(study_path.with_suffix(".duckdb"), SMALL) as driver:
        assert "★" not in driver.screen_text
        for view_key in "1234567890D":
            await driver.press(view_key)
            assert "Recommended" not in driver.screen_text
        await driver.press("6")
        assert f"Not detected: depth {limit} ppm" in driver.screen_text
        assert limit in driver.get_panel_text("summary")
        assert "No eclipse is detected" in driver.get_panel_text("smooth")
        await driver.press("0")
        assert re.search(f"not detected +{limit}", driver.get_panel_text("list"))


@pytest.mark.parametrize("minutes", [-60, 45])
def test_faint_eclipse_at_another_time_is_within_the_any_time_limit(minutes):
    depth = 70
    flux = simulated.simulate_eclipse(depth=depth, delay_seconds=60 * minutes)
    case = simulated.fit_visits(simulated.make_visit(flux))
    assert case.depth.upper_limit < depth
    timing = case.checks["timing"]
    assert timing.evidence["dip"]["minutes"] == pytest.approx(minutes, abs=10)
    earliest, latest = timing.evidence["any_time"]["minutes"]
    assert earliest < minutes < latest
    assert depth < timing.evidence["any_time"]["ppm"] < 2 * depth


@pytest.mark.slow
def test_spectrum_without_any_eclipse_has_no_zones_and_no_model_claims_a_detection(tmp_path):
    time = simulate_light_curve(point_count=300)[0]
    flux = np.random.default_rng(5).normal(1, NOISE, (len(time), 2))
    np.savez(tmp_path / "noise.npz", time=time, flux=flux)
    path = write_study(tmp_path, visit={"file": "noise.npz"}, fit={"draws": 1000}, infer=False)
    results = eclmap.fit(path, models="L2N4", workers=1)
    assert not results.table("zones").fetchall()
    depths = fetch_records(results.sql("FROM summary WHERE quantity = 'depth'"))
    assert len(depths) == 4
    assert all(row["upper_limit"] > 0 for row in depths)
    assert (
        "Channel 0, 1: no eclipse is detected"
        in run_command("export", path, "map", "-o", tmp_path / "map").stderr
    )
