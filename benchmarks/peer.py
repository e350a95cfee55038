"""The fastest pipeline of public libraries: vectorized emcee on the whitened problem, then ArviZ's PSIS.

Run as a script, it analyses a study's whole grid. It reuses eclmap's design matrix, whitening and
starting points, and stores nothing, all of which favours it.
"""

import sys
from pathlib import Path

import emcee
import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.problem import ChannelProblem
from eclmap.inference.constraints import LinearConstraints, build_positivity_constraints
from eclmap.inference.linear import WhitenedProblem
from eclmap.maps.cells import compute_cell_intensity
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.eigenmaps import list_grid_models
from eclmap.observation.observe import observe
from eclmap.study.load import load_study

# With differential-evolution moves, this was the fastest of 32 to 256 walkers and of either move type.
WALKER_COUNT = 128
TARGET_ESS = 2000
DRAW_COUNT = 4000


def prepare_first_channel(path: Path) -> tuple[ChannelProblem, Basis]:
    study = load_study(path)
    pilot = run_pilot(study, observe(study), with_budget=False)
    return pilot.problem, pilot.basis.with_eigenmaps(study.fit.lmax)


def build_posterior(
    channel_problem: ChannelProblem, basis: Basis, model: MapModel
) -> tuple[WhitenedProblem, LinearConstraints]:
    problem = channel_problem.solve_blocks(channel_problem.build_blocks(model, basis))
    maps = model.build_maps(basis)
    intensity = (
        compute_cell_intensity(model.degree)[channel_problem.visible_mask].reshape(-1, maps.shape[1]) @ maps.T
    )
    return problem, build_positivity_constraints(problem, intensity)


def run_emcee(parameter_count: int, constraints: LinearConstraints) -> tuple[np.ndarray, float]:
    """Sample within `constraints` until TARGET_ESS is reached. Return DRAW_COUNT draws and the final ESS."""
    rng = np.random.default_rng(0)
    mode = constraints.find_mode()
    normals = np.ascontiguousarray(constraints.normals.T)

    def compute_log_density(z: np.ndarray) -> np.ndarray:
        is_feasible = (z[:, -len(mode) :] @ normals >= -constraints.offsets).all(axis=1)
        return np.where(is_feasible, -0.5 * np.einsum("ij,ij->i", z, z), -np.inf)

    centre, axes = constraints.fit_ellipsoid(mode)
    start = rng.standard_normal((WALKER_COUNT, parameter_count))
    start[:, -len(mode) :] = centre + 0.03 * start[:, -len(mode) :] @ axes.T
    sampler = emcee.EnsembleSampler(
        WALKER_COUNT, parameter_count, compute_log_density, vectorize=True, moves=emcee.moves.DEMove()
    )
    state = emcee.State(start, random_state=np.random.RandomState(0).get_state())
    step_count = 60 * parameter_count
    while True:
        state = sampler.run_mcmc(state, step_count)
        chain = sampler.get_chain(discard=sampler.iteration // 4, thin=5)
        ess = chain[..., 0].size / emcee.autocorr.integrated_time(chain, tol=0).max()
        if ess >= TARGET_ESS:
            flat = chain.reshape(-1, parameter_count)
            return flat[np.linspace(0, len(flat) - 1, DRAW_COUNT).astype(int)], float(ess)
        step_count = int(sampler.iteration * np.clip(TARGET_ESS / ess - 0.95, 0.1, 1))


def compute_log_likelihood(problem: WhitenedProblem, z: np.ndarray) -> np.ndarray:
    return problem.log_norm[:, None] - 0.5 * problem.compute_residuals(z).T ** 2


def compute_arviz_elpd(log_lik: np.ndarray) -> np.ndarray:
    return logsumexp(array_stats.psislw(log_lik)[0] + log_lik, axis=1)


if __name__ == "__main__":
    channel = prepare_first_channel(Path(sys.argv[1]))
    for model in list_grid_models(6, 8):
        problem, constraints = build_posterior(*channel, model)
        draws, _ = run_emcee(len(problem.mean), constraints)
        print(model.name, compute_arviz_elpd(compute_log_likelihood(problem, draws)).sum())
