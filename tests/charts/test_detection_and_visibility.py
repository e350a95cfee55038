"""The data of the detection chart, and the visibility weights of a map's cells."""

from dataclasses import replace

import numpy as np
import pytest

from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.detection import build_detection_chart, compute_weighted_bins
from eclmap_tui.charts.maps import build_map_image
from eclmap_tui.charts.visibility import compute_visibility


@pytest.fixture
def channel_results(fitted_without_inference_once):
    """The cached results of `fitted_without_inference_once`, and the selection of its only channel."""
    source = open_source(fitted_without_inference_once)
    return CachedResults(source.store), replace(source.selection, channel=0)


def test_bins_are_weighted_by_inverse_variance():
    actual = compute_weighted_bins(np.array([0.0, 1, 9]), np.array([1.0, 6, 7]), np.array([1.0, 2, 3]), 3)
    np.testing.assert_allclose(actual, [[0.2, 9], [2, 7], [1.25**-0.5, 3]])


def test_binned_residuals_match_the_map_prediction_better_than_zero(channel_results):
    map_chi2 = zero_chi2 = 0
    for zoom in ("ingress", "egress"):
        *_, line, bars, dots = build_detection_chart(*channel_results, zoom).layers
        sigma = (bars.high - bars.low) / 2
        map_chi2 += np.mean(((dots.y - np.interp(dots.x, line.x, line.y)) / sigma) ** 2) / 2
        zero_chi2 += np.mean((dots.y / sigma) ** 2) / 2
    assert 0.4 < map_chi2 < 1.6 and zero_chi2 > 1.5 * map_chi2


def test_eastern_longitudes_are_visible_before_eclipse(channel_results, monkeypatch):
    cached, selection = channel_results
    image = replace(build_map_image(cached, selection, "smooth", False), longitudes=(-180, 180))
    quarter_period_hours = 6 * cached.get_orbit(selection).period
    curve = {
        "hours": np.array([-quarter_period_hours]),
        "used": np.array([True]),
        "region": np.array(["pre"]),
    }
    monkeypatch.setattr(cached, "get_curve", lambda _: curve)
    visibility = compute_visibility(cached, selection, replace(image, values=np.zeros((3, 6))))
    np.testing.assert_allclose(visibility, np.outer([0.5, 1, 0.5], [0, 0, 0, 0.5, 1, 0.5]), atol=1e-9)
