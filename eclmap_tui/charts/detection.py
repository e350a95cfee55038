"""Evidence for a map: ingress and egress residuals relative to the best model without a map."""

import numpy as np

from eclmap.models.maps.fourier import FOURIER_MODELS
from eclmap.models.maps.smooth import SMOOTH
from eclmap.store.selection import Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Intervals, Layer, Line, NoDataError, Rule
from eclmap_tui.charts.timeline import PlotOptions, load_timeline

_DATA_BIN_COUNT = 12  # a few bins for each of the two or three oscillations that a map causes in ingress
_MODEL_BIN_COUNT = 60  # enough for a smooth line, which averages over the visits


def build_detection_chart(results: CachedResults, selection: Selection, zoom: str) -> Chart:
    """Return the binned data and the smooth map in ppm, each minus the best Fourier model.

    `zoom` is "ingress" or "egress". All visits are folded. Error bars are 1σ of the white noise.
    """
    names = [model.name for model in FOURIER_MODELS]
    scores = results.get_small_tables(selection)["scores"]
    null_scores = [row for row in scores if row["model"] in names and row["elpd"] is not None]
    if not null_scores:
        raise NoDataError("No model without a map is fitted.")
    null_model = max(null_scores, key=lambda row: row["elpd"])["model"]
    timeline = load_timeline(results, selection, PlotOptions(zoom))
    visible_mask = timeline.visible_mask[timeline.curve["used"]]  # over the rows of `get_points`
    if not visible_mask.any():
        raise NoDataError(f"No fitted point lies in {zoom}.")
    null_points, smooth_points = (results.get_points(selection, name) for name in (null_model, SMOOTH.name))
    hours = timeline.x[timeline.used_mask]
    error = 1e6 * timeline.curve["flux_err"][timeline.used_mask]
    predicted = 1e6 * (smooth_points["model_flux"] - null_points["model_flux"])[visible_mask]
    x, mean, sigma = compute_weighted_bins(
        hours, 1e6 * null_points["residual"][visible_mask], error, _DATA_BIN_COUNT
    )
    layers: list[Layer] = [
        *timeline.spans,
        Rule(0, "guide", label=f"no map ({null_model})"),
        Line(*compute_weighted_bins(hours, predicted, error, _MODEL_BIN_COUNT)[:2], "a", "smooth map"),
        Intervals(x, mean - sigma, mean + sigma, "binned"),
        Dots(x, mean, "binned", "●", "data"),
    ]
    return Chart(zoom, timeline.axis, Axis("flux less the model with no map (ppm)", "ppm"), layers)


def compute_weighted_bins(
    x: np.ndarray, y: np.ndarray, error: np.ndarray, bin_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bin `x`, `y` and its 1σ `error`, each (point,), into `bin_count` equal bins of `x`.

    Return the inverse-variance means of `x` and `y`, and the standard error of `y`, in each non-empty bin.
    """
    weight, x_sum, y_sum = (np.histogram(x, bin_count, weights=values / error**2)[0] for values in (1, x, y))
    is_populated = weight > 0
    return (
        x_sum[is_populated] / weight[is_populated],
        y_sum[is_populated] / weight[is_populated],
        weight[is_populated] ** -0.5,
    )
