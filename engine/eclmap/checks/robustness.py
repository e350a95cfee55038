"""The `robustness` check: sensitivity to the positivity constraint and to the baseline's order."""

from eclmap.checks.context import CheckContext, ModelRanking, RequiredFit
from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import CheckResult
from eclmap.models.maps.eigenmaps import list_grid_models
from eclmap.results.comparison import ROBUSTNESS_QUANTITIES, format_delta_with_error, is_outside_95_interval
from eclmap.results.variants import ASSUMPTIONS


def list_required_fits(context: CheckContext) -> list[RequiredFit]:
    """List every model of the grid under each alternative assumption that applies to the study."""
    return [
        RequiredFit(model, kind)
        for kind in ASSUMPTIONS
        if kind in context.runs
        for model in list_grid_models(context.study.fit.lmax, context.study.fit.n)
    ]


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if, under another assumption, the recommended model is not tied or its values shift."""
    model = context.recommended_model
    sentences = []
    change_count = 0
    for kind, assumption in ASSUMPTIONS.items():
        if kind not in context.runs:
            continue
        changes = _describe_changes(model, context.ranking, context.load_ranking(kind))
        change_count += len(changes)
        outcome = "; ".join(changes) or f"{model} and its values hold"
        sentences.append(f"{assumption.sentence_prefix}, {outcome}.")
    if change_count:
        sentences.append("The single model's interval depends on that assumption: quote the range.")
    evidence = {"view": "map", "a": model}
    return CheckResult(get_verdict(change_count), change_count, " ".join(sentences), evidence)


def _describe_changes(model: str, original: ModelRanking, variant: ModelRanking) -> list[str]:
    row = variant.scores.get(model)
    if row is None or row["elpd"] is None:
        return [f"{model} cannot be fitted"]
    changes = []
    if not row["tied"]:
        best = variant.get_flagged_model("best")
        changes.append(f"{model} scores below {best} ({format_delta_with_error(row)})")
    for quantity in ROBUSTNESS_QUANTITIES:
        before = original.summary[model, quantity.name]
        after = variant.summary[model, quantity.name]
        if is_outside_95_interval(after, before):
            changes.append(
                f"the {quantity.label} moves from {quantity.format_with_unit(before['median'])} "
                f"to {quantity.format_with_unit(after['median'])}"
            )
    return changes
