"""Rasterization of a chart's layers to terminal resolution, since plotext's cost is per point."""

import numpy as np

from eclmap_tui.app.widgets.palette import Palette
from eclmap_tui.charts.colors import RGB, get_role_color, sample_diverging_colors
from eclmap_tui.charts.primitives import (
    Annotation,
    Chart,
    DivergingDots,
    Dots,
    Intervals,
    Limits,
    Line,
    Rule,
    Scale,
    Span,
)
from eclmap_tui.charts.scales import apply_scale

Cells = dict[tuple[int, int], tuple[str, RGB]]
_BRAILLE_BITS = np.array(
    [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]]
)  # bits by [column, row from bottom]
_MIN_ARROW_FRACTION = 0.6  # fraction of `color_limit` from which a point is drawn as ▲ or ▼


class Raster:
    """A chart on a grid of `columns` × `rows` terminal cells, with the origin at the lower left.

    `background_cells` and `foreground_cells` map (column, row) to (glyph, color). `lines` are drawn between
    those two layers. Each has x and y in cells, a mask of the points joined to their predecessor, and a
    color.
    """

    def __init__(
        self, chart: Chart, x_limits: Limits, y_limits: Limits, columns: int, rows: int, palette: Palette
    ) -> None:
        self._chart = chart
        self._x_limits = x_limits
        self._y_limits = y_limits
        self._palette = palette
        self._columns = columns
        self._rows = rows
        self.background_cells: Cells = {}
        self.foreground_cells: Cells = {}
        self.lines: list[tuple[np.ndarray, np.ndarray, np.ndarray, RGB]] = []
        for layer in chart.layers:
            match layer:
                case Dots(glyph="", color_role="binned"):
                    self._draw_bin_means(layer)
                case Dots(glyph=""):
                    self._draw_braille_dots(
                        self.to_column(layer.x), self.to_row(layer.y), self._get_color(layer.color_role)
                    )
                case Dots():
                    x_cells, y_cells, _ = self._to_cell_indices(self.to_column(layer.x), self.to_row(layer.y))
                    for cell in zip(x_cells.tolist(), y_cells.tolist(), strict=True):
                        self.foreground_cells[cell] = (layer.glyph, self._get_color(layer.color_role))
                case DivergingDots():
                    self._draw_diverging_dots(layer)
                case Line():
                    self._draw_line(layer)
                case Intervals():
                    self._draw_intervals(layer)
                case Rule():
                    self._draw_rule(layer)
                case Span():
                    self._draw_span(layer)
                case Annotation():
                    self._draw_annotation(layer)

    def to_column(self, x: object) -> np.ndarray:
        """Convert data values `x` to fractional cells from the left edge."""
        return _to_cell_coordinates(x, self._x_limits, self._chart.x.scale, self._columns)

    def to_row(self, y: object) -> np.ndarray:
        """Convert data values `y` to fractional cells from the bottom edge."""
        return _to_cell_coordinates(y, self._y_limits, self._chart.y.scale, self._rows)

    def get_span_columns(self, span: Span | Annotation) -> range:
        """Return the columns that `span` overlaps. The range is empty if `span` is outside the limits."""
        start, end = np.floor(self.to_column([span.start, span.end])).astype(int).tolist()
        return range(max(start, 0), min(end + 1, self._columns))

    def add_region_labels(self) -> None:
        """Label ingress and egress in the top row, between their spans, unless a label would overlap data."""
        spans = [layer for layer in self._chart.layers if isinstance(layer, Span) and layer.label]
        label_cells: Cells = {}
        top = self._rows - 1
        for span in spans:
            if cells := self.get_span_columns(span):
                text = f"◂{span.label} " if span.label == "ingress" else f"{span.label}▸"
                start = cells.stop if span.label == "ingress" else cells.start - len(text)
                if any((start + offset, top) in label_cells for offset in range(len(text))):
                    return
                label_cells |= {
                    (start + offset, top): (character, self._get_color("guide"))
                    for offset, character in enumerate(text)
                }
        occupied = {(int(x), top) for xs, ys, _, _ in self.lines for x in xs[ys >= top]}
        occupied |= self.foreground_cells.keys()
        occupied |= {cell for cell, (glyph, _) in self.background_cells.items() if glyph not in "│┊"}
        occupied |= {(column, top) for span in spans for column in self.get_span_columns(span)}
        if all(0 <= cell[0] < self._columns and cell not in occupied for cell in label_cells):
            self.background_cells |= label_cells

    def _get_color(self, color_role: str) -> RGB:
        return get_role_color(color_role, self._palette.dark)

    def _is_inside(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= 0) & (x < self._columns) & (y >= 0) & (y < self._rows)

    def _to_cell_indices(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        inside = self._is_inside(x, y)
        return x[inside].astype(int), y[inside].astype(int), inside

    def _draw_braille_dots(self, x: np.ndarray, y: np.ndarray, color: RGB) -> None:
        columns, rows, inside = self._to_cell_indices(x, y)
        dots = np.zeros((self._columns, self._rows), dtype=int)
        bits = _BRAILLE_BITS[(2 * x[inside]).astype(int) % 2, (4 * y[inside]).astype(int) % 4]
        np.bitwise_or.at(dots, (columns, rows), bits)
        for column, row in np.argwhere(dots).tolist():
            self.background_cells[column, row] = (chr(0x2800 + dots[column, row]), color)

    def _draw_bin_means(self, layer: Dots) -> None:
        """Draw the bin means. A cell has one color, so in a narrow plot they go under the model's line."""
        x, y = self.to_column(layer.x), self.to_row(layer.y)
        if (inside := self._is_inside(x, y)).any():
            index = len(self.lines) if self._columns > 2 * len(x) else 0
            self.lines.insert(
                index, (x[inside], y[inside], np.zeros(inside.sum(), bool), self._get_color(layer.color_role))
            )

    def _draw_diverging_dots(self, layer: DivergingDots) -> None:
        """Draw `layer`, coloring each cell by its point of largest absolute value."""
        x, y = self.to_column(layer.x), self.to_row(layer.y)
        self._draw_braille_dots(x, y, self._get_color("data"))
        columns, rows, inside = self._to_cell_indices(x, y)
        value = (layer.value[inside] / layer.color_limit).clip(-1, 1)
        order = np.argsort(-np.abs(value), kind="stable")
        peak_indices = order[np.unique((columns * self._rows + rows)[order], return_index=True)[1]]
        colors = sample_diverging_colors(np.round(4 * value[peak_indices]) / 4, self._palette.dark).tolist()
        for index, color in zip(peak_indices, colors, strict=True):
            cell = (int(columns[index]), int(rows[index]))
            if abs(value[index]) >= _MIN_ARROW_FRACTION:
                self.foreground_cells[cell] = ("▲" if value[index] > 0 else "▼", tuple(color))
            else:
                self.background_cells[cell] = (self.background_cells[cell][0], tuple(color))

    def _draw_line(self, layer: Line) -> None:
        x, y = self.to_column(layer.x), self.to_row(layer.y)
        inside = self._is_inside(x, y)
        joined = (inside & np.append(False, inside[:-1]))[inside]
        x, y = (np.floor(2 * x[inside]) + 0.5) / 2, (np.floor(4 * y[inside]) + 0.5) / 4
        if not len(x):
            return
        keep_mask = ~joined | np.append(True, (np.diff(x) != 0) | (np.diff(y) != 0))
        x = x[keep_mask]
        y = y[keep_mask]
        joined = joined[keep_mask]
        if layer.dashed:
            path_length = np.cumsum(np.append(0, np.maximum(2 * np.abs(np.diff(x)), 4 * np.abs(np.diff(y)))))
            steps = np.arange(0, path_length[-1] + 0.5, 2)
            next_index = np.searchsorted(path_length, steps).clip(max=len(x) - 1)
            steps = steps[joined[next_index] | (path_length[next_index] == steps)]
            x, y = np.interp(steps, path_length, x), np.interp(steps, path_length, y)
            joined = np.zeros(len(steps), bool)
        self.lines.append((x, y, joined, self._get_color(layer.color_role)))

    def _draw_intervals(self, layer: Intervals) -> None:
        x = self.to_column(layer.x)
        low = self.to_row(layer.low)
        high = self.to_row(layer.high)
        color = self._get_color(layer.color_role)
        if layer.is_band:
            dot_x, dot_y = np.meshgrid(
                np.arange(0.25, self._columns, 0.5), np.arange(0.125, self._rows, 0.25)
            )
            in_band = (np.interp(dot_x, x, low) <= dot_y) & (dot_y <= np.interp(dot_x, x, high))
            red, green, blue = ((channel + (18 if self._palette.dark else 230)) // 2 for channel in color)
            self._draw_braille_dots(dot_x[in_band], dot_y[in_band], (red, green, blue))
            return
        glyph = "│" if layer.color_role == "a" else "┊"
        for column, bottom, top in zip(x, low, high, strict=True):
            if np.isfinite(bottom + top) and 0 <= column < self._columns:
                for row in range(max(int(bottom), 0), min(int(top) + 1, self._rows)):
                    self.background_cells[int(column), row] = (glyph, color)

    def _draw_rule(self, rule: Rule) -> None:
        color = self._get_color(rule.color_role)
        if rule.vertical and 0 <= (column := float(self.to_column(rule.position))) < self._columns:
            glyph = "│" if rule.color_role in ("a", "cursor") else "┊"
            self.background_cells |= {(int(column), row): (glyph, color) for row in range(self._rows)}
        if not rule.vertical and 0 <= (row := float(self.to_row(rule.position))) < self._rows:
            self.background_cells |= {(column, int(row)): ("┈", color) for column in range(self._columns)}

    def _draw_span(self, span: Span) -> None:
        if not (cells := self.get_span_columns(span)):
            return
        if span.color_role == "cursor":
            self.foreground_cells |= {(column, 0): ("▁", self._get_color("cursor")) for column in cells}
        elif self._palette.no_color:
            for column in (cells[0], cells[-1]):
                self.background_cells |= {
                    (column, row): ("┊", self._get_color("guide")) for row in range(self._rows)
                }

    def _draw_annotation(self, annotation: Annotation) -> None:
        """Draw a bar, with its label to the right if that fits, and else to the left or within it."""
        if not (cells := self.get_span_columns(annotation)):
            return
        length = len(annotation.label)
        label_start = cells.stop if cells.stop + length <= self._columns else max(cells.start - length, 0)
        glyphs = dict.fromkeys(cells, "━") | dict(enumerate(annotation.label, label_start))
        color = self._get_color(annotation.color_role)
        row = max(self._rows - 1 - annotation.row, 0)
        self.foreground_cells |= {
            (column, row): (glyph, color) for column, glyph in glyphs.items() if column < self._columns
        }


def _to_cell_coordinates(values: object, limits: Limits, scale: Scale, size: int) -> np.ndarray:
    low, high = apply_scale(limits, scale)
    # Round so that a value on a cell boundary, as zero often is, maps to the same cell on every platform.
    return np.round((apply_scale(values, scale) - low) / (high - low) * size, 6)
