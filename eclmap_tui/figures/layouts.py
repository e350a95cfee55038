"""The layouts of the paper's figures, each for `selection` in `results`. Sizes are in inches.

A and B are the two compared models, `selection.a` and `selection.b`.
"""

from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import count_eigencurves, get_eigenmap_part, get_grid_model
from eclmap.results.quantities import DEPTH
from eclmap.results.verdict import NO_NUMBERS
from eclmap.store.selection import WEAK_ELPD, Selection, clear_filters
from eclmap_tui.charts.basis import build_eigencurve_chart, build_eigenmap_image
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.compare import build_comparison_chart, build_cumulative_elpd_chart
from eclmap_tui.charts.grid import build_heatmap
from eclmap_tui.charts.maps import build_map_image, build_profile_chart, list_displayed_models
from eclmap_tui.charts.posterior import build_histogram_chart, get_component_numbers, list_compared_degrees
from eclmap_tui.charts.spectrum import SPECTRUM_TITLES, build_spectrum_chart, describe_missing_values
from eclmap_tui.charts.steps import MAPPED_REGIONS, build_region_chart, build_steps_chart
from eclmap_tui.charts.timeline import PlotOptions
from eclmap_tui.figures.draw import draw_heatmap
from eclmap_tui.figures.page import (
    CELL_SUBDIVISIONS,
    FIGURE_WIDTH,
    collect_legend_handles,
    create_figure,
    create_fixed_margin_figure,
    describe_offsets,
    draw_panel,
)

_MAX_EIGENCURVES = 8
_EIGENMAP_SHIFT = 0.04  # in figure widths, toward the map's eigencurve and away from the next column's labels


def plot_basis(results: CachedResults, selection: Selection) -> Figure:
    """Plot the first eigencurves and eigenmaps for the lmax of A and of B."""
    degrees = sorted(list_compared_degrees(selection)) or [selection.lmax]
    row_count = min(_MAX_EIGENCURVES, count_eigencurves(degrees[-1]))
    widths = [1.2, 1] * len(degrees)
    figure, grid = create_fixed_margin_figure(
        row_count, len(widths), 0.95 * row_count + 0.7, (0.8, 0.1), 0.5, width_ratios=widths
    )
    for column, lmax in enumerate(degrees):
        last_component = min(row_count, count_eigencurves(lmax))
        for component, (left, right) in enumerate(grid[:, 2 * column : 2 * column + 2], 1):
            if component > last_component:
                left.set_axis_off()
                right.set_axis_off()
                continue
            draw_panel(left, build_eigencurve_chart, results, selection, lmax, component, PlotOptions())
            draw_panel(right, build_eigenmap_image, results, selection, lmax, component, CELL_SUBDIVISIONS)
            left.set(
                ylabel=left.get_title().replace(" · ", "\n"), title=f"lmax {lmax}" if component == 1 else ""
            )
            left.locator_params(nbins=3)
            right.set(title="", ylabel="", xticks=[-90, 0, 90], yticks=[])
            right.set_position(right.get_position(original=True).translated(-_EIGENMAP_SHIFT, 0))
            for axes in (left, right) if component < last_component else ():
                axes.set(xlabel="", xticks=[])
    return figure


def plot_maps(results: CachedResults, selection: Selection) -> Figure:
    """Plot the maps of the smooth model, A and B: brightness, uncertainty, temperature and profile."""
    # If B is a phase curve it has no map, so its column is omitted.
    mapped_b = [
        row["model"] for row in results.get_rows(selection, "scores", model=selection.b) if row["has_map"]
    ]
    models = list_displayed_models(results.has_smooth(selection), selection.a, *mapped_b)
    # Each row of maps: (colorbar label, in_kelvin, show_uncertainty).
    row_options = [("brightness (ppm)", False, False), ("uncertainty (ppm)", False, True)]
    if results.get_temperature_scale(selection):
        row_options.append(("temperature (K)", True, False))
    height = len(row_options) * min(1.95, 4.8 / len(models))
    figure = Figure((FIGURE_WIDTH, height + 2.4), layout="constrained")
    if not results.has_acceptable_fit(selection):
        figure.suptitle(NO_NUMBERS)
    upper, lower = figure.subfigures(2, squeeze=False, height_ratios=[height, 2.4]).flat
    grid = upper.subplots(len(row_options), len(models), squeeze=False)
    for row, (label, *options) in zip(grid, row_options, strict=True):
        mappables = [
            draw_panel(axes, build_map_image, results, selection, model, *options, models, CELL_SUBDIVISIONS)
            for axes, model in zip(row, models, strict=True)
        ]
        for axes in row[1:]:
            axes.set(ylabel="", yticklabels=[])
        if mappable := next(filter(None, mappables), None):
            upper.colorbar(mappable, ax=list(row), label=label, aspect=12)
    for axes in [axes for axes in upper.axes if axes.images][: -len(models)]:
        axes.set_xlabel("")
    axes = lower.subplots()
    draw_panel(axes, build_profile_chart, results, selection, False, legend=True)
    title = ["Mean along each meridian: best fit and 16–84% band", describe_offsets(results, selection)]
    axes.set_title("\n".join(filter(None, title)))
    return figure


def plot_grid(results: CachedResults, selection: Selection) -> Figure:
    """Plot Δelpd and ΔBIC over lmax × N."""
    figure, axes = create_figure(2, 1, 0.7 * selection.lmax + 1.8)
    for (panel,), column in zip(axes, ("delta_elpd", "delta_bic"), strict=True):
        draw_heatmap(panel, build_heatmap(results, selection, column))
    return figure


def plot_steps(results: CachedResults, selection: Selection) -> Figure:
    """Plot the elpd gain of each added component, in standard errors."""
    figure, ((axes,),) = create_figure(1, 1, 4)
    draw_panel(axes, build_steps_chart, results, clear_filters(selection))
    axes.set_title("")
    weak_handle = Line2D(
        [], [], ls="", marker="o", color="0.3", mfc="white", ms=4, label=f"|Δelpd| < {WEAK_ELPD}"
    )
    figure.legend(handles=[*axes.get_legend_handles_labels()[0], weak_handle], loc="outside right upper")
    return figure


def plot_posterior(results: CachedResults, selection: Selection) -> Figure:
    """Plot a histogram of each component's coefficient under A and B."""
    names = list(get_component_numbers(selection))
    row_count = -(-len(names) // 3)
    figure, grid = create_figure(row_count, 3, 1.8 * row_count + 0.4)
    for axes in grid.flat[len(names) :]:
        axes.set_axis_off()
    for axes, name in zip(grid.flat, names, strict=False):
        draw_panel(axes, build_histogram_chart, results, selection, name)
        axes.set(title="", ylabel="density" if axes in grid[:, 0] else "")
    title = "Upright lines are the best fits." + (
        " Each lmax has its own eigencurves." if len(list_compared_degrees(selection)) > 1 else ""
    )
    figure.legend(handles=collect_legend_handles(figure), loc="outside upper center", ncols=2, title=title)
    return figure


def plot_regions(results: CachedResults, selection: Selection) -> Figure:
    """Plot the scores against N in each region where the planet is visible."""
    figure, grid = create_figure(2, 2, 5.2)
    for axes, region in zip(grid.flat, MAPPED_REGIONS, strict=True):
        draw_panel(axes, build_region_chart, results, clear_filters(selection), region)
    if handles := max((axes.get_legend_handles_labels()[0] for axes in grid.flat), key=len):
        figure.legend(handles=handles, loc="outside right upper")
    return figure


def plot_component_gains(results: CachedResults, selection: Selection) -> Figure:
    """Plot the pointwise Δelpd of each added component, with a row for each N."""
    lmax = next(iter(list_compared_degrees(selection)), selection.lmax)
    model_a = get_eigenmap_part(parse_model(selection.a or "uniform", selection.map_names))
    row_count = min(max(selection.n, model_a.n), count_eigencurves(lmax))
    figure, grid = create_fixed_margin_figure(
        row_count, 3, 1.15 * row_count + 0.7, (0.65, 0.85), 0.3, width_ratios=[1.7, 1, 1]
    )
    for n, row in enumerate(grid, 1):
        step_selection = replace(
            selection, a=get_grid_model(lmax, n).name, b=get_grid_model(lmax, n).omit_component(n).name
        )
        mappables = [
            draw_panel(axes, build_comparison_chart, results, step_selection, PlotOptions(zoom))
            for axes, zoom in zip(row, ("whole", "ingress", "egress"), strict=True)
        ]
        for axes in row:
            axes.set(ylabel="", title=axes.get_title() if n == 1 else "")
            axes.locator_params(nbins=4)
            if n < row_count:
                axes.set(xlabel="", xticks=[])
        if mappable := next(filter(None, mappables), None):
            row[0].legend(handlelength=1.6, fontsize=6, labelspacing=0.2, borderaxespad=0.2)
            colorbar_axes = row[-1].inset_axes((1.05, 0, 0.07, 1))
            figure.colorbar(mappable, cax=colorbar_axes, label=f"Δelpd of E{n}", extend="both")
    figure.supylabel("planet / star (ppm)")
    return figure


def plot_comparison(results: CachedResults, selection: Selection) -> Figure:
    """Plot the maps of A and B, and their pointwise and cumulative Δelpd."""
    figure = Figure((FIGURE_WIDTH, 7.4), layout="constrained")
    mosaic: Any = [["a", "b"], ["ingress", "egress"], ["ingress residual", "egress residual"], ["sum", "sum"]]
    axes = figure.subplot_mosaic(mosaic, height_ratios=[1.15, 1.7, 0.9, 1])
    map_mappables = [
        draw_panel(
            axes[name], build_map_image, results, selection, model, False, False, (other,), CELL_SUBDIVISIONS
        )
        for name, model, other in (("a", selection.a, selection.b), ("b", selection.b, selection.a))
    ]
    if mappable := next(filter(None, map_mappables), None):
        figure.colorbar(mappable, ax=axes["b"], label="brightness (ppm)", aspect=10)
    mappables = []
    for zoom in ("ingress", "egress"):
        mappables.append(
            draw_panel(axes[zoom], build_comparison_chart, results, selection, PlotOptions(zoom), legend=True)
        )
        draw_panel(
            axes[f"{zoom} residual"],
            lambda *arguments: build_comparison_chart(*arguments).lower_panel,
            results,
            selection,
            PlotOptions(zoom),
        )
        axes[zoom].set(xlabel="", xticklabels=[])
        axes[f"{zoom} residual"].set_title("")
    if mappable := next(filter(None, mappables), None):
        label = f"Δelpd, {selection.a} − {selection.b}"
        figure.colorbar(mappable, ax=[axes["egress"], axes["egress residual"]], label=label, extend="both")
    draw_panel(axes["sum"], build_cumulative_elpd_chart, results, selection, PlotOptions())
    axes["sum"].set_title("")
    return figure


def plot_spectra(results: CachedResults, selection: Selection) -> Figure:
    """Plot the depth, offset and temperature of the smooth map and of A against wavelength."""
    figure, grid = create_figure(len(SPECTRUM_TITLES), 1, 6.6, sharex=True)
    for (axes,), quantity in zip(grid, SPECTRUM_TITLES, strict=True):
        draw_panel(axes, build_spectrum_chart, results, selection, quantity, legend=quantity is DEPTH)
        axes.set_title(describe_missing_values(results, selection, quantity))
        axes.label_outer()
    return figure
