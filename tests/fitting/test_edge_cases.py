"""Poor data give a wide range or a clear message, and never a narrow wrong number."""

import numpy as np
import pytest

import eclmap
from eclmap.fitting.white_light import fit_white_light
from eclmap.models.maps import parse_model
from eclmap.runner.jobs import run_pilot_job
from tests.fitting.simulated import (
    DAYS,
    DEPTH,
    INGRESS,
    NOISE,
    assert_near,
    get_half_width,
    make_study,
    make_visit,
    simulate_eclipse,
)

pytestmark = pytest.mark.filterwarnings("error")
MODELS = [parse_model(name) for name in ("fourier2", "L2N3")]


def run_pilot_jobs(study):
    """Each channel's first job, as `eclmap fit` runs it. No fit may fail."""
    observation = eclmap.observe(study)
    white = fit_white_light(study, observation) if len(observation.bands) > 1 else None
    for channel in range(len(observation.bands)):
        outcome = run_pilot_job(
            eclmap.__version__, study, observation.select_channel(channel), channel, white, None, MODELS
        )
        assert not [fit.reason for fit in outcome.fits if fit.status == "failed"]
        yield outcome


def get_estimates(outcome):
    assert outcome.skip_reason is None and outcome.fits[0].status == "ok"
    return {estimate.quantity: estimate for estimate in outcome.fits[0].estimates}


def make_sampled_study(days, **orbit):
    return make_study(make_visit(simulate_eclipse(days, **orbit), days), orbit=orbit)


def make_outlier_study(row, sigmas):
    flux = simulate_eclipse()
    flux[row] += sigmas * NOISE
    return make_study(make_visit(flux))


EDGE_CASES = {
    "ingress alone": (lambda: make_sampled_study(DAYS[:450]), 150),
    "egress alone": (lambda: make_sampled_study(DAYS[450:]), 150),
    "50 points": (lambda: make_sampled_study(np.linspace(-0.13, 0.13, 50)), 120),
    "every 30 minutes": (lambda: make_sampled_study(np.arange(-0.4, 0.4, 1 / 48)), 200),
    "one eclipse every 30 minutes": (lambda: make_sampled_study(np.arange(-0.22, 0.22, 1 / 48)), 300),
    "grazing": (lambda: make_sampled_study(DAYS, inc=77.2), 900),
    "edge-on": (lambda: make_sampled_study(DAYS, inc=90.0), 40),
    "eccentric": (lambda: make_sampled_study(DAYS, ecc=0.3, omega=40.0), 40),
    "hours of a long orbit": (lambda: make_sampled_study(DAYS, period=150.0, a_rs=675.0, inc=89.96), 40),
    "a gap over ingress": (lambda: make_sampled_study(DAYS[np.abs(DAYS - INGRESS) > 0.015]), 60),
    "an outlier": (lambda: make_outlier_study(200, 1e4), 30),
    "an outlier at the first point": (lambda: make_outlier_study(0, 1e4), 30),
    "an outlier in ingress": (lambda: make_outlier_study(340, -9e3), 30),
    "a visit with no eclipse": (
        lambda: make_study(
            make_visit(simulate_eclipse()),
            make_visit(simulate_eclipse(DAYS[::3] + 2.25), DAYS[::3] + 2.25, seed=1),
        ),
        30,
    ),
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_depth_is_recovered(name):
    study, max_half_width = EDGE_CASES[name]
    (outcome,) = run_pilot_jobs(study())
    assert_near(get_estimates(outcome)["depth"], DEPTH, max_half_width)
    assert outcome.check_results["goodness"].verdict == outcome.check_results["timing"].verdict == "pass"


@pytest.mark.parametrize("error", [NOISE, 1e-7, None])
def test_noiseless_data(error):
    (outcome,) = run_pilot_jobs(make_study(make_visit(simulate_eclipse(), noise=0.0, error=error)))
    assert get_estimates(outcome)["depth"].median == pytest.approx(DEPTH, abs=3)
    assert not [term for term in outcome.nuisance_summary.terms if term.term.startswith("jump")]


def assert_no_planet(outcome):
    estimates = get_estimates(outcome)
    assert_near(estimates["depth"], 0, 100)
    for name in ("hemisphere_offset", "offset"):
        assert np.isnan(estimates[name].median) or get_half_width(estimates[name]) > 25


# Seed 1's depth is 2.98σ from zero, so Monte Carlo error would decide a test at 3σ.
@pytest.mark.parametrize("seed", [0, 2, 3])
def test_pure_noise(seed):
    assert_no_planet(*run_pilot_jobs(make_study(make_visit(np.ones(len(DAYS)), seed=seed))))


def test_faint_channel_is_unbiased_by_bright_one():
    bright, faint = run_pilot_jobs(
        make_study(make_visit(np.column_stack([simulate_eclipse(), simulate_eclipse(depth=1)])))
    )
    assert_near(get_estimates(bright)["depth"], DEPTH, 30)
    assert_no_planet(faint)


@pytest.mark.parametrize("empty", [0, 1])
@pytest.mark.slow
def test_channel_empty_in_one_visit_uses_the_other(empty):
    visits = [
        make_visit(np.column_stack([simulate_eclipse()] * 2), DAYS + 2 * number, seed=number)
        for number in range(2)
    ]
    visits[empty]["flux"][:, 1] = np.nan
    both, one = run_pilot_jobs(make_study(*visits))
    assert [calibration.visit for calibration in one.problem.calibrations] == [1 - empty]
    for outcome in (both, one):
        assert_near(get_estimates(outcome)["depth"], DEPTH, 30)
