"""Each correlated noise against a dense Cholesky factor and celerite2, and through its stored arrays."""

import numpy as np
import pytest
from celerite2 import GaussianProcess, terms

from eclmap.fitting.noise_search import NoiseCandidate
from eclmap.models.noise import deserialize_noise
from eclmap.models.noise.channel import ChannelNoise
from eclmap.models.noise.exponential import ExponentialNoise
from eclmap.models.noise.matern import MaternNoise
from eclmap.models.noise.oscillator import OscillationMode, OscillatorNoise
from tests.models.dense_noise import build_dense_covariance

POINT_COUNT = 120
THREE_MODES = (OscillationMode(0.8, 1.0, 8192), OscillationMode(0.48, 0.2, 2), OscillationMode(0.36, 3.1, 32))
CANDIDATES = {
    "exponential": NoiseCandidate(1.1, ExponentialNoise, 2.0, 0.05),
    "one mode": NoiseCandidate(0.9, OscillatorNoise, 3.0, 0.08, modes=(OscillationMode(1.0, 1.0, 8),)),
    "matern": NoiseCandidate(1.2, MaternNoise, 1.5, 0.03),
    "three modes": NoiseCandidate(1.0, OscillatorNoise, 20.0, 0.11, modes=THREE_MODES),
    "slow matern": NoiseCandidate(1.0, MaternNoise, 30.0, 2.0),
}


@pytest.fixture(params=["irregular", "jittered"])
def points(request):
    """Times with a repeated value and a long gap, errors, and three columns of values."""
    rng = np.random.default_rng(0)
    if request.param == "irregular":
        steps = rng.exponential(0.01, POINT_COUNT)
    else:
        steps = 0.01 + rng.normal(0, 2e-8, POINT_COUNT)
    steps[[30, 70]] = 0.0, 5.0
    return np.cumsum(steps), rng.uniform(0.6, 1.4, POINT_COUNT), rng.normal(size=(POINT_COUNT, 3))


def build_celerite_term(candidate):
    if candidate.model is ExponentialNoise:
        return terms.RealTerm(a=candidate.amplitude**2, c=1 / candidate.time_scale)
    if candidate.model is MaternNoise:
        # celerite2 approximates this kernel, with an error of the order of (eps × rho)².
        return terms.Matern32Term(sigma=candidate.amplitude, rho=candidate.time_scale, eps=1e-5)
    return terms.TermSum(
        *(
            terms.SHOTerm(sigma=candidate.amplitude * amplitude, rho=candidate.time_scale * period, Q=quality)
            for amplitude, period, quality in candidate.modes
        )
    )


@pytest.mark.parametrize("candidate", CANDIDATES.values(), ids=CANDIDATES)
def test_noise_equals_dense_cholesky(candidate, points):
    days, error, values = points
    noise = candidate.build_noise(days, error)
    cholesky = np.linalg.cholesky(build_dense_covariance(candidate, days, error))
    np.testing.assert_allclose(noise.innovation_std, np.diag(cholesky), rtol=1e-10)
    np.testing.assert_allclose(noise.whiten(values), np.linalg.solve(cholesky, values), rtol=0, atol=1e-9)
    np.testing.assert_allclose(noise.unwhiten(values[:, 0]), cholesky @ values[:, 0], rtol=0, atol=1e-8)


@pytest.mark.parametrize("candidate", CANDIDATES.values(), ids=CANDIDATES)
def test_noise_equals_celerite2(candidate, points):
    days, error, values = points
    column = values[:, 0].copy()
    noise = candidate.build_noise(days, error)
    process = GaussianProcess(build_celerite_term(candidate), t=days, yerr=candidate.scale * error)
    log_likelihood = np.sum(noise.log_norm - 0.5 * noise.whiten(column) ** 2)
    assert log_likelihood == pytest.approx(process.log_likelihood(column), abs=1e-6)
    np.testing.assert_allclose(noise.unwhiten(column), process.dot_tril(column), rtol=0, atol=1e-6)


def test_visits_of_different_models_and_mode_counts_are_restored(points):
    days, error, _ = points
    candidates = [NoiseCandidate(1.0), *CANDIDATES.values(), CANDIDATES["one mode"]]
    noise = ChannelNoise(tuple(candidate.build_noise(days, error) for candidate in candidates))
    stored = {name: array.ravel(order="F") for name, array in noise.serialize().items()}
    restored = deserialize_noise(stored, np.repeat(range(len(candidates)), POINT_COUNT))
    values = np.random.default_rng(1).normal(size=len(noise.error))
    assert list(map(type, restored.models)) == list(map(type, noise.models))
    np.testing.assert_allclose(restored.whiten(values), noise.whiten(values), rtol=0, atol=1e-12)
    np.testing.assert_allclose(restored.unwhiten(values), noise.unwhiten(values), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(restored.log_norm, noise.log_norm)
