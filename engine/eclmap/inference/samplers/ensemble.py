"""emcee on the same posterior as `exact`, as an independent check of that sampler."""

import emcee
import numpy as np

from eclmap.inference.constraints import LinearConstraints
from eclmap.inference.samplers import CHAIN_COUNT

_MOVES_PER_STEP = 8


def sample_emcee(
    constraints: LinearConstraints,
    mode: np.ndarray,
    dimension_count: int,
    draw_count: int,
    thinning: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Sample with the arguments and result of `sample_exact`. Each chain concatenates several walkers."""
    constraints = constraints.drop_distant(mode)

    def compute_log_density(z: np.ndarray) -> np.ndarray:
        is_feasible = (constraints.compute_slack(z[:, -len(mode) :]) >= 0).all(axis=1)
        return np.where(is_feasible, -0.5 * np.einsum("ij,ij->i", z, z), -np.inf)

    walker_count = CHAIN_COUNT * max(25, dimension_count)
    start = rng.standard_normal((walker_count, dimension_count))
    start[:, -len(mode) :] = _initialize_walkers(constraints, mode, start[:, -len(mode) :])
    sampler = emcee.EnsembleSampler(walker_count, dimension_count, compute_log_density, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(rng.integers(2**32)).get_state())
    draws_per_walker = -(-draw_count // walker_count)
    moves_per_draw = _MOVES_PER_STEP * thinning * dimension_count // 2
    burn_in = max(draws_per_walker // 2, 20)
    # The feasible region may be too thin for emcee's check that the walkers are linearly independent.
    sampler.run_mcmc(state, burn_in + draws_per_walker, thin_by=moves_per_draw, skip_initial_state_check=True)
    by_walker = sampler.get_chain(discard=burn_in).transpose(1, 0, 2)
    return by_walker.reshape(CHAIN_COUNT, -1, dimension_count)[:, : draw_count // CHAIN_COUNT]


def _initialize_walkers(constraints: LinearConstraints, mode: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Transform the standard `normals` (walker, dimension) to feasible points in the fitted ellipsoid."""
    center, axes = constraints.fit_ellipsoid(mode)
    offsets = normals @ axes.T
    slack_fractions = -(offsets @ constraints.normals.T) / constraints.compute_slack(center)
    return center + offsets / np.maximum(1.0, 1.1 * slack_fractions.max(axis=1, initial=0.0))[:, None]
