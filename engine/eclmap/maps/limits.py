"""The detection threshold for a flux, and the upper limit for a non-detection."""

import math
from statistics import NormalDist

import numpy as np

from eclmap.maps.summary import Estimate, summarize_draws

DETECTION_SIGMAS = 3.0
LIMIT_PROBABILITY = 0.997
_SIGMAS_95 = 1.96
_MAX_SIGMAS = 30.0  # a normal's tail underflows near 38σ


def is_detected(flux: Estimate) -> bool:
    """Return whether the median `flux` is 3σ above 0. σ is from the 2.5% quantile, to allow for skew."""
    return flux.median > DETECTION_SIGMAS * (flux.median - flux.low95) / _SIGMAS_95


def compute_upper_limit(draws: np.ndarray) -> float:
    """Return the LIMIT_PROBABILITY quantile of the posterior truncated at 0, from `draws` (draw,).

    Few draws or none may be positive, so the limit is at least that of a normal with the same upper tail.
    """
    flux = summarize_draws("flux", draws)
    normal_limit = compute_normal_limit(flux.median, (flux.high95 - flux.median) / _SIGMAS_95)
    positive = draws[draws > 0]
    return max(normal_limit, float(np.quantile(positive, LIMIT_PROBABILITY)) if len(positive) else 0.0)


def compute_normal_limit(mean: float, sigma: float) -> float:
    """Return the LIMIT_PROBABILITY quantile of the normal (`mean`, `sigma`) truncated below at 0."""
    zero_sigmas = min(-mean / sigma, _MAX_SIGMAS)
    tail_probability = (1 - LIMIT_PROBABILITY) * math.erfc(zero_sigmas / math.sqrt(2)) / 2
    return float(sigma * (-NormalDist().inv_cdf(tail_probability) - zero_sigmas))
