"""Terminal rendering of a map in half-block characters, with coordinates and a color bar."""

import numpy as np
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from eclmap.results.quantities import format_number
from eclmap_tui.app.widgets.frame import Frame, join_within_width
from eclmap_tui.app.widgets.palette import Palette, make_style
from eclmap_tui.charts.colors import sample_colormap
from eclmap_tui.charts.primitives import Limits, MapImage

_SEQUENTIAL_GLYPHS = "·:░▒▓█"
_DIVERGING_GLYPHS = "=-·+#"
_COLOR_LEVEL_COUNT = 64
LATITUDE_LABEL_WIDTH = 4  # columns


def draw_map(image: MapImage, width: int, height: int, palette: Palette) -> Frame:
    """Render `image` as large as fits in `width` × `height` cells."""
    caption = _choose_caption(image, width, height)
    west, east = image.longitudes
    has_color_bar = height - len(caption) >= 6
    available_rows = height - len(caption) - 1 - has_color_bar
    columns = width - LATITUDE_LABEL_WIDTH
    # A cell is two pixels high. The aspect ratio may deviate slightly to fill the available area.
    aspect_ratio = (east - west) / 90
    rows = max(1, min(available_rows, round(1.25 * columns / aspect_ratio)))
    columns = max(1, min(columns, round(1.6 * rows * aspect_ratio)))
    indent = " " * ((width - LATITUDE_LABEL_WIDTH - columns) // 2)

    lines = [Strip.blank(width)] * ((available_rows - rows) // 2)
    lines += add_coordinate_labels(
        rasterize_map(image, rows, columns, palette), image.longitudes, indent, palette
    )
    if has_color_bar:
        lines.append(_render_color_bar(image, LATITUDE_LABEL_WIDTH + columns, indent, palette))
    lines += [Strip([Segment(line.center(width))]) for line in caption]
    title = join_within_width([Text(image.title, "bold"), image.label], width - 4)
    return Frame(lines, title, join_within_width(["latitude, longitude east"], width - 4))


def rasterize_map(image: MapImage, rows: int, columns: int, palette: Palette) -> list[list[Segment]]:
    """Render `image` in `rows` × `columns` cells, without labels."""
    low, high = image.limits
    normalized = resample_nearest(
        (image.values[::-1] - low) / (high - low), rows * (1 if palette.no_color else 2), columns
    )
    return (
        _render_monochrome(normalized, image) if palette.no_color else _render_half_blocks(normalized, image)
    )


def add_coordinate_labels(
    pixels: list[list[Segment]], longitudes: Limits, indent: str, palette: Palette
) -> list[Strip]:
    """Add latitude labels left of `pixels`, and longitude labels for the range `longitudes` below them."""
    rows = len(pixels)
    label_style = palette.get_style("guide")
    lines = []
    latitudes = {min(rows - 1, int((90 - lat) / 180 * rows)): lat for lat in (60, -60, 0)}
    for row, segments in enumerate(pixels):
        label = f"{format_number(latitudes[row], 'd')}°" if row in latitudes else ""
        lines.append(Strip([Segment(indent + label.rjust(LATITUDE_LABEL_WIDTH), label_style), *segments]))
    longitude_labels = _format_longitude_labels(*longitudes, Segment.get_line_length(pixels[0]))
    return [*lines, Strip([Segment(indent + longitude_labels, label_style)])]


def _choose_caption(image: MapImage, width: int, height: int) -> list[str]:
    for lines in image.captions:
        if len(lines) <= max(2, (height - 4) // 3) and all(len(line) <= width for line in lines):
            return list(lines)
    return []


def resample_nearest(values: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Resample `values` to `rows` × `columns` by nearest neighbor."""
    indices = [
        ((np.arange(size) + 0.5) / size * source_size).astype(int)
        for size, source_size in zip((rows, columns), values.shape, strict=True)
    ]
    return values[np.ix_(*indices)]


def _render_half_blocks(normalized: np.ndarray, image: MapImage) -> list[list[Segment]]:
    colors = [
        tuple(color)
        for color in sample_colormap(image.colormap, np.linspace(0, 1, _COLOR_LEVEL_COUNT)).tolist()
    ]
    levels = (
        np.nan_to_num((normalized.clip(0, 1) * (_COLOR_LEVEL_COUNT - 1)).round(), nan=-1).astype(int).tolist()
    )

    def render_block(upper: int, lower: int) -> Segment:
        if upper < 0:
            return Segment(" ", Style.null()) if lower < 0 else Segment("▄", make_style(colors[lower]))
        return Segment("▀", make_style(colors[upper], None if lower < 0 else colors[lower]))

    return [
        list(map(render_block, *rows, strict=True)) for rows in zip(levels[::2], levels[1::2], strict=True)
    ]


def _render_monochrome(normalized: np.ndarray, image: MapImage) -> list[list[Segment]]:
    glyphs = _DIVERGING_GLYPHS if image.colormap == "signed" else _SEQUENTIAL_GLYPHS
    levels = np.nan_to_num((normalized * len(glyphs)).clip(0, len(glyphs) - 1), nan=-1).astype(int)
    return [[Segment("".join(f"{glyphs} "[level] for level in row))] for row in levels]


def _format_longitude_labels(west: float, east: float, columns: int) -> str:
    line = [" "] * (LATITUDE_LABEL_WIDTH + columns)
    for lon in (0, 90, -90, 180, -180, *((45, -45, 135, -135) if columns > 50 else ())):
        label = f"{format_number(lon, 'd')}°"
        start = LATITUDE_LABEL_WIDTH + int((lon - west) / (east - west) * columns) - (len(label) - 1) // 2
        is_clear = not "".join(line[start - 1 : start + len(label) + 1]).strip()
        if west <= lon <= east and is_clear and start + len(label) <= len(line):
            line[start : start + len(label)] = label
    return "".join(line)


def _render_color_bar(image: MapImage, width: int, indent: str, palette: Palette) -> Strip:
    format_spec = ".0f" if max(map(abs, image.limits)) >= 20 else ".2g"
    low = f"{format_number(image.limits[0], format_spec)} "
    high = f" {format_number(image.limits[1], format_spec)} {image.unit}"
    normalized = np.linspace(0, 1, max(width - len(low) - len(high), 2))[None].repeat(2, axis=0)
    render_cells = _render_monochrome if palette.no_color else _render_half_blocks
    return Strip([Segment(indent + low), *render_cells(normalized, image)[0], Segment(high)])
