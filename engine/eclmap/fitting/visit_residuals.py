"""One visit's residuals after an iteration, as the components search them."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from eclmap.fitting.linearization import Linearization, build_jacobian
from eclmap.fitting.noise_search import NoiseGrid, evaluate_noise_grid
from eclmap.fitting.visits import VisitFit
from eclmap.inference.samplers.hyperparameters import HyperparameterDraws
from eclmap.models.components.jumps import Jumps
from eclmap.models.noise.base import NoiseModel
from eclmap.models.outliers import estimate_robust_sigma
from eclmap.models.parameter import Role
from eclmap.models.prior import MixturePrior

_MAX_DIRECTIONS = 16  # of the model's response, which the noise search marginalizes
_MIN_DIRECTION_POWER = 0.3  # its squared signal-to-noise ratio under the prior
_FLAT_RESPONSE_STD = 0.01  # approximates a flat prior there, and keeps the Gram matrix well conditioned
_WEAKER_NOISE_RATIO = 2.5  # of the most probable amplitude to that of the next noise in `list_noises`


class FittedResiduals:
    """The `VisitResiduals` of `visit`, the `index`th of `linearization`. Creating it fits a `noise_grid`."""

    def __init__(
        self,
        visit: VisitFit,
        linearization: Linearization,
        draws: HyperparameterDraws,
        index: int,
        signal: np.ndarray,
        is_stable: bool,
    ) -> None:
        inliers = visit.inlier_mask
        error = visit.error[inliers]
        self._visit = visit
        self.time = visit.data.time[inliers]
        self.signal = signal[visit.rows][inliers]
        self.all_values = visit.flux - visit.baseline * (1 + signal[visit.rows])
        self.values = self.all_values[inliers]
        self.error = error * max(visit.noise_candidates[0].scale, estimate_robust_sigma(self.values / error))
        self.contact_mask = (visit.unresolved_mask if is_stable else visit.contact_mask)[inliers]
        self._weight = 1 / (visit.noise_candidates[0].scale * error)

        # For each term: its directions at their prior σ, and its fitted flux less that of its prior's mean.
        self._changes = {}
        self._narrower_changes = {}
        self._deviation = np.zeros(len(error))
        self.jump_log_odds = {}
        jacobian = build_jacobian(visit, linearization.shared_terms, signal)[inliers]
        terms = [*linearization.shared_terms, *visit.terms]
        all_draws = [
            *linearization.get_shared_draws(draws).values(),
            *linearization.get_visit_draws(draws, index).values(),
        ]
        all_columns = np.hsplit(jacobian, np.cumsum([term.block.columns.shape[1] for term in terms[:-1]]))
        for term, term_draws, columns in zip(terms, all_draws, all_columns, strict=True):
            mixture_index = term_draws.mixture_indices[-1]
            factor = term.mixture.compute_cholesky_factor(mixture_index)
            self._changes[term.block.name] = columns @ (
                factor * (_FLAT_RESPONSE_STD if term.is_flat else 1.0)
            )
            if term.block.role is Role.PLANET and term.block.visit is None:
                for narrower in _find_narrower_prior(term.mixture, mixture_index):
                    self._narrower_changes[term.block.name] = columns @ term.mixture.compute_cholesky_factor(
                        narrower
                    )
            may_be_absent = not term.mixture.variances[0].any()
            if Jumps.find_parameter(term.block.name) and may_be_absent and factor.size:
                weights = term.mixture.weights
                self.jump_log_odds[term.block.name] = float(np.log(weights[mixture_index] / weights[0]))
            if not term.is_flat:
                prior_mean = np.broadcast_to(term.mixture.mean, term.mixture.variances.shape)[mixture_index]
                self._deviation += columns @ (term_draws.coefficients.mean(axis=0) - prior_mean)
        self.response = self._find_directions(self._changes, _MIN_DIRECTION_POWER)[:, -_MAX_DIRECTIONS:]
        self.noise_grid = self._last_grid = self._evaluate_grid(self.response, visit.error_mode is None)

    def center_on_prior(self, omitted_blocks: Collection[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        changes = {name: columns for name, columns in self._changes.items() if name not in omitted_blocks}
        variants = [changes, changes | self._narrower_changes] if self._narrower_changes else [changes]
        responses = [self._find_directions(variant, _MIN_DIRECTION_POWER / 10) for variant in variants]
        return self.values + self._deviation, responses

    def list_noises(self) -> list[tuple[NoiseModel, float]]:
        grid = self._null_grid
        log_probabilities = grid.log_evidence + grid.log_prior - grid.total_log_evidence
        amplitudes = np.array([candidate.amplitude for candidate in grid.candidates])
        noises = []
        (indices,) = np.nonzero(amplitudes >= 0)
        # Each noise represents the candidates that are nearer to it than to the next.
        for is_last in (False, False, True):
            best = 0 if is_last else indices[log_probabilities[indices].argmax()]
            is_weaker = amplitudes[indices] < amplitudes[best] / _WEAKER_NOISE_RATIO
            log_probability = np.logaddexp.reduce(log_probabilities[indices[~is_weaker]])
            noises.append((self._visit.build_noise(grid.candidates[best]), float(log_probability)))
            indices = indices[is_weaker]
            if not best:
                break
        return noises

    def compute_log_evidence(self, response: np.ndarray) -> float:
        self._last_grid = (
            self._null_grid if response is self.response else self._evaluate_grid(response, True)
        )
        return self._last_grid.total_log_evidence

    def accept_noise(self) -> None:
        if self._visit.error_mode is None:
            self.noise_grid = self._last_grid

    @cached_property
    def _null_grid(self) -> NoiseGrid:
        """The grid with correlated noise, which a candidate must beat even if the study says white."""
        return self.noise_grid if self._visit.error_mode is None else self._evaluate_grid(self.response, True)

    def _find_directions(self, changes_by_block: dict[str, np.ndarray], min_power: float) -> np.ndarray:
        """Return the principal directions (point, direction) in which the prior lets the model change."""
        changes = np.hstack(list(changes_by_block.values()))
        whitened = changes * self._weight[:, None]
        powers, directions = np.linalg.eigh(whitened.T @ whitened)
        return changes @ directions[:, powers > min_power][:, -(len(changes) // 2) :]

    def _evaluate_grid(self, response: np.ndarray, allow_correlated: bool) -> NoiseGrid:
        visit = self._visit
        days = visit.data.days_since_epoch[visit.inlier_mask]
        error = visit.error[visit.inlier_mask]
        scale = visit.noise_candidates[0].scale
        return evaluate_noise_grid(days, error, scale, response, self.values, allow_correlated, visit.kernel)


def _find_narrower_prior(mixture: MixturePrior, index: int) -> np.ndarray:
    """Return a Gaussian of `mixture` with a like main variance as that at `index`, and a typical volume.

    The result is empty unless that at `index` is among the wider half.
    """
    volumes = np.log(mixture.variances).sum(axis=1)
    is_similar = mixture.variances[:, 0] > mixture.variances[index, 0] / 4
    (indices,) = np.nonzero(is_similar & (volumes < volumes[index]) & (volumes[index] > np.median(volumes)))
    return indices[np.argsort(volumes[indices])][len(indices) // 3 :][:1]
