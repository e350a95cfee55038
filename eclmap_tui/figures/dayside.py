"""Multi-channel dayside figures: the zones, and a tiled sheet of every channel's map."""

import textwrap

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from eclmap.results.quantities import format_number
from eclmap.store.selection import Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.dayside import build_map_grid, build_zone_chart, build_zone_map, describe_zones
from eclmap_tui.charts.primitives import MapImage, NoDataError
from eclmap_tui.figures.draw import build_colormap, draw_map, draw_placeholder, get_print_color
from eclmap_tui.figures.page import FIGURE_WIDTH, create_figure, draw_panel

_TILE_SIZE = (1.1, 1.3)  # the width and height of a map with its margin and label, in units of the map's side


def plot_zones(results: CachedResults, selection: Selection) -> Figure:
    """Plot the zones of `selection`, each cell's agreement, and their spectra in ppm and kelvin."""
    figure = Figure((FIGURE_WIDTH, 5.8), layout="constrained")
    figure.suptitle(textwrap.fill(describe_zones(results, selection), 130))
    try:
        zone_data = build_zone_map(results, selection)
    except NoDataError:
        return figure
    (left, right), spectrum_axes = figure.subplots(2, 2)
    zone_count = int(np.nanmax(zone_data.zone)) + 1
    mappable = draw_map(
        left, MapImage("Zones", zone_data.zone, (-90, 90), (-0.5, zone_count - 0.5), "", "", "brightness")
    )
    mappable.set_cmap(ListedColormap([get_print_color(f"zone{zone}") for zone in range(zone_count)]))
    figure.colorbar(mappable, ax=left, label="zone", ticks=range(zone_count))
    mappable = draw_map(right, MapImage("Agreement", zone_data.agreement, (-90, 90), (0, 1), "", "", "score"))
    figure.colorbar(mappable, ax=right, label="share of draws in the same zone")
    for axes, in_kelvin in zip(spectrum_axes, (False, True), strict=True):
        draw_panel(axes, build_zone_chart, results, selection, in_kelvin, legend=not in_kelvin)
        axes.set_title("Median and 16–84% interval" if axes.axison else "")
    return figure


def plot_channel_maps(results: CachedResults, selection: Selection) -> Figure:
    """Plot every channel's smooth dayside map on one Axes, since a thousand Axes would take minutes."""
    figure, ((axes,),) = create_figure(1, 1, 2)
    try:
        map_grid = build_map_grid(results, selection)
    except NoDataError as error:
        draw_placeholder(axes, str(error))
        return figure
    channel_count = len(map_grid.names)
    colormap = build_colormap("brightness")
    column_count = max(min(channel_count, 5), int(np.ceil(np.sqrt(channel_count))))
    width = column_count * _TILE_SIZE[0]
    height = -(-channel_count // column_count) * _TILE_SIZE[1]
    for index, (name, peak) in enumerate(zip(map_grid.names, map_grid.peaks, strict=True)):
        x = index % column_count * _TILE_SIZE[0]
        y = -(index // column_count + 1) * _TILE_SIZE[1]
        mappable = axes.imshow(
            map_grid.relative_brightness[index],
            colormap,
            vmin=0,
            vmax=1,
            origin="lower",
            extent=(x, x + 1, y, y + 1),
        )
        label = f"{name}\npeak {format_number(peak, '.0f')} ppm"
        axes.text(x + 0.5, y + 1.02, label, ha="center", va="bottom", size=min(7, 45 / column_count))
    axes.set(xlim=(0, width), ylim=(-height, 0))
    axes.set_axis_off()
    figure.set_figheight(FIGURE_WIDTH * height / width + 1)
    figure.suptitle(
        "; ".join(filter(None, ["Smooth daysides, to ±90° with east to the right", map_grid.note]))
    )
    label = "brightness over the channel's peak"
    figure.colorbar(mappable, ax=axes, label=label, location="bottom", shrink=0.5, aspect=30, pad=0.02)
    return figure
