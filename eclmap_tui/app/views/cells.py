"""Table cells that several views share."""

import numpy as np

from eclmap.results.quantities import format_delta, format_number
from eclmap.store.selection import Row
from eclmap_tui.app.widgets.row_table import Cell, CellRenderer, Column

DIFFERENCE_COLUMNS = (Column("Δelpd"), Column("SE"), Column("Δ/SE     "))  # of `format_difference_cells`
_SCALE_MODEL_COUNT = 8  # the models nearest to B, whose error bars set the scale
_MAX_SCALE_ELPD = 50.0  # a model further than this from B does not affect the scale


def format_difference_cells(row: Row) -> list[Cell]:
    """Format Δelpd, its SE and their ratio from `row`. A weak difference is dimmed and labeled."""
    color_role = "guide" if row["weak"] else ""
    label = "weak" if row["weak"] else ""
    return [
        (format_delta(row["delta_elpd"]), color_role),
        (format_delta(row["delta_se"], signed=False), color_role),
        "" if row["ratio"] is None else (f"{format_number(row['ratio'], '+.1f')} {label:4}", color_role),
    ]


class ErrorBars:
    """Renders Δelpd ± SE as text bars, scaled to the models nearest to B. Other bars are clipped."""

    def __init__(self, rows: list[Row]) -> None:
        spans = np.array(
            [(row["delta_elpd"], row["delta_se"] or 0) for row in rows if row["delta_elpd"] is not None]
        )
        delta, error = spans.reshape(-1, 2).T
        nearest = np.sort(np.abs(delta) + error)[:_SCALE_MODEL_COUNT]
        max_extent = max(10.0, 2 * float(nearest[nearest < _MAX_SCALE_ELPD].max(initial=0)))
        self._low, self._high = (
            sign * float(np.ceil(min(max_extent, np.max(sign * delta + error, initial=2.0))))
            for sign in (-1, 1)
        )

    def format_scale(self, width: int) -> Cell:
        """Format the limits of the scale as a heading of `width` characters."""
        low = format_number(self._low, "+.0f")
        high = format_number(self._high, "+.0f")
        return low + high.rjust(width - len(low))

    def make_bar_cell(self, row: Row | None) -> CellRenderer:
        """Return a renderer for the error bar of `row`, a row of `versus`."""

        def render_bar(width: int) -> Cell:
            if row is None or row["delta_elpd"] is None:
                return ""
            delta = row["delta_elpd"]
            error = row["delta_se"] or 0
            zero, first, middle, last = (
                round((value - self._low) / (self._high - self._low) * (width - 1))
                for value in (0, delta - error, delta, delta + error)
            )
            cells = ["─" if first <= column <= last else " " for column in range(width)]
            cells[zero] = "┼" if first <= zero <= last else "│"
            cells[max(0, min(middle, width - 1))] = "◂" if middle < 0 else "▸" if middle >= width else "●"
            return "".join(cells), "b" if row["tied"] else "guide"

        return render_bar
