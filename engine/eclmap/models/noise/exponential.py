"""White noise plus an Ornstein–Uhlenbeck process, held as the terms of its Kalman filter.

The kernels are imported on first use, since the app restores a noise and must not load numba.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from eclmap.models.noise.base import STD_ARRAY_NAME, CorrelatedNoise
from eclmap.models.parameter import Parameter, Role


@dataclass(frozen=True)
class ExponentialNoise(CorrelatedNoise):
    """The process has the covariance a²·exp(−|Δt|/τ)."""

    AMPLITUDE = Parameter(
        "red_noise", Role.CORRELATED_NOISE, "ppm", "correlated noise", "{label} of {value} over {time}"
    )
    KERNEL = "exponential"
    COVARIANCE_LATEX = r"a^2 \exp(-|\Delta t|/\tau)"
    STORED_FIELDS: ClassVar = {"decay": "decay", "gain": "gain", STD_ARRAY_NAME: "prediction_std"}

    decay: np.ndarray  # (point,) exp(−Δt/τ) since the previous point, and 0 at the first
    gain: np.ndarray  # (point,) the Kalman gain
    prediction_std: np.ndarray  # (point,)

    @classmethod
    def from_hyperparameters(
        cls, time: np.ndarray, error: np.ndarray, amplitude: float, time_scale: float
    ) -> Self:
        from eclmap.inference.kalman import compute_filter_gains

        decay = np.zeros(len(time))
        np.exp((time[:-1] - time[1:]) / time_scale, out=decay[1:])
        filter_terms = np.empty((2, len(time)))
        compute_filter_gains(decay, amplitude**2, error**2, filter_terms)
        return cls(error, decay, *filter_terms)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        from eclmap.inference.kalman import whiten_in_place

        whitened = np.array(values, dtype=float, order="C")
        whiten_in_place(self.decay, self.gain, self.prediction_std, whitened.reshape(len(values), -1))
        return whitened

    def unwhiten(self, whitened: np.ndarray) -> np.ndarray:
        from eclmap.inference.kalman import unwhiten_in_place

        values = np.array(whitened)
        unwhiten_in_place(self.decay, self.gain, self.prediction_std, values)
        return values

    @property
    def innovation_std(self) -> np.ndarray:
        return self.prediction_std
