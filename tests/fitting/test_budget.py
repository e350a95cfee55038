"""The budget's groups for transients, detector terms, visits that differ and dilution."""

import numpy as np
import pytest
from pytest import approx

from tests.fitting.detector_simulations import make_orbit_days
from tests.fitting.simulated import DAYS, INGRESS, fit_visits, make_visit, simulate_eclipse
from tests.fitting.test_dilution import make_visits

OLD_GROUPS = {"nothing", "orbit", "star", "common drift", "systematics", "correlated noise"}


def get_depth_widths(case):
    return {row.fixed_group: row.half_width for row in case.result.summary.budget if row.quantity == "depth"}


def test_clean_visits_have_no_further_group():
    visits = [make_visit(simulate_eclipse(), DAYS + number, seed=number) for number in range(2)]
    assert get_depth_widths(fit_visits(*visits, with_budget=True)).keys() == OLD_GROUPS


def test_known_flare_narrows_the_range():
    minutes = 1440 * (DAYS - INGRESS)
    flare = 600e-6 * np.exp(-np.abs(minutes) / np.where(minutes > 0, 20, 1))
    widths = get_depth_widths(fit_visits(make_visit(simulate_eclipse() + flare), with_budget=True))
    assert widths.keys() - OLD_GROUPS == {"transients"}
    assert widths["transients"] < 0.9 * widths["nothing"]


def test_known_hooks_narrow_the_range():
    days = make_orbit_days()
    hooks = 1 - 1500e-6 * np.exp(-0.3 * (np.arange(len(days)) % 21))
    widths = get_depth_widths(fit_visits(make_visit(simulate_eclipse(days) * hooks, days), with_budget=True))
    assert widths.keys() - OLD_GROUPS == {"detector"}
    assert widths["systematics"] < widths["detector"] < widths["nothing"]


@pytest.mark.slow
def test_known_dilution_leaves_the_width_of_a_stated_one():
    inferred, stated = (
        get_depth_widths(fit_visits(*make_visits(0.25, **keys), with_budget=True))
        for keys in ({}, {"dilution": 0.25})
    )
    assert inferred["dilution"] == approx(stated["nothing"], rel=0.25)
    assert inferred["nothing"] > 2 * inferred["dilution"] and "dilution" not in stated


@pytest.mark.slow
def test_known_scales_of_visits_leave_the_width_of_equal_visits():
    def fit_depths(*depths):
        visits = [
            make_visit(simulate_eclipse(depth=depth), DAYS + number, seed=number)
            for number, depth in enumerate(depths)
        ]
        return get_depth_widths(fit_visits(*visits, with_budget=True))

    widths = fit_depths(2500, 3000, 3500)
    assert widths["visit variation"] == approx(fit_depths(3000, 3000, 3000)["nothing"], rel=0.35)
    assert widths["systematics"] > 10 * widths["visit variation"]
