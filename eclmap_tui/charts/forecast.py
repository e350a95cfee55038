"""The probability of detecting the map against the number of visits."""

from collections.abc import Sequence

import numpy as np

from eclmap_tui.charts.primitives import Axis, Chart, Dots, Intervals, Line

_X_MARGIN = 0.3  # in visits; keeps the first and last markers inside the axes


def build_forecast_chart(visits: Sequence[int], detected: Sequence[float], trials: int) -> Chart:
    """Return the `detected` fraction of `trials` for each count in `visits`, with 68% Wilson intervals."""
    x = np.array(visits, dtype=float)
    fraction = np.array(detected)
    midpoint = 100 * (fraction * trials + 0.5) / (trials + 1)
    half_width = 100 * np.sqrt(fraction * (1 - fraction) * trials + 0.25) / (trials + 1)
    return Chart(
        "Chance that map-signal passes",
        Axis("visits", "visits", (x.min() - _X_MARGIN, x.max() + _X_MARGIN), ticks=x.tolist()),
        Axis("%", "%", (0, 100)),
        [
            Line(x, 100 * fraction, "a"),
            Intervals(x, midpoint - half_width, midpoint + half_width, "a"),
            Dots(x, 100 * fraction, "a", "●"),
        ],
    )
