"""User-supplied maps, from `simulate --map` through the ranking and the store to the screen."""

import re
import shutil

import numpy as np
import pytest

import eclmap
from eclmap.results.source import open_source
from eclmap.runner import jobs
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.maps import build_profile_chart
from eclmap_tui.charts.primitives import Intervals, Line
from eclmap_tui.manuscript.data import load_manuscript_data
from eclmap_tui.manuscript.results import render_results
from tests.app.driver import LARGE, open_app
from tests.support import index_by, run_command, tabulate_map, write_map, write_study

EAST = 30.0


def tabulate_temperatures(east):
    return tabulate_map(
        lambda lon, lat: 1300 + 600 * np.cos(np.radians(lat)) * np.cos(np.radians(lon - east))
    )


def simulate_and_fit(directory):
    maps = [{"name": "GCM-1", "file": "east.csv"}, {"name": "mirror", "file": "west.csv"}]
    exact_star = {"teff": 5000, "teff_sigma": 0, "model": "blackbody"}
    path = write_study(
        directory,
        orbit={"sigma": {"rp_rs": 0}},
        visit={"band": [4, 5]},
        fit={"n": 3, "draws": 400},
        star=exact_star,
        map=maps,
    )
    write_map(directory / "east.csv", tabulate_temperatures(EAST), "temperature")
    write_map(directory / "west.csv", tabulate_temperatures(-EAST), "temperature")
    simulation = run_command(
        "simulate", path, "-o", directory / "new.npz", "--map", "gcm-1", "--band", "4:5", "--noise", 40
    )
    assert f"hemisphere_offset +{EAST:.2f}°" in simulation.stdout, simulation.stderr
    path.write_text(path.read_text().replace("curve.csv", "new.npz"))
    eclmap.fit(path, workers=1)


@pytest.fixture(scope="module")
def study(shared_directory):
    return shared_directory("app-user-maps", simulate_and_fit) / "study.toml"


@pytest.fixture
def study_copy(study, tmp_path):
    return shutil.copytree(study.parent, tmp_path / "copy") / study.name


def test_true_map_ties_with_best_and_mirror_is_rejected(study):
    results = eclmap.load(study)
    scores = index_by("model", results.table("scores"))
    assert scores["GCM-1"]["status"] == "ok"
    assert scores["GCM-1"]["tied"] or scores["GCM-1"]["delta_elpd"] > 0
    difference = index_by("region", results.table("pair", "mirror,gcm-1"))["all"]
    assert difference["delta_elpd"] < -100 and difference["ratio"] < -5
    summary = index_by("quantity", results.table("summary", "gcm-1"))
    amplitude = summary["amplitude"]
    depth = summary["depth"]
    assert abs(amplitude["median"] - 1) < 1.5 * (amplitude["high"] - amplitude["low"]) < 0.02
    assert depth["range_low"] - 30 < depth["median"] < depth["range_high"] + 30
    assert summary["offset"]["median"] == pytest.approx(EAST, abs=0.05)


@pytest.mark.slow
def test_only_changed_maps_are_refitted(study_copy, monkeypatch):
    sampled = []
    fit = jobs.fit_model
    monkeypatch.setattr(
        jobs, "fit_model", lambda *arguments: sampled.append(arguments[-1].name) or fit(*arguments)
    )
    monkeypatch.setattr(jobs, "run_pilot", None)

    def refit_study(old="", new=""):
        study_copy.write_text(study_copy.read_text().replace(old, new))
        with pytest.raises(eclmap.InputError, match="no results for this study's present"):
            eclmap.load(study_copy)
        sampled.clear()
        rows = eclmap.fit(study_copy, workers=1).table("scores").select("model, delta_elpd").fetchall()
        assert len(rows) == len(dict(rows))
        return dict(rows)

    write_map(study_copy.with_name("west.csv"), tabulate_temperatures(EAST), "temperature")
    scores = refit_study()
    assert sampled == ["mirror"] and scores["mirror"] == pytest.approx(scores["GCM-1"], abs=0.5)
    write_map(study_copy.with_name("flat.csv"), tabulate_map(lambda lon, lat: 1e9 + 0 * lon))
    scores = refit_study('"mirror"\nfile = "west.csv"', '"flat"\nfile = "flat.csv"')
    assert sampled == ["flat"] and "mirror" not in scores
    assert scores["flat"] == pytest.approx(scores["uniform"], rel=0.02)
    assert index_by("quantity", eclmap.load(study_copy).table("summary", "flat"))["offset"]["median"] is None
    refit_study("teff = 5000", "teff = 6000")
    assert sampled == ["GCM-1"]
    assert (
        index_by("quantity", eclmap.load(study_copy).table("summary", "GCM-1"))["amplitude"]["median"] > 1.2
    )


def test_invalid_map_is_rejected_before_store_is_created(study_copy):
    write_map(study_copy.with_name("west.csv"), tabulate_temperatures(0)[1:], "temperature")
    outcome = run_command("fit", study_copy, "--store", study_copy.with_name("other.duckdb"))
    assert outcome.exit_code == 2
    assert "holes" in outcome.stderr
    assert not study_copy.with_name("other.duckdb").exists()


def test_store_without_study_exports_map_and_protects_its_file(study_copy, tmp_path):
    store = study_copy.with_suffix(".duckdb")
    for source in (study_copy, store):
        assert (
            "own files"
            in run_command("table", source, "scores", "--csv", study_copy.with_name("west.csv")).stderr
        )
    study_copy.unlink()
    for kind in ("map", "arviz"):
        assert run_command("export", store, kind, "--models", "gcm-1", "-o", tmp_path / kind).exit_code == 0
    cells = eclmap.load(store).map("gcm-1")
    expected = 1300 + 600 * np.cos(np.radians(cells["lat"])) * np.cos(np.radians(cells["lon"] - EAST))
    assert np.nanmax(np.abs(cells["temperature"] / expected - 1)) < 0.01
    assert (
        "This study's maps are GCM-1, mirror."
        in run_command("table", store, "scores", "--models", "gcm").stderr
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--map", "miror"], "Did you mean mirror?"),
        (["--map", "mirror"], "--band"),
        (["--map", "mirror", "--offset", 3], "Give only one"),
    ],
)
def test_simulate_rejects_invalid_map_options(study, tmp_path, options, expected_message):
    assert expected_message in run_command("simulate", study, "-o", tmp_path / "new.csv", *options).stderr


def test_simulate_scales_intensity_to_depth(study_copy):
    write_map(study_copy.with_name("west.csv"), tabulate_temperatures(-EAST))
    new = study_copy.with_name("new.csv")
    assert (
        run_command(
            "simulate", study_copy, "-o", new, "--map", "mirror", "--depth", 700, "--noise", 0
        ).exit_code
        == 0
    )
    time, flux = np.loadtxt(new, delimiter=",", skiprows=1).T
    visible_mask = flux > 1 + 600e-6
    assert np.polyfit(time[visible_mask] - 100, flux[visible_mask] - 1, 2)[-1] == pytest.approx(
        700e-6, rel=0.02
    )


def test_paper_reports_amplitude_and_95_intervals(study):
    source = open_source(study)
    data = load_manuscript_data(source.store, source.build_selection(channel=0))
    text = render_results(data)
    amplitude = re.search(r"GCM-1 & .*amplitude \$([\d.]+)", text)[1]
    assert float(amplitude) == pytest.approx(data.get_quantities("GCM-1")["amplitude"]["median"], abs=1e-3)
    depth = data.get_quantities("smooth")["depth"]
    assert f"& {depth['low95']:.0f} to {depth['high95']:.0f} & ppm" in text


def test_profile_is_drawn_over_smooth_range(study):
    source = open_source(study)
    chart = build_profile_chart(
        CachedResults(source.store), source.build_selection(channel=0, models=["gcm-1", "smooth"]), False
    )
    lines = {layer.label: layer for layer in chart.layers if isinstance(layer, Line)}
    assert list(lines) == ["smooth", "GCM-1"] and isinstance(chart.layers[0], Intervals)
    assert lines["GCM-1"].x[np.nanargmax(lines["GCM-1"].y)] == pytest.approx(EAST, abs=2)


@pytest.mark.slow
async def test_all_views_show_user_map_without_study(study):
    async with open_app(study.with_suffix(".duckdb"), LARGE) as driver:
        await driver.submit_prompt("f", "gcm-1")
        assert driver.model_pair[0] == "GCM-1"
        amplitude = re.search(r"GCM-1 .* amplitude ([\d.]+)", driver.get_panel_text("ranking"))[1]
        assert float(amplitude) == pytest.approx(1, abs=0.02)
        await driver.visit_all_views()
        await driver.press("6")
        assert all("▀" in driver.get_panel_text(name) for name in ("smooth", "a"))
        assert "GCM-1" in driver.get_panel_text("a")
        await driver.press("8")
        assert driver.get_row_numbers("parameters", "amplitude")[0] == pytest.approx(1, abs=0.02)
