"""The `bic-vs-loo` check: the first recommendation of Challener et al. (2023)."""

from eclmap.checks.context import CheckContext
from eclmap.checks.messages import describe_dominant_region, get_verdict
from eclmap.fitting.records import CheckResult
from eclmap.results.comparison import format_delta_with_error


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if the model of lowest BIC is not tied with the model of highest elpd."""
    best = context.ranking.get_flagged_model("best")
    bic_choice = context.ranking.get_flagged_model("bic_choice")
    if best == bic_choice:
        return CheckResult("pass", 0.0, f"BIC and LOO both choose {best}.", {"view": "grid", "a": best})
    (pair,) = context.load_pair_tables([(bic_choice, best)])
    is_tied = context.ranking.scores[bic_choice]["tied"]
    message = (
        f"BIC chooses {bic_choice}, which is {'' if is_tied else 'not '}tied with LOO's best, {best}: "
        f"Δelpd {format_delta_with_error(pair['all'])}, {describe_dominant_region(pair)}."
    )
    if not is_tied:
        message += " If the check ties passes, BIC's penalty rejects real structure. Compare the two there."
    evidence = {"view": "compare", "a": bic_choice, "b": best}
    return CheckResult(get_verdict(not is_tied), pair["all"]["delta_elpd"], message, evidence)
