"""The limits that each case must meet."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.calibration.summary import SCORED_QUANTITIES, CaseSummary

_MAX_RATE = 0.03
_HALVED_ERROR_CASES = ("flares", "second-eclipse", "pulsations")


@dataclass(frozen=True)
class Target:
    label: str
    value: float  # NaN if it was not measured
    low: float
    high: float
    format_spec: str = ".1%"

    @property
    def is_missed(self) -> bool:
        return self.value < self.low or self.value > self.high

    def format_miss(self) -> str:
        relation, limit = ("below", self.low) if self.value < self.low else ("above", self.high)
        return f"{self.label} is {self.value:{self.format_spec}}, {relation} {limit:{self.format_spec}}"


def iter_targets(case: CaseSummary) -> Iterator[Target]:
    """Yield every target that applies to `case`."""
    for name in SCORED_QUANTITIES:
        yield Target(f"68% coverage of {name}", case.compute_mean(f"{name} 68"), 0.6, 0.9)
        yield Target(f"95% coverage of {name}", case.compute_mean(f"{name} 95"), 0.9, np.inf)
    yield Target("the rate of no number", case.failure_rate, 0, _MAX_RATE)
    yield Target("the rate of false maps", case.false_map_rate, 0, _MAX_RATE)
    yield Target("the rate of false transients", case.false_transient_rate, 0, _MAX_RATE)
    yield Target("the rate of false disagreement", case.false_disagreement_rate, 0, _MAX_RATE)
    yield Target("the depth's bias in σ on equilibrium maps", case.equilibrium_bias, -0.7, 0.7, "+.2f")
    if case.name in _HALVED_ERROR_CASES:
        ratio = case.compute_baseline_ratio("depth error")
        yield Target("the depth's error over the baseline's", ratio, 0, 0.5, ".2f")
    if case.name.endswith("-clean"):
        for name in SCORED_QUANTITIES:
            ratio = case.compute_baseline_ratio(f"{name} width")
            yield Target(f"the width of {name} over the baseline's", ratio, 0.9, 1.1, ".2f")
