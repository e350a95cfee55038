"""The views display the store's values, and the keys navigate among them."""

import json
import re

import numpy as np
import pytest
from pytest import approx
from textual.actions import parse as parse_action
from textual.app import App

import eclmap
from eclmap.results.quantities import format_delta
from eclmap_tui.app.keys import filter_documented_bindings
from eclmap_tui.app.model_actions import ModelActions
from eclmap_tui.app.study_edits import StudyEditor
from eclmap_tui.app.views import VIEWS
from eclmap_tui.app.workbench import Workbench
from tests.app.driver import LARGE, open_app, query_store
from tests.app.stores import MODELS, OUTLIER_INDEX, write_store
from tests.support import simulate_light_curve, write_study


def match_rounded(*values, decimals=1):
    return approx(values, abs=0.5001 * 10**-decimals)


def compute_difference(store, a, b, where="true"):
    """Return Δelpd of `a` against `b`, its SE and their ratio, from the points that match `where`."""
    first, second = (
        np.array(
            [row["elpd"] for row in query_store(store, f"FROM points WHERE model = '{name}' AND {where}")]
        )
        for name in (a, b)
    )
    delta = (first - second).sum()
    error = np.sqrt(len(first) * (first - second).var(ddof=1))
    return delta, error, delta / error


@pytest.mark.slow
async def test_ranking_compares_with_pinned_model(store):
    scores = {row["model"]: row for row in query_store(store, "FROM scores")}
    best, recommended = (next(name for name in scores if scores[name][x]) for x in ("best", "recommended"))
    async with open_app(store, LARGE) as driver:
        assert driver.model_pair == (recommended, best)
        tied = [name for name, row in scores.items() if row["tied"] and row["in_grid"]]
        assert f"Recommended {recommended}, of {len(tied)} tied for best." in driver.screen_text
        assert f"the simplest of {len(tied)} tied for best: " in driver.app.session.overview.verdict.choice
        row = scores["L1N1"]
        assert driver.get_row_numbers("ranking", "L1N1")[:4] == match_rounded(
            *compute_difference(store, "L1N1", best), row["delta_bic"]
        )

        names = list(scores)
        pinned_index = 3 if names[3] == "smooth" else 2  # A, in the next row, needs its own map panel
        await driver.press("g", *"j" * pinned_index, "b", "down")
        assert driver.model_pair == (names[pinned_index + 1], names[pinned_index])
        assert driver.get_row_numbers("ranking", "L1N1")[:3] == match_rounded(
            *compute_difference(store, "L1N1", names[pinned_index])
        )
        assert f"{driver.model_pair[0]} ·" in driver.get_panel_text("curve")
        assert f"{driver.model_pair[0]} ·" in driver.get_panel_text("map")

        await driver.press("s", "home")
        assert scores[driver.model_pair[0]]["bic_choice"]
        await driver.submit_prompt("/", "l1 -n2")
        assert re.findall(r"L\dN\d", driver.get_panel_text("ranking").split("\n", 1)[1]) == sorted(
            ["L1N1", "L1N3"], key=lambda name: scores[name]["bic"]
        )

        await driver.press("w")
        (point,) = query_store(
            store, f"FROM points WHERE model = '{driver.model_pair[0]}' AND point = {OUTLIER_INDEX}"
        )
        assert (
            f"{point['time']:.5f} total, {point['residual'] / point['flux_err']:+.1f}σ"
            in driver.get_panel_text("curve")
        )


async def test_grid_steps_and_regions_match_store(store):
    lmax2_rows = [row for row in query_store(store, "FROM scores ORDER BY n") if row["lmax"] == 2]
    async with open_app(store, LARGE) as driver:
        await driver.press("2", *"hhhhkkk", "j", "l", "right")
        assert driver.model_pair[0] == "L2N3"
        assert driver.get_row_numbers("elpd", "2")[1:] == match_rounded(
            *(row["delta_elpd"] for row in lmax2_rows[1:])
        )
        await driver.press(*"vv")
        assert driver.get_row_numbers("other", "2") == match_rounded(*(row["p_loo"] for row in lmax2_rows))

        await driver.press("1")
        assert re.search(r"▸ +L2N3", driver.get_panel_text("ranking"))
        await driver.press("3")
        assert driver.get_row_numbers("ranked", "L2N3") == match_rounded(
            *compute_difference(store, "L2N3", "L2N2")
        )
        await driver.press("l", "l")
        assert driver.get_row_numbers("ranked", "L2N3") == match_rounded(
            *compute_difference(store, "L2N3", "L2N2", "region = 'ingress'")
        )
        for row in query_store(store, "FROM steps", region="ingress"):
            assert (
                bool(re.search(rf"[ ▸]{row['model']} +[+−0].*weak", driver.get_panel_text("ranked")))
                == row["weak"]
            )

        await driver.press("4")
        b = driver.model_pair[1]
        assert driver.get_row_numbers("ranked", "L2N3") == match_rounded(
            *compute_difference(store, "L2N3", b, "region = 'ingress'")
        )
        await driver.press("r", "r", "l", "+", "H")
        start, end = map(float, re.search(r"window (\S+) to (\S+)", driver.get_panel_text("curve")).groups())
        window_condition = f"time BETWEEN {start - 1e-5} AND {end + 1e-5}"
        assert {row["region"] for row in query_store(store, f"FROM data WHERE {window_condition}")} == {
            "egress",
            "post",
        }
        assert driver.get_row_numbers("ranked", "L2N3") == match_rounded(
            *compute_difference(store, "L2N3", b, window_condition)
        )


async def test_compare_map_and_posterior_match_store(store):
    summary = {(row["model"], row["quantity"]): row for row in query_store(store, "FROM summary")}
    async with open_app(store) as driver:
        await driver.submit_prompt("f", "l2n3")
        await driver.press("5", "p")
        assert driver.model_pair == ("L2N3", "L2N2")
        total = compute_difference(store, "L2N3", "L2N2")
        assert driver.get_row_numbers("pair", "all") == match_rounded(*total)
        assert driver.get_row_numbers("pair", "egress") == match_rounded(
            *compute_difference(store, "L2N3", "L2N2", "region = 'egress'")
        )
        assert f"ends at {total[0]:+.1f}" in driver.get_panel_text("sum").replace("−", "-")
        await driver.press("j", "j")
        point = query_store(store, "FROM drivers", a="L2N3", b="L2N2")[1]
        assert f"{point['time']:.5f}: Δ {point['delta_elpd']:+.2f}" in driver.get_panel_text("whole").replace(
            "−", "-"
        )
        await driver.press(">", "B")
        assert driver.model_pair == ("L2N3", "L2N4")

        await driver.press("6")
        a, b = (summary[model, "hemisphere_offset"] for model in driver.model_pair)
        smooth = summary["smooth", "hemisphere_offset"]
        quoted = [smooth["median"], a["range_low"], a["range_high"], smooth["low95"], smooth["high95"]]
        assert driver.get_row_numbers("summary", "hemisphere offset,") == match_rounded(
            *quoted, a["median"], b["median"]
        )
        await driver.press("t")
        scales = [
            re.search(r"(\d+) ▀+ (\d+) K", driver.get_panel_text(name)).groups()
            for name in ("smooth", "a", "b")
        ]
        assert scales[0] == scales[1] == scales[2]
        assert int(scales[0][0]) < summary["L2N3", "dayside_temperature"]["median"] < int(scales[0][1])
        await driver.press("h")
        assert driver.get_row_numbers("spread", "range")[:2] == match_rounded(a["range_low"], a["range_high"])

        await driver.pilot.resize_terminal(*LARGE)
        await driver.press("8", "j")
        values = [
            1e6 * summary[model, "c2"][name]
            for model in driver.model_pair
            for name in ("median", "low", "high")
        ]
        assert driver.get_row_numbers("parameters", "c2") == match_rounded(*values[:4], decimals=0)
        assert "c2 (ppm)" in driver.get_panel_text("histogram")


async def test_header_lists_flagged_checks_and_evidence_reports_unfitted_model(store):
    async with open_app(store) as driver:
        assert "Map not significant" in driver.screen_text

        flagged_checks = query_store(store, "FROM checks WHERE verdict = 'look' AND name != 'map-signal'")
        assert (
            f"Look at {', '.join(row['name'] for row in flagged_checks)}." in driver.header_text
            and len(flagged_checks) == 2
        )

        check = driver.app.session.overview.checks["ties"]
        check["evidence"] = json.dumps(json.loads(check["evidence"]) | {"a": "L2N3-E2"})
        await driver.open_evidence("ties")
        assert "L2N3-E2 is not fitted" in driver.screen_text
        assert "without its study" in driver.notifications


@pytest.mark.slow
async def test_pending_check_has_no_evidence(faint_results):
    async with open_app(faint_results.store) as driver:
        await driver.open_evidence("robustness")
        assert "has not been run" in driver.notifications


async def test_check_with_window_moves_cursor_into_window(spectrum_store):
    (check,) = query_store(spectrum_store, "FROM checks WHERE name = 'ties'", channel=0)
    evidence = json.loads(check["evidence"])
    async with open_app(spectrum_store) as driver:
        await driver.open_evidence("ties")
        assert driver.model_pair == (evidence["a"], evidence["b"])
        cursor_time = float(re.search(r"(\d+\.\d+): Δ", driver.get_panel_text("whole"))[1])
        assert cursor_time == approx(np.mean(evidence["window"]), abs=1e-3)


@pytest.mark.slow
async def test_channel_and_visit_keys_filter_views(spectrum_store):
    rows = query_store(spectrum_store, "FROM spectrum")
    async with open_app(spectrum_store, LARGE) as driver:
        await driver.press("]", "]", "]", "[")
        assert "channel 1 · 4.5 µm" in driver.screen_text
        await driver.submit_prompt("f", "L2N3")
        (depth,) = query_store(
            spectrum_store, "FROM summary WHERE model = 'L2N3' AND quantity = 'depth'", channel=1
        )
        assert f"own depth {depth['median']:.0f} ppm" in driver.get_panel_text("map")

        assert "from mid-eclipse" in driver.get_panel_text("curve")
        await driver.press("F", "d")
        assert "from the first mid-eclipse" in driver.get_panel_text("curve")
        assert "flux − 1" in driver.get_panel_text("curve")
        await driver.press("3", "V", "V")
        expected = compute_difference(spectrum_store, "L2N3", "L2N2", "visit = 1 AND channel = 1")
        assert driver.get_row_numbers("ranked", "L2N3") == match_rounded(*expected)
        await driver.press("5", "p")
        assert "visit 1" in driver.get_panel_text("sum")
        assert f"ends at {format_delta(expected[0])}" in driver.get_panel_text("sum")

        await driver.press("0", "j")
        assert "channel 2" in driver.screen_text
        assert driver.get_row_numbers("list", "5.500")[0] == round(rows[2]["depth"])
        expected_offsets = [rows[2][f"hemisphere_offset{part}"] for part in ("", "_range_low", "_range_high")]
        assert driver.get_row_numbers("list", "5.500")[4:7] == match_rounded(*expected_offsets)


@pytest.mark.slow
async def test_unfitted_channel_is_labelled_not_fitted(tmp_path):
    time, flux, _ = simulate_light_curve()
    study = write_study(tmp_path, visit={"file": "curves.npz"})
    np.savez(tmp_path / "curves.npz", time=time, flux=np.column_stack([flux, np.nan * flux]))
    async with open_app(eclmap.fit(study, models="smooth", workers=1).store, LARGE) as driver:
        await driver.press("0")
        assert re.search(r" 1 +not fitted", driver.get_panel_text("list"))
        assert "not fitted in 1 of 2" in driver.screen_text
        assert "not measured" not in driver.get_panel_text("list")


@pytest.mark.slow
async def test_channels_view_pages_show_zones_and_maps(spectrum_store, tmp_path):
    store = write_store(tmp_path, channels=3, models=[])
    async with open_app(store) as driver:
        await driver.press("0", "v")
        assert "no zones yet" in driver.screen_text
    async with open_app(spectrum_store) as driver:
        await driver.press("0", "v")
        assert "3 zones differ in brightness" in driver.screen_text
        assert all(2 * digit in driver.get_panel_text("cells") for digit in "012")
        await driver.press("t")
        assert "temperature" in driver.get_panel_text("zone-spectra")
        await driver.press("v")
        assert all(f"{wavelength}00 µm" in driver.get_panel_text("maps") for wavelength in (3.5, 4.5, 5.5))


INCOMPLETE_STORES = {
    "empty": ({"models": []}, "0/17 fitted", "No model is fitted yet"),
    "half": ({"models": MODELS[:8]}, "8/17 fitted", "so far"),
    "failed": (
        {"model_statuses": {"L2N3": ("failed", "[b]Out of memory"), "L2N4": ("degenerate", "E4 is unseen.")}},
        "16/17 fitted, 1 failed",
        "Recommended",
    ),
}


@pytest.mark.parametrize("state", INCOMPLETE_STORES)
@pytest.mark.slow
async def test_all_views_render_incomplete_store(state, tmp_path):
    options, expected_count, expected_text = INCOMPLETE_STORES[state]
    async with open_app(write_store(tmp_path / "study", name="[red]Test\x1b b", **options)) as driver:
        assert (
            expected_count in driver.screen_text
            and expected_text in driver.screen_text
            and "[red]Test  b" in driver.screen_text
        )
        assert re.search("[⠁-⣿]{8}", driver.get_panel_text("curve"))
        if state == "failed":
            await driver.submit_prompt("f", "L2N3")
            assert re.search(r"L2N3 failed\.[\s│]+\[b\]Out of memory", driver.get_panel_text("map"))
            assert re.search(r"L2N3 +failed", driver.get_panel_text("ranking"))
            await driver.press("2")
            assert re.search(r"failed +degen\.", driver.get_panel_text("elpd"))
        for view in list(VIEWS.values())[:-1]:
            await driver.press(view.KEY, *"ljzv")
            driver.assert_view_rendered(view)
        assert expected_count in driver.screen_text


async def test_resize_and_theme_preserve_screen_text(store):
    async with open_app(store) as driver:
        await driver.press("6")
        before = driver.screen_text
        for size in ((200, 60), (20, 6), (80, 24)):
            await driver.pilot.resize_terminal(*size)
            await driver.wait_until_idle()
            assert ("Spread over" in driver.screen_text) == (size == (200, 60))
        await driver.press("T")
        assert driver.screen_text == before and not driver.app.current_theme.dark


@pytest.mark.slow
async def test_help_and_palette_list_every_key(store):
    async with open_app(store, (120, 90)) as driver:
        await driver.press("5", "?")
        descriptions = [
            binding.tooltip
            for binding in filter_documented_bindings([*VIEWS["compare"].BINDINGS, *Workbench.BINDINGS])
        ]
        assert all(meaning in driver.screen_text for meaning in descriptions)
        await driver.press("escape")
        assert set(descriptions) <= {
            command.title for command in driver.app.get_system_commands(driver.app.screen)
        }
        await driver.submit_prompt("f", "L2N3")
        await driver.press("ctrl+p")
        await driver.press(*"with its N")
        await driver.wait_until(
            lambda: "Compare A with its N − 1" in driver.screen_text and "Quit" not in driver.screen_text
        )
        await driver.press("enter")
        await driver.wait_until(lambda: "B L2N2" in driver.screen_text)
        await driver.press("i")
        assert "the orbit, within a catalogue's" in driver.screen_text


def test_no_view_binds_a_key_twice():
    for view in VIEWS.values():
        keys = [
            name
            for binding in filter_documented_bindings([*view.BINDINGS, *Workbench.BINDINGS])
            for name in binding.key.split(",")
        ]
        assert len(keys) == len(set(keys)), view.NAME


@pytest.mark.parametrize("owner", [Workbench, *VIEWS.values()])
def test_every_binding_names_an_existing_action(owner):
    for binding in filter_documented_bindings(owner.BINDINGS):
        namespace, name, arguments = parse_action(binding.action)
        assert hasattr({"app": App, "screen": Workbench, "": owner}[namespace], f"action_{name}"), (
            binding.action
        )
        if controller := {"run_model_action": ModelActions, "edit_study": StudyEditor}.get(name):
            assert hasattr(controller, arguments[0]), binding.action
