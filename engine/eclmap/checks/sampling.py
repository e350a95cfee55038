"""The `sampling` check: convergence diagnostics, and agreement between the two samplers."""

import json

from eclmap.checks.context import CheckContext, RequiredFit
from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import CheckResult
from eclmap.inference.samplers.posterior import MAX_RHAT, MIN_ESS
from eclmap.models.maps import parse_model
from eclmap.models.maps.smooth import SMOOTH
from eclmap.store.selection import Row

MAX_MEDIAN_DIFFERENCE = 0.25  # σ, between the two samplers' medians


def list_required_fits(context: CheckContext) -> list[RequiredFit]:
    """List the recommended model under the other sampler, unless the diagnostics already give a result."""
    if _check_diagnostics(context):
        return []
    return [RequiredFit(parse_model(context.recommended_model), "sampler")]


def run_check(context: CheckContext) -> CheckResult:
    """Return the diagnostics' result, if any. Otherwise return "look" if the two samplers disagree."""
    if result := _check_diagnostics(context):
        return result
    model = context.recommended_model
    variant = context.load_ranking("sampler")
    evidence = {"view": "posterior", "a": model}
    if variant.scores[model]["elpd"] is None:
        message = f"The other sampler failed on {model}: {variant.scores[model]['reason']}"
        return CheckResult("look", None, message, evidence)
    differences = {}
    for name in json.loads(context.ranking.scores[model]["names"]):
        estimate = context.ranking.summary[model, name]
        sigma = (estimate["high"] - estimate["low"]) / 2
        differences[name] = abs(variant.summary[model, name]["median"] - estimate["median"]) / sigma
    parameter = max(differences, key=differences.__getitem__)
    difference = differences[parameter]
    rows = _get_score_rows(context)
    message = (
        f"The smooth map and the leading models have ESS ≥ {min(row['ess'] for row in rows):.0f} and R-hat ≤ "
        f"{max(row['rhat'] for row in rows):.3f}. The two samplers' medians for {model} differ by at most "
        f"{difference:.2f}σ, in {parameter}."
    )
    if is_discrepant := difference > MAX_MEDIAN_DIFFERENCE:
        message += " Raise fit.draws, and compare the posteriors before quoting either."
    return CheckResult(get_verdict(is_discrepant), difference, message, evidence | {"parameter": parameter})


def _get_score_rows(context: CheckContext) -> list[Row]:
    return [context.ranking.scores[name] for name in (SMOOTH.name, *context.leading_models)]


def _check_diagnostics(context: CheckContext) -> CheckResult | None:
    """Return "fail" if `smooth` or a leading model is unreliable, "look" for a poor ESS or R-hat, or None."""
    rows = _get_score_rows(context)
    for row in rows:
        if row["status"] == "unreliable":
            role = "gives the quoted ranges" if row["model"] == SMOOTH.name else "leads"
            message = f"{row['model']} {role}, but its numbers are unusable. {row['reason']}"
            return CheckResult("fail", None, message, {"view": "models", "a": row["model"]})
    for row in rows:
        if row["ess"] < MIN_ESS or row["rhat"] > MAX_RHAT:
            message = f"{row['model']} has ESS {row['ess']:.0f} and R-hat {row['rhat']:.3f}. Raise fit.draws."
            return CheckResult("look", None, message, {"view": "posterior", "a": row["model"]})
    return None
