"""Sample a model's posterior, increasing the thinning until ESS and R-hat meet their limits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eclmap.inference.constraints import LinearConstraints
from eclmap.inference.linear import WhitenedProblem
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.diagnostics import compute_ess_and_rhat
from eclmap.inference.samplers.exact import sample_exact

MIN_ESS = 1000
MAX_RHAT = 1.01
MAX_THINNING = 64


@dataclass(frozen=True)
class PosteriorSample:
    """Draws of a problem's last parameters, with the smallest ESS and largest R-hat among them."""

    mode: np.ndarray  # (parameter,) z at the constrained best fit
    offsets: np.ndarray  # (draw, sampled parameter), z − mode of the concatenated chains; float32, as stored
    ess: float
    rhat: float
    converged: bool


def get_required_ess(draw_count: int) -> float:
    """Return the smallest ESS at which `draw_count` draws count as converged."""
    return min(MIN_ESS, draw_count / 4)


def get_rhat_limit(draw_count: int) -> float:
    """Return the R-hat below which `draw_count` draws count as converged.

    R-hat − 1 scatters as 1 / `draw_count`, so the R-hat of 400 independent draws often exceeds MAX_RHAT.
    """
    return 1 + (MAX_RHAT - 1) * max(1, MIN_ESS / draw_count)


def is_converged(ess: float, rhat: float, draw_count: int) -> bool:
    """Return whether `draw_count` draws with this `ess` and `rhat` meet the limits that all models share."""
    return ess >= get_required_ess(draw_count) and rhat < get_rhat_limit(draw_count)


def sample_posterior(
    problem: WhitenedProblem,
    constraints: LinearConstraints,
    parameter_count: int,
    sampler_name: str,
    draw_count: int,
    rng: np.random.Generator,
) -> PosteriorSample:
    """Take `draw_count` draws of the last `parameter_count` parameters of `problem`.

    `sampler_name` is "exact" or "emcee". `constraints` must involve no other parameters. While ESS or R-hat
    misses its limit, sampling restarts with more thinning. At MAX_THINNING, the last draws are returned with
    `converged` false.
    """
    constrained_mode = constraints.find_mode()
    mode = np.pad(constrained_mode, (len(problem.mean) - len(constrained_mode), 0))
    transform = problem.transform[-parameter_count:, -parameter_count:]
    sample = _load_sampler(sampler_name)
    thinning = 1
    while True:
        z = sample(constraints, constrained_mode, parameter_count, draw_count, thinning, rng)
        offsets = (z - mode[-parameter_count:]).astype(np.float32).reshape(-1, parameter_count)
        ess, rhat = compute_ess_and_rhat((transform @ offsets.T).reshape(parameter_count, CHAIN_COUNT, -1))
        converged = is_converged(ess, rhat, draw_count)
        if converged or thinning >= MAX_THINNING:
            return PosteriorSample(mode, offsets, ess, rhat, converged)
        thinning = min(MAX_THINNING, thinning * max(2, round(2 * get_required_ess(draw_count) / ess)))


def _load_sampler(name: str) -> Callable[..., np.ndarray]:
    """Return the sampling function for `name`, importing emcee only if it is needed."""
    if name == "exact":
        return sample_exact
    from eclmap.inference.samplers.ensemble import sample_emcee

    return sample_emcee
