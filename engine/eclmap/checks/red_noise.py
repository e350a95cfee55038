"""The `red-noise` check: the time-averaging test of the smooth map's innovations."""

import numpy as np

from eclmap.checks.messages import get_verdict
from eclmap.checks.residuals import Residuals
from eclmap.fitting.records import CheckResult

_THRESHOLD_SIGMAS = 3.0  # of β above 1
_MIN_BIN_COUNT = 8  # for a point on the evidence's curve


def run_check(residuals: Residuals) -> CheckResult:
    """Return "look" if the binned innovations scatter significantly more than white noise.

    The innovations exclude any fitted correlated noise, so only unmodelled correlation is detected.
    """
    problem = residuals.channel_problem
    width = residuals.ingress_duration / 4
    beta, bin_count = _compute_beta(residuals, width)
    error = 1 / np.sqrt(2 * bin_count)
    evidence = {
        "view": "checks",
        "a": problem.pilot_model,
        "scatter": _compute_rms_curve(residuals, width),
        "quoted": {"minutes": 1440 * width, "beta": beta, "error": float(error)},
    }
    is_correlated = problem.noise.is_correlated
    message = (
        f"{'Beyond the correlated noise that was fitted, in' if is_correlated else 'In'} bins of "
        f"{width * 1440:.1f} min the residuals scatter β = {beta:.2f} ± {error:.2f} times as much "
        "as white noise."
    )
    if has_excess := beta - 1 > _THRESHOLD_SIGMAS * error:
        message += " That favours complex models and narrows the ranges. " + (
            "Look for a periodic signal, or for a regressor that follows it."
            if is_correlated
            else "Leave errors and infer unstated under [fit], so that correlated noise is fitted."
        )
    return CheckResult(get_verdict(has_excess), beta, message, evidence)


def _compute_beta(residuals: Residuals, width: float) -> tuple[float, int]:
    """Return β, the binned RMS over its white-noise expectation, and the count of bins of `width` days.

    Shifting the bin edges changes β by about its standard error, so four bin phases are averaged.
    """
    binnings = [residuals.assign_time_bins(width, phase) for phase in (0, 0.25, 0.5, 0.75)]
    values = residuals.innovations
    variance = np.mean([np.mean(np.bincount(bins, values) ** 2 / np.bincount(bins)) for bins in binnings])
    return float(np.sqrt(variance / np.mean(values**2))), int(binnings[0][-1]) + 1


def _compute_rms_curve(residuals: Residuals, width: float) -> dict[str, list[float]]:
    """Compute the binned RMS and its white-noise expectation, for bins of `width` days times powers of 2."""
    point_count = len(residuals.innovations)
    ppm = 1e6 * float(np.sqrt(np.mean((residuals.innovations * residuals.channel_problem.noise.error) ** 2)))
    curve: dict[str, list[float]] = {"minutes": [], "ppm": [], "white_ppm": []}
    for bin_width in width * 2.0 ** np.arange(-6, 6):
        beta, bin_count = _compute_beta(residuals, bin_width)
        if _MIN_BIN_COUNT <= bin_count < point_count:
            white_ppm = ppm * float(np.sqrt(bin_count / point_count))
            curve["minutes"].append(1440 * float(bin_width))
            curve["ppm"].append(beta * white_ppm)
            curve["white_ppm"].append(white_ppm)
    return curve
