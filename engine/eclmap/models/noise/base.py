"""The interface of a noise model: what a Gaussian likelihood needs of one visit's covariance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from eclmap.models.parameter import Parameter

TIME_SCALE_RATIO = 2.5  # between adjacent time scales of the search
# The stored array that holds `innovation_std`. Formats 2 and 3 define it in white visits too.
STD_ARRAY_NAME = "width"
_MAX_TIME_SCALE = 8 / 24  # days. Slower variation belongs to the baseline.


@dataclass(frozen=True)
class NoiseModel(ABC):
    """Noise with the covariance L·Lᵀ, where L is lower triangular.

    Whitening by L gives the innovations, so LOO scores each point given the earlier ones.
    """

    error: np.ndarray  # (point,) the σ of the white part, in units of the star's flux

    @abstractmethod
    def whiten(self, values: np.ndarray) -> np.ndarray:
        """Return L⁻¹·`values`, for `values` shaped (point,) or (point, column)."""

    @abstractmethod
    def unwhiten(self, whitened: np.ndarray) -> np.ndarray:
        """Return L·`whitened`, for `whitened` shaped (point,)."""

    @property
    @abstractmethod
    def innovation_std(self) -> np.ndarray:
        """The diagonal of L."""

    @property
    def log_norm(self) -> np.ndarray:
        """Each point's log likelihood at a whitened residual of 0."""
        return -np.log(self.innovation_std * np.sqrt(2 * np.pi))


class CorrelatedNoise(NoiseModel):
    """White noise plus a process with an amplitude and a time scale, which the pilot searches on a grid."""

    AMPLITUDE: ClassVar[Parameter]  # in ppm
    KERNEL: ClassVar[str | None] = None  # the value of `fit.kernel` that selects it
    COVARIANCE_LATEX: ClassVar[str]  # the formula that the paper gives
    # The field, (point,) or (point, column), that a store holds under each array name. `error` is always
    # stored. Two models may share only STD_ARRAY_NAME, since the other names identify a visit's model.
    STORED_FIELDS: ClassVar[dict[str, str]]

    @classmethod
    @abstractmethod
    def from_hyperparameters(
        cls, time: np.ndarray, error: np.ndarray, amplitude: float, time_scale: float
    ) -> Self:
        """Return the noise at `time` (point,) with the process's σ `amplitude`. Times are in days."""

    @classmethod
    def list_time_scales(cls, time: np.ndarray) -> list[float]:
        """Return the time scales to search for points at `time`, in days: from two cadences to hours."""
        shortest = 2 * float(np.median(np.diff(time)))
        longest = max(shortest, min(_MAX_TIME_SCALE, np.ptp(time) / 4))
        count = 1 + round(np.log(longest / shortest) / np.log(TIME_SCALE_RATIO))
        return np.geomspace(shortest, longest, count).tolist()

    @classmethod
    def get_parameters(cls) -> tuple[Parameter, Parameter]:
        """Return the parameters of the amplitude and of the time scale."""
        return cls.AMPLITUDE, cls.AMPLITUDE.derive_time_parameter("min")


@dataclass(frozen=True)
class TwoStateNoise(CorrelatedNoise):
    """The process is a sum of damped oscillators, held as the terms of its Kalman filter.

    The kernels are imported on first use, since the app restores a noise and must not load numba.
    """

    transition: np.ndarray  # (point, 3 × mode) the state's propagation from the previous point
    gain: np.ndarray  # (point, 2 × mode) the Kalman gain. A mode whose gain is 0 has no effect.
    prediction_std: np.ndarray  # (point,)

    @classmethod
    def from_oscillators(
        cls, time: np.ndarray, error: np.ndarray, std: np.ndarray, frequency: np.ndarray, quality: np.ndarray
    ) -> Self:
        """Return the noise of modes with the σ `std`, the angular `frequency` per day, and `quality` ≥ ½."""
        from eclmap.inference.kalman_two_state import compute_filter_gains, compute_transitions

        transition = np.empty((len(time), len(std), 3))
        gain = np.empty((len(time), len(std), 2))
        prediction_std = np.empty(len(time))
        compute_transitions(np.ascontiguousarray(time), frequency, quality, transition)
        compute_filter_gains(transition, std**2, np.ascontiguousarray(error), gain, prediction_std)
        return cls(error, transition.reshape(len(time), -1), gain.reshape(len(time), -1), prediction_std)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        from eclmap.inference.kalman_two_state import whiten_columns

        columns = np.ascontiguousarray(values, dtype=float).reshape(len(values), -1)
        whitened = np.empty(columns.shape)
        whiten_columns(*self._get_filter_terms(), columns, whitened)
        return whitened.reshape(values.shape)

    def unwhiten(self, whitened: np.ndarray) -> np.ndarray:
        from eclmap.inference.kalman_two_state import unwhiten_in_place

        values = np.array(whitened)
        unwhiten_in_place(*self._get_filter_terms(), values)
        return values

    @property
    def innovation_std(self) -> np.ndarray:
        return self.prediction_std

    def _get_filter_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape = (len(self.error), self.gain.shape[1] // 2, -1)
        return self.transition.reshape(shape), self.gain.reshape(shape), self.prediction_std
