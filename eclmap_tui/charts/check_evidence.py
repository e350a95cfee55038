"""Charts of the evidence that the checks of the data store."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from eclmap.results.quantities import format_number
from eclmap.store.selection import Row, Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Intervals, Layer, Line, NoDataError, Rule
from eclmap_tui.charts.raw import build_raw_chart, build_residual_chart
from eclmap_tui.charts.scales import compute_symmetric_limits
from eclmap_tui.charts.timeline import PlotOptions, load_timeline
from eclmap_tui.charts.visits import build_visits_chart

Evidence = dict[str, Any]


def parse_evidence(check: Row) -> Evidence:
    """Parse the JSON evidence in `check`, a row of `checks`. docs/checks.md lists its keys."""
    return json.loads(check.get("evidence") or "{}")


def highlight_check_window(options: PlotOptions, check: Row) -> PlotOptions:
    """Return `options` with `shaded_window` set to the window in `check`'s evidence, if there is one."""
    window = parse_evidence(check).get("window")
    return replace(options, shaded_window=(window[0], window[1])) if window else options


def build_check_chart(results: CachedResults, selection: Selection, options: PlotOptions, name: str) -> Chart:
    """Return the chart for check `name`, one whose evidence is in the Data view, with its quoted values."""
    check = results.get_check(selection, name)
    builders = {
        "goodness": _build_goodness_chart,
        "outliers": _build_outliers_chart,
        "timing": _build_timing_chart,
        "visit-agreement": _build_agreement_chart,
        "transit-depth": _build_radius_chart,
    }
    return builders[name](results, selection, highlight_check_window(options, check), parse_evidence(check))


def _build_goodness_chart(
    results: CachedResults, selection: Selection, options: PlotOptions, evidence: Evidence
) -> Chart:
    """Return the residuals, with lines at ± the file's errors and ± the point-to-point scatter."""
    chart = build_residual_chart(results, selection, options)
    timeline = load_timeline(results, selection, options, visit=selection.visit)
    sizes = [size for size in evidence["sizes"] if selection.visit in (None, size["visit"])]
    lines: list[Layer] = []
    for key, color_role, reference in (
        ("over_errors", "b", "errors"),
        ("over_scatter", "a", "point-to-point scatter"),
    ):
        x: list[float] = []
        y: list[float] = []
        for size in sizes:
            # `over_errors` is empty if the file has no flux errors.
            if size[key] and len(
                visit_x := timeline.x[timeline.visible_mask & (timeline.curve["visit"] == size["visit"])]
            ):
                x += [visit_x.min(), visit_x.max(), np.nan] * 2
                y += list(np.repeat([1, -1], 3) * size["ppm"] / size[key])
        if x:
            label = f"{max(size[key] for size in sizes):.1f} × {reference}"
            lines.append(Line(np.array(x), np.array(y), color_role, label, dashed=color_role == "b"))
    note = ""
    if options.shaded_window:
        significance = f", {evidence['sigmas']:.0f}σ off" if evidence["sigmas"] else ""
        note = f"shaded: {options.shaded_window[0]:.5f} to {options.shaded_window[1]:.5f}{significance}"
    return replace(chart, title="Residuals", layers=[*chart.layers, *lines], note=note)


def _build_outliers_chart(
    results: CachedResults, selection: Selection, options: PlotOptions, evidence: Evidence
) -> Chart:
    """Return the largest LOO residuals in σ and the noise threshold, with all residuals in a lower panel."""
    lower_panel = build_residual_chart(results, selection, options)
    timeline = load_timeline(results, selection, options, visit=selection.visit)
    points, sigmas = (np.array(evidence["largest"][name]) for name in ("points", "sigmas"))
    threshold = evidence["largest"]["level"]
    rows = np.searchsorted(timeline.curve["point"], points)
    cursor_mask = points == options.point
    x = timeline.x[rows]
    layers: list[Layer] = [
        *timeline.spans,
        Rule(threshold, "b"),
        Dots(x[sigmas <= threshold], sigmas[sigmas <= threshold], "guide", "·"),
        Dots(x[sigmas > threshold], sigmas[sigmas > threshold], "a", "●"),
        Dots(x[cursor_mask], sigmas[cursor_mask], "cursor", "◆"),
    ]
    title = f"The {len(points)} largest LOO residuals. Noise reaches {threshold:.1f}σ"
    y = Axis("σ", "σ", (0, 1.1 * max(threshold, sigmas.max())))
    note = "".join(
        f"{timeline.curve['time'][row]:.5f}, {sigma:.1f}σ"
        for row, sigma in zip(rows[cursor_mask], sigmas[cursor_mask], strict=True)
    )
    return Chart(title, timeline.axis, y, layers, note, lower_panel)


def _build_agreement_chart(
    results: CachedResults, selection: Selection, options: PlotOptions, evidence: Evidence
) -> Chart:
    """Return the depth and the delay by visit, with the significance of their variation."""
    note = ", ".join(f"{name} {sigmas:.1f}σ" for name, sigmas in evidence["visits"].items())
    return replace(build_visits_chart(results, selection), note=f"variation: {note}")


def _build_radius_chart(
    results: CachedResults, selection: Selection, options: PlotOptions, evidence: Evidence
) -> Chart:
    """Return the study's radius and the one that the transit's depth implies, each with its σ."""
    layers: list[Layer] = []
    notes = []
    for index, (key, label, color_role) in enumerate(
        [("stated", "study", "b"), ("apparent", "transit", "a")]
    ):
        x = np.array([float(index)])
        radius, std = np.array(evidence["radii"][key])[:, None]
        layers += [
            Intervals(x, radius - std, radius + std, color_role),
            Dots(x, radius, color_role, "●", label),
        ]
        notes.append(f"{label} {radius[0]:.4f} ± {std[0]:.4f}")
    return Chart(
        "The planet's radius",
        Axis("", "", (-1, 2), ticks=()),
        Axis("rp_rs", "rp_rs"),
        layers,
        ", ".join(notes),
    )


def _build_timing_chart(
    results: CachedResults, selection: Selection, options: PlotOptions, evidence: Evidence
) -> Chart:
    """Return the raw flux with a misplaced dip shaded, or else the residuals due to the timing shift."""
    if dip := evidence.get("dip"):
        minutes = format_number(dip["minutes"], "+.0f")
        note = f"shaded: {dip['ppm']:.0f} ppm at {minutes} min, Δχ² = {dip['gain']:.0f}"
        return replace(build_raw_chart(results, selection, options), note=note)
    shift = evidence["shift"]
    hours, ppm, slope = (np.array(shift[name]) for name in ("hours", "ppm", "ppm_per_second"))
    if not len(hours):
        raise NoDataError("No data lie in the eclipse.")
    early, late = ((shift["seconds"] + sign * shift["sigma"]) * slope for sign in (-1, 1))
    layers: list[Layer] = [
        Line(hours, early, "b", f"± {shift['sigma']:.0f} s", dashed=True),
        Line(hours, late, "b", dashed=True),
        Line(hours, shift["seconds"] * slope, "a", f"a shift of {format_number(shift['seconds'], '+.0f')} s"),
        Dots(hours, ppm, "binned", "●"),
    ]
    y = Axis("binned (ppm)", "ppm", compute_symmetric_limits(np.concatenate([ppm, early, late])))
    return Chart("Residuals at the orbit's time", Axis("hours from mid-eclipse", "hours"), y, layers)
