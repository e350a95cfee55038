"""The default comparison model, the cautions and the checks' evidence."""

import json
import re
from functools import partial

import numpy as np
import pytest

import eclmap
from eclmap.results.report import iter_report_lines
from eclmap.results.source import open_source
from eclmap.simulation.true_maps import Hotspot
from eclmap_tui.cli.main import main
from tests.app.driver import LARGE, SMALL, open_app
from tests.support import index_by, simulate_light_curve, write_study

pytestmark = pytest.mark.slow
NOISE = 30e-6


def fit_with_checks(directory, curve, **sections):
    eclmap.fit(write_study(directory, curve, **sections), check=True, workers=1)


@pytest.fixture(scope="module")
def clean_results(shared_directory):
    curve = simulate_light_curve(noise=NOISE)
    return eclmap.load(shared_directory("app-clean", partial(fit_with_checks, curve=curve)) / "study.toml")


@pytest.fixture(scope="module")
def flawed_results(shared_directory):
    """Results for a late eclipse of a narrow hotspot, which the small grid cannot fit, with an outlier."""
    time, flux, error = simulate_light_curve(
        noise=NOISE, hotspot=Hotspot(3000, 40, 10, 20, 0.0), shift=60 / 86400
    )
    flux[50] += 4.7 * NOISE - (flux[50] - np.median(flux[48:53]))
    return eclmap.load(
        shared_directory(
            "app-flawed",
            partial(fit_with_checks, curve=(time, flux, error), orbit={"sigma": {"epoch": 10 / 86400}}),
        )
        / "study.toml"
    )


def extract_numbers(text):
    """Return the unsigned numbers in `text`, except those inside names."""
    return set(re.findall(r"(?<![\w.])\d+(?:\.\d+)?", text))


async def test_compare_and_map_default_to_rejected_model(clean_results):
    scores = index_by("model", clean_results.table("scores"))
    async with open_app(clean_results.store) as driver:
        for keys in (["5"], ["6"], ["1", "b", "5"]):
            await driver.press(*keys)
            a, b = driver.model_pair
            assert scores[a]["recommended"] and not scores[b]["tied"] and scores[b]["n"] < scores[a]["n"]
        assert f"{a} − {b}" in driver.get_panel_text("pair")
        await driver.press("J")
        assert driver.model_pair[1] == a


async def test_export_defaults_to_compare_view_pair(clean_results, tmp_path, capsys):
    async with open_app(clean_results.store) as driver:
        await driver.press("5")
        a, b = driver.model_pair
    assert main(["export", str(clean_results.store), "tables", "-o", str(tmp_path / "tables")]) == 0
    assert f"Exporting {a}, compared with {b}." in capsys.readouterr().err


async def test_small_screen_shows_cautions_and_one_map(clean_results):
    async with open_app(clean_results.store) as driver:
        header = driver.screen_text.partition("╭")[0]
        cautions = clean_results.verdict().brief_cautions
        assert cautions and all(caution in header for caution in cautions)
        assert header.count("\n") <= 4
        assert driver.get_panel_text("smooth") and not driver.get_panel_text("map")
        await driver.press("j")
        assert driver.get_panel_text("map") and not driver.get_panel_text("smooth")
        assert len(driver.get_panel_text("curve").split("\n")[0]) >= 59


# Numbers that no panel prints: counts, fixed thresholds, the grid's extent and a shaded window's times.
UNPLOTTED_NUMBERS = (
    r"\d+ of \d+ points|Of \d+ weak.* can go|by 1 or more|1 SE|95%|(reaches lmax|chiefly|mask:).*"
)


@pytest.mark.parametrize(("fixture_name", "size"), [("clean_results", LARGE), ("flawed_results", SMALL)])
async def test_evidence_shows_numbers_in_message(fixture_name, size, request):
    async with open_app(request.getfixturevalue(fixture_name).store, size) as driver:
        checks = driver.app.session.overview.checks
        assert len(checks) == 13
        if fixture_name == "flawed_results":
            assert {checks[name]["verdict"] for name in ("outliers", "agreement", "robustness")} == {"look"}
        for name, check in checks.items():
            evidence_text = await driver.open_evidence(name)
            assert extract_numbers(re.sub(UNPLOTTED_NUMBERS, "", check["message"])) <= extract_numbers(
                evidence_text
            ), (check, evidence_text)
            # The Checks view, which holds the red-noise evidence, shows the message in a panel.
            has_message = name != "red-noise" and (
                size == LARGE or driver.app.screen.view.SHOWS_CHECK_MESSAGE
            )
            assert (f"{name}: " in driver.header_text) == has_message, name


async def test_grid_shows_positivity_cost(flawed_results):
    scores = [row for row in index_by("model", flawed_results.table("scores")).values() if row["lmax"] == 2]
    expected = [row["chi2"] - row["free_chi2"] for row in sorted(scores, key=lambda row: row["n"])]
    assert max(expected) > 1
    async with open_app(flawed_results.store, LARGE) as driver:
        await driver.press("2", *"vvvv")
        assert driver.get_row_numbers("other", "2") == pytest.approx(expected, abs=0.5001)


async def test_evidence_closes_when_selection_changes(flawed_results):
    async with open_app(flawed_results.store) as driver:
        for key in ("escape", "J", "6"):
            assert "fitted in other ways" in await driver.open_evidence("robustness")
            await driver.press(key)
            assert "robustness:" not in driver.screen_text and "quote the range" in driver.screen_text
        await driver.open_evidence("outliers")
        await driver.press("-")
        assert "v turns to it" in driver.notifications
        await driver.press("v")
        assert "Raw flux" in driver.screen_text and "Terms" in driver.screen_text


async def test_sampler_legend_fits_small_screen(clean_results):
    async with open_app(clean_results.store) as driver:
        await driver.open_evidence("sampling")
        driver.app.screen.view.select_row("s_corr")
        await driver.wait_until_idle()
        assert "┄ other sampler" in driver.get_panel_text("histogram")


async def test_check_message_closes_on_channel_change(spectrum_store):
    async with open_app(spectrum_store) as driver:
        await driver.open_evidence("outliers")
        assert "outliers: " in driver.screen_text
        await driver.press("]")
        assert "outliers: " not in driver.screen_text


async def test_goodness_evidence_shades_misfit_window(flare_store):
    async with open_app(flare_store) as driver:
        checks = driver.app.session.overview.checks
        evidence_text = await driver.open_evidence("goodness")
    assert "▁" in evidence_text
    assert extract_numbers(re.search("from .* off", checks["goodness"]["message"])[0]) <= extract_numbers(
        evidence_text
    )


async def test_timing_evidence_shades_shifted_eclipse(tmp_path):
    curve = simulate_light_curve(noise=2000e-6, shift=50 / 1440)
    results = eclmap.fit(write_study(tmp_path, curve, fit={"lmax": 1, "n": 1}), workers=1)
    check = index_by("name", results.table("checks"))["timing"]
    assert np.mean(json.loads(check["evidence"])["window"]) == pytest.approx(100 + 50 / 1440, abs=8 / 1440)
    async with open_app(results.store) as driver:
        evidence_text = await driver.open_evidence("timing")
    assert (
        "▁" in evidence_text
        and len(extract_numbers(check["message"]) & extract_numbers(evidence_text.partition("shaded")[2]))
        == 3
    )


def test_timing_evidence_slope_matches_shift(flawed_results):
    shift = json.loads(index_by("name", flawed_results.table("checks"))["timing"]["evidence"])["shift"]
    ppm = np.array(shift["ppm"])
    slope = np.array(shift["ppm_per_second"])
    assert shift["seconds"] > 2 * shift["sigma"]
    assert ppm @ slope / (slope @ slope) == pytest.approx(shift["seconds"], rel=0.1)


def test_report_prints_check_table_after_message(clean_results):
    lines = [line for line, _ in iter_report_lines(open_source(clean_results.store), with_checks=True)]
    depth = index_by("quantity", clean_results.table("summary", "smooth"))["depth"]
    index = lines.index("pass  agreement")
    assert "smooth, 95%" in lines[index + 2]
    low, high = map(float, re.match(r"depth +(\d+) to (\d+)", lines[index + 3]).groups())
    assert low < depth["low"] < depth["high"] < high


def test_default_exposure_is_not_marked_stated(clean_results):
    assert not index_by("term", clean_results.table("systematics"))["exposure"]["stated"]
