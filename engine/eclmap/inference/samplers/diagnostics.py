"""Bulk ESS and rank-normalized R-hat (Vehtari et al. 2021), computed with ArviZ."""

from functools import cache

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri


def compute_ess_and_rhat(draws: np.ndarray) -> tuple[float, float]:
    """Return the smallest ESS and the largest R-hat of `draws` (parameter, chain, draw).

    These equal ArviZ's defaults, which rank each parameter three times and take four times as long.
    """
    if draws.shape[-1] % 2:
        draws = np.delete(draws, draws.shape[-1] // 2, axis=-1)  # as splitting the chains would
    pooled = draws.reshape(len(draws), -1)
    bulk, medians = _normalize_ranks(pooled)
    tail, _ = _normalize_ranks(np.abs(pooled - medians[:, None]))
    ess = array_stats.ess(bulk.reshape(draws.shape), method="mean")
    rhat = array_stats.rhat(np.stack([bulk, tail]).reshape(-1, *draws.shape[1:]), method="split")
    return float(ess.min()), float(rhat.max())


def _normalize_ranks(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal score of each value's rank in its row, with ties averaged, and each row's median."""
    count = rows.shape[1]
    scores = np.empty_like(rows)
    medians = np.empty(len(rows))
    for index, (row, order) in enumerate(zip(rows, np.argsort(rows), strict=True)):
        ordered = row[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        scores[index, order] = _build_score_table(count)[edges[1:] + edges[:-1]].repeat(np.diff(edges))
        medians[index] = ordered[count // 2 - 1 : count // 2 + 1].mean()
    return scores, medians


@cache
def _build_score_table(count: int) -> np.ndarray:
    """Return the normal scores of `count` values, indexed by 2 × rank − 1 since ties give half ranks."""
    return ndtri(((np.arange(2 * count) + 1) / 2 - 3 / 8) / (count + 1 / 4))
