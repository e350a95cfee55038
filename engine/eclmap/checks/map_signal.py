"""The `map-signal` check: whether the smooth map predicts better than a phase curve with no map."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from eclmap.checks.context import CheckContext
from eclmap.checks.flare_alternative import FlareAlternative
from eclmap.checks.messages import get_verdict
from eclmap.fitting.problem import ChannelProblem
from eclmap.fitting.records import CheckResult
from eclmap.inference.linear import DegenerateModelError, WhitenedProblem, compute_standard_error
from eclmap.models.basis import Basis
from eclmap.models.maps import parse_model
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.fourier import FOURIER_MODELS
from eclmap.models.maps.smooth import SMOOTH
from eclmap.observation.observation import Observation
from eclmap.results.comparison import format_delta_with_error
from eclmap.results.quantities import format_delta
from eclmap.study.schema import Study

MIN_MAP_DELTA_ELPD = 4.0
_MIN_STANDARD_ERRORS = 2.0


def run_check(context: CheckContext) -> CheckResult:
    """Return "look" unless the smooth map significantly outscores the best Fourier model.

    The stored scores are used, so the check's value equals that of the `pair` table.
    """
    scores = context.ranking.scores
    scored = [model.name for model in FOURIER_MODELS if scores[model.name]["elpd"] is not None]
    if not scored:
        message = "No phase curve can be fitted, so nothing shows that there is a map."
        return CheckResult("look", None, message)
    null_model = max(scored, key=lambda name: scores[name]["elpd"])
    (pair,) = context.load_pair_tables([(SMOOTH.name, null_model)])
    total = pair["all"]
    limb_deltas = {region: pair[region]["delta_elpd"] for region in ("ingress", "egress") if region in pair}
    limb_text = " and ".join(f"{format_delta(delta)} in {region}" for region, delta in limb_deltas.items())
    delta, error, limb_delta = total["delta_elpd"], total["delta_se"], sum(limb_deltas.values())
    flare_gain = _compute_flare_gain(context, null_model) if _is_significant(delta, error, limb_delta) else 0
    is_significant = _is_significant(delta - flare_gain, error, limb_delta)
    gain = format_delta_with_error(total)
    message = (
        f"The smooth map scores {gain} against a phase curve with no map ({null_model}), with the same "
        f"unknowns, of which {limb_text or 'none at the limb'}. "
    )
    if is_significant:
        message += "The eclipse's shape holds a map."
    else:
        subject = f"A flare could give {flare_gain:.1f} of that, and the rest" if flare_gain else "That"
        message += f"{subject} is not significant: quote no features of the map beyond its ranges."
        gain += f", of which a flare could give {flare_gain:.1f}" if flare_gain else ""
    evidence = {"view": "compare", "a": SMOOTH.name, "b": null_model, "gain": gain}
    return CheckResult(get_verdict(not is_significant), delta, message, evidence)


def _compute_flare_gain(context: CheckContext, null_model: str) -> float:
    problem = context.channel_problem
    solution = problem.solve_blocks(problem.build_blocks(parse_model(null_model), context.basis))
    return FlareAlternative(context.study, context.observation, problem, context.basis).compute_gain(solution)


def is_map_significant(
    study: Study, observation: Observation, problem: ChannelProblem, basis: Basis, elpd: np.ndarray
) -> bool:
    """Apply the test of `run_check` in closed form, without a store. `elpd` (point,) is the smooth map's."""
    solutions = iter_phase_curve_solutions(
        lambda model: problem.solve_blocks(problem.build_blocks(model, basis))
    )
    solution = max(solutions, key=lambda solution: solution.compute_unconstrained_loo().sum(), default=None)
    if solution is None:
        return False
    deltas = elpd - solution.compute_unconstrained_loo()
    limb_mask = observation.with_fitted_orbit(study.orbit, problem.orbit).in_ingress_or_egress[problem.points]
    flare_gain = FlareAlternative(study, observation, problem, basis).compute_gain(solution)
    return _is_significant(
        float(deltas.sum()) - flare_gain, compute_standard_error(deltas), float(deltas[limb_mask].sum())
    )


def iter_phase_curve_solutions(
    solve_model: Callable[[MapModel], WhitenedProblem],
) -> Iterator[WhitenedProblem]:
    """Yield `solve_model(model)` for each Fourier model, by descending order.

    Degenerate models are skipped: a few hours of a long orbit cannot constrain every order.
    """
    for model in reversed(FOURIER_MODELS):
        with suppress(DegenerateModelError):
            yield solve_model(model)


def _is_significant(delta_elpd: float, standard_error: float, limb_delta_elpd: float) -> bool:
    # Slow systematics can favour a map's more flexible phase curve, so ingress and egress must also gain.
    return delta_elpd > max(_MIN_STANDARD_ERRORS * standard_error, MIN_MAP_DELTA_ELPD) and limb_delta_elpd > 0
