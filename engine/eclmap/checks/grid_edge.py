"""The `grid-edge` check: whether a better model may lie outside the grid."""

from eclmap.checks.context import CheckContext
from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import CheckResult
from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import count_eigencurves, get_eigenmap_part


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" if the recommended model has the grid's largest lmax or N."""
    model = get_eigenmap_part(parse_model(context.recommended_model))
    grid = context.study.fit
    margins = {"lmax": grid.lmax - model.lmax, "n": min(grid.n, count_eigencurves(grid.lmax)) - model.n}
    edges = [f"fit.{name}" for name, margin in margins.items() if not margin]
    message = (
        f"{model.name} lies on the grid's edge, so a larger model may do better. Raise {' and '.join(edges)} "
        "in the study; nothing already fitted is fitted again."
        if edges
        else f"{model.name} lies inside the grid, which reaches lmax {grid.lmax} and N {grid.n}."
    )
    return CheckResult(get_verdict(edges), min(margins.values()), message, {"view": "grid", "a": model.name})
