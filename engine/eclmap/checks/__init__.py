"""The checks, one per module. Each has `run_check`, and `list_required_fits` if it needs additional fits."""

import numpy as np

from eclmap.checks import (
    agreement,
    bic_vs_loo,
    goodness,
    grid_edge,
    map_signal,
    outliers,
    positivity,
    red_noise,
    robustness,
    sampling,
    ties,
    timing,
    transit_depth,
    visit_agreement,
    weak_components,
)
from eclmap.checks.context import CheckContext, ModelCheck, RequiredFit
from eclmap.checks.residuals import Residuals
from eclmap.fitting.records import CheckResult, NuisanceSummary

# Run on the smooth map's residuals, in the pilot's job.
DATA_CHECKS = {
    "goodness": goodness.run_check,
    "outliers": outliers.run_check,
    "red-noise": red_noise.run_check,
    "timing": timing.run_check,
}
# Run on the pilot's summary, in the same job. Each returns None for data to which it does not apply.
SUMMARY_CHECKS = {
    "visit-agreement": visit_agreement.run_check,
    "transit-depth": transit_depth.run_check,
}
# Run on the stored scores, after the whole grid is fitted.
MODEL_CHECKS = (
    ModelCheck("bic-vs-loo", bic_vs_loo.run_check),
    ModelCheck("weak-components", weak_components.run_check, weak_components.list_required_fits),
    ModelCheck("ties", ties.run_check),
    ModelCheck("grid-edge", grid_edge.run_check),
    ModelCheck("map-signal", map_signal.run_check),
    ModelCheck("positivity", positivity.run_check),
    ModelCheck("agreement", agreement.run_check),
    ModelCheck("robustness", robustness.run_check, robustness.list_required_fits),
    ModelCheck("sampling", sampling.run_check, sampling.list_required_fits),
)


def run_data_checks(residuals: Residuals) -> dict[str, CheckResult]:
    """Run `DATA_CHECKS` on one channel's `residuals`. Return the results by check name."""
    return {name: run_check(residuals) for name, run_check in DATA_CHECKS.items()}


def run_summary_checks(summary: NuisanceSummary) -> dict[str, CheckResult]:
    """Run `SUMMARY_CHECKS` on one channel's `summary`. Return the results of those that apply, by name."""
    return {name: result for name, run_check in SUMMARY_CHECKS.items() if (result := run_check(summary))}


def list_required_fits(context: CheckContext) -> list[RequiredFit]:
    """List the additional fits that `MODEL_CHECKS` require in the channel of `context`."""
    if not context.leading_models:
        return []
    return [fit for check in MODEL_CHECKS for fit in check.list_required_fits(context)]


def run_model_checks(context: CheckContext) -> dict[str, CheckResult]:
    """Run `MODEL_CHECKS` in the channel of `context`. Return the results by check name.

    The results include `goodness` only if the grid's scores override that data check.
    """
    results = {check.name: _run_model_check(check, context) for check in MODEL_CHECKS}
    if context.leading_models and (grid_result := goodness.run_grid_check(context)):
        results["goodness"] = grid_result
    return results


def _describe_missing_leaders(context: CheckContext) -> str:
    if any(row["best"] for row in context.ranking.scores.values()):
        return "The eclipse is not detected, so there is no map to check."
    return "No model of the grid has a score. The scores table gives the reasons."


def _run_model_check(check: ModelCheck, context: CheckContext) -> CheckResult:
    if not context.leading_models:
        return CheckResult("not run", None, _describe_missing_leaders(context))
    if not all(map(context.has_fit, check.list_required_fits(context))):
        message = "This needs further fits. Run eclmap check."
        return CheckResult("not run", None, message, {"needs_fits": True}, is_final=False)
    try:
        return check.run_check(context)
    except (ArithmeticError, np.linalg.LinAlgError, MemoryError) as error:
        return CheckResult("not run", None, f"This could not be computed: {error!r}.", is_final=False)
