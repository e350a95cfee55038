"""The Bayes factor of one further column, in a linear model whose coefficients are marginalized."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr


@dataclass(frozen=True)
class MarginalModel:
    """Whitened data y = R·z + noise, for standard normal z. Its precision is 1 − Q·Qᵀ."""

    columns: np.ndarray  # (point, 1 + direction) the projected residual (1 − Q·Qᵀ)·y, and then Q
    chi2: float
    log_determinant: float = 0.0  # of the data's covariance

    @classmethod
    def from_whitened(cls, values: np.ndarray, response: np.ndarray) -> MarginalModel:
        """Return the model of `values` y (point,), with the `response` R (point, direction)."""
        # A QR factorization stays accurate where the prior is far wider than the noise.
        q, r = np.linalg.qr(np.vstack([response, np.eye(response.shape[1])]))
        directions = q[: len(values)]
        residual = values - directions @ (directions.T @ values)
        log_determinant = float(np.log(np.diag(r) ** 2).sum())
        return cls(np.column_stack([residual, directions]), float(values @ residual), log_determinant)

    @property
    def log_evidence(self) -> float:
        """Up to a constant, with the noise's scale fitted."""
        return -0.5 * float(len(self.columns) * np.log(self.chi2) + self.log_determinant)

    def correlate_columns(self, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the information (column,) of each of the `whitened` (point, column)."""
        products = self.columns.T @ whitened
        norm = np.einsum("ij,ij->j", whitened, whitened)
        return products[0], np.maximum(norm - np.sum(products[1:] ** 2, axis=0), 1e-9 * norm)

    def compute_log_gain(self, delta_chi2: np.ndarray) -> np.ndarray:
        """Return the rise in log likelihood if χ² falls by `delta_chi2` and the noise's scale is refitted."""
        return -0.5 * len(self.columns) * np.log(np.maximum(1 - delta_chi2 / self.chi2, 1e-12))

    def compute_log_bayes_factors(
        self, score: np.ndarray, information: np.ndarray, stds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the log Bayes factors (column,) for an amplitude of either sign, and for a positive one.

        The amplitude's prior is an equal mixture of the widths `stds`.
        """
        variance = stds[:, None] ** 2
        z = score / np.sqrt(information + 1 / variance)
        gain = self.compute_log_gain(z**2)
        log_factors = gain - 0.5 * np.log1p(variance * information) - np.log(len(stds))
        positive = log_factors + np.log(2) + log_ndtr(np.sign(z) * np.sqrt(2 * gain))
        return np.logaddexp.reduce(log_factors), np.logaddexp.reduce(positive)

    def estimate_log_bayes_factor(
        self, score: np.ndarray, information: np.ndarray, stds: np.ndarray
    ) -> np.ndarray:
        """Return a quick estimate of that for a positive amplitude, from the one width that suits it best."""
        variance = np.clip((score / information) ** 2, stds[0] ** 2, stds[-1] ** 2)
        gain = self.compute_log_gain(score**2 / (information + 1 / variance))
        return np.sign(score) * gain - 0.5 * np.log1p(variance * information) + np.log(2 / len(stds))
