"""The calibration's Markdown report: tables with a row for each case, then the missed targets."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import truths
from benchmarks.calibration.records import QUANTITIES
from benchmarks.calibration.summary import SCORED_QUANTITIES, CaseSummary
from benchmarks.calibration.targets import iter_targets

Row = dict[str, str]  # cells by column heading
_MISSING = "–"
_WIDTH_FORMATS = {"depth": ".0f", "cells": ".2f"}


def _format_values(format_spec: str, *values: float) -> str:
    if np.isnan(values).all():
        return _MISSING
    return "/".join(_MISSING if np.isnan(value) else format(value, format_spec) for value in values)


def _format_percentages(*fractions: float, decimals: int = 0) -> str:
    return _format_values(f".{decimals}f", *(100 * fraction for fraction in fractions))


def _build_coverage_row(case: CaseSummary, part: str) -> Row:
    def format_coverage(name: str, map_generator: truths.MapGenerator | None = None) -> str:
        return _format_percentages(
            *(case.compute_mean(f"{name} {level}", part, map_generator) for level in (68, 95))
        )

    # The other maps are symmetric about the equator, where the prior is centered.
    off_equator = {"hotspot_lat, off the equator": format_coverage("hotspot_lat", truths.draw_hotspot_map)}
    return {name: format_coverage(name) for name in SCORED_QUANTITIES} | off_equator


def _build_width_row(case: CaseSummary, part: str) -> Row:
    return {
        name: _format_values(
            _WIDTH_FORMATS.get(name, ".1f"),
            case.compute_mean(f"{name} width", part),
            case.compute_mean(f"{name} error", part),
        )
        for name in SCORED_QUANTITIES
    }


def _build_rate_row(case: CaseSummary) -> Row:
    format_rates = partial(_format_percentages, decimals=1)
    return {
        "curves": str(len(case.select_records("pilot"))),
        "no number": format_rates(case.failure_rate),
        "map found/false": format_rates(case.compute_mean("map"), case.false_map_rate),
        "transient found/false": format_rates(case.compute_mean("transient"), case.false_transient_rate),
        "disagreement found/false": format_rates(
            case.compute_mean("check visit-agreement"), case.false_disagreement_rate
        ),
        "equilibrium bias, σ": _format_values("+.2f", case.equilibrium_bias),
        "offsets and latitude measured": _format_percentages(
            *map(case.compute_measured_fraction, QUANTITIES[1:])
        ),
        "CPU s a fit": _format_values(".2f", np.mean([record.cpu_seconds for record in case.records])),
    }


def _build_check_row(case: CaseSummary) -> Row:
    metrics = {name for record in case.records for name in record.metrics if name.startswith("check ")}
    return {
        name.removeprefix("check "): _format_percentages(case.compute_mean(name), decimals=1)
        for name in sorted(metrics)
    }


def _build_baseline_row(case: CaseSummary) -> Row:
    return {
        name: _format_values(
            ".2f", case.compute_baseline_ratio(f"{name} width"), case.compute_baseline_ratio(f"{name} error")
        )
        for name in SCORED_QUANTITIES
    }


def _build_seed_row(case: CaseSummary) -> Row:
    shifts = case.list_values("edge shift", "seeds") or [np.nan]
    return {"median/largest": _format_values(".2f", np.median(shifts), np.max(shifts))}


def _build_failure_row(case: CaseSummary) -> Row:
    causes = Counter(
        f"{record.task.part}, {record.failure.partition(':')[0]}" for record in case.records if record.failure
    )
    return {cause: str(count) for cause, count in causes.items()}


_TABLES: dict[str, Callable[[CaseSummary], Row]] = {
    "Coverage of the 68%/95% intervals, in percent": partial(_build_coverage_row, part="pilot"),
    "Mean half width/mean error, in ppm, degrees and depths": partial(_build_width_row, part="pilot"),
    "Rates, in percent": _build_rate_row,
    "Alarms of the data checks on curves with a number, in percent": _build_check_row,
    "Half width/error over the baseline's, on paired curves": _build_baseline_row,
    "BIC's eigenmap: coverage": partial(_build_coverage_row, part="bic"),
    "BIC's eigenmap: mean half width/mean error": partial(_build_width_row, part="bic"),
    "Shift of a range's edge between seeds, over its width": _build_seed_row,
    "Fits with no number, by part and cause": _build_failure_row,
}


def _format_table(rows: dict[str, Row]) -> str:
    """Format `rows`, by case name, as a Markdown table with aligned columns."""
    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    lines = [["case", *headings], ["---"] * (len(headings) + 1)]
    lines += [[name, *(row.get(heading, _MISSING) for heading in headings)] for name, row in rows.items()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)


def format_report(cases: list[CaseSummary]) -> str:
    """Format the tables that have a value for any of `cases`, and the targets that are missed."""
    sections = []
    for title, build_row in _TABLES.items():
        rows = {case.name: row for case in cases if set((row := build_row(case)).values()) - {_MISSING}}
        if rows:
            sections.append(f"## {title}\n\n{_format_table(rows)}")
    targets = [(case.name, target) for case in cases for target in iter_targets(case)]
    misses = [f"- {name}: {target.format_miss()}" for name, target in targets if target.is_missed]
    measured_count = sum(not np.isnan(target.value) for _, target in targets)
    sections.append("\n".join([f"## Missed targets: {len(misses)} of {measured_count} measured\n", *misses]))
    return "\n\n".join(sections)
