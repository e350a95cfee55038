"""The scatter of the binned innovations against bin size."""

import numpy as np

from eclmap.store.selection import Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.check_evidence import parse_evidence
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Layer, Line, NoDataError, Rule


def build_noise_chart(results: CachedResults, selection: Selection) -> Chart:
    """Return the red-noise check's scatter (ppm) against bin size (minutes), with the white-noise line."""
    evidence = parse_evidence(results.get_check(selection, "red-noise"))
    if not evidence.get("scatter", {}).get("minutes"):
        raise NoDataError("The scatter against bin size comes with the red-noise check.")
    minutes, scatter, white_scatter = (
        np.array(evidence["scatter"][name]) for name in ("minutes", "ppm", "white_ppm")
    )
    # With white noise, innovations equal residuals. With correlated noise, they bin down much faster.
    is_correlated = results.get_channel_problem(selection).noise.is_correlated
    label = "innovations" if is_correlated else "residuals"
    layers: list[Layer] = [
        Line(minutes, white_scatter, "b", "white noise", dashed=True),
        Dots(minutes, scatter, "a", "●", label),
    ]
    note = ""
    if quoted := evidence.get("quoted"):
        layers.append(Rule(quoted["minutes"], "guide", True))
        note = f"β = {quoted['beta']:.2f} ± {quoted['error']:.2f} at {quoted['minutes']:.1f} min"
    return Chart(
        evidence["a"],
        Axis("bin size (minutes)", "minutes", scale="log"),
        Axis("scatter (ppm)", "ppm", scale="log"),
        layers,
        note,
    )
