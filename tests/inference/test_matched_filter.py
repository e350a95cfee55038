"""The matched filter and the Bayes factor of a further column, against dense linear algebra."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from eclmap.inference.marginal import MarginalModel
from eclmap.inference.matched_filter import correlate_pulse


def make_problem(count):
    rng = np.random.default_rng(3)
    time = np.cumsum(rng.exponential(1.0, count) * np.where(rng.random(count) < 0.03, 30, 1))
    response = rng.standard_normal((count, 4)) * [1e4, 3, 0.3, 0.01]
    values = response @ rng.standard_normal(4) + rng.standard_normal(count)
    precision = np.linalg.inv(np.eye(count) + response @ response.T)
    return time, rng.uniform(0.5, 2, count), MarginalModel.from_whitened(values, response), values, precision


@pytest.mark.parametrize(("rate", "length"), [(0.2, np.inf), (0.0, 17.0), (0.1, 9.0)])
def test_pulse_products_equal_the_dense_ones(rate, length):
    time, weight, model, values, precision = make_problem(120)
    elapsed = time[:, None] - time
    pulses = weight[:, None] * np.exp(-rate * np.abs(elapsed)) * ((elapsed >= 0) & (elapsed < length))
    expected = [values @ precision @ pulses, np.diag(pulses.T @ precision @ pulses)]
    actual = np.empty((2, len(time)))
    correlate_pulse(time, weight, model.columns, rate, length, actual)
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    np.testing.assert_allclose(model.correlate_columns(pulses), expected, atol=1e-3)


@pytest.mark.parametrize("score", [-6.0, 0.5, 7.0])
def test_bayes_factors_equal_the_integral_over_the_amplitude(score):
    count = 100_000  # at which refitting the noise's scale changes nothing
    model = MarginalModel(np.zeros((count, 1)), chi2=float(count))
    information = 4.0
    stds = np.array([0.3, 3.0])

    def compute_density(amplitude):
        likelihood = np.exp(score * amplitude - 0.5 * information * amplitude**2)
        return likelihood * norm.pdf(amplitude, 0, stds).mean()

    negative, positive = quad(compute_density, -20, 0)[0], quad(compute_density, 0, 20)[0]
    actual = model.compute_log_bayes_factors(np.array([score]), np.array([information]), stds)
    np.testing.assert_allclose(np.ravel(actual), np.log([negative + positive, 2 * positive]), atol=1e-3)
