"""The samplers of a constrained standard normal, against closed forms, rejection sampling and each other."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize

from eclmap.inference.constraints import LinearConstraints
from eclmap.inference.samplers.ensemble import sample_emcee
from eclmap.inference.samplers.exact import sample_exact

SIGNIFICANCE = 1e-3


def build_constraints(normals, offsets, interior_direction):
    """Return the constraints `normals @ z + offsets >= 0`, normalized to unit vectors."""
    norms = np.linalg.norm(normals, axis=1)
    direction = interior_direction / np.linalg.norm(interior_direction)
    return LinearConstraints(normals / norms[:, None], offsets / norms, direction)


def build_cone(seed, constraint_count=300, dimension_count=5, distance=1.0):
    """Return random constraints that form a cone about the first axis, displaced along it by `distance`."""
    rng = np.random.default_rng(seed)
    tilts = 0.5 * rng.normal(size=(constraint_count, dimension_count - 1))
    normals = np.column_stack([np.ones(constraint_count), tilts])
    offsets = normals @ np.r_[-distance, rng.normal(size=dimension_count - 1)] + 1.5
    return build_constraints(normals, offsets, np.eye(dimension_count)[0])


def draw_samples(constraints, sampler=sample_exact, thinning=4, unconstrained_count=0):
    """Return 4,000 draws (draw, dimension), with `unconstrained_count` leading free dimensions."""
    dimension_count = len(constraints.interior_direction) + unconstrained_count
    z = sampler(
        constraints, constraints.find_mode(), dimension_count, 4000, thinning, np.random.default_rng(1)
    )
    return z.reshape(-1, dimension_count)


@pytest.mark.parametrize("distance", [-1.0, 2.0, 30.0, 3000.0])
def test_one_constraint_gives_a_truncated_normal_at_any_distance(distance):
    normal = np.array([0.6, 0.8])
    z = draw_samples(build_constraints([normal], [-distance], normal), thinning=8, unconstrained_count=1)
    assert stats.kstest(z[:, 1:] @ normal, stats.truncnorm(distance, np.inf).cdf).pvalue > SIGNIFICANCE
    for unconstrained in (z[:, 0], z[:, 1:] @ [0.8, -0.6]):
        assert stats.kstest(unconstrained, "norm").pvalue > SIGNIFICANCE


@pytest.mark.parametrize("slope", [1e-2, 1e-6])
def test_thin_wedge_matches_its_closed_form(slope):
    # |y| < slope · x, so x is Rayleigh and y is uniform across the wedge.
    x, y = draw_samples(build_constraints([[slope, 1], [slope, -1]], [0, 0], [1, 0])).T
    assert stats.kstest(x, "rayleigh").pvalue > SIGNIFICANCE
    assert stats.kstest(y / (slope * x), stats.uniform(-1, 2).cdf).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    ("sampler", "thinning"), [(sample_exact, 4), pytest.param(sample_emcee, 2, marks=pytest.mark.slow)]
)
def test_many_constraints_match_rejection_sampling(sampler, thinning):
    constraints = build_cone(0, dimension_count=4, distance=-0.5)
    batches = np.random.default_rng(2).normal(size=(20, 10_000, 4))
    accepted = np.concatenate(
        [batch[(constraints.compute_slack(batch) >= 0).all(axis=1)] for batch in batches]
    )
    z = draw_samples(constraints, sampler, thinning)
    assert len(accepted) > 2000
    assert constraints.compute_slack(z).min() >= 0
    for actual, expected in zip(z[::2].T, accepted.T, strict=True):
        assert stats.ks_2samp(actual, expected).pvalue > SIGNIFICANCE


@pytest.mark.slow
def test_samplers_agree_far_from_the_unconstrained_mean():
    constraints = build_cone(3, distance=8.0)
    exact = draw_samples(constraints, unconstrained_count=1)
    ensemble = draw_samples(constraints, sample_emcee, thinning=2, unconstrained_count=1)
    for actual, expected in zip(exact[::2].T, ensemble[::4].T, strict=True):
        assert stats.ks_2samp(actual, expected).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("seed", range(5))
def test_mode_equals_that_of_a_general_optimizer(seed):
    constraints = build_cone(seed, constraint_count=60, distance=3.0)
    expected = minimize(
        lambda z: z @ z,
        20 * constraints.interior_direction,
        jac=lambda z: 2 * z,
        constraints={"type": "ineq", "fun": constraints.compute_slack, "jac": lambda z: constraints.normals},
        tol=1e-12,
    )
    np.testing.assert_allclose(constraints.find_mode(), expected.x, atol=1e-5)
