"""The linear-time search for a step, against a least-squares fit at each position."""

import numpy as np
import pytest

from eclmap.inference.steps import compute_step_delta_chi2


def test_delta_chi2_matches_a_refit_with_each_step():
    rng = np.random.default_rng(0)
    weight = rng.uniform(0.5, 2, 30)
    design = np.vander(np.linspace(-1, 1, 30), 3) * weight[:, None]
    values = rng.normal(size=30) + 3 * weight * (np.arange(30) >= 11)
    directions = np.linalg.qr(design)[0]
    residual = values - directions @ (directions.T @ values)
    expected = [
        residual @ residual - np.linalg.lstsq(np.column_stack([design, step * weight]), values)[1][0]
        for step in np.triu(np.ones((30, 30)))[1:]
    ]
    assert compute_step_delta_chi2(residual, weight, directions) == pytest.approx([0, *expected], abs=1e-8)
