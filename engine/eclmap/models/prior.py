"""Priors on the coefficients of a block. The sampler treats each as a mixture of Gaussians."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from eclmap.models.parameter import PPM


class Prior(ABC):
    """A prior on coefficients that are in units of the star's flux."""

    @abstractmethod
    def to_mixture(self, column_count: int) -> MixturePrior:
        """Return the mixture under which the evidence is computed, for `column_count` coefficients."""


@dataclass(frozen=True)
class FlatPrior(Prior):
    """No constraint. The evidence needs a proper prior, and takes one as wide as the star's flux."""

    def to_mixture(self, column_count: int) -> MixturePrior:
        return GaussianPrior(std=1.0).to_mixture(column_count)


@dataclass(frozen=True)
class GaussianPrior(Prior):
    """Independent coefficients with the standard deviation `std` about `mean` (column,)."""

    std: float
    mean: np.ndarray | float = 0.0

    def to_mixture(self, column_count: int) -> MixturePrior:
        return MixturePrior(np.ones(1), np.full((1, column_count), self.std**2), self.mean)


@dataclass(frozen=True)
class MixturePrior(Prior):
    """A weighted sum of Gaussians, over which the fit averages by their evidence.

    The blocks of a single visit must have a `mean` of 0 and no `full_covariances`.
    """

    weights: np.ndarray  # (mixture,) need not sum to 1
    variances: np.ndarray  # broadcast to (mixture, column), in which 0 omits the column
    mean: np.ndarray | float = 0.0  # broadcast to (mixture, column)
    full_covariances: np.ndarray | None = None  # (mixture, column, column) if the columns are correlated

    @classmethod
    def from_covariances(
        cls, weights: np.ndarray, covariances: np.ndarray, mean: np.ndarray | float = 0.0
    ) -> MixturePrior:
        """Return the mixture of Gaussians with these `covariances` (mixture, column, column)."""
        return cls(weights, np.diagonal(covariances, axis1=1, axis2=2), mean, covariances)

    @classmethod
    def from_widths(cls, widths_ppm: tuple[float, ...], probability: float = 1.0) -> MixturePrior:
        """Return the prior of coefficients that share one of `widths_ppm`, or are all absent.

        `probability` is that of their presence.
        """
        variances = (PPM * np.array([0, *widths_ppm]))[:, None] ** 2
        weights = np.array([1 - probability, *[probability / len(widths_ppm)] * len(widths_ppm)])
        return cls(weights[weights > 0], variances[weights > 0])

    def to_mixture(self, column_count: int) -> MixturePrior:
        return replace(self, variances=np.broadcast_to(self.variances, (len(self.weights), column_count)))

    @property
    def covariances(self) -> np.ndarray:
        """The covariance of each Gaussian, shaped (mixture, column, column)."""
        if self.full_covariances is None:
            return self.variances[:, None] * np.eye(self.variances.shape[1])
        return self.full_covariances

    def get_active_columns(self, mixture_index: int) -> np.ndarray:
        """Return the indices of the columns that the Gaussian `mixture_index` includes."""
        return np.flatnonzero(self.variances[mixture_index])

    def compute_cholesky_factor(self, mixture_index: int) -> np.ndarray:
        """Return the matrix (column, active column) that maps standard normals to one Gaussian's draws."""
        active = self.get_active_columns(mixture_index)
        factor = np.zeros((self.variances.shape[1], len(active)))
        if self.full_covariances is None:
            factor[active] = np.diag(np.sqrt(self.variances[mixture_index, active]))
        else:
            factor[active] = np.linalg.cholesky(self.full_covariances[mixture_index][np.ix_(active, active)])
        return factor
