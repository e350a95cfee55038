"""The `positivity` check: the cost in χ² of constraining the map to be positive."""

from eclmap.checks.context import CheckContext
from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import CheckResult

MAX_DELTA_CHI2 = 9.0


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if positivity raises the recommended model's χ² by more than `MAX_DELTA_CHI2`."""
    row = context.ranking.scores[context.recommended_model]
    cost = row["chi2"] - row["free_chi2"]
    message = f"Keeping the map positive costs {context.recommended_model} {cost:.1f} in χ²."
    if not context.study.fit.positive:
        message = "The study does not ask for a positive map."
    elif cost > MAX_DELTA_CHI2:
        message += (
            " The data prefer negative flux somewhere, so the constraint shapes the map and narrows its "
            "intervals. Look for a baseline trend, and quote the range."
        )
    evidence = {"view": "grid", "a": context.recommended_model, "measure": "positivity"}
    return CheckResult(get_verdict(cost > MAX_DELTA_CHI2), cost, message, evidence)
