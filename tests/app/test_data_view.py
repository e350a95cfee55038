"""The Data view: its content, its edits of the study, and data that the fit rejects."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from eclmap.results.source import open_source
from eclmap.study.load import load_study
from eclmap_tui.app.views.data_tables import build_budget_table, build_terms_table
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Line
from eclmap_tui.charts.raw import build_raw_chart
from tests.app.driver import LARGE, open_app, query_store
from tests.results.term_rows import make_row, make_transient_rows
from tests.support import simulate_light_curve, write_study

OMITTED_TERMS = ("cubic",)  # absent from `make_terms_table`, as if the study forbade them
SMALL_FIT = {"lmax": 1, "n": 1, "draws": 400}


@pytest.mark.slow
async def test_forbid_term_refits_and_undo_restores_study(tmp_path):
    time, flux, error = simulate_light_curve()
    flux = flux * (1 + 2e-3 * np.exp(-(time - time[0]) / 0.02))
    study = write_study(tmp_path / "study", (time, flux, error), fit=SMALL_FIT)
    study.write_text(original := "# Comment.\n" + study.read_text())
    async with open_app(study, LARGE) as driver:

        async def wait_for_terms(pattern):
            await driver.wait_until(lambda: re.search(pattern, driver.get_panel_text("terms")))
            await driver.wait_for_fit()

        await driver.press("D")
        await wait_for_terms(r"ramp .* ppm +100%")
        assert "ramp" not in driver.screen_text.partition("\n")[0]
        (noise,) = query_store(study, "FROM systematics WHERE term = 'white_noise'")
        expected = noise["median"], (noise["high"] - noise["low"]) / 2
        assert driver.get_row_numbers("terms", "white_noise") == approx(expected, abs=0.51)
        (depth,) = query_store(study, "FROM budget WHERE known = 'nothing' AND quantity = 'depth'")
        assert driver.get_row_numbers("budget", "nothing")[0] == approx(depth["half_width"], abs=0.51)
        assert "a_rs" in driver.get_panel_text("orbit") and "systematics" in driver.get_panel_text("raw")

        await driver.press(*"jjjj")
        assert "▸ramp_time" in driver.get_panel_text("terms")
        assert re.search("jumps +none", driver.get_panel_text("terms"))
        await driver.press("-")
        await wait_for_terms("▸ramp +forbidden")
        assert load_study(study).visits[0].ramp is False and study.read_text().startswith("# Comment.")
        await driver.press("G", "k", "k", "-")
        await wait_for_terms("▸ellipsoidal +forbidden")
        edited_text = study.read_text()
        study.write_text(edited_text + "# Later.\n")
        await driver.press("u")
        assert "nothing was undone" in driver.notifications
        study.write_text(edited_text)
        await driver.press("u", "u")
        await wait_for_terms(r"ramp .* ppm +100%")
        assert study.read_text() == original

        await driver.submit_prompt("W", "12 5")
        assert "rising" in driver.screen_text and study.read_text() == original
        await driver.press("ctrl+u", *"5 12", "enter")
        await driver.submit_prompt("S", "6000")
        assert (load_study(study).visits[0].band, load_study(study).star.teff) == ((5, 12), 6000)


@pytest.mark.slow
async def test_rejected_data_are_shown_until_study_is_corrected(tmp_path):
    time, flux, error = simulate_light_curve()
    study = write_study(tmp_path / "study", (time, flux, error), fit=SMALL_FIT)
    valid_text = study.read_text()
    epoch = load_study(study).orbit.epoch
    study.write_text(valid_text.replace(repr(epoch), repr(epoch + 1 / 24)))
    async with open_app(study, prefetch=True) as driver:
        session = driver.app.session
        await driver.wait_until(lambda: "expected eclipse" in driver.screen_text and session.is_data_rejected)
        assert driver.app.screen.view.NAME == "Data" and "earlier" in driver.screen_text
        assert not study.with_suffix(".duckdb").exists()
        chart = build_raw_chart(session.results, session.selection)
        (bar,) = [layer for layer in chart.layers if isinstance(layer, Line)]
        assert np.nanmean(bar.x) == approx(0, abs=0.01)

        study.write_text(valid_text)
        await driver.wait_until(lambda: "Terms" in driver.screen_text)
        assert not session.is_data_rejected and session.source.store.path == study.with_suffix(".duckdb")


async def test_data_view_opens_store_without_study(store):
    async with open_app(store) as driver:
        for word in ("ramp", "baseline"):
            (command,) = [entry for entry in driver.app.screen.iter_commands() if word in entry.title]
            assert command.help == "D"
        await driver.press("D")
        assert "Raw flux" in driver.screen_text
        await driver.press("v")
        assert "β = " in driver.get_panel_text("noise") and "Raw flux" not in driver.screen_text
        await driver.press("S")
        assert "nothing can be stated" in driver.notifications


async def test_point_cursor_stays_in_selected_visit(spectrum_store):
    async with open_app(spectrum_store) as driver:
        assert "0Chan." in driver.screen_text
        await driver.press("D", "V", "V", "l")
        (row,) = query_store(
            spectrum_store,
            f"FROM data WHERE point = {driver.app.session.choice.plot_options.point}",
            channel=0,
        )
        assert row["visit"] == 1
        assert "Visit 1" in driver.get_panel_text("raw")
        assert f"{row['time']:.5f}" in driver.screen_text

        # A transit-only visit has terms too, although it is not among the channel's visits.
        await driver.press("V")
        driver.app.screen.view.select_row((2, "limb_u1"))
        assert driver.app.screen.view._get_cursor_term() == (2, "limb_u1")


@pytest.fixture
def make_terms_table(spectrum_store, monkeypatch):
    """A function that builds the terms table of two visits, with extra terms and each visit's `key`."""
    source = open_source(spectrum_store)
    results = CachedResults(source.store)
    selection = replace(source.selection, channel=0)
    rows = [row for row in results.get_rows(selection, "systematics") if row["term"] not in OMITTED_TERMS]

    def build_table(*extra_terms, values=(None, None), key="jumps", extra_rows=(), fit=None):
        template = rows[0] | {"stated": False, "probability": 0.17}
        extra_rows = [
            *extra_rows,
            *(template | {"visit": visit, "term": term} for visit, term in extra_terms),
        ]
        record = SimpleNamespace(settings={"visits": [{key: entry} for entry in values], "fit": fit or {}})
        monkeypatch.setattr(results, "get_rows", lambda *_: rows + extra_rows)
        monkeypatch.setattr(results, "get_run_record", lambda _: record)
        return build_terms_table(results, selection, None)

    return build_table


@pytest.mark.parametrize(
    ("jumps", "expected"), [([[], None], ["forbidden", "none"]), ([[]], ["forbidden", "forbidden"])]
)
def test_forbidden_jumps_differ_from_undetected_jumps(make_terms_table, jumps, expected):
    assert [make_terms_table(values=jumps).rows[visit, "jumps"][1][0] for visit in (0, 1)] == expected


@pytest.mark.parametrize(("key", "values"), [("transients", [[], True]), ("detector", ["none", None])])
def test_forbidden_transients_and_detector_have_a_row(make_terms_table, key, values):
    rows = make_terms_table(values=values, key=key).rows
    assert [rows[visit, key][1][0] for visit in (0, 1)] == ["forbidden", "none"]


def test_absent_noise_scatter_and_dilution_have_a_row(make_terms_table):
    rows = make_terms_table(values=[[0.15], [0.15]], key="dilution", fit={"variable_time": False}).rows
    assert [cell[0] for cell in rows[None, "dilution"][1:]] == ["0.15", "stated"]
    assert {
        (0, "matern_noise"),
        (1, "oscillation"),
        (None, "depth_scatter"),
        (None, "time_scatter"),
    } <= rows.keys()


def test_stated_detector_shows_the_probability_of_each_term(make_terms_table):
    rows = make_terms_table(extra_rows=[make_row("glint", probability=0.17, stated=True)]).rows
    assert [cell[0] for cell in rows[0, "detector"][1:]] == ["cheops", "stated"]
    assert rows[0, "glint"][2][0] == "17%"


def test_many_excluded_transients_are_counted_in_one_row(make_terms_table):
    extra_rows = [make_row("clipped", 1, "points"), *make_transient_rows("dip1", 0.5, 60)]
    for number in range(1, 301):
        extra_rows += make_transient_rows(f"flare{number}", number, 10, is_excluded=True)
    rows = make_terms_table(extra_rows=extra_rows).rows
    assert [rows[0, term][1][0] for term in ("transients", "clipped")] == ["300 left out", "1 point"]
    assert (0, "dip1") in rows and not any(term.startswith("flare") for _, term in rows)


def test_time_loses_its_interval_in_a_narrow_column(make_terms_table):
    render_time = make_terms_table(extra_rows=make_transient_rows("dip1", 60000.5, 60)).rows[0, "dip1_time"][
        1
    ]
    assert [render_time(width)[0] for width in (22, 15)] == ["60000.500±0.010 d", "60000.50000 d"]


def test_budget_lists_the_groups_that_narrow_a_range_most_first():
    widths = {"nothing": (30, 8), "star": (29, None), "orbit": (28, 4), "transients": (10, 7)}
    rows = [
        {"known": group, "quantity": quantity, "half_width": width}
        for group, pair in widths.items()
        for quantity, width in zip(("depth", "offset"), pair, strict=True)
    ]
    results = SimpleNamespace(get_rows=lambda *_: rows, has_acceptable_fit=lambda _: True)
    assert list(build_budget_table(results, None).rows) == ["nothing", "transients", "orbit", "star"]


def test_shared_terms_show_probability_and_transit_lists_no_forbidden_terms(make_terms_table):
    rows = make_terms_table((None, "common_slope"), (None, "ellipsoidal"), (2, "limb_u1")).rows
    assert [rows[None, term][2][0] for term in ("common_slope", "ellipsoidal")] == ["17%", ""]
    assert [term for visit, term in rows if visit == 2] == ["limb_u1"]


def test_cursor_falls_back_to_related_term(make_terms_table):
    table = make_terms_table((0, "jump1"))
    assert table.rows[1, "cubic"][1][0] == "forbidden"
    missing_keys = [(0, "jump2"), (0, "jumps"), (1, "jump1_time"), (1, "by_x"), (None, "beaming")]
    expected = [(0, "jump1"), (0, "jump1"), (1, "jumps"), (1, "regressors"), (None, "ellipsoidal")]
    assert list(map(table.get_fallback_key, missing_keys)) == expected
