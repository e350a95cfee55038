"""Heatmaps of scores over lmax × N (figure 3 of the paper)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from eclmap.models.maps.eigenmaps import list_grid_models
from eclmap.results.quantities import format_delta, format_number
from eclmap.store.selection import Row, Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Heatmap, HeatmapCell


@dataclass(frozen=True)
class GridMetric:
    """A score whose best value is 0. The color scale is linear below `knee` and ends at `saturation`."""

    title: str
    label: str
    format_value: Callable[[float], str]
    knee: float
    saturation: float
    legend_values: tuple[float, ...]

    def normalize_value(self, value: float) -> float:
        """Map `value` to a colormap position: 1 at zero, and 0 at or beyond `saturation`."""
        return float(1 - min(1, np.arcsinh(abs(value) / self.knee) / np.arcsinh(self.saturation / self.knee)))


_format_unsigned = partial(format_delta, signed=False)
GRID_METRICS = {
    "delta_elpd": GridMetric("Δelpd", "elpd − the highest", format_delta, 3, 60, (0, -4, -15, -60)),
    "delta_bic": GridMetric("ΔBIC", "BIC − the lowest", format_delta, 6, 120, (0, 8, 30, 120)),
    "ratio": GridMetric("Δ/SE", "Δelpd from the highest, in SE", format_delta, 1, 8, (0, -1, -3, -8)),
    "p_loo": GridMetric("p_loo", "effective parameters", _format_unsigned, 10, 30, (0, 10, 30)),
    "max_k": GridMetric(
        "k", "largest Pareto k", partial(format_number, format_spec=".2f"), 1, 0.7, (0, 0.3, 0.7)
    ),
    "positivity": GridMetric("Positivity", "its cost in χ²", _format_unsigned, 3, 100, (0, 9, 100)),
}


def build_heatmap(results: CachedResults, selection: Selection, column: str) -> Heatmap:
    """Return the metric `column`, a key of `GRID_METRICS`, for every model of the grid."""
    metric = GRID_METRICS[column]
    scores = {row["model"]: row for row in results.get_rows(clear_filters(selection), "_grid_scores")}
    cells = {
        (model.lmax, model.n): _build_cell(model.name, scores.get(model.name), column)
        for model in list_grid_models(selection.lmax, selection.n)
    }
    color_legend = [
        (metric.normalize_value(value), format_number(value, "g")) for value in metric.legend_values
    ]
    marker_legend = "★ BIC's choice" if column == "delta_bic" else "★ recommended, = tied"
    marker_legend += ", ! unreliable" if any(cell.marker == "!" for cell in cells.values()) else ""
    return Heatmap(metric.title, metric.label, marker_legend, cells, color_legend)


def _build_cell(model: str, row: Row | None, column: str) -> HeatmapCell:
    if row is None or row["elpd"] is None:
        return HeatmapCell(model, "·" if row is None else row["status"].replace("degenerate", "degen."), None)
    metric = GRID_METRICS[column]
    value = row[column]
    if column == "delta_bic":
        marker = "★" if row["bic_choice"] else ""
    else:
        marker = "★" if row["recommended"] else ("=" if row["tied"] else "")
    marker = "!" if row["status"] == "unreliable" else marker
    # The best model's Δ/SE is 0/0.
    return HeatmapCell(
        model,
        "best" if value is None else metric.format_value(value),
        metric.normalize_value(value or 0),
        marker,
    )
