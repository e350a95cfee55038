"""The covariance matrix of a noise candidate, from each kernel's closed form."""

import numpy as np

from eclmap.models.noise.exponential import ExponentialNoise
from eclmap.models.noise.matern import MaternNoise


def build_dense_covariance(candidate, days, error):
    white = np.diag((candidate.scale * error) ** 2)
    if candidate.model is None:
        return white
    lag = np.abs(days - days[:, None]) / candidate.time_scale
    if candidate.model is ExponentialNoise:
        correlation = np.exp(-lag)
    elif candidate.model is MaternNoise:
        correlation = (1 + 3**0.5 * lag) * np.exp(-(3**0.5) * lag)
    else:
        correlation = sum(
            amplitude**2 * compute_oscillator_correlation(2 * np.pi * lag / period, quality)
            for amplitude, period, quality in candidate.modes
        )
    return white + candidate.amplitude**2 * correlation


def compute_oscillator_correlation(phase, quality):
    eta = np.sqrt(1 - 0.25 / quality**2)
    return np.exp(-phase / (2 * quality)) * (np.cos(eta * phase) + np.sin(eta * phase) / (2 * eta * quality))
