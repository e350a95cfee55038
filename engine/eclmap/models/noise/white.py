"""Independent Gaussian noise."""

import numpy as np

from eclmap.models.noise.base import NoiseModel
from eclmap.models.parameter import Parameter, Role

ERROR_SCALE = Parameter("error_scale", Role.WHITE_NOISE, "", "scale on the errors", None, is_optional=False)
WHITE_NOISE = Parameter("white_noise", Role.WHITE_NOISE, "ppm", "white noise", None, is_optional=False)


class WhiteNoise(NoiseModel):
    """Each point has the σ `error`."""

    def whiten(self, values: np.ndarray) -> np.ndarray:
        return (values.T / self.error).T

    def unwhiten(self, whitened: np.ndarray) -> np.ndarray:
        return whitened * self.error

    @property
    def innovation_std(self) -> np.ndarray:
        return self.error
