"""The noise of a whole channel, which is independent between visits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap

import numpy as np

from eclmap.models.noise.base import STD_ARRAY_NAME, CorrelatedNoise, NoiseModel


@dataclass(frozen=True)
class ChannelNoise:
    """The `NoiseModel` of each visit, in the order of the points, with the same operations on all points."""

    models: tuple[NoiseModel, ...]

    @cached_property
    def error(self) -> np.ndarray:
        return np.concatenate([model.error for model in self.models])

    @cached_property
    def log_norm(self) -> np.ndarray:
        return np.concatenate([model.log_norm for model in self.models])

    @property
    def is_correlated(self) -> bool:
        """Whether any visit has correlated noise."""
        return any(isinstance(model, CorrelatedNoise) for model in self.models)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([model.whiten(values[rows]) for model, rows in self.iter_visits()])

    def unwhiten(self, whitened: np.ndarray) -> np.ndarray:
        return np.concatenate([model.unwhiten(whitened[rows]) for model, rows in self.iter_visits()])

    def iter_visits(self) -> Iterator[tuple[NoiseModel, slice]]:
        """Return each visit's model, with its rows among the channel's points."""
        bounds = pairwise(accumulate((len(model.error) for model in self.models), initial=0))
        return zip(self.models, starmap(slice, bounds), strict=True)

    def serialize(self) -> dict[str, np.ndarray]:
        """Return the arrays (point, …) to store. Each is padded with 0, as in the visits of other models."""
        arrays = {"error": self.error}
        for model, rows in self.iter_visits():
            if isinstance(model, CorrelatedNoise):
                for name, field in model.STORED_FIELDS.items():
                    values = getattr(model, field)
                    stored = arrays.get(name, np.zeros((len(self.error), *values.shape[1:])))
                    padding = np.maximum(np.subtract(values.shape, stored.shape), 0)
                    arrays[name] = np.pad(stored, [(0, count) for count in padding])
                    arrays[name][rows, *map(slice, values.shape[1:])] = values
        if STD_ARRAY_NAME in arrays:
            arrays[STD_ARRAY_NAME] = np.concatenate([model.innovation_std for model in self.models])
        return arrays
