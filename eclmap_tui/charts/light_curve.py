"""Light curve charts for model A: the data, binned means, model and residuals."""

from dataclasses import dataclass, replace

import numpy as np

from eclmap.results.quantities import format_number
from eclmap.store.selection import Selection
from eclmap.store.views import QueryResult
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Layer, Limits, Line, NoDataError, Rule, Span
from eclmap_tui.charts.scales import compute_padded_limits, compute_symmetric_limits
from eclmap_tui.charts.timeline import (
    PlotOptions,
    Timeline,
    compute_bin_means,
    load_timeline,
)

_MAX_BIN_COUNT = 36
_CLIPPED_GLYPH = "○"


@dataclass(frozen=True)
class Fluxes:
    """Flux above the stellar level in ppm, for each row of the curve. `model` is NaN at unused points."""

    data: np.ndarray
    model: np.ndarray
    axis: Axis


def compute_fluxes(curve: QueryResult, points: QueryResult, options: PlotOptions) -> Fluxes:
    """Return the fluxes of `curve` and of a model's `points`, detrended unless `options.systematics`."""
    rows = np.searchsorted(curve["point"], points["point"])
    model = np.full(len(curve), np.nan)
    if options.systematics:
        model[rows] = points["model_flux"] - 1
        return Fluxes(1e6 * (curve["flux"] - 1), 1e6 * model, Axis("flux − 1 (ppm)", "ppm with systematics"))
    model[rows] = points["planet"]
    systematics = np.interp(curve["point"], points["point"], points["systematics"])
    return Fluxes(1e6 * (curve["flux"] / systematics - 1), 1e6 * model, Axis("planet / star (ppm)", "ppm"))


def build_light_curve_chart(
    results: CachedResults, selection: Selection, options: PlotOptions, limits: Limits | None = None
) -> Chart:
    """Return the data, model A and the residuals, or only the data if A has no fit. `limits` is in hours."""
    timeline = load_timeline(results, selection, options, limits)
    clipped = find_clipped_rows(results, selection, timeline)

    def build_chart(title: str, data: np.ndarray, axis: Axis, *model: Line) -> Chart:
        axis = replace(axis, limits=compute_padded_limits(data[timeline.used_mask]))
        return Chart(
            title, timeline.axis, axis, build_flux_layers(timeline, data, clipped, axis, options, *model)
        )

    try:
        flux = compute_fluxes(timeline.curve, results.get_points(selection, selection.a), options)
    except NoDataError:
        chart = build_chart("Data", 1e6 * (timeline.curve["flux"] - 1), Axis("flux − 1 (ppm)", "ppm"))
        return replace(chart, note=format_cursor_readout(timeline.curve, options, None))
    residual = flux.data - flux.model
    note = format_cursor_readout(timeline.curve, options, residual)
    if clipped.any() and not note:
        note = f"{_CLIPPED_GLYPH} {clipped.sum()} clipped"
    chart = build_chart(str(selection.a), flux.data, flux.axis, timeline.build_line(flux.model, "a"))
    return replace(chart, note=note, lower_panel=build_residual_panel(timeline, residual, options))


def build_window_chart(results: CachedResults, selection: Selection, options: PlotOptions) -> Chart:
    """Return the unfolded light curve of `selection.visit`, with `selection.window` shaded.

    Any `options.zoom` other than "whole" centers the axis on the window.
    """
    curve = results.get_curve(selection)
    if selection.window is None:
        raise NoDataError("There are no data to show yet.")
    visit_mask = curve["visit"] == selection.visit
    start, end = np.interp(selection.window, curve["time"][visit_mask], curve["elapsed"][visit_mask])
    if options.zoom != "whole" and end > start:
        limits = compute_padded_limits(np.array([start, end]), margin=1.5)
    else:
        limits = compute_padded_limits(curve["elapsed"][visit_mask], margin=0.005)
    chart = build_light_curve_chart(
        results, selection, replace(options, zoom="whole", folded=False, point=None), limits
    )
    note = f"window {selection.window[0]:.5f} to {selection.window[1]:.5f}"
    return replace(chart, layers=[*chart.layers, Span(start, end, "cursor")], note=note, lower_panel=None)


def build_residual_panel(timeline: Timeline, residual: np.ndarray, options: PlotOptions) -> Chart:
    """Return `residual` (row,) in ppm against `timeline`, with bin means and the cursor."""
    axis = Axis("residual (ppm)", "ppm", compute_symmetric_limits(residual[timeline.used_mask]))
    layers = [*build_data_layers(timeline, residual), *build_cursor_layers(timeline, residual, options)]
    return Chart("residuals", timeline.axis, axis, layers)


def find_clipped_rows(results: CachedResults, selection: Selection, timeline: Timeline) -> np.ndarray:
    """Return a mask (row,) of the visible rows of `timeline` that the pilot fit excluded as outliers."""
    outliers = results.get_clipped_points(selection)
    return timeline.visible_mask & np.isin(timeline.curve["point"], outliers["point"])


def build_cursor_layers(timeline: Timeline, y: np.ndarray, options: PlotOptions) -> list[Layer]:
    """Return a vertical rule and a marker at `options.point`. `y` is shaped (row,)."""
    cursor_mask = timeline.curve["point"] == options.point
    return [
        *(Rule(x, "cursor", True) for x in timeline.x[cursor_mask]),
        Dots(timeline.x[cursor_mask], y[cursor_mask], "cursor", "◆"),
    ]


def build_data_layers(timeline: Timeline, y: np.ndarray, *model: Line) -> list[Layer]:
    """Return the used points, masked points, `model` lines and bin means. `y` is shaped (row,)."""
    used = timeline.used_mask
    masked = timeline.visible_mask & timeline.curve["masked"]
    return [
        *timeline.spans,
        Dots(timeline.x[used], y[used], "data"),
        Dots(timeline.x[masked], y[masked], "guide", "×", "masked" if masked.any() else ""),
        *model,
        Dots(
            *compute_bin_means(timeline.x[used], y[used], min(_MAX_BIN_COUNT, 1 + int(used.sum()) // 8)),
            "binned",
        ),
    ]


def build_flux_layers(
    timeline: Timeline, y: np.ndarray, clipped: np.ndarray, axis: Axis, options: PlotOptions, *model: Line
) -> list[Layer]:
    """Return the data and cursor layers of `y` (row,), with markers at the rows of the mask `clipped`.

    The markers are clamped to the limits of `axis`, so that outliers do not rescale it.
    """
    layers = build_data_layers(timeline, y, *model)
    if clipped.any() and axis.limits:
        layers.append(
            Dots(timeline.x[clipped], y[clipped].clip(*axis.limits), "cursor", _CLIPPED_GLYPH, "clipped")
        )
    return layers + build_cursor_layers(timeline, y, options)


def format_cursor_readout(curve: QueryResult, options: PlotOptions, residual: np.ndarray | None) -> str:
    """Format the time and region of `options.point`, and its `residual` (ppm, per row) in units of σ."""
    for row in np.flatnonzero(curve["point"] == options.point):
        label = f"{curve['time'][row]:.5f} {curve['region'][row]}"
        if not curve["used"][row]:
            return f"{label}, not fitted"
        if residual is None:
            return label
        return f"{label}, {format_number(residual[row] / 1e6 / curve['flux_err'][row], '+.1f')}σ"
    return ""
