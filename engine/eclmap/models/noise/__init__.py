"""Noise models, one kind in each file. A new subclass of `CorrelatedNoise` registers itself."""

import numpy as np

from eclmap.models.discovery import find_subclasses
from eclmap.models.noise.base import STD_ARRAY_NAME, CorrelatedNoise, NoiseModel
from eclmap.models.noise.channel import ChannelNoise
from eclmap.models.noise.white import WhiteNoise

CORRELATED_NOISE_MODELS: list[type[CorrelatedNoise]] = find_subclasses(CorrelatedNoise, __name__)


def deserialize_noise(arrays: dict[str, np.ndarray], visit: np.ndarray) -> ChannelNoise:
    """Invert `ChannelNoise.serialize`. `visit` (point,) is each point's visit."""
    return ChannelNoise(tuple(_deserialize_visit(arrays, visit == index) for index in np.unique(visit)))


def _deserialize_visit(arrays: dict[str, np.ndarray], mask: np.ndarray) -> NoiseModel:
    def select_rows(name: str) -> np.ndarray:
        # A store flattens each array in column-major order.
        rows = np.ascontiguousarray(arrays[name].reshape((len(mask), -1), order="F")[mask])
        return rows if rows.shape[1] > 1 else rows[:, 0]

    for model in CORRELATED_NOISE_MODELS:
        unique_names = model.STORED_FIELDS.keys() - {STD_ARRAY_NAME}
        if any(name in arrays and select_rows(name).any() for name in unique_names):
            fields = {field: select_rows(name) for name, field in model.STORED_FIELDS.items()}
            return model(arrays["error"][mask], **fields)
    return WhiteNoise(arrays["error"][mask])
