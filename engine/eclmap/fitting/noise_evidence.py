"""A candidate for a visit's noise, and its evidence given the visit's residuals."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf

from eclmap.models.noise.base import TIME_SCALE_RATIO, CorrelatedNoise, NoiseModel
from eclmap.models.noise.oscillator import OscillationMode
from eclmap.models.noise.white import WhiteNoise

AMPLITUDE_RATIO = 1.4  # between adjacent amplitudes of the grid
MIN_NOISE = 1e-7  # a point's σ: far below any telescope's, and enough for a noiseless simulation
_GRAM_JITTER = 1e-12  # relative to the diagonal. It keeps the matrix positive definite if the fit is exact.


@dataclass(frozen=True)
class NoiseCandidate:
    """White noise of `scale` times the errors, plus the process of `model` if there is one."""

    scale: float
    model: type[CorrelatedNoise] | None = None
    amplitude: float = 0.0  # the process's σ
    time_scale: float = 0.0  # days
    log_prior: float = 0.0
    modes: tuple[OscillationMode, ...] = ()  # of an oscillator
    # The ratios between the edges of the grid's cell that it represents.
    amplitude_ratio: float = AMPLITUDE_RATIO
    time_scale_ratio: float = TIME_SCALE_RATIO

    def build_noise(self, time: np.ndarray, error: np.ndarray) -> NoiseModel:
        """Return the noise of points at `time`, in days, whose unscaled errors are `error`."""
        if self.model is None:
            return WhiteNoise(self.scale * error)
        return self.model.from_hyperparameters(
            time, self.scale * error, self.amplitude, self.time_scale, *self.modes
        )


class NoiseEvidence:
    """The likelihood of a noise model given `residual` (point,), with `response` marginalized.

    `response` (point, direction) holds the model's possible changes at their prior σ. `error` (point,) is
    `scale` times the visit's errors.
    """

    def __init__(
        self, time: np.ndarray, error: np.ndarray, scale: float, response: np.ndarray, residual: np.ndarray
    ) -> None:
        self.time = time
        self.error = error
        self.scale = scale
        self.median_error = float(np.median(error))
        self._values = np.ascontiguousarray(np.column_stack([response, residual]))
        self._prior_precision = np.append(np.ones(response.shape[1]), 0.0)
        powers = error**-2.0 @ response**2
        self._degrees_of_freedom = max(len(time) - float(np.sum(powers / (1 + powers))), 1.0)

    def evaluate_noise(self, noise: NoiseModel) -> tuple[float, float]:
        """Return the log evidence at the best overall factor on `noise`, and that factor."""
        whitened = noise.whiten(self._values)
        gram = whitened.T @ whitened
        diagonal = gram.ravel()[:: len(gram) + 1]
        diagonal += self._prior_precision + _GRAM_JITTER * diagonal
        cholesky, failed_pivot = dpotrf(gram.T, overwrite_a=True)
        if failed_pivot:
            raise np.linalg.LinAlgError(f"Pivot {failed_pivot} of the noise's Gram matrix is not positive.")
        *pivots, residual_norm = cholesky.diagonal().tolist()
        factor = max(residual_norm / math.sqrt(self._degrees_of_freedom), MIN_NOISE / self.median_error)
        misfit = self._degrees_of_freedom * math.log(factor) + 0.5 * (residual_norm / factor) ** 2
        log_determinant = np.log(noise.innovation_std).sum() + sum(map(math.log, pivots))
        return -0.5 * len(whitened) * math.log(2 * math.pi) - log_determinant - misfit, factor

    def compute_innovations(self, noise: NoiseModel) -> np.ndarray:
        """Return the residual (point,), whitened by `noise`, after the best fit of the response."""
        whitened = noise.whiten(self._values)
        gram = whitened.T @ whitened + np.diag(self._prior_precision)
        return whitened @ np.append(-np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]), 1.0)
