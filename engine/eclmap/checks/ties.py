"""The `ties` check: the third recommendation of Challener et al. (2023).

It finds the time spans that favour each leading model, and tests their residuals against white noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from eclmap.checks.context import CheckContext
from eclmap.checks.messages import REGION_PHRASES, get_verdict
from eclmap.checks.outliers import compute_outlier_threshold
from eclmap.fitting.records import CheckResult

_MIN_REGION_GAIN = 1.0  # in elpd
_ANOMALY_SIGMAS = 3.0


@dataclass(frozen=True)
class _Span:
    """The consecutive points in `region` at which `winner` gains most elpd over `loser`."""

    winner: str
    loser: str
    region: str
    gain: float  # Δelpd over the whole region
    window: tuple[float, float]
    anomalies: tuple[str, ...]

    def to_evidence(self) -> dict[str, object]:
        """Return the span under its stored JSON keys."""
        return {
            "winner": self.winner,
            "loser": self.loser,
            "region": self.region,
            "gain": self.gain,
            "window": self.window,
            "faults": self.anomalies,
        }


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if a span that favours one leading model has residuals that are not white noise."""
    leading = context.leading_models
    recommended = context.recommended_model
    if len(leading) == 1:
        return CheckResult("pass", 0.0, f"{recommended} leads alone.", {"view": "models", "a": recommended})
    pairs = list(permutations(leading, 2))
    best = context.ranking.get_flagged_model("best")
    bic_choice = context.ranking.get_flagged_model("bic_choice")
    # BIC's choice is a leading model even if LOO rejects it. `bic-vs-loo` then refers to this pair's result.
    all_tied = context.ranking.scores[bic_choice]["tied"]
    if not all_tied and best not in leading:
        pairs.append((best, bic_choice))
    residuals = {winner: context.compute_loo_residuals(winner) for winner in dict(pairs)}
    spans = [
        span for winner, loser in pairs for span in _find_spans(context, winner, loser, residuals[winner])
    ]
    rejection = f"BIC's choice, {bic_choice}, is not tied: the data prefer {best}."
    if not spans:
        message = f"No region favours any of {', '.join(residuals)} by {_MIN_REGION_GAIN:.0f} or more."
        message += "" if all_tied else f" Over all regions, {rejection}"
        return CheckResult("pass", 0.0, message, {"view": "compare", "a": leading[1], "b": recommended})
    spans.sort(key=lambda span: -span.gain)
    anomalous = [span for span in spans if span.anomalies]
    first = (anomalous or spans)[0]
    message = (
        f"{first.winner} beats {first.loser} by {first.gain:.1f} {REGION_PHRASES[first.region]}, chiefly "
        f"from {first.window[0]:.4f} to {first.window[1]:.4f}. "
    ) + (
        f"Its residuals there hold {' and '.join(first.anomalies)}. That preference may come from the "
        "instrument, not the planet: look at those points."
        if anomalous
        else "Wherever a leading model gains, its residuals are clean"
        + (", so the data really cannot choose." if all_tied else f". {rejection}")
    )
    # To keep the table short, list only the spans that are anomalous or involve the recommended model.
    table = [["model", "beats", "in", "by", "residuals"]] + [
        [span.winner, span.loser, span.region, f"{span.gain:.1f}", ", ".join(span.anomalies) or "clean"]
        for span in dict.fromkeys([*anomalous, *spans])
        if span is first or span.anomalies or recommended in (span.winner, span.loser)
    ]
    evidence = {
        "view": "compare",
        "a": first.winner,
        "b": first.loser,
        "window": first.window,
        "spans": [span.to_evidence() for span in spans],
        "table": table,
    }
    return CheckResult(get_verdict(anomalous), len(anomalous), message, evidence)


def _find_spans(context: CheckContext, winner: str, loser: str, residuals: np.ndarray) -> Iterator[_Span]:
    """Yield a span for each region in which `winner` gains. `residuals` are the winner's LOO residuals."""
    gain = context.get_pointwise_elpd(winner) - context.get_pointwise_elpd(loser)
    regions, time, visits = map(context.get_fitted_values, ("region", "time", "visit"))
    # A region recurs in every eclipse, and a span must lie within one contiguous segment of it.
    boundaries = np.flatnonzero((regions[1:] != regions[:-1]) | (np.diff(visits) != 0)) + 1
    segments = np.split(np.arange(len(gain)), boundaries)
    for region in dict.fromkeys(regions[rows[0]] for rows in segments):
        if (total := float(gain[regions == region].sum())) >= _MIN_REGION_GAIN:
            runs = [rows[_find_max_subarray(gain[rows])] for rows in segments if regions[rows[0]] == region]
            rows = max(runs, key=lambda rows: gain[rows].sum())
            window = (float(time[rows[0]]), float(time[rows[-1]]))
            yield _Span(winner, loser, str(region), total, window, describe_span_anomalies(residuals, rows))


def _find_max_subarray(values: np.ndarray) -> slice:
    """Return the non-empty slice of `values` with the largest sum."""
    cumulative = np.concatenate([[0.0], np.cumsum(values)])
    end = 1 + int(np.argmax(cumulative[1:] - np.minimum.accumulate(cumulative[:-1])))
    return slice(int(np.argmin(cumulative[:end])), end)


def describe_span_anomalies(residuals: np.ndarray, indices: np.ndarray) -> tuple[str, ...]:
    """Describe any outlier, offset or lag-1 correlation at `indices` of `residuals` (point,), in σ."""
    span = residuals[indices]
    mean_z = span.sum() / np.sqrt(len(span))
    centred = span - span.mean()
    lag1_z = centred[1:] @ centred[:-1] / (centred @ centred) * np.sqrt(len(span)) if len(span) > 2 else 0.0
    max_sigma = np.abs(span).max()
    tests = {
        f"a {max_sigma:.1f}σ outlier": max_sigma > compute_outlier_threshold(len(residuals)),
        f"a mean of {mean_z:+.1f}σ": abs(mean_z) > _ANOMALY_SIGMAS,
        f"a lag-1 correlation of {lag1_z:+.1f}σ": abs(lag1_z) > _ANOMALY_SIGMAS,
    }
    return tuple(description for description, is_present in tests.items() if is_present)
