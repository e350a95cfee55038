"""Pointwise comparison of models A and B (figures 7 and 8 of the paper)."""

from dataclasses import replace

import numpy as np

from eclmap.results.quantities import format_delta, format_number
from eclmap.store.selection import Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.light_curve import build_cursor_layers, compute_fluxes
from eclmap_tui.charts.primitives import Axis, Chart, DivergingDots, Layer, Line, NoDataError, Rule
from eclmap_tui.charts.scales import compute_padded_limits, compute_symmetric_limits
from eclmap_tui.charts.timeline import PlotOptions, load_timeline


def require_pair(results: CachedResults, selection: Selection) -> None:
    """Raise NoDataError unless A and B of `selection` are different models and both have scores."""
    for model in (selection.a, selection.b):
        results.get_points(selection, model)
    if selection.a == selection.b:
        raise NoDataError(f"A and B are both {selection.a}.")


def build_comparison_chart(results: CachedResults, selection: Selection, options: PlotOptions) -> Chart:
    """Return the data colored by pointwise Δelpd, with models A and B. The lower panel subtracts B."""
    delta = _compute_delta_elpd(results, selection)
    timeline = load_timeline(results, selection, options)
    curve = timeline.curve
    used = timeline.used_mask
    points_a, points_b = (results.get_points(selection, model) for model in (selection.a, selection.b))
    flux = compute_fluxes(curve, points_a, options)
    # B's systematics may differ from A's, so B's full prediction is detrended with A's, as the data are.
    model_b = flux.model.copy()
    model_b[curve["used"]] += (
        1e6
        * (points_b["model_flux"] - points_a["model_flux"])
        / (1 if options.systematics else points_a["systematics"])
    )
    # The color limit is a quantile over all points: independent of the zoom and robust to an outlier.
    color_limit = float(f"{np.nanquantile(np.abs(delta), 0.995):.2g}") or 1.0

    def build_panel(title: str, axis: Axis, baseline: np.ndarray | float) -> Chart:
        layers = [
            *timeline.spans,
            DivergingDots(timeline.x[used], (flux.data - baseline)[used], delta[used], color_limit, "Δelpd"),
            timeline.build_line(model_b - baseline, "b", str(selection.b), dashed=True),
            timeline.build_line(flux.model - baseline, "a", str(selection.a)),
            *build_cursor_layers(timeline, flux.data - baseline, options),
        ]
        return Chart(title, timeline.axis, axis, layers)

    difference_axis = Axis(
        f"less {selection.b} (ppm)", "ppm", compute_symmetric_limits((flux.data - model_b)[used])
    )
    upper = build_panel(options.zoom, replace(flux.axis, limits=compute_padded_limits(flux.data[used])), 0.0)
    cursor_rows = np.flatnonzero((curve["point"] == options.point) & used)
    note = "".join(f"{curve['time'][row]:.5f}: Δ {format_number(delta[row], '+.2f')}" for row in cursor_rows)
    return replace(upper, lower_panel=build_panel(f"less {selection.b}", difference_axis, model_b), note=note)


def build_cumulative_elpd_chart(results: CachedResults, selection: Selection, options: PlotOptions) -> Chart:
    """Return the cumulative Δelpd (A − B) against time, over `selection.visit` or all visits."""
    delta = _compute_delta_elpd(results, selection)
    timeline = load_timeline(results, selection, replace(options, zoom="whole"), visit=selection.visit)
    order = np.flatnonzero(timeline.used_mask)[np.argsort(timeline.x[timeline.used_mask], kind="stable")]
    cumulative = np.full_like(delta, np.nan)
    cumulative[order] = np.cumsum(delta[order])
    layers: list[Layer] = [
        *timeline.spans,
        Rule(0, "guide"),
        Line(timeline.x[order], cumulative[order], "a"),
    ]
    if options.point in timeline.curve["point"][timeline.visible_mask]:
        layers += build_cursor_layers(timeline, cumulative, options)
    axis = Axis("running sum of Δelpd", "")
    title = "Σ Δelpd" if selection.visit is None else f"Σ Δelpd, visit {selection.visit}"
    return Chart(title, timeline.axis, axis, layers, f"ends at {format_delta(cumulative[order[-1]])}")


def _compute_delta_elpd(results: CachedResults, selection: Selection) -> np.ndarray:
    """Return elpd(A) − elpd(B) for each row of the curve, with NaN at unused points."""
    require_pair(results, selection)
    used = results.get_curve(selection)["used"]
    delta = np.full(len(used), np.nan)
    delta[used] = (
        results.get_points(selection, selection.a)["elpd"]
        - results.get_points(selection, selection.b)["elpd"]
    )
    return delta
