"""The charts of the raw flux, against the store's tables."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Annotation, Dots, Line, Span
from eclmap_tui.charts.raw import build_raw_chart
from eclmap_tui.figures import evidence
from tests.app.stores import write_store
from tests.charts.test_chart_data import get_layers, select_finite
from tests.results.term_rows import make_transient_rows


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return open_source(write_store(tmp_path_factory.mktemp("raw"), visits=2))


@pytest.mark.parametrize("visit", [None, 1])
def test_raw_chart_matches_points_table(source, visit):
    results = CachedResults(source.store)
    selection = replace(source.selection, channel=0, a="L2N5", visit=visit)
    points = results.get_rows(
        selection, "points", model="smooth" if results.has_smooth(selection) else "L2N5"
    )
    column = {name: np.array([row[name] for row in points]) for name in points[0]}
    chart = build_raw_chart(results, selection)
    model, systematics = get_layers(chart, Line)
    assert get_layers(chart, Dots)[0].y == approx(1e6 * (column["flux"] - 1))
    assert select_finite(model.y) == approx(1e6 * (column["model_flux"] - 1))
    assert select_finite(systematics.y) == approx(1e6 * (column["systematics"] - 1))
    assert get_layers(chart.lower_panel, Dots)[0].y == approx(1e6 * column["residual"], abs=1e-6)


def test_figure_legend_includes_labels_from_later_visits(source, monkeypatch):
    results = CachedResults(source.store)
    selection = replace(source.selection, channel=0)
    curve = results.get_curve(selection)
    curve.columns["masked"] = curve["point"] == curve["point"][-1]
    monkeypatch.setattr(results, "get_clipped_points", lambda _: {"point": curve["point"][-2:-1]})
    (legend,) = evidence.plot_raw_flux(results, selection).legends
    assert sorted(text.get_text() for text in legend.texts) == ["clipped", "masked", "model", "systematics"]


@pytest.fixture
def transient_case(source, monkeypatch):
    """The results and selection of visit 1, its times and x values, and a list of rows of `systematics`."""
    results = CachedResults(source.store)
    selection = replace(source.selection, channel=0)
    curve = results.get_curve(selection)
    rows = []
    get_rows = results.get_rows
    monkeypatch.setattr(
        results,
        "get_rows",
        lambda selection, table, **filters: (
            rows if table == "systematics" else get_rows(selection, table, **filters)
        ),
    )
    time, hours = (curve[name][curve["visit"] == 1] for name in ("time", "elapsed"))
    return results, replace(selection, visit=1), time, hours, rows


def test_probable_and_selected_transients_are_labeled_at_their_points(transient_case):
    results, selection, time, hours, rows = transient_case
    minutes = 1440 * (time[1] - time[0])
    rows += make_transient_rows("flare1", time[20], 9.5 * minutes, visit=1)
    rows += make_transient_rows("dip1", time[0] - 1, 1440 + 4.5 * minutes, visit=1)
    rows += make_transient_rows("flare2", time[-9], 2.5 * minutes, visit=1, probability=0.2)
    marks = {
        layer.label: (layer.start, layer.end, layer.row)
        for layer in get_layers(build_raw_chart(results, selection), Annotation)
    }
    assert marks == {"dip1": (hours[0], hours[4], 0), "flare1": (hours[20], hours[29], 1)}
    chart = build_raw_chart(results, selection, selected_term=(1, "flare2_time"))
    assert Span(hours[-9], hours[-7], "cursor") in get_layers(chart, Span)
    assert get_layers(chart, Annotation)[-1].label == "flare2"
    figure = evidence.plot_raw_flux(results, selection)
    assert [text.get_text() for axes in figure.axes for text in axes.texts] == ["dip1", "flare1"]


def test_many_transients_get_one_symbol_each(transient_case):
    results, selection, time, hours, rows = transient_case
    for number, start in enumerate(time[::4], 1):
        rows += make_transient_rows(f"flare{number}", start, 0.1, visit=1, is_excluded=True)
    chart = build_raw_chart(results, selection)
    assert not get_layers(chart, Annotation)
    assert get_layers(chart, Dots)[-1].x == approx(hours[::4])
