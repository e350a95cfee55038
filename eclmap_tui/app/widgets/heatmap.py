"""A heatmap panel over lmax × N, which scrolls to keep model A visible."""

import numpy as np
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Size
from textual.strip import Strip

from eclmap_tui.app.widgets.frame import Frame, join_within_width
from eclmap_tui.app.widgets.palette import Palette, make_style
from eclmap_tui.app.widgets.panel import CursorPanel
from eclmap_tui.charts.colors import is_light_color, sample_colormap
from eclmap_tui.charts.primitives import Heatmap, HeatmapCell

_LMAX_LABEL_WIDTH = 5


class HeatmapPanel(CursorPanel[Heatmap]):
    """Displays a `Heatmap`. Its cursor is the pair of model names (A, B)."""

    def prepare_content(self, content: Heatmap, size: Size, palette: Palette) -> Heatmap:
        """Return `content` unchanged, since drawing it is inexpensive."""
        return content

    def draw_viewport(self, heatmap: Heatmap, palette: Palette) -> Frame:
        """Return the frame for as many cells of `heatmap` around model A as fit."""
        width, height = self.size
        position_a = next(
            (position for position, cell in heatmap.cells.items() if cell.model == self._cursor[0]),
            (1, 1),
        )
        min_cell_width = max(len(cell.text) for cell in heatmap.cells.values()) + 2
        degrees = _get_visible_range(position_a[0], max(lmax for lmax, _ in heatmap.cells), height - 1)
        counts = _get_visible_range(
            position_a[1], max(n for _, n in heatmap.cells), (width - _LMAX_LABEL_WIDTH) // min_cell_width
        )
        cell_width = (width - _LMAX_LABEL_WIDTH) // len(counts)
        cell_height = max(1, (height - 1) // len(degrees))
        label_style = palette.get_style("guide bold")
        header = "".join(f"N{n} ".rjust(min(cell_width, min_cell_width)).center(cell_width) for n in counts)
        lines = [Strip([Segment(f"lmax {header}", label_style)])]
        for lmax in degrees:
            for line in range(cell_height):
                is_middle = line == (cell_height - 1) // 2
                cells = [
                    self._render_cell(
                        heatmap.cells.get((lmax, n)), cell_width, min_cell_width, is_middle, palette
                    )
                    for n in counts
                ]
                lines.append(Strip([Segment(f"{lmax if is_middle else '':>3}  ", label_style), *cells]))
        legend = Text().join(
            Text(f" {text} ", _make_cell_style(color_value, palette))
            for color_value, text in heatmap.color_legend
        )
        title = join_within_width([Text(heatmap.title, "bold"), heatmap.label], width - 4)
        subtitle = join_within_width([heatmap.marker_legend, "" if palette.no_color else legend], width - 4)
        return Frame(lines, title, subtitle)

    def _render_cell(
        self,
        cell: HeatmapCell | None,
        cell_width: int,
        min_cell_width: int,
        is_middle: bool,
        palette: Palette,
    ) -> Segment:
        if cell is None:
            return Segment(" " * cell_width)
        pointer = "▸" if cell.model == self._cursor[0] else "B" if cell.model == self._cursor[1] else " "
        text = f"{pointer}{cell.text.rjust(min_cell_width - 2)}{cell.marker or ' '}" if is_middle else ""
        style = (
            palette.get_style("guide")
            if cell.color_value is None
            else _make_cell_style(cell.color_value, palette)
        )
        if pointer == "▸":
            style = Style(reverse=True) if palette.no_color else make_style((0, 0, 0), (255, 175, 255))
        return Segment(text.center(cell_width), style + Style(bold=pointer != " "))


def _make_cell_style(color_value: float, palette: Palette) -> Style:
    if palette.no_color:
        return Style.null()
    background = tuple(sample_colormap("score", np.array(color_value)).tolist())
    return make_style((0, 0, 0) if is_light_color(background) else (238, 238, 238), background)


def _get_visible_range(center: int, last: int, capacity: int) -> range:
    """Return up to `capacity` consecutive values from 1 to `last`, centered on `center` where possible."""
    capacity = max(1, min(capacity, last))
    first = max(1, min(center - capacity // 2, last - capacity + 1))
    return range(first, first + capacity)
