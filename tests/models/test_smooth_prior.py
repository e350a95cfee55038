"""The smooth map's prior against quadrature and a dense conditional, and its effect on the depth."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import eval_legendre

from eclmap import Orbit
from eclmap.geometry.design import compute_axis_tilt, compute_phase_curves
from eclmap.models.basis import build_basis
from eclmap.models.maps import smooth
from eclmap.models.maps.terminator import compute_dayside_harmonics
from eclmap.simulation.true_maps import compute_planet_flux
from tests.fitting.simulated import DAYS, DEPTH, NOISE, ORBIT, fit_visits, get_half_width, make_visit

DEGREES = np.sqrt(np.arange(121)).astype(int)
ORDERS = np.arange(121) - DEGREES * (DEGREES + 1)
GRID_SHAPE = (len(smooth.STRENGTHS), len(smooth.STEEPNESSES), len(smooth.ASYMMETRIES))
EXPOSURE = np.full(len(DAYS), DAYS[1] - DAYS[0])


def integrate_dayside_harmonics(exponent):
    harmonics = np.zeros(121)
    for degree in range(11):
        integral = quad(lambda mu, n: mu**exponent * eval_legendre(n, mu), 0, 1, args=(degree,))[0]
        harmonics[degree * (degree + 1)] = np.sqrt(2 * degree + 1) * integral
    return harmonics / harmonics[0]


def build_dense_covariance(mixture_index):
    """Return the prior covariance of the harmonics from degree 1, in units of the depth squared."""
    strength_index, steepness_index, asymmetry_index = np.unravel_index(mixture_index, GRID_SHAPE)
    stds = np.maximum(DEGREES, 1) ** -smooth.STEEPNESSES[steepness_index]
    stds[ORDERS < 0] *= smooth.ASYMMETRIES[asymmetry_index]
    lambertian = integrate_dayside_harmonics(1.0)
    coupling = np.eye(121)
    coupling[4:, 2] = smooth.DIPOLE_COUPLING * lambertian[4:] / lambertian[2]
    covariance = coupling @ np.diag(stds**2) @ coupling.T
    for exponent in smooth.TERMINATOR_EXPONENTS:
        pattern = smooth.TERMINATOR_SCALE * integrate_dayside_harmonics(exponent)[9:]
        covariance[9:, 9:] += np.outer(pattern, pattern)
    return smooth.STRENGTHS[strength_index] ** 2 * covariance[1:, 1:]


@pytest.fixture(scope="module")
def basis():
    return build_basis(Orbit(**ORBIT), np.arange(len(DAYS)), DAYS, EXPOSURE, 10)


@pytest.fixture(scope="module")
def prior(basis):
    return smooth.MapPrior.from_basis(basis, 1e-6 * DEPTH, NOISE)


@pytest.mark.parametrize("exponent", [0.3, 1.0, 2.5])
def test_dayside_harmonics_equal_quadrature(exponent):
    assert compute_dayside_harmonics(exponent) == pytest.approx(
        integrate_dayside_harmonics(exponent), abs=1e-8
    )


def test_covariances_and_conditional_means_equal_dense_formulas(basis, prior):
    indices = np.array([74, 0, 49, 4, 31])
    projections = prior.projections[:, 1:]
    combinations = prior.depth * np.random.default_rng(0).standard_normal((len(indices), len(projections)))
    covariances = prior.build_term(basis, np.arange(5)).mixture.covariances[indices] / prior.depth**2
    means = prior.draw_harmonics(indices, combinations)
    assert not means[:, 0].any()
    for index, covariance, values, mean in zip(indices, covariances, combinations, means, strict=True):
        cross_covariance = build_dense_covariance(index) @ projections.T
        expected_covariance = projections @ cross_covariance
        assert covariance == pytest.approx(expected_covariance, abs=1e-8)
        assert mean[1:] == pytest.approx(
            cross_covariance @ np.linalg.solve(expected_covariance, values), abs=1e-7
        )


def test_null_space_follows_conditional_prior(basis, prior):
    rng = np.random.default_rng(7)
    indices = np.ravel_multi_index(([3, 1], [1, 3], [1, 2]), GRID_SHAPE)
    factors = [prior.depth * np.linalg.cholesky(build_dense_covariance(index)) for index in indices]
    combinations = [prior.projections[:, 1:] @ factor @ rng.standard_normal(120) for factor in factors]
    count = 20_000
    draws = prior.draw_harmonics(np.tile(indices, count), np.tile(combinations, (count, 1)), rng)
    for offset, (factor, values) in enumerate(zip(factors, combinations, strict=True)):
        maps = draws[offset::2, 1:]
        whitened = np.linalg.solve(factor, maps.T)
        projections = prior.projections[:, 1:] @ factor
        inverse = np.linalg.pinv(projections)
        assert whitened.mean(axis=1) == pytest.approx(inverse @ values, abs=0.04)
        assert np.cov(whitened) == pytest.approx(np.eye(120) - inverse @ projections, abs=0.05)
        # The null space's light curves are below the noise.
        assert (maps[:200] @ basis.design[:, 1:].T).var(axis=0).sum() < NOISE**2


@pytest.mark.parametrize("exponent", [0.5, 1.25])
def test_depth_bias_is_small_with_dark_night_side(exponent):
    orbit = Orbit(**ORBIT)
    harmonics = integrate_dayside_harmonics(exponent)
    harmonics *= 1e-6 * DEPTH / (compute_phase_curves(np.zeros(1), compute_axis_tilt(orbit), 10) @ harmonics)
    flux = 1 + compute_planet_flux(orbit, DAYS, EXPOSURE, harmonics)
    visits = [make_visit(flux, seed=seed) for seed in range(2)]
    # Antithetic noise cancels in the mean, which leaves the bias.
    visits += [visit | {"flux": 2 * flux - visit["flux"]} for visit in visits]
    depths = [fit_visits(visit).depth for visit in visits]
    half_width = np.mean([get_half_width(depth) for depth in depths])
    assert half_width < 16
    assert abs(np.mean([depth.median for depth in depths]) - DEPTH) < 0.7 * half_width
