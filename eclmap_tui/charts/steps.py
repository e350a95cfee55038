"""Scores against N, with one series per lmax (figures 4 and 6 of the paper)."""

from dataclasses import replace

import numpy as np

from eclmap.store.selection import Row, Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Layer, Line, NoDataError, Rule

# "total" is omitted: the planet is fully occulted there, so the flux does not depend on the map.
MAPPED_REGIONS = ("pre", "ingress", "egress", "post")
WEAK_GLYPH = "○"


def describe_selection(selection: Selection) -> str:
    """Return a label for the region or window, and the visit, that `selection` sums over."""
    visit = "" if selection.visit is None else f", visit {selection.visit}"
    window = selection.window and f"{selection.window[0]:.5f} to {selection.window[1]:.5f}"
    return (selection.region or window or "all points") + visit


def get_step_rows(results: CachedResults, selection: Selection) -> list[Row]:
    """Return the rows of `steps` for the points of `selection`. Raise NoDataError if there are none."""
    rows = results.get_rows(replace(selection, a=None, b=None), "steps")
    if not rows:
        raise NoDataError(f"No step has a score in {describe_selection(selection)}.")
    return rows


def build_steps_chart(results: CachedResults, selection: Selection) -> Chart:
    """Return each step's Δelpd/SE against N, for the models of the grid."""
    rows = [row for row in get_step_rows(results, selection) if row["lmax"]]
    if not rows:
        raise NoDataError("No step of the grid has a score.")
    layers = [Rule(1, "guide", label="Δ/SE = 1"), *_build_lmax_series(rows, "ratio", selection.a)]
    return Chart(
        describe_selection(selection),
        _build_component_axis(rows),
        Axis("Δelpd / SE, N against N − 1", "Δelpd/SE", scale="asinh"),
        layers,
        f"digits are lmax, {WEAK_GLYPH} is weak",
    )


def build_region_chart(results: CachedResults, selection: Selection, region: str) -> Chart:
    """Return each model's elpd in `region`, minus the highest there, against N."""
    sums = results.get_rows(replace(selection, a=None, b=None, region=None, window=None), "_region_gaps")
    rows = [row for row in sums if row["region"] == region]
    if not rows:
        raise NoDataError(f"No scores in {region}.")
    axis = Axis("elpd − the region's best", "Δelpd", scale="asinh")
    title = describe_selection(replace(selection, region=region))
    return Chart(title, _build_component_axis(rows), axis, _build_lmax_series(rows, "behind", selection.a))


def _build_component_axis(rows: list[Row]) -> Axis:
    max_n = max(row["n"] for row in rows)
    return Axis("components, N", "N", (0.6, max_n + 0.4), ticks=range(1, max_n + 1, 1 + max_n // 16))


def _build_lmax_series(rows: list[Row], column: str, selected_model: str | None) -> list[Layer]:
    """Return a line and markers of `column` for each lmax. The series of `selected_model` is on top."""
    selected_lmax = next((row["lmax"] for row in rows if row["model"] == selected_model), None)
    lines: list[Layer] = []
    markers: list[Layer] = []
    for lmax in sorted({row["lmax"] for row in rows}, key=lambda lmax: (lmax == selected_lmax, lmax)):
        rows_by_n = {row["n"]: row for row in rows if row["lmax"] == lmax}
        # An unfitted N becomes NaN, which breaks the line.
        n = np.arange(1, max(rows_by_n) + 1)
        y = np.array([rows_by_n[count][column] if count in rows_by_n else None for count in n], dtype=float)
        is_weak = np.array([count in rows_by_n and bool(rows_by_n[count]["weak"]) for count in n])
        lines.append(Line(n, y, f"lmax{lmax}"))
        markers += [
            Dots(n[is_weak], y[is_weak], f"lmax{lmax}", WEAK_GLYPH),
            Dots(n[~is_weak], y[~is_weak], f"lmax{lmax}", str(lmax % 10), f"lmax {lmax}"),
        ]
    markers += [
        Dots(np.array([row["n"]]), np.array([row[column]], dtype=float), "cursor", "◆")
        for row in rows
        if row["model"] == selected_model
    ]
    return lines + markers
