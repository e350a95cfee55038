"""White noise plus stochastically driven, damped oscillators: a star's pulsations."""

from typing import ClassVar, NamedTuple, Self

import numpy as np

from eclmap.models.noise.base import STD_ARRAY_NAME, TwoStateNoise
from eclmap.models.parameter import Parameter, Role


class OscillationMode(NamedTuple):
    """One oscillator, relative to the `amplitude` and the `time_scale` of the whole process."""

    relative_amplitude: float
    relative_period: float
    quality: float  # Q: the amplitude decays by a factor e in Q/π periods


class OscillatorNoise(TwoStateNoise):
    """Each mode is celerite's SHO term. The time scale is the strongest mode's undamped period."""

    AMPLITUDE = Parameter(
        "oscillation", Role.CORRELATED_NOISE, "ppm", "oscillation", "an {label} of {value} every {time}"
    )
    KERNEL = "oscillator"
    COVARIANCE_LATEX = (
        r"\sum_k a_k^2 \exp(-\gamma_k|\Delta t|) "
        r"[\cos(\eta_k \Delta t) + (\gamma_k/\eta_k) \sin(\eta_k|\Delta t|)]"
    )
    STORED_FIELDS: ClassVar = {
        "oscillator_transition": "transition",
        "oscillator_gain": "gain",
        STD_ARRAY_NAME: "prediction_std",
    }

    @classmethod
    def from_hyperparameters(
        cls, time: np.ndarray, error: np.ndarray, amplitude: float, time_scale: float, *modes: OscillationMode
    ) -> Self:
        relative_amplitude, relative_period, quality = np.array(modes, order="F").T
        frequency = 2 * np.pi / (time_scale * relative_period)
        return cls.from_oscillators(time, error, amplitude * relative_amplitude, frequency, quality)

    @classmethod
    def get_parameters(cls) -> tuple[Parameter, Parameter]:
        return cls.AMPLITUDE, cls.AMPLITUDE.derive_time_parameter("min", "period of the oscillation")
