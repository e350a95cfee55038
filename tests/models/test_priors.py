"""A prior is flat only where its block has a FlatPrior, whatever the value of its σ."""

import numpy as np
import pytest

from eclmap.models.block import Block
from eclmap.models.parameter import Role
from eclmap.models.prior import FlatPrior, GaussianPrior, MixturePrior
from eclmap.models.term import LinearTerm
from tests.fitting.simulated import fit_visits, make_visit, simulate_eclipse

DAYS = np.linspace(-0.13, 0.13, 300)


@pytest.mark.parametrize("visit_index", [None, 0])
def test_unit_variance_is_a_prior_and_a_free_block_has_none(visit_index):
    block = Block("term", Role.SYSTEMATICS, ("a", "b"), np.ones((3, 2)), visit_index)
    np.testing.assert_array_equal(LinearTerm(block, GaussianPrior(std=1.0)).build_block(0).prior, np.eye(2))
    assert len(LinearTerm(block, FlatPrior()).build_block(0).prior) == 0


def test_mixture_of_widths_omits_the_block_or_scales_all_its_columns():
    block = Block("term", Role.SYSTEMATICS, ("a", "b"), np.ones((3, 2)), 0)
    term = LinearTerm(block, MixturePrior.from_widths((10, 100), probability=0.4))
    assert term.mixture.weights == pytest.approx([0.6, 0.2, 0.2])
    assert term.build_block(0).parameters == ()
    assert term.build_block(2).prior == pytest.approx(np.eye(2) / 100e-6)


@pytest.mark.parametrize("name", ["inc", "a_rs"])
def test_a_sigma_of_one_keeps_the_orbit_prior(name):
    sigmas = {"epoch": 1e-4, "period": 0, "a_rs": 0.05, "inc": 0.2, "rp_rs": 0.001} | {name: 1}
    problem = fit_visits(make_visit(simulate_eclipse(DAYS), DAYS), orbit={"sigma": sigmas}).result.problem
    (block,) = [block for block in problem.blocks if block.role is Role.ORBIT]
    expected = [sigmas[parameter.removeprefix("delta_")] ** -2.0 for parameter in block.parameters]
    np.testing.assert_allclose(block.prior.T @ block.prior, np.diag(expected))


def test_visit_term_rejects_a_prior_mean():
    block = Block("flare", Role.SYSTEMATICS, ("flare",), np.ones((3, 1)), visit=0)
    with pytest.raises(ValueError, match="'flare' of visit 0"):
        LinearTerm(block, GaussianPrior(std=1e-3, mean=1e-3))
