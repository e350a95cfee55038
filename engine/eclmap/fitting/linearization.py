"""The model flux = (1 + signal) × systematics + noise, linearized about the current estimates.

The signal is the shared terms, and those of a visit's terms that have the role VARIATION.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from eclmap.fitting.visits import VisitFit
from eclmap.inference.samplers.hyperparameters import (
    HyperparameterDraws,
    HyperparameterSampler,
    SharedMixture,
    VisitMixture,
    VisitTerms,
)
from eclmap.models.term import LinearTerm, TermDraws


@dataclass(frozen=True)
class Linearization:
    """The terms of the signal and of each visit's systematics, and the sampler's form of both."""

    shared_terms: list[LinearTerm]
    visit_terms: list[list[LinearTerm]]
    shared_inputs: list[SharedMixture]
    visit_inputs: list[VisitTerms]

    def create_sampler(self, rng: np.random.Generator, chain_count: int = 1) -> HyperparameterSampler:
        """Return a warmed-up sampler with `chain_count` chains."""
        return HyperparameterSampler(self.shared_inputs, self.visit_inputs, rng, chain_count)

    def with_visit_priors(self, visit_terms: list[list[LinearTerm]]) -> Linearization:
        """Return the linearization with `visit_terms`, which have the same columns and other priors."""
        pairs = zip(self.visit_inputs, visit_terms, strict=True)
        visit_inputs = [replace(inputs, terms=_build_visit_mixtures(terms)) for inputs, terms in pairs]
        return replace(self, visit_terms=visit_terms, visit_inputs=visit_inputs)

    def get_shared_draws(self, draws: HyperparameterDraws) -> dict[str, TermDraws]:
        """Return the part of `draws` of each shared term, by block name."""
        columns = zip(self.shared_terms, self.shared_inputs, draws.shared_mixture_indices.T, strict=True)
        return {
            term.block.name: TermDraws(
                draws.shared_coefficients[:, inputs.columns] + term.block.origin, indices
            )
            for term, inputs, indices in columns
        }

    def get_visit_draws(
        self, draws: HyperparameterDraws, index: int, level: float = 1.0
    ) -> dict[str, TermDraws]:
        """Return the part of `draws` of each term of the visit `index` over `level`, by block name."""
        coefficients = draws.visit_coefficients[index] / level
        mixture_indices = draws.visit_mixture_indices[index].T
        columns = zip(self.visit_terms[index], self.visit_inputs[index].terms, mixture_indices, strict=True)
        return {
            term.block.name: TermDraws(coefficients[:, inputs.columns], indices)
            for term, inputs, indices in columns
        }

    def compute_signal(self, draws: HyperparameterDraws) -> np.ndarray:
        """Return the signal (point,), at its mean over `draws`."""
        pairs = zip(self.shared_terms, self.get_shared_draws(draws).values(), strict=True)
        shared_signal = np.sum(
            [term.block.compute_flux(term_draws.coefficients.mean(axis=0)) for term, term_draws in pairs],
            axis=0,
        )
        indices = range(len(self.visit_terms))
        return shared_signal + np.concatenate(
            [self._sum_visit_terms(draws, i, is_signal=True) for i in indices]
        )

    def compute_baseline(self, draws: HyperparameterDraws, index: int) -> np.ndarray:
        """Return the systematics (point,) of the visit `index`, at their mean over `draws`."""
        return 1 + self._sum_visit_terms(draws, index, is_signal=False)

    def _sum_visit_terms(self, draws: HyperparameterDraws, index: int, is_signal: bool) -> np.ndarray:
        terms = self.visit_terms[index]
        coefficients = draws.visit_coefficients[index].mean(axis=0)
        flux = _stack_columns(terms) @ np.where(_find_signal_columns(terms) == is_signal, coefficients, 0.0)
        return flux + _compute_origin_flux(terms) if is_signal else flux


def linearize_model(
    visits: list[VisitFit], shared_terms: list[LinearTerm], signal: np.ndarray, fixed_signal: np.ndarray
) -> Linearization:
    """Linearize about `signal` (point,), of which the part `fixed_signal` belongs to no term."""
    visit_inputs = []
    for visit in visits:
        rows = visit.rows
        offset = fixed_signal[rows] + _compute_origin_flux(visit.terms)
        target = visit.flux - 1 - signal[rows] - visit.baseline * (offset - signal[rows])
        matrix = np.column_stack([build_jacobian(visit, shared_terms, signal), target])[visit.inlier_mask]
        gram_matrices = []
        log_weights = []
        for candidate in visit.noise_candidates:
            noise = visit.build_noise(candidate)
            whitened = noise.whiten(matrix)
            gram_matrices.append(whitened.T @ whitened)
            log_weights.append(candidate.log_prior + noise.log_norm.sum())
        inputs = _build_visit_mixtures(visit.terms)
        visit_inputs.append(VisitTerms(inputs, np.array(gram_matrices), np.array(log_weights)))
    shared_inputs = [
        SharedMixture(
            start, term.mixture.weights, term.mixture.covariances, term.mixture.mean - term.block.origin
        )
        for start, term in _enumerate_terms(shared_terms)
    ]
    return Linearization(shared_terms, [visit.terms for visit in visits], shared_inputs, visit_inputs)


def build_jacobian(visit: VisitFit, shared_terms: list[LinearTerm], signal: np.ndarray) -> np.ndarray:
    """Return the derivative (point, column) of `visit`'s flux by the shared coefficients, then by its own."""
    shared_columns = np.hstack([term.block.columns[visit.rows] for term in shared_terms])
    baseline = visit.baseline[:, None]
    factors = np.where(_find_signal_columns(visit.terms), baseline, 1 + signal[visit.rows, None])
    return np.hstack([shared_columns * baseline, _stack_columns(visit.terms) * factors])


def _build_visit_mixtures(terms: list[LinearTerm]) -> list[VisitMixture]:
    return [
        VisitMixture(
            start, term.mixture.weights, term.mixture.variances, term.block.name if term.is_tied else None
        )
        for start, term in _enumerate_terms(terms)
    ]


def _compute_origin_flux(terms: list[LinearTerm]) -> np.ndarray | float:
    """Return the signal (point,) of a visit's `terms` where their coefficients are 0."""
    blocks = [term.block for term in terms if term.is_visit_signal]
    return sum(block.compute_flux(np.zeros(block.columns.shape[1])) for block in blocks)


def _find_signal_columns(terms: list[LinearTerm]) -> np.ndarray:
    """Return whether each column of a visit's `terms` adds to the signal, and not to the systematics."""
    is_signal = [term.is_visit_signal for term in terms]
    return np.repeat(is_signal, [term.block.columns.shape[1] for term in terms])


def _stack_columns(terms: list[LinearTerm]) -> np.ndarray:
    return np.hstack([term.block.columns for term in terms])


def _enumerate_terms(terms: list[LinearTerm]) -> Iterator[tuple[int, LinearTerm]]:
    """Return each of `terms` with its first column's index. Their draws are looked up by block name."""
    names = [term.block.name for term in terms]
    if len(set(names)) < len(names):
        raise ValueError(f"The block names {names} must be unique.")
    return zip(accumulate((term.block.columns.shape[1] for term in terms), initial=0), terms, strict=False)
