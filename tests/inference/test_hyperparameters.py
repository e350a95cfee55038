"""The sampler of mixture indices, against an enumeration of its states."""

from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from eclmap.inference.samplers.hyperparameters import (
    HyperparameterSampler,
    SharedMixture,
    VisitMixture,
    VisitTerms,
)


def test_each_chain_passes_between_two_improbable_explanations_of_one_feature():
    rows = np.arange(60)
    columns = np.column_stack([np.ones(60), rows >= 30, np.clip((rows - 27) / 5, 0, 1)])
    values = columns @ [0, 2.4, 1.6] + np.random.default_rng(0).standard_normal(60)
    matrix = np.column_stack([columns, values])
    probability = np.array([1 - 1e-9, 1e-9])
    variances = np.array([[0.0], [25.0]])
    states = list(product(range(2), repeat=2))
    log_posteriors = [
        np.log(probability[list(state)]).sum()
        + multivariate_normal(cov=np.eye(60) + columns * [1, *25 * np.array(state)] @ columns.T).logpdf(
            values
        )
        for state in states
    ]
    expected = softmax(log_posteriors) @ states
    assert 0.1 < expected[0] < 0.9

    terms = [VisitMixture(start, probability, variances) for start in range(2)]
    visit = VisitTerms(terms, (matrix.T @ matrix)[None], np.zeros(1))
    shared = SharedMixture(0, np.ones(1), np.ones((1, 1, 1)))
    draws = HyperparameterSampler([shared], [visit], np.random.default_rng(0), 4).sample(2000, 1)
    for frequencies in draws.visit_mixture_indices[0].reshape(4, -1, 2).mean(axis=1):
        assert frequencies == pytest.approx(expected, abs=0.05)
