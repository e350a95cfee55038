"""The `outliers` check: leave-one-out residuals that are too large for Gaussian noise."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from eclmap.checks.residuals import Residuals
from eclmap.fitting.records import CheckResult

_MAX_LISTED_POINTS = 3  # in the message
_MAX_PLOTTED_POINTS = 60  # in the evidence


def compute_outlier_threshold(point_count: int) -> float:
    """Compute the 99% quantile, in σ, of the largest absolute value of `point_count` standard normals."""
    return float(-ndtri(-np.expm1(np.log(0.99) / point_count) / 2))


def run_check(residuals: Residuals) -> CheckResult:
    """Return "look" if a LOO residual exceeds the threshold. Points that the pilot clipped are excluded."""
    problem = residuals.channel_problem
    sigmas = np.abs(residuals.loo_residuals)
    threshold = compute_outlier_threshold(len(sigmas))
    max_sigma = float(sigmas.max())
    clipped_count = residuals.clipped_count
    clipping_note = f" Isolated outliers were left out first: {clipped_count}." if clipped_count else ""
    rows = np.argsort(-sigmas)[:_MAX_PLOTTED_POINTS]
    largest = {"points": problem.points[rows].tolist(), "sigmas": sigmas[rows].tolist(), "level": threshold}
    evidence: dict[str, Any] = {"view": "data", "a": problem.pilot_model, "largest": largest}
    outliers = np.flatnonzero(sigmas > threshold)
    if not len(outliers):
        message = (
            f"The largest LOO residual is {max_sigma:.1f}σ, under the {threshold:.1f}σ that noise "
            f"reaches.{clipping_note}"
        )
        evidence["points"] = [int(problem.points[sigmas.argmax()])]
        return CheckResult("pass", max_sigma, message, evidence)
    outliers = outliers[np.argsort(-sigmas[outliers])]
    visits = problem.visit[outliers].tolist()
    times = residuals.time[outliers].tolist()
    spans = ", ".join(f"[{time!r}, {time!r}]" for time in times[:_MAX_LISTED_POINTS])
    spans += ", …" if len(outliers) > _MAX_LISTED_POINTS else ""
    message = (
        f"{len(outliers)} of {len(sigmas)} points pass the {threshold:.1f}σ that noise reaches, the worst at "
        f"{max_sigma:.1f}σ. If they are bad data, mask them in the app's Checks view, or add to the visit's "
        f"mask: {spans}.{clipping_note}"
    )
    evidence["points"] = problem.points[outliers].tolist()
    evidence["mask"] = [(visit, time, time) for visit, time in zip(visits, times, strict=True)]
    return CheckResult("look", max_sigma, message, evidence)
