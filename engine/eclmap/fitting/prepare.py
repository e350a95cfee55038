"""The first stage: a channel's pilot, and the linear problem that all other models then share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.budget import compute_budget
from eclmap.fitting.convergence import describe_convergence_failures
from eclmap.fitting.estimates import estimate_reported_quantities
from eclmap.fitting.linearization import Linearization
from eclmap.fitting.model_fit import compute_planet_flux, create_rng
from eclmap.fitting.nuisance import summarize_nuisance
from eclmap.fitting.pilot import Pilot, WhiteLightPrior, build_initial_prior
from eclmap.fitting.posterior import Posterior
from eclmap.fitting.problem import ChannelProblem, VisitCalibration, solve_linear_problem
from eclmap.fitting.records import ModelFit, NuisanceSummary, Scores
from eclmap.fitting.visit_estimates import summarize_visits
from eclmap.fitting.visits import VisitFit
from eclmap.inference.linear import DegenerateModelError
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.chains import ChainDraws, Quantities, sample_chains
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.io.limits import require_min_points
from eclmap.maps.cells import compute_min_view_angle, compute_visible_mask
from eclmap.maps.summary import compute_quantiles, summarize_draws
from eclmap.models.basis import Basis
from eclmap.models.block import Block, get_parameter_names, get_parameter_roles
from eclmap.models.components.base import DrawsByBlock
from eclmap.models.components.ramps import RAMP_TIME
from eclmap.models.components.variation import SCALE_BLOCK
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.noise.channel import ChannelNoise
from eclmap.models.noise.white import WhiteNoise
from eclmap.models.parameter import MINUTES_PER_DAY, Role
from eclmap.observation.observation import Observation
from eclmap.observation.starlight import build_temperature_scale
from eclmap.study.schema import Study

_MAX_NIGHTSIDE_ANGLE = 30.0  # degrees from the antistellar point, within which the nightside is observed
_TARGET_ESS_FRACTION = 0.5  # of the draws, which determines a range's edge to a twentieth of its width
_CHAIN_REMEDY = "Raise fit.draws, or state the visits' baseline, ramp and jumps."
_MIN_DILUTION_PROBABILITY = 0.05  # below this, its correlation with the radius changes no range
_LISTED_HARMONIC_COUNT = 9  # those up to degree 2 have a row in `summary`


@dataclass(frozen=True)
class PilotResult:
    """The pilot's results for one channel."""

    problem: ChannelProblem
    basis: Basis  # on the fitted orbit
    fit: ModelFit  # of `smooth`
    summary: NuisanceSummary


def run_pilot(
    study: Study,
    observation: Observation,
    channel: int = 0,
    white_light_prior: WhiteLightPrior | None = None,
    basis: Basis | None = None,
    with_budget: bool = True,
) -> PilotResult:
    """Run the pilot on an `observation` of one channel, whose index is `channel`.

    One of several channels takes their `white_light_prior`, and the `basis` of that prior's orbit.
    Raises InputError if the data cannot be fitted.
    """
    require_min_points(study, int(observation.used(0).sum()))
    rng = create_rng(study.fit.seed, channel, SMOOTH)
    prior = white_light_prior or build_initial_prior(study, observation)
    pilot = Pilot(study, observation, prior, white_light_prior is None, basis)
    _require_identifiable_eclipse(pilot)
    linearization = pilot.iterate_with_fixed_seed()
    sampler = linearization.create_sampler(rng, CHAIN_COUNT)
    maps = np.empty(0)

    def get_quantities(draws: HyperparameterDraws) -> Quantities:
        # The maps that are kept must be those on which the chains were diagnosed.
        nonlocal maps
        maps = pilot.draw_maps(linearization, draws, rng)
        return pilot.get_quantities(linearization, draws, maps)

    chains = sample_chains(sampler, study.fit.draws, get_quantities, _TARGET_ESS_FRACTION * study.fit.draws)
    is_correlated = [
        np.array([candidate.model is not None for candidate in visit.noise_candidates], int)
        for visit in pilot.visits
    ]
    problem = _build_channel_problem(pilot, linearization, sampler.find_mode(is_correlated), channel)
    problem = _add_flux_factor(problem, pilot.draw_flux_factors(linearization, chains.draws, rng))
    fit = _build_smooth_fit(pilot, problem, linearization, chains, maps)
    summary = summarize_nuisance(pilot, linearization, chains.draws, rng)
    visits = summarize_visits(pilot, linearization, chains.draws, fit.estimates, rng.spawn(1)[0])
    summary = replace(summary, visits=visits)
    if with_budget:
        summary = replace(
            summary, budget=compute_budget(pilot, linearization, chains.draws, fit.estimates, rng)
        )
    return PilotResult(problem, pilot.basis, fit, summary)


def _require_identifiable_eclipse(pilot: Pilot) -> None:
    """Raise InputError unless the data alone determine the eclipse and the terms with flat priors."""
    flat_blocks = [term.block for visit in pilot.visits for term in visit.terms if term.is_flat]
    eclipse = Block(
        "planet", Role.PLANET, ("c0",), pilot.basis.design[pilot.basis.get_rows(pilot.points), :1]
    )
    noise = ChannelNoise(tuple(WhiteNoise(np.ones(len(visit.flux))) for visit in pilot.visits))
    try:
        solve_linear_problem(
            (*flat_blocks, eclipse), noise.error, pilot.observation.visit[pilot.points], noise
        )
    except DegenerateModelError:
        raise InputError(
            f"{pilot.study.path}: the data cannot tell the eclipse from the systematics. They need points "
            "both in and out of eclipse, and regressors that vary and do not repeat each other or the "
            "baseline. Check the mask, regressors and jumps."
        ) from None


def _build_channel_problem(
    pilot: Pilot, linearization: Linearization, mode: HyperparameterDraws, channel: int
) -> ChannelProblem:
    """Return the linear problem at the hyperparameters `mode`, with each visit's level at 1."""
    signal = linearization.compute_signal(mode)
    blocks: list[Block] = []
    fluxes = []
    baselines = []
    noises = []
    calibrations = []
    for index, visit in enumerate(pilot.visits):
        systematics = linearization.compute_baseline(mode, index)
        level = float(systematics.mean())
        candidate = visit.noise_candidates[mode.noise_mixture_indices[0, index]]
        fluxes.append(visit.flux[visit.inlier_mask] / level)
        baselines.append(systematics[visit.inlier_mask] / level)
        noises.append(visit.build_noise(candidate, level))
        visit_mode = linearization.get_visit_draws(mode, index)
        prefix = f"visit{visit.data.index}_" if len(pilot.observation.sections) > 1 else ""
        level_block, *other_blocks = _build_visit_blocks(visit, visit_mode, signal, systematics, prefix)
        # The first visit's level is the star's, which has the role LEVEL.
        blocks += [replace(level_block, origin=0.0), *other_blocks] if index else other_blocks
        error_scale = candidate.scale if visit.has_errors else float(noises[-1].error[0])
        ramp_days = _get_ramp_days(visit, visit_mode)
        calibrations.append(
            VisitCalibration(visit.data.index, visit.flux_unit * level, error_scale, ramp_days)
        )

    inlier_mask = np.concatenate([visit.inlier_mask for visit in pilot.visits])
    points = pilot.points[inlier_mask]
    baseline = np.concatenate(baselines)
    shared_mode = linearization.get_shared_draws(mode)
    shared_blocks = {
        term.block.name: term.build_block(shared_mode[term.block.name].mixture_indices[0])
        for term in linearization.shared_terms
    }
    scale_blocks = pilot.variations.build_blocks(linearization, mode) if pilot.variations else ()
    blocks += [
        replace(block, columns=block.columns[inlier_mask] * baseline[:, None])
        for block in (*shared_blocks.values(), *scale_blocks)
        if block.role is not Role.PLANET
    ]
    longitude = pilot.basis.longitude[pilot.basis.get_rows(points)]
    return ChannelProblem(
        channel=channel,
        pilot_model=SMOOTH.name,
        orbit=pilot.orbit.apply_changes(pilot.orbit.center),
        calibrations=tuple(calibrations),
        points=points,
        visit=pilot.observation.visit[points],
        flux=np.concatenate(fluxes),
        noise=ChannelNoise(tuple(noises)),
        baseline=baseline,
        blocks=(Block("level", Role.LEVEL, ("s_corr",), baseline[:, None]), *blocks),
        smooth_maps=np.vstack([np.eye(1, pilot.map_prior.maps.shape[1]), pilot.map_prior.maps]),
        smooth_prior=np.pad(shared_blocks["map"].prior, ((0, 0), (1, 0))),
        orbit_prior_rows=pilot.prior.orbit_prior_rows,
        time_derivative=pilot.compute_time_derivative()[inlier_mask] * baseline,
        visible_mask=compute_visible_mask(longitude),
        is_nightside_visible=bool(
            compute_min_view_angle(np.array([180.0]), longitude)[0] <= _MAX_NIGHTSIDE_ANGLE
        ),
        temperature_scale=build_temperature_scale(pilot.study, pilot.observation.bands[0]),
        delays=pilot.delays,
    )


def _add_flux_factor(problem: ChannelProblem, factors: np.ndarray) -> ChannelProblem:
    """Return `problem` with a parameter for the logarithm of the `factors` (draw,) on the planet's flux.

    Its prior is the normal with their 68% interval, and the data do not depend on it.
    """
    _, low, high, *_ = compute_quantiles(np.log(factors))
    if low == high:
        return problem
    prior = np.array([[2 / (high - low)]])
    columns = np.zeros((len(problem.points), 1))
    prior_mean = prior[0] * (low + high) / 2
    block = Block("flux factor", Role.FLUX_FACTOR, ("log_flux_factor",), columns, None, prior, prior_mean)
    return replace(problem, blocks=(*problem.blocks, block))


def _build_visit_blocks(
    visit: VisitFit, mode: DrawsByBlock, signal: np.ndarray, systematics: np.ndarray, prefix: str
) -> Iterator[Block]:
    """Yield the blocks of `visit` that are present at `mode`, with `prefix` on their parameters' names."""
    level = systematics.mean()
    for term in visit.terms:
        term_mode = mode[term.block.name]
        (mixture_index,) = term_mode.mixture_indices
        block = term.build_block(mixture_index)
        block = replace(block, parameters=tuple(prefix + name for name in block.parameters))
        if not block.parameters or block.name == SCALE_BLOCK:
            continue  # the visits' scales are one shared block
        if block.role is Role.VARIATION:
            yield replace(block, columns=(block.columns * systematics[:, None] / level)[visit.inlier_mask])
        else:
            yield replace(
                block,
                columns=(block.columns * (1 + signal[visit.rows, None]))[visit.inlier_mask],
                origin=term_mode.coefficients[0, term.mixture.get_active_columns(mixture_index)] / level,
            )


def _get_ramp_days(visit: VisitFit, mode: DrawsByBlock) -> float | None:
    rows = (row for component in visit.components for row in component.summarize_draws(mode))
    minutes = next((row.draws[0] for row in rows if row.parameter is RAMP_TIME), np.nan)
    return minutes / MINUTES_PER_DAY if np.isfinite(minutes) else None


def _build_smooth_fit(
    pilot: Pilot, problem: ChannelProblem, linearization: Linearization, chains: ChainDraws, maps: np.ndarray
) -> ModelFit:
    """Return the fit of `smooth`. Its draws span all hyperparameters, and its scores are at their mode."""
    shared_draws = linearization.get_shared_draws(chains.draws)
    other_blocks = tuple(
        term.block for term in linearization.shared_terms if term.block.role is not Role.PLANET
    )
    draws = np.hstack([*(shared_draws[block.name].coefficients for block in other_blocks), maps])
    names = (*get_parameter_names(other_blocks), *SMOOTH.parameters)
    transit = pilot.transit_depth
    if transit and transit.dilution_probability > _MIN_DILUTION_PROBABILITY and "delta_rp_rs" in names:
        # A temperature depends on (1 + dilution) / rp_rs², which is known far better than either.
        draws[:, names.index("delta_rp_rs")] = np.resize(transit.radius_changes, len(draws))
    mean = draws.mean(axis=0)
    std = draws.std(axis=0)
    posterior = Posterior(
        names=names,
        roles=(*get_parameter_roles(other_blocks), *[Role.PLANET] * maps.shape[1]),
        best_fit=mean,
        transform=np.diag(std),
        offsets=((draws - mean) / std).astype(np.float32),
        maps=SMOOTH.build_maps(pilot.basis),
    )
    blocks = problem.build_blocks(SMOOTH, pilot.basis)
    solution = problem.solve_blocks(blocks)
    elpd = solution.compute_unconstrained_loo()
    predictive_variance = 1 + solution.leverage
    lppd = (
        solution.log_norm
        - 0.5 * np.log(predictive_variance)
        - 0.5 * solution.residual**2 / predictive_variance
    )
    scores = Scores(
        chi2=solution.chi2,
        free_chi2=solution.chi2,
        bic=np.nan,  # which counts parameters, and so is undefined under an informative prior
        p_loo=float(np.sum(lppd - elpd)),
        ess=chains.ess,
        rhat=chains.rhat,
        points=problem.points,
        elpd=elpd,
        pareto_k=np.full(len(elpd), np.nan),  # the scores are exact
        refit_mask=np.zeros(len(elpd), dtype=bool),
        planet_flux=compute_planet_flux(problem, blocks, solution.mean),
        residual=problem.noise.unwhiten(solution.residual),
    )
    listed = [*posterior.get_indices(Role.PLANET)[:_LISTED_HARMONIC_COUNT], *range(len(mean) - maps.shape[1])]
    estimates = estimate_reported_quantities(problem, pilot.basis, SMOOTH, posterior, posterior.draws)
    estimates += [summarize_draws(posterior.names[index], draws[:, index]) for index in listed]
    failures = describe_convergence_failures("The pilot fit", pilot.history, chains, _CHAIN_REMEDY)
    reason = " ".join((*pilot.prior.convergence_failures, *failures)) or None
    status = "unreliable" if reason else "ok"
    return ModelFit(problem.channel, SMOOTH, status, reason, scores, posterior, tuple(estimates))
