"""Panels for the zone map, its description, and the grid of every channel's map."""

import textwrap
from itertools import batched

import numpy as np
from rich.segment import Segment
from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from eclmap.results.quantities import format_number
from eclmap_tui.app.widgets.frame import Frame, join_within_width
from eclmap_tui.app.widgets.map_renderer import (
    LATITUDE_LABEL_WIDTH,
    add_coordinate_labels,
    rasterize_map,
    resample_nearest,
)
from eclmap_tui.app.widgets.palette import Palette
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.charts.dayside import MIN_SOLID_AGREEMENT, MapGrid, ZoneMap
from eclmap_tui.charts.primitives import MapImage

_DAYSIDE_LONGITUDES = (-90.0, 90.0)
_MIN_TILE_ROWS = 5  # a smaller tile would be too narrow for its wavelength label


class TextPanel(Panel):
    """Displays a paragraph in bold."""

    def prepare_content(self, content: str, size: Size, palette: Palette) -> Frame:
        """Wrap `content` to the width of `size`."""
        lines = textwrap.wrap(content, size.width)
        return Frame([Strip([Segment(line, palette.get_style("bold"))]) for line in lines], Text(), Text())


class ZonePanel(Panel):
    """Displays a `ZoneMap` with each zone's digit, so that it is legible without color."""

    def prepare_content(self, content: ZoneMap, size: Size, palette: Palette) -> Frame:
        """Render `content` as large as fits in `size`, for characters twice as tall as they are wide."""
        rows = max(1, min(size.height - 1, (size.width - LATITUDE_LABEL_WIDTH) // 2))
        zones, agreements = (
            resample_nearest(grid[::-1], rows, 2 * rows) for grid in (content.zone, content.agreement)
        )

        def render_cell(zone: float, agreement: float) -> Segment:
            if np.isnan(zone):
                return Segment(" ")
            style = f"zone{zone:.0f} reverse" if agreement >= MIN_SOLID_AGREEMENT else f"zone{zone:.0f}"
            return Segment(f"{zone:.0f}", palette.get_style(style))

        pixels = [list(map(render_cell, *row, strict=True)) for row in zip(zones, agreements, strict=True)]
        indent = " " * ((size.width - LATITUDE_LABEL_WIDTH - 2 * rows) // 2)
        lines = [Strip([])] * ((size.height - 1 - rows) // 2)
        lines += add_coordinate_labels(pixels, _DAYSIDE_LONGITUDES, indent, palette)
        title = join_within_width([Text("Zones", "bold"), "latitude, longitude east"], size.width - 4)
        return Frame(
            lines, title, join_within_width([f"solid: agreement ≥ {MIN_SOLID_AGREEMENT:.0%}"], size.width - 4)
        )


class MapGridPanel(Panel):
    """Displays a `MapGrid`. If the maps do not all fit, it shows the page with the selected map."""

    def prepare_content(self, content: MapGrid, size: Size, palette: Palette) -> Frame:
        """Render each map of `content` as a tile, with its name above and its peak brightness below."""

        def count_tiles(rows: int) -> tuple[int, int]:
            return max(1, size.width // (2 * rows + 1)), max(1, size.height // (rows + 2))

        map_count = len(content.names)
        fitting_sizes = (
            rows for rows in range(size.height - 2, 0, -1) if np.prod(count_tiles(rows)) >= map_count
        )
        rows = max(next(fitting_sizes, 0), _MIN_TILE_ROWS)
        tiles_per_row, tiles_per_column = count_tiles(rows)
        page_size = tiles_per_row * tiles_per_column
        first = (content.selected_index or 0) // page_size * page_size
        indices = range(first, min(map_count, first + page_size))
        lines = []
        for row_indices in batched(indices, tiles_per_row, strict=False):
            tiles = [_render_tile(content, index, rows, palette) for index in row_indices]
            lines += [Strip.join(parts) for parts in zip(*tiles, strict=True)]
        page_label = (
            f"{indices[0] + 1} to {indices[-1] + 1} of {map_count}" if len(indices) < map_count else ""
        )
        title = join_within_width([Text("Smooth daysides", "bold"), page_label, content.note], size.width - 4)
        return Frame(
            lines, title, join_within_width(["each from 0 to its peak", "±90°, east right"], size.width - 4)
        )


def _render_tile(grid: MapGrid, index: int, rows: int, palette: Palette) -> list[Strip]:
    image = MapImage("", grid.relative_brightness[index], _DAYSIDE_LONGITUDES, (0, 1), "", "", "brightness")
    name = Segment(
        grid.names[index], palette.get_style("cursor reverse" if index == grid.selected_index else "bold")
    )
    peak = Segment(f"{format_number(grid.peaks[index], '.0f')} ppm", palette.get_style("guide"))
    lines = [[name], *rasterize_map(image, rows, 2 * rows, palette), [peak]]
    return [Strip(line).adjust_cell_length(2 * rows + 1) for line in lines]
