"""The second stage: one model fitted to a channel's linear problem, and scored at every point."""

import traceback

import numpy as np

from eclmap.fitting.estimates import summarize_posterior
from eclmap.fitting.posterior import Posterior
from eclmap.fitting.problem import ChannelProblem
from eclmap.fitting.records import ModelFit, Scores
from eclmap.inference.constraints import LinearConstraints, build_positivity_constraints
from eclmap.inference.linear import DegenerateModelError, WhitenedProblem
from eclmap.inference.loo.psis import compute_linear_loo
from eclmap.inference.loo.refit import MAX_LEVERAGE, refit_unreliable_points
from eclmap.inference.samplers.posterior import sample_posterior
from eclmap.maps.cells import compute_cell_intensity
from eclmap.models.basis import Basis
from eclmap.models.block import Block, get_parameter_indices, get_parameter_names, get_parameter_roles
from eclmap.models.maps.base import MapModel
from eclmap.models.parameter import Role
from eclmap.observation.observation import get_visit_rows
from eclmap.study.schema import FitSettings


def fit_model(problem: ChannelProblem, basis: Basis, settings: FitSettings, model: MapModel) -> ModelFit:
    """Sample and score `model`. An exception becomes the fit's status, so that other models continue."""
    try:
        return _sample_and_score(problem, basis, settings, model)
    except DegenerateModelError as error:
        return ModelFit(problem.channel, model, "degenerate", str(error))
    except Exception as error:
        return build_failed_fit(problem.channel, model, error)


def build_failed_fit(channel: int, model: MapModel, error: Exception) -> ModelFit:
    """Return a failed fit, whose reason is one line for the user and then the traceback of `error`."""
    headline = " ".join(f"{type(error).__name__}: {error}".split())
    return ModelFit(channel, model, "failed", f"{headline}\n{''.join(traceback.format_exception(error))}")


def create_rng(seed: int, channel: int, model: MapModel) -> np.random.Generator:
    """Return the generator of `model` in `channel`, which does not depend on the worker or the job order."""
    return np.random.default_rng([seed, channel, *model.name.encode()])


def build_model_constraints(
    problem: ChannelProblem, maps: np.ndarray, model: MapModel, solution: WhitenedProblem, positive: bool
) -> LinearConstraints:
    """Return the constraints that keep the visible cells of `maps` (parameter, harmonic) non-negative.

    There are none unless both the study's `positive` and `model` ask for them.
    """
    if not (positive and model.is_positivity_constrained):
        return build_positivity_constraints(solution, np.empty((0, 1)))
    intensity = compute_cell_intensity(model.degree)[problem.visible_mask].reshape(-1, maps.shape[1]) @ maps.T
    # A uniform map has the same constraint in every cell.
    return build_positivity_constraints(solution, intensity if model.degree else intensity[:1])


def compute_planet_flux(
    problem: ChannelProblem, blocks: tuple[Block, ...], parameters: np.ndarray
) -> np.ndarray:
    """Return the planet's flux (point,) over the star's, for the values `parameters` of `blocks`."""
    level = 1 + parameters[np.equal(get_parameter_roles(blocks), Role.LEVEL)].sum()
    flux = np.zeros(len(problem.points))
    for block, indices in zip(blocks, get_parameter_indices(blocks), strict=True):
        if block.role in (Role.PLANET, Role.ORBIT, Role.VARIATION):
            rows = slice(None) if block.visit is None else get_visit_rows(problem.visit, block.visit)
            flux[rows] += block.compute_flux(parameters[indices]) / (
                level if block.role is Role.PLANET else 1.0
            )
    return flux / problem.baseline


def _sample_and_score(
    problem: ChannelProblem, basis: Basis, settings: FitSettings, model: MapModel
) -> ModelFit:
    maps = model.build_maps(basis)
    blocks = problem.build_blocks(model, basis, maps)
    solution = problem.solve_blocks(blocks)
    constraints = build_model_constraints(problem, maps, model, solution, settings.positive)
    rng = create_rng(settings.seed, problem.channel, model)
    planet_count = len(blocks[-1].parameters)
    sample = sample_posterior(solution, constraints, planet_count, settings.sampler, settings.draws, rng)
    best_fit = solution.mean + solution.transform @ sample.mode
    # A channel's models share the draws of all but the planet, which reduces the noise in every Δelpd.
    seed = int(np.random.default_rng([settings.seed, problem.channel]).integers(2**32))
    posterior = Posterior(
        get_parameter_names(blocks),
        get_parameter_roles(blocks),
        best_fit,
        solution.transform,
        sample.offsets,
        maps,
        seed,
    )
    z = sample.mode + posterior.all_offsets
    loo = compute_linear_loo(solution, z)
    elpd, refit_mask, unrefitted_count = refit_unreliable_points(solution, constraints, z, loo, rng)
    if not np.isfinite(elpd).all():
        row = np.isfinite(elpd).argmin()
        raise FloatingPointError(
            f"elpd is not finite at point {problem.points[row]} (flux={problem.flux[row]:g}, "
            f"flux_err={problem.noise.error[row]:g}, over the star's flux). Check these values."
        )

    chi2 = solution.chi2 + float(sample.mode @ sample.mode)
    scores = Scores(
        chi2=chi2,
        free_chi2=solution.chi2,
        bic=chi2 + len(best_fit) * float(np.log(len(elpd))),
        p_loo=float(np.sum(loo.lppd - elpd)),
        ess=sample.ess,
        rhat=sample.rhat,
        points=problem.points,
        elpd=elpd,
        pareto_k=loo.pareto_k,
        refit_mask=refit_mask,
        planet_flux=compute_planet_flux(problem, blocks, best_fit),
        residual=problem.noise.unwhiten(solution.compute_residuals(sample.mode)),
    )
    warnings = []
    if not sample.converged:
        warnings.append(
            f"Its draws did not converge (ESS {sample.ess:.0f}, R-hat {sample.rhat:.3f}); raise fit.draws."
        )
    if unrefitted_count:
        warnings.append(
            f"{unrefitted_count} of its points with Pareto k above {loo.k_limit:.2f} or leverage above "
            f"{MAX_LEVERAGE} could not be refitted, so its elpd is probably too high. Look for outliers or "
            "isolated points to mask, or errors that are too small."
        )
    estimates = summarize_posterior(problem, basis, model, posterior)
    status = "unreliable" if warnings else "ok"
    return ModelFit(problem.channel, model, status, " ".join(warnings) or None, scores, posterior, estimates)
