"""White noise plus a Matérn-3/2 process, which is smooth, as granulation is."""

from typing import ClassVar, Self

import numpy as np

from eclmap.models.noise.base import STD_ARRAY_NAME, TwoStateNoise
from eclmap.models.parameter import Parameter, Role


class MaternNoise(TwoStateNoise):
    """The process has the covariance a²·(1 + √3|Δt|/τ)·exp(−√3|Δt|/τ): a critically damped oscillator."""

    AMPLITUDE = Parameter(
        "matern_noise", Role.CORRELATED_NOISE, "ppm", "smooth noise", "{label} of {value} over {time}"
    )
    KERNEL = "matern"
    COVARIANCE_LATEX = r"a^2 (1 + \sqrt{3}|\Delta t|/\tau) \exp(-\sqrt{3}|\Delta t|/\tau)"
    STORED_FIELDS: ClassVar = {
        "matern_transition": "transition",
        "matern_gain": "gain",
        STD_ARRAY_NAME: "prediction_std",
    }

    @classmethod
    def from_hyperparameters(
        cls, time: np.ndarray, error: np.ndarray, amplitude: float, time_scale: float
    ) -> Self:
        return cls.from_oscillators(time, error, *np.array([[amplitude], [3**0.5 / time_scale], [0.5]]))
