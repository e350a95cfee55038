"""Run a `HyperparameterSampler`'s independent chains until their ESS and R-hat meet the limits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.diagnostics import compute_ess_and_rhat
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws, HyperparameterSampler
from eclmap.inference.samplers.posterior import is_converged

_DRAWS_PER_SWEEP = 4
_MAX_THINNING = 256  # enough to pass between two explanations of a feature, each with its own map prior
_MAX_THINNING_FOR_TARGET = 16  # beyond this, only chains that have not converged are extended

Quantities = dict[str, np.ndarray]  # the draws (draw,) of each monitored quantity, by its name in messages


@dataclass(frozen=True)
class ChainDraws:
    """CHAIN_COUNT concatenated chains, with the smallest ESS and largest R-hat of `quantities`."""

    draws: HyperparameterDraws
    quantities: Quantities
    ess: float
    rhat: float
    converged: bool


def sample_chains(
    sampler: HyperparameterSampler,
    draw_count: int,
    get_quantities: Callable[[HyperparameterDraws], Quantities],
    target_ess: float = 0.0,
) -> ChainDraws:
    """Take `draw_count` draws from a `sampler` that has CHAIN_COUNT chains.

    Each chain doubles in length, and is thinned, until the quantities have converged and reach `target_ess`.
    The last call of `get_quantities` is on the draws that are returned.
    """
    chain_length = draw_count // CHAIN_COUNT

    def sample_thinned(thinning: int) -> HyperparameterDraws:
        draws_per_sweep = max(1, _DRAWS_PER_SWEEP // thinning)
        step = max(1, thinning // _DRAWS_PER_SWEEP)
        draws = sampler.sample(-(-chain_length * step // draws_per_sweep), draws_per_sweep)
        by_chain = np.arange(len(draws.shared_coefficients)).reshape(CHAIN_COUNT, -1)
        return draws.select(by_chain[:, : chain_length * step : step].ravel())

    # The indices that append each chain's extension to that chain, and keep every second draw.
    merged_indices = np.hstack(np.arange(2 * draw_count).reshape(2, CHAIN_COUNT, -1).tolist())[:, ::2].ravel()
    thinning = 1
    draws = sample_thinned(thinning)
    while True:
        quantities = get_quantities(draws)
        ess, rhat = compute_ess_and_rhat(
            np.reshape(list(quantities.values()), (-1, CHAIN_COUNT, chain_length))
        )
        converged = is_converged(ess, rhat, draw_count)
        if thinning >= _MAX_THINNING or (
            converged and (ess >= target_ess or thinning >= _MAX_THINNING_FOR_TARGET)
        ):
            return ChainDraws(draws, quantities, ess, rhat, converged)
        draws = draws.concatenate(sample_thinned(thinning)).select(merged_indices)
        thinning *= 2
