"""Terminal rendering of a chart in braille, with plotext.

plotext's figure is global state, so only one thread may call `draw_chart`.
"""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
import plotext
from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip

from eclmap_tui.app.widgets.frame import Frame, join_within_width
from eclmap_tui.app.widgets.palette import Palette, make_style
from eclmap_tui.app.widgets.raster import Raster
from eclmap_tui.charts.colors import RGB, get_role_color
from eclmap_tui.charts.primitives import Axis, Chart, DivergingDots, Dots, Intervals, Limits, Line, Span
from eclmap_tui.charts.scales import align_ticks_to_rows, choose_ticks, compute_chart_limits, format_tick

_MIN_HEIGHT_FOR_LOWER_PANEL = 8  # rows
_MIN_HEIGHT_FOR_DIVIDER = 14  # rows
_SELF_LABELED_ROLES = ("lmax", "zone")  # roles whose glyph is their number, so they need no legend entry


def draw_chart(chart: Chart, width: int, height: int, palette: Palette) -> Frame:
    """Render `chart` in `width` × `height` cells, with its lower panel if `height` allows."""
    lower_panel = chart.lower_panel if height >= _MIN_HEIGHT_FOR_LOWER_PANEL else None
    has_divider = bool(lower_panel) and height >= _MIN_HEIGHT_FOR_DIVIDER
    # An odd row count centers zero on a row. The x tick labels take one more row.
    lower_height = (max(3, height // 4) | 1) + 1 if lower_panel else 0
    upper_panel = replace(chart, x=replace(chart.x, ticks=())) if lower_panel else chart
    upper_panel = _resolve_y_axis(upper_panel, height - lower_height - has_divider - (not lower_panel))
    lower_panel = lower_panel and _resolve_y_axis(lower_panel, lower_height - 1)
    labels = [
        format_tick(tick) for panel in (upper_panel, lower_panel) if panel for tick in panel.y.ticks or ()
    ]
    margin = max(map(len, labels), default=0)
    lines = _render_panel(
        upper_panel, width, height - lower_height - has_divider, margin, palette, label_regions=True
    )
    if lower_panel:
        divider = f"{' ' * margin}├┄ {lower_panel.title} ".ljust(width, "┄")
        lines += [Strip([Segment(divider, palette.get_style("data"))])] * has_divider
        lines += _render_panel(lower_panel, width, lower_height, margin, palette, label_regions=False)
    name = Text(chart.title, "bold")
    legend = _build_legend(chart, palette)
    lower_label = f"{lower_panel.title} below" if lower_panel and not has_divider else ""
    title = _join_labels(
        width - 4,
        [name, chart.y.label, *legend, lower_label],
        [name, chart.y.short_label, *legend, lower_label],
    )
    return Frame(
        lines, title, _join_labels(width - 4, [chart.note, chart.x.label], [chart.note, chart.x.short_label])
    )


def _resolve_y_axis(chart: Chart, row_count: int) -> Chart:
    """Return `chart` with explicit y limits and ticks for `row_count` rows."""
    limits = compute_chart_limits(chart)[1]
    if chart.y.scale == "linear" and chart.y.ticks is None and row_count > 1:
        limits, ticks = align_ticks_to_rows(limits, row_count)
    else:
        ticks = _get_ticks(chart.y, limits, max(3, row_count // 2))
    return replace(chart, y=replace(chart.y, limits=limits, ticks=ticks))


def _join_labels(width: int, long_labels: list[Text | str], short_labels: list[Text | str]) -> Text:
    """Join `long_labels` if all fit in `width` columns, and otherwise the `short_labels` that fit."""
    text = join_within_width(long_labels, 999)
    return text if text.cell_len <= width else join_within_width(short_labels, width)


def _build_legend(chart: Chart, palette: Palette) -> list[Text]:
    entries: list[Text] = []
    for layer in reversed(chart.layers):
        if isinstance(layer, DivergingDots):
            limit = format_tick(layer.color_limit)
            negative = (f"▼−{limit} ", palette.get_style("b"))
            entries.insert(0, Text.assemble(negative, (f"▲+{limit}", palette.get_style("a"))))
        elif (
            isinstance(layer, Line | Dots | Intervals)
            and layer.label
            and not layer.color_role.startswith(_SELF_LABELED_ROLES)
        ):
            if isinstance(layer, Line):
                glyph = "┄" if layer.dashed else "─"
            elif isinstance(layer, Dots):
                glyph = layer.glyph or "⠪"
            else:
                glyph = "│" if layer.color_role == "a" else "┊"
            entries.append(Text(f"{glyph} {layer.label}", palette.get_style(layer.color_role)))
    return entries


def _get_ticks(axis: Axis, limits: Limits, max_count: int) -> list[float]:
    if axis.ticks is None:
        return choose_ticks(limits, axis.scale, max_count)
    return [tick for tick in axis.ticks if limits[0] <= tick <= limits[1]]


def _render_panel(
    chart: Chart, width: int, height: int, margin: int, palette: Palette, label_regions: bool
) -> list[Strip]:
    x_limits, y_limits = compute_chart_limits(chart)
    columns = width - margin - 1
    x_ticks = _get_ticks(chart.x, x_limits, max(2, columns // 9))
    y_ticks = list(chart.y.ticks or ())
    rows = height - bool(x_ticks)
    if columns < 2 or rows < 1:
        return [Strip.blank(width)] * height
    raster = Raster(chart, x_limits, y_limits, columns, rows, palette)
    if label_regions:
        raster.add_region_labels()

    figure = plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.plot_size(width, height)
    figure.theme("colorless")
    figure.axes(False)
    figure.axes(True, axis="y", side="left")
    # All coordinates are in cells, so that the raster and plotext position values identically.
    for name, size, positions, labels in (
        ("x", columns, *_select_tick_labels(raster.to_column(x_ticks), x_ticks, columns, is_horizontal=True)),
        ("y", rows, *_select_tick_labels(raster.to_row(y_ticks), y_ticks, rows, is_horizontal=False)),
    ):
        ruler = figure.ruler(name)
        ruler.lim(0, size)
        ruler.alignment(lim="edge")
        ruler.ticks(positions, [label.rjust(margin * (name == "y")) for label in labels])
    for x, y, joined, color in raster.lines:
        signal = figure.signal(x.tolist(), y.tolist(), marker=_make_marker(color))
        for index in np.flatnonzero(joined).tolist():
            signal.line(index)
        _draw_signal(figure, signal)

    default_color = get_role_color("guide", palette.dark)
    cells = [_parse_ansi_line(line, default_color) for line in figure.build().string().split("\n")[:height]]
    # Write whole-cell glyphs directly, which is several times faster than drawing them with plotext.
    for (column, row), cell in (raster.background_cells | raster.foreground_cells).items():
        line = cells[rows - 1 - row]
        index = margin + 1 + column
        if line[index][0] == " " or (column, row) in raster.foreground_cells:
            line[index] = cell
    backgrounds: list[RGB | None] = [None] * width
    for span in () if palette.no_color else chart.layers:
        if isinstance(span, Span):
            for column in raster.get_span_columns(span):
                backgrounds[margin + 1 + column] = palette.get_background(span.color_role)
    return [
        _build_strip(line, backgrounds if row < rows else [None] * width) for row, line in enumerate(cells)
    ]


def _select_tick_labels(
    positions: np.ndarray, ticks: list[float], size: int, is_horizontal: bool
) -> tuple[list[float], list[str]]:
    """Return the positions and labels of non-overlapping `ticks`, preferring those nearest zero."""
    labels: dict[int, str] = {}
    for index in np.argsort(np.abs(ticks), kind="stable"):
        cell = min(int(positions[index]), size - 1)
        label = format_tick(ticks[index])
        if all(
            abs(cell - other_cell) > is_horizontal * (len(label) + len(other_label) + 1) // 2
            for other_cell, other_label in labels.items()
        ):
            labels[cell] = label
    return [cell + 0.5 for cell in sorted(labels)], [labels[cell] for cell in sorted(labels)]


def _draw_signal(figure: Any, signal: Any) -> None:
    # plotext spends half its time searching for unused colors, but every color here is explicit.
    # No public API skips the search, so plotext's version is capped and a test covers this private name.
    signal._get_unique_pixels = list
    figure.draw(signal)


@lru_cache(maxsize=256)
def _make_marker(color: RGB) -> Any:
    return plotext.marker("braille", plotext.pixel(color))


def _parse_ansi_line(line: str, default: RGB) -> list[tuple[str, RGB]]:
    """Parse `line` into (glyph, color) cells.

    plotext emits only truecolor codes, so this is several times faster than a general ANSI parser.
    """
    parts = re.split(r"\x1b\[([\d;]*)m", line)
    cells: list[tuple[str, RGB]] = []
    for code, text in zip(["", *parts[1::2]], parts[::2], strict=True):
        red, green, blue = map(int, code.split(";")[2:5]) if code.startswith("38;2;") else default
        cells += zip(text, repeat((red, green, blue)))
    return cells


def _build_strip(cells: list[tuple[str, RGB]], backgrounds: list[RGB | None]) -> Strip:
    """Merge `cells` into as few segments as their colors allow, since repaint time is per segment."""
    runs: list[tuple[list[str], RGB, RGB | None]] = []
    for (glyph, color), background in zip(cells, backgrounds, strict=False):
        if runs and background == runs[-1][2] and (glyph == " " or color == runs[-1][1]):
            runs[-1][0].append(glyph)
        else:
            runs.append(([glyph], color, background))
    return Strip(
        [Segment("".join(glyphs), make_style(color, background)) for glyphs, color, background in runs]
    )
