"""Each shortcut in the pilot's algebra, against the plain dense version."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from eclmap.fitting.noise_search import NoiseCandidate, evaluate_noise_grid
from eclmap.fitting.problem import solve_linear_problem
from eclmap.inference.samplers.hyperparameters import (
    HyperparameterSampler,
    SharedMixture,
    VisitMixture,
    VisitTerms,
    fix_coefficients,
)
from eclmap.models.block import Block
from eclmap.models.noise import CORRELATED_NOISE_MODELS, deserialize_noise
from eclmap.models.noise.channel import ChannelNoise
from eclmap.models.noise.exponential import ExponentialNoise
from eclmap.models.parameter import Role
from tests.models.dense_noise import build_dense_covariance

CANDIDATES = [
    NoiseCandidate(1.1, ExponentialNoise, 0.8, 0.05),
    NoiseCandidate(0.9),
    NoiseCandidate(1.0, ExponentialNoise, 1.5, 0.4),
]


def draw_irregular_points(rng, count):
    return np.sort(rng.uniform(0, 1, count)), rng.uniform(0.6, 1.4, count)


@pytest.fixture
def three_visits():
    """The noise of three visits, its dense covariance, and each point's visit."""
    rng = np.random.default_rng(1)
    counts = (20, 9, 14)
    visits = [
        (option, *draw_irregular_points(rng, count)) for option, count in zip(CANDIDATES, counts, strict=True)
    ]
    noise = ChannelNoise(tuple(option.build_noise(days, error) for option, days, error in visits))
    return noise, block_diag(*(build_dense_covariance(*case) for case in visits)), np.repeat(range(3), counts)


def test_whitening_is_division_by_the_cholesky_factor(three_visits):
    noise, covariance, visit_indices = three_visits
    root = np.linalg.cholesky(covariance)
    values = np.random.default_rng(2).normal(size=(43, 3))
    whitened = np.linalg.solve(root, values)
    assert noise.whiten(values) == pytest.approx(whitened)
    assert noise.models[2].whiten(values[29:, 0]) == pytest.approx(whitened[29:, 0])
    restored = deserialize_noise(noise.serialize(), visit_indices)
    assert list(map(type, restored.models)) == list(map(type, noise.models))
    assert restored.whiten(values) == pytest.approx(whitened)
    assert noise.unwhiten(whitened[:, 1]) == pytest.approx(values[:, 1])
    assert noise.log_norm == pytest.approx(norm.logpdf(0, scale=np.diag(root)))


def test_stored_width_is_the_innovation_std_in_every_visit(three_visits):
    noise, covariance, _ = three_visits
    assert noise.serialize()["width"] == pytest.approx(np.diag(np.linalg.cholesky(covariance)))


def test_stored_array_names_identify_the_noise_model():
    names = [name for model in CORRELATED_NOISE_MODELS for name in model.STORED_FIELDS if name != "width"]
    assert len(set(names)) == len(names)


def test_loo_equals_a_refit_without_each_innovation(three_visits):
    noise, covariance, number = three_visits
    rng = np.random.default_rng(3)
    shared, visit_columns, values, prior = (
        rng.normal(size=shape) for shape in ((43, 3), (14, 2), 43, (3, 3))
    )
    blocks = (
        Block("shared", Role.PLANET, ("a", "b", "c"), shared, None, prior, np.ones(3)),
        Block("visit", Role.SYSTEMATICS, ("d", "e"), visit_columns, 2),
    )
    root = np.linalg.cholesky(covariance)
    columns = np.linalg.solve(root, np.hstack([shared, np.pad(visit_columns, ((29, 0), (0, 0)))]))
    columns = np.vstack([columns, np.pad(prior, ((0, 0), (0, 2)))])
    data = np.append(np.linalg.solve(root, values), np.ones(3))
    expected = []
    for point in range(43):
        x = np.delete(columns, point, 0)
        y = np.delete(data, point)
        posterior_covariance = np.linalg.inv(x.T @ x)
        row = columns[point]
        density = norm.logpdf(
            data[point], row @ posterior_covariance @ x.T @ y, np.sqrt(1 + row @ posterior_covariance @ row)
        )
        expected.append(density - np.log(root[point, point]))
    assert solve_linear_problem(blocks, values, number, noise).compute_unconstrained_loo() == pytest.approx(
        expected
    )


def test_noise_grid_matches_dense_evidence():
    rng = np.random.default_rng(4)
    (days, error) = draw_irregular_points(rng, 60)
    residual = rng.normal(size=60)
    grid = evaluate_noise_grid(days, error, 1.0, np.empty((60, 0)), residual, allow_correlated=True)
    dense = [
        multivariate_normal(cov=build_dense_covariance(o, days, error)).logpdf(residual)
        for o in grid.candidates
    ]
    assert len(dense) > 20
    assert grid.log_evidence - grid.log_evidence[0] == pytest.approx(dense - dense[0], abs=1e-6)


class SmallProblem:
    """Two shared terms, and two visits of different widths with several noises each."""

    def __init__(self):
        rng = np.random.default_rng(5)
        pair = np.array([[1, 0.6], [0.6, 1]])
        self.shared = [
            SharedMixture(
                0, np.array([0.3, 0.7]), np.array([0.05 * pair, pair]), np.array([[0.2, -0.3], [-0.5, 0]])
            ),
            SharedMixture(2, np.array([2.0, 1.0]), np.array([[[0.02]], [[0.5]]])),
        ]
        level = VisitMixture(0, np.ones(1), np.ones((1, 1)))
        self.visit_terms = [
            [level, VisitMixture(1, np.array([0.5, 0.2, 0.3]), np.array([[0, 0], [0.3, 0], [0, 0.2]]))],
            [level, VisitMixture(1, np.array([0.6, 0.4]), np.array([[0], [0.4]]))],
        ]
        self.visit_terms[0].append(VisitMixture(3, np.ones(2), np.array([[0], [0.1]])))
        self.noises = []
        self.matrices = []
        self.visits = []
        for count, terms, options in zip(
            (12, 9), self.visit_terms, (CANDIDATES, CANDIDATES[:2]), strict=True
        ):
            (days, error) = draw_irregular_points(rng, count)
            x = rng.normal(size=(count, 3 + terms[-1].columns.stop))
            matrix = np.column_stack([x, x @ rng.normal(0, 0.4, x.shape[1]) + rng.normal(0, 1.2, count)])
            noises = [option.build_noise(days, error) for option in options]
            grams = np.array([noise.whiten(matrix).T @ noise.whiten(matrix) for noise in noises])
            self.visits.append(VisitTerms(terms, grams, np.array([n.log_norm.sum() for n in noises])))
            self.noises.append([build_dense_covariance(option, days, error) for option in options])
            self.matrices.append(matrix)

    def enumerate_posterior(self):
        """Return all mixture indices, their probabilities, and the conditional means and covariances."""
        terms = [*self.shared, *self.visit_terms[0], *self.visit_terms[1]]
        common = np.vstack([matrix[:, :3] for matrix in self.matrices])
        x = np.hstack([common, block_diag(*(matrix[:, 3:-1] for matrix in self.matrices))])
        y = np.concatenate([matrix[:, -1] for matrix in self.matrices])
        rows = []
        for options in product(range(3), range(2), *(range(len(term.probability)) for term in terms)):
            chosen = list(zip(terms, options[2:], strict=True))
            prior = block_diag(
                *(
                    t.covariances[o] if isinstance(t, SharedMixture) else np.diag(t.variances[o])
                    for t, o in chosen
                )
            )
            total = block_diag(self.noises[0][options[0]], self.noises[1][options[1]]) + x @ prior @ x.T
            mean = np.zeros(x.shape[1])
            for t, o in chosen[: len(self.shared)]:
                mean[t.columns] = np.broadcast_to(t.mean, t.covariances.shape[:2])[o]
            weight = multivariate_normal(x @ mean, total).logpdf(y) + sum(
                np.log(t.probability[o]) for t, o in chosen
            )
            gain = prior @ x.T @ np.linalg.inv(total)
            rows.append((options, weight, mean + gain @ (y - x @ mean), prior - gain @ x @ prior))
        options, weights, means, covariances = map(np.array, zip(*rows, strict=True))
        return options, softmax(weights), means, covariances


def flatten_draws(draws):
    options = np.hstack(
        [draws.noise_mixture_indices, draws.shared_mixture_indices, *draws.visit_mixture_indices]
    )
    return options, np.hstack([draws.shared_coefficients, *draws.visit_coefficients])


def test_sampler_matches_enumerated_posterior():
    problem = SmallProblem()
    options, probability, means, covariances = problem.enumerate_posterior()
    sampler = HyperparameterSampler(problem.shared, problem.visits, np.random.default_rng(0))
    drawn, coefficients = flatten_draws(sampler.sample(40_000, 2))
    indices = np.ravel_multi_index(drawn.T, options.max(axis=0) + 1)
    assert probability.max() < 0.2
    assert np.abs(np.bincount(indices, minlength=len(options)) / len(indices) - probability).sum() < 0.08
    for term, option in product(range(options.shape[1]), range(3)):
        expected = probability @ (options[:, term] == option)
        assert np.mean(drawn[:, term] == option) == pytest.approx(expected, abs=0.015)
    mean = probability @ means
    covariance = np.tensordot(probability, covariances, 1) + np.cov(means.T, aweights=probability, ddof=0)
    sigma = np.sqrt(np.diag(covariance))
    assert (coefficients.mean(axis=0) - mean) / sigma == pytest.approx(0, abs=0.03)
    assert (np.cov(coefficients.T) - covariance) / np.outer(sigma, sigma) == pytest.approx(0, abs=0.05)

    drawn, coefficients = flatten_draws(sampler.sample_conditional_means(200))
    assert coefficients == pytest.approx(means[np.ravel_multi_index(drawn.T, options.max(axis=0) + 1)])


def test_tied_terms_match_enumerated_posterior():
    problem = SmallProblem()
    for terms in problem.visit_terms:
        terms[-1] = replace(
            terms[-1], probability=np.array([0.7, 0.3]), variances=np.array([[0], [0.4]]), tie="a"
        )
    options, probability, means, _ = problem.enumerate_posterior()
    # The tie keeps the states in which both terms have the same option, and counts their prior once.
    probability *= (options[:, 6] == options[:, 8]) / np.array([0.7, 0.3])[options[:, 8]]
    probability /= probability.sum()
    sampler = HyperparameterSampler(problem.shared, problem.visits, np.random.default_rng(0), chain_count=4)
    drawn, coefficients = flatten_draws(sampler.sample(5000, 1))
    np.testing.assert_array_equal(drawn[:, 6], drawn[:, 8])
    assert 0.05 < probability @ options[:, 6] < 0.95
    assert drawn.mean(axis=0) == pytest.approx(probability @ options, abs=0.03)
    assert (coefficients.mean(axis=0) - probability @ means) / coefficients.std(axis=0) == pytest.approx(
        0, abs=0.04
    )


def test_fixing_coefficients_equals_conditioning():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(15, 4))
    y = rng.normal(size=15)
    fixed = np.array([1, 3])
    values = np.array([0.7, -2])
    matrix = np.column_stack([x, y])
    free = np.array([0, 2])
    shared = SharedMixture(0, np.ones(1), np.eye(2)[None])
    visit_term = VisitMixture(0, np.ones(1), np.ones((1, 2)))
    conditioned = fix_coefficients(
        VisitTerms([visit_term], (matrix.T @ matrix)[None], np.zeros(1)), fixed, values
    )
    drawn = flatten_draws(HyperparameterSampler([shared], [conditioned], rng).sample(100, 400))[1][:, free]
    covariance = np.linalg.inv(x.T @ x + np.eye(4))
    mean = covariance @ x.T @ y
    gain = covariance[free][:, fixed] @ np.linalg.inv(covariance[fixed][:, fixed])
    assert drawn.mean(axis=0) == pytest.approx(mean[free] + gain @ (values - mean[fixed]), abs=0.005)
    assert np.cov(drawn.T) == pytest.approx(
        covariance[free][:, free] - gain @ covariance[fixed][:, free], abs=0.003
    )
