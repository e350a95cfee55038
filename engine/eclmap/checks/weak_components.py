"""The `weak-components` check: the second recommendation of Challener et al. (2023)."""

from eclmap.checks.context import CheckContext, RequiredFit
from eclmap.checks.messages import find_dominant_region, get_verdict
from eclmap.fitting.records import CheckResult
from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import EigenmapModel, get_eigenmap_part, get_grid_model
from eclmap.results.comparison import format_delta_with_error
from eclmap.results.quantities import format_count


def list_required_fits(context: CheckContext) -> list[RequiredFit]:
    """List each leading model with each of its weak components omitted in turn."""
    return [RequiredFit(model.omit_component(number)) for model, number in _find_weak_components(context)]


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if omitting a weak component does not significantly lower a leading model's elpd."""
    omissions = [
        (model.name, reduced_model, f"E{number}")
        for model, number in _find_weak_components(context)
        if _is_scored(context, reduced_model := model.omit_component(number).name)
    ]
    if not omissions:
        message = "Every component of the leading models gains at least 1 SE."
        return CheckResult("pass", 0.0, message, {"view": "steps", "a": context.recommended_model})
    pairs = context.load_pair_tables([(reduced_name, name) for name, reduced_name, _ in omissions])
    table = [["model", "less", "Δelpd", "result", "mostly"]]
    unneeded_indices = []
    for index, ((name, _, component), pair) in enumerate(zip(omissions, pairs, strict=True)):
        total = pair["all"]
        is_needed = not total["tied"] and total["delta_elpd"] <= 0
        outcome = "costs" if is_needed else "tie" if total["tied"] else "gains"
        region = find_dominant_region(pair)["region"]
        table.append([name, component, format_delta_with_error(total), outcome, region])
        if not is_needed:
            unneeded_indices.append(index)
    index = min(unneeded_indices, default=0)
    name, reduced_name, component = omissions[index]
    example = f"dropping {component} from {name} scores {format_delta_with_error(pairs[index]['all'])}"
    message = (
        f"Of {format_count(len(omissions), 'weak component')} in the leading models, {len(unneeded_indices)} "
        f"can go: {example}. Compare the two maps, and trust only what they share."
        if unneeded_indices
        else f"Every weak component is needed: {example}. A component whose own gain is not significant "
        "can let later ones stay positive."
    )
    evidence = {"view": "compare", "a": reduced_name, "b": name, "table": table}
    return CheckResult(get_verdict(unneeded_indices), len(unneeded_indices), message, evidence)


def _find_weak_components(context: CheckContext) -> list[tuple[EigenmapModel, int]]:
    """Return (leading model, component number) for each component whose step gains less than 1 SE.

    The same component of another leading model is included if its step is flagged `weak`, since Monte Carlo
    noise can put such a step on either side of 1 SE.
    """
    steps = {
        (model, number): step
        for model in (get_eigenmap_part(parse_model(name)) for name in context.leading_models)
        for number in model.components
        if (step := context.steps.get(get_grid_model(model.lmax, number).name))
    }
    below_one_se = [key for key, step in steps.items() if (step["ratio"] or 0) < 1]
    numbers = {number for _, number in below_one_se}
    return [key for key, step in steps.items() if key in below_one_se or (key[1] in numbers and step["weak"])]


def _is_scored(context: CheckContext, model_name: str) -> bool:
    return context.ranking.scores.get(model_name, {}).get("elpd") is not None
