"""Shared building blocks of the figure layouts. Sizes are in inches."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import HEMISPHERE_OFFSET, OFFSET
from eclmap.results.statements import describe_estimate, is_undetected, select_quoted_rows
from eclmap.store.selection import Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Chart, NoDataError
from eclmap_tui.figures.draw import draw_chart, draw_map, draw_placeholder

FIGURE_WIDTH = 7.2  # two journal columns
CELL_SUBDIVISIONS = 5  # pixels per side of a map cell
_TOP_MARGIN = 0.25  # for a title
_BOTTOM_MARGIN = 0.45  # for the ticks and their label


def create_figure(
    row_count: int, column_count: int, height: float, **options: Any
) -> tuple[Figure, np.ndarray]:
    """Return a figure of `height` and its axes (row, column). `options` go to matplotlib's `subplots`."""
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False, **options)


def create_fixed_margin_figure(
    row_count: int,
    column_count: int,
    height: float,
    side_margins: tuple[float, float],
    gap: float,
    **options: Any,
) -> tuple[Figure, np.ndarray]:
    """Like `create_figure`, with fixed (left, right) `side_margins` and a column `gap` in panel widths.

    With dozens of panels, constrained layout takes longer to measure the labels than to draw them.
    """
    figure = Figure((FIGURE_WIDTH, height))
    left, right = side_margins
    spacing = {
        "left": left / FIGURE_WIDTH,
        "right": 1 - right / FIGURE_WIDTH,
        "bottom": _BOTTOM_MARGIN / height,
        "top": 1 - _TOP_MARGIN / height,
        "hspace": 0.1,
        "wspace": gap,
    }
    return figure, figure.subplots(row_count, column_count, squeeze=False, gridspec_kw=spacing, **options)


def draw_panel(
    axes: Axes, build_content: Callable[..., Any], *arguments: object, legend: bool = False
) -> ScalarMappable | None:
    """Draw the chart or map `build_content(*arguments)` on `axes`, or a placeholder if it has no data.

    Return its color scale, if it has one.
    """
    try:
        content = build_content(*arguments)
    except NoDataError as error:
        draw_placeholder(axes, str(error))
        return None
    return draw_chart(axes, content, legend) if isinstance(content, Chart) else draw_map(axes, content)


def collect_legend_handles(figure: Figure) -> list[Artist]:
    """Return one handle for each distinct label in the panels of `figure`, for a shared legend."""
    handles = (handle for axes in figure.axes for handle in axes.get_legend_handles_labels()[0])
    return list({handle.get_label(): handle for handle in handles}.values())


def describe_offsets(results: CachedResults, selection: Selection) -> str:
    """Return a sentence on the smooth map's offsets, or on its upper limits if no eclipse is detected.

    Return "" if the model does not describe the data of `selection`.
    """
    if not results.has_acceptable_fit(selection):
        return ""
    summary = results.get_rows(clear_filters(selection), "summary", model=SMOOTH.name)
    offsets = [row for row in summary if row["quantity"] in (HEMISPHERE_OFFSET.name, OFFSET.name)]
    rows = select_quoted_rows(summary) if is_undetected(summary) else offsets
    return " ".join(", ".join(filter(None, describe_estimate(row))) + "." for row in rows)
