"""The `agreement` check: the leading models' depth and offsets against the smooth map's."""

from eclmap.checks.context import CheckContext
from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import CheckResult
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.comparison import AGREEMENT_QUANTITIES, is_outside_95_interval


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if a leading model's depth or offset lies outside the smooth map's 95% interval."""
    sentences = []
    outside_models = []
    table = [["", "smooth, 95%", "furthest"]]
    for quantity in AGREEMENT_QUANTITIES:
        smooth = context.ranking.summary[SMOOTH.name, quantity.name]
        rows = [context.ranking.summary[model, quantity.name] for model in context.leading_models]
        measured = [row for row in rows if row["median"] is not None]
        if smooth["median"] is None:
            sentences.append(f"The {quantity.label} is not measured, whatever one model says.")
        elif measured:
            outside = [row for row in measured if is_outside_95_interval(row, smooth)]
            furthest = max(outside or measured, key=lambda row: abs(row["median"] - smooth["median"]))
            interval = quantity.format_interval(smooth["low95"], smooth["high95"])
            median = quantity.format_with_unit(furthest["median"])
            table.append([quantity.label, interval, f"{furthest['model']} {median}"])
            if outside:
                outside_models.append(furthest["model"])
                sentences.append(
                    f"{furthest['model']} puts the {quantity.label} at {median}, outside the smooth map's "
                    f"95% interval, {quantity.append_unit(interval)}."
                )
    sentences.append(
        "A few components cannot represent this map, or positivity biases them. Quote the range."
        if outside_models
        else "The leading models lie within the smooth map's 95% intervals."
    )
    model = outside_models[0] if outside_models else context.recommended_model
    evidence = {"view": "map", "a": model, "b": SMOOTH.name, "table": table}
    return CheckResult(get_verdict(outside_models), len(outside_models), " ".join(sentences), evidence)
