"""Eigencurves, degenerate models, and the names of models."""

import numpy as np
import pytest

from eclmap import InputError, Orbit, design_matrix
from eclmap.inference.linear import DegenerateModelError
from eclmap.models.basis import build_basis
from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import list_grid_models
from tests.support import ORBIT, compute_model_curves, solve_weighted_least_squares

DAYS_SINCE_EPOCH = np.linspace(-0.15, 0.1, 300)


def build_eigenmap_basis(**orbit):
    return build_basis(
        Orbit(**ORBIT | orbit), np.arange(300), DAYS_SINCE_EPOCH, np.zeros(300), 5
    ).with_eigenmaps(5)


def test_eigencurves_equal_the_svd_with_the_largest_element_positive():
    left, singular, _ = np.linalg.svd(
        design_matrix(Orbit(**ORBIT), DAYS_SINCE_EPOCH + 100, 3)[:, 1:], full_matrices=False
    )
    expected = (left * singular)[:, :8]
    expected *= np.sign(expected[np.abs(expected).argmax(axis=0), range(8)])
    np.testing.assert_allclose(
        compute_model_curves("L3N8", build_eigenmap_basis())[:, 1:], expected, atol=1e-9
    )


def test_north_south_terms_are_degenerate_edge_on():
    with pytest.raises(DegenerateModelError, match="E3 of lmax 1"):
        parse_model("L1N3").build_maps(build_eigenmap_basis(inc=90.0))


def test_degeneracy_depends_on_collinearity_and_not_on_column_scale():
    x = np.linspace(0, 1, 20)
    assert solve_weighted_least_squares(np.column_stack([x, 1e-12 * x**2]), x, np.ones(20)).chi2 < 1e-20
    with pytest.raises(DegenerateModelError, match="condition number"):
        solve_weighted_least_squares(np.column_stack([x, x + 1e-10 * x**2]), x, np.ones(20))


def test_the_default_grid_has_43_models():
    assert len(list_grid_models(6, 8)) == 43


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("l5n5-e4", "L5N5-E4"),
        ("L5N5-E4-E2", "L5N5-E2-E4"),
        ("L5N5-E5-E4", "L5N3"),
        ("L2N1-E1", "uniform"),
        ("Fourier2", "fourier2"),
    ],
)
def test_model_name_is_canonical(text, name):
    assert parse_model(text).name == name


@pytest.mark.parametrize("name", ["L1N4", "L0N1", "L11N2", "L2N0", "L2N3-E4", "fourier3", "", "L2N3'; --"])
def test_unknown_model_name_is_rejected(name):
    with pytest.raises(InputError, match="no model"):
        parse_model(name)


def test_eigenmap_signs_are_stable_under_rounding_on_symmetric_times():
    days = np.linspace(-0.15, 0.15, 301)
    rng = np.random.default_rng(0)
    first, *others = (
        build_basis(
            Orbit(**ORBIT), np.arange(301), days + rng.normal(0, 1e-12, 301), np.zeros(301), lmax
        ).with_eigenmaps(lmax)
        for lmax in (3, 3, 3, 4, 5, 6)
    )
    for other in others:
        np.testing.assert_allclose(other.eigenmaps[3].maps[:8], first.eigenmaps[3].maps[:8], atol=1e-6)
