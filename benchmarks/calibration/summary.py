"""The statistics of one case's records. NaN means that no record measures the statistic."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from benchmarks import truths
from benchmarks.calibration.cases import CASES
from benchmarks.calibration.maps import get_map_generator
from benchmarks.calibration.records import QUANTITIES, Record, Task

SCORED_QUANTITIES = (*QUANTITIES, "cells")


def _compute_mean(values: Iterable[float]) -> float:
    samples = list(values)
    return float(np.mean(samples)) if samples else np.nan


@dataclass(frozen=True)
class CaseSummary:
    name: str
    records: list[Record]
    baseline: dict[Task, Record]  # another release's records

    def select_records(self, part: str) -> list[Record]:
        return [record for record in self.records if record.task.part == part]

    def list_values(
        self, metric: str, part: str = "pilot", map_generator: truths.MapGenerator | None = None
    ) -> list[float]:
        """List `metric` in the records of `part` that have it; with `map_generator`, only for its maps."""
        return [
            record.metrics[metric]
            for record in self.select_records(part)
            if metric in record.metrics and map_generator in (None, get_map_generator(record.task.seed))
        ]

    def compute_mean(
        self, metric: str, part: str = "pilot", map_generator: truths.MapGenerator | None = None
    ) -> float:
        return _compute_mean(self.list_values(metric, part, map_generator))

    def compute_measured_fraction(self, quantity: str) -> float:
        """Return the fraction of the curves with a result in which `quantity` has a value."""
        records = self.select_records("pilot")
        return _compute_mean(f"{quantity} 68" in record.metrics for record in records if not record.failure)

    def compute_baseline_ratio(self, metric: str) -> float:
        """Return the mean of `metric` over the baseline's, on the curves where both have it."""
        pairs = [
            (record.metrics[metric], self.baseline[record.task].metrics[metric])
            for record in self.select_records("pilot")
            if metric in record.metrics
            and record.task in self.baseline
            and metric in self.baseline[record.task].metrics
        ]
        return _compute_mean(own for own, _ in pairs) / _compute_mean(other for _, other in pairs)

    @property
    def failure_rate(self) -> float:
        return _compute_mean(record.failure is not None for record in self.select_records("pilot"))

    @property
    def false_map_rate(self) -> float:
        return self.compute_mean("map", "null")

    @property
    def false_transient_rate(self) -> float:
        return np.nan if CASES[self.name].has_transient else self.compute_mean("transient")

    @property
    def false_disagreement_rate(self) -> float:
        part = "null" if CASES[self.name].has_varying_visits else "pilot"
        return self.compute_mean("check visit-agreement", part)

    @property
    def equilibrium_bias(self) -> float:
        """The depth's mean signed error on radiative-equilibrium maps, in half widths."""
        return self.compute_mean("depth bias", map_generator=truths.draw_equilibrium_map)


def summarize_cases(records: Iterable[Record], baseline: dict[Task, Record]) -> list[CaseSummary]:
    """Group `records` by case, in the order of CASES."""
    groups = {name: [] for name in CASES}
    for record in records:
        groups[record.task.case].append(record)
    return [CaseSummary(name, group, baseline) for name, group in groups.items() if group]
