"""Diagnostic figures: the raw flux, the noise, the visits, the map's detection and the temperature map."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.verdict import NO_NUMBERS
from eclmap.store.selection import Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.detection import build_detection_chart
from eclmap_tui.charts.maps import build_map_image
from eclmap_tui.charts.noise import build_noise_chart
from eclmap_tui.charts.primitives import NoDataError
from eclmap_tui.charts.raw import build_raw_chart, build_residual_chart
from eclmap_tui.charts.visibility import compute_visibility
from eclmap_tui.charts.visits import build_visits_chart
from eclmap_tui.figures.draw import draw_chart, draw_map, draw_placeholder
from eclmap_tui.figures.page import (
    CELL_SUBDIVISIONS,
    collect_legend_handles,
    create_figure,
    describe_offsets,
    draw_panel,
)

_MAX_COLUMNS = 3  # of visits; with more, the labels would overlap
_OPAQUE_VISIBILITY = 0.5  # relative to the maximum; less visible pixels are drawn translucent


def plot_raw_flux(results: CachedResults, selection: Selection) -> Figure:
    """Plot each visit's flux in `selection` with its systematics and full model, above its residuals."""
    curve = results.get_curve(selection)
    visits = np.unique(curve["visit"][curve["used"]]).tolist()
    column_count = min(len(visits), _MAX_COLUMNS)
    row_count = -(-len(visits) // column_count)
    figure, grid = create_figure(
        2 * row_count,
        column_count,
        3.6 if row_count == 1 else 2.4 * row_count,
        height_ratios=[2.2, 1] * row_count,
    )
    for index, (upper, lower) in enumerate(zip(grid[::2].flat, grid[1::2].flat, strict=True)):
        if index >= len(visits):
            upper.set_axis_off()
            lower.set_axis_off()
            continue
        visit_selection = replace(clear_filters(selection), visit=visits[index] if len(visits) > 1 else None)
        draw_panel(upper, build_raw_chart, results, visit_selection)
        draw_panel(lower, build_residual_chart, results, visit_selection)
        upper.set(xlabel="", xticklabels=[])
        lower.set_title("")
    figure.legend(handles=collect_legend_handles(figure), loc="outside upper center", ncols=4)
    return figure


def plot_noise(results: CachedResults, selection: Selection) -> Figure:
    """Plot the innovations' scatter in `selection` against bin size, with the white-noise expectation."""
    figure, ((axes,),) = create_figure(1, 1, 2.8)
    draw_panel(axes, build_noise_chart, results, selection, legend=True)
    axes.set_title("")
    return figure


def plot_visits(results: CachedResults, selection: Selection) -> Figure:
    """Plot each visit's own depth in `selection` with the shared range, above its eclipse's delay."""
    try:
        chart = build_visits_chart(results, selection)
    except NoDataError as error:
        figure, ((axes,),) = create_figure(1, 1, 2.8)
        draw_placeholder(axes, str(error))
        return figure
    panels = [chart, chart.lower_panel] if chart.lower_panel else [chart]
    figure, grid = create_figure(len(panels), 1, 1.4 + 1.4 * len(panels), height_ratios=[2, 1][: len(panels)])
    for axes, panel in zip(grid.flat, panels, strict=True):
        draw_chart(axes, replace(panel, title=""), False)
        axes.label_outer()
    figure.legend(handles=collect_legend_handles(figure), loc="outside upper center", ncols=2)
    return figure


def plot_detection(results: CachedResults, selection: Selection) -> Figure:
    """Plot binned ingress and egress minus the model without a map, with the smooth map's prediction."""
    figure, (row,) = create_figure(1, 2, 3)
    for axes, zoom in zip(row, ("ingress", "egress"), strict=True):
        draw_panel(axes, build_detection_chart, results, selection, zoom)
    if populated_axes := [axes for axes in row if axes.axison]:
        y_limit = max(abs(limit) for axes in populated_axes for limit in axes.get_ylim())
        for axes in populated_axes:
            axes.set_ylim(-y_limit, y_limit)
        figure.legend(handles=collect_legend_handles(figure), loc="outside upper center", ncols=3)
    row[1].set_ylabel("")
    return figure


def plot_temperature(results: CachedResults, selection: Selection) -> Figure:
    """Plot the smooth map and its uncertainty, faded at low visibility: in kelvin, or ppm without a star."""
    figure, (row,) = create_figure(1, 2, 3.4)
    for axes, show_uncertainty in zip(row, (False, True), strict=True):
        try:
            image = build_map_image(
                results, selection, SMOOTH.name, True, show_uncertainty, oversampling=CELL_SUBDIVISIONS
            )
        except NoDataError as error:
            draw_placeholder(axes, str(error))
            continue
        opacity = (compute_visibility(results, selection, image) / _OPAQUE_VISIBILITY).clip(0, 1)
        mappable = draw_map(axes, image)
        mappable.set(alpha=opacity, interpolation="nearest")
        axes.set_title("")
        figure.colorbar(
            mappable, ax=axes, label=f"{image.label} ({image.unit})", location="bottom", shrink=0.8
        )
    figure.suptitle(
        describe_offsets(results, selection) if results.has_acceptable_fit(selection) else NO_NUMBERS
    )
    return figure
