"""Chart data, compared with the store's tables and the true map."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from eclmap.geometry.harmonics import to_unit_vectors
from eclmap.maps.brightness import (
    compute_brightness_uncertainty,
    compute_cell_centers,
    compute_surface_matrix,
)
from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.compare import build_comparison_chart, build_cumulative_elpd_chart
from eclmap_tui.charts.light_curve import build_light_curve_chart
from eclmap_tui.charts.maps import build_map_image, build_profile_chart
from eclmap_tui.charts.primitives import DivergingDots, Dots, Intervals, Line, Span
from eclmap_tui.charts.steps import build_region_chart
from eclmap_tui.charts.timeline import PlotOptions
from tests.app.stores import write_store
from tests.support import HOTSPOT, ORBIT


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return open_source(write_store(tmp_path_factory.mktemp("charts"), visits=2))


@pytest.fixture(scope="module")
def results(source):
    return CachedResults(source.store)


@pytest.fixture
def selection(source):
    return replace(source.selection, channel=0, a="L2N5", b="L1N2")


def get_layers(chart, layer_type):
    return [layer for layer in chart.layers if isinstance(layer, layer_type)]


def select_finite(values):
    return values[np.isfinite(values)]


@pytest.mark.slow
def test_light_curve_matches_points_table(results, selection):
    points = results.get_rows(selection, "points", model="L2N5")
    column = {name: np.array([row[name] for row in points]) for name in points[0]}
    raw, detrended = (
        build_light_curve_chart(results, selection, PlotOptions(systematics=systematics))
        for systematics in (True, False)
    )
    assert get_layers(raw, Dots)[0].y == approx(1e6 * (column["flux"] - 1))
    assert get_layers(raw.lower_panel, Dots)[0].y == approx(1e6 * column["residual"], abs=1e-6)
    assert select_finite(get_layers(detrended, Line)[0].y) == approx(1e6 * column["planet"])
    assert get_layers(detrended.lower_panel, Dots)[0].y == approx(
        1e6 * column["residual"] / column["systematics"], abs=1e-6
    )
    assert {span.label for span in get_layers(detrended, Span)} == {"ingress", "egress"}
    for span in get_layers(detrended, Span):
        inside = (span.start < column["hours"]) & (column["hours"] < span.end)
        assert (inside == (column["region"] == span.label)).all()


@pytest.mark.slow
def test_pointwise_comparison_sums_to_pair_table(results, selection):
    pair = {row["region"]: row["delta_elpd"] for row in results.get_rows(selection, "pair")}
    assert get_layers(build_cumulative_elpd_chart(results, selection, PlotOptions()), Line)[0].y[
        -1
    ] == approx(pair["all"])
    single_visit = replace(selection, visit=1)
    (row,) = results.get_rows(single_visit, "pair", region="all")
    (line,) = get_layers(build_cumulative_elpd_chart(results, single_visit, PlotOptions()), Line)
    assert (len(line.y), line.y[-1]) == (row["points"], approx(row["delta_elpd"]))
    chart = build_comparison_chart(results, selection, PlotOptions("egress"))
    (dots,) = get_layers(chart, DivergingDots)
    span = get_layers(chart, Span)[1]
    assert dots.value[(span.start < dots.x) & (dots.x < span.end)].sum() == approx(pair["egress"])


def test_region_chart_differences_match_steps_table(results, selection):
    steps = results.get_rows(replace(selection, region="ingress"), "steps", lmax=2, n=(2, 3, 4, 5))
    line = get_layers(build_region_chart(results, selection, "ingress"), Line)[-1]
    assert np.diff(line.y) == approx([row["delta_elpd"] for row in steps])


def test_map_reproduces_depth_and_hotspot_longitude(results, selection):
    image = build_map_image(results, selection, "L2N5", kelvin=False)
    lat = compute_cell_centers(2)[0]
    lon = np.linspace(*image.longitudes, 2 * image.values.shape[1] + 1)[1::2]
    tilt = np.radians(90 - ORBIT["inc"])
    foreshortening = (to_unit_vectors(lat[:, None], lon) @ [0, np.sin(tilt), np.cos(tilt)]).clip(0)
    weights = foreshortening * np.cos(np.radians(lat))[:, None]
    (depth,) = results.get_rows(selection, "summary", model="L2N5", quantity="depth")
    assert np.average(image.values, weights=weights) == approx(depth["median"], rel=2e-3)
    assert lon[image.values.max(axis=0).argmax()] == approx(HOTSPOT.lon, abs=8)
    assert -150 < image.longitudes[0] < -120


def test_profile_peaks_at_offset_and_lies_within_band(results, selection):
    (offset,) = results.get_rows(selection, "summary", model="L2N5", quantity="offset")
    chart = build_profile_chart(results, selection, kelvin=False)
    line = get_layers(chart, Line)[-1]
    band = get_layers(chart, Intervals)[-1]
    assert line.x[np.nanargmax(line.y)] == approx(offset["median"], abs=2.5)
    assert (select_finite(line.y - band.low) > 0).all() and (select_finite(band.high - line.y) > 0).all()


def test_uniform_map_uncertainty_equals_coefficient_std():
    draws = np.random.default_rng(0).normal(1e-3, 2e-5, (20000, 1))
    visible_mask = np.arange(48) > 5
    uncertainty = compute_brightness_uncertainty(
        compute_surface_matrix(np.eye(1), 1), draws, visible_mask, None
    )
    assert np.isnan(uncertainty[:, :6]).all() and uncertainty[:, 6:] == approx(20, rel=0.03)
