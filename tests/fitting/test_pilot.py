"""The pilot recovers unstated terms, and uses stated ones as stated."""

import re
from dataclasses import replace

import h5py
import numpy as np
import pytest

import eclmap
from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.white_light import fit_white_light
from eclmap.results.inferred import describe_inferred
from eclmap.store.serialization import serialize_summary
from tests.fitting.simulated import (
    DAYS,
    DEPTH,
    EGRESS,
    INGRESS,
    NOISE,
    ORBIT,
    PilotCase,
    assert_near,
    fit_visits,
    get_half_width,
    make_study,
    make_visit,
    simulate_eclipse,
    simulate_ramp,
)
from tests.support import write_light_curve

pytestmark = pytest.mark.filterwarnings("error")
CLEAN = simulate_eclipse()


def test_clean_eclipse_has_no_systematics():
    case = fit_visits(make_visit(CLEAN), with_budget=True)
    assert_near(case.depth, DEPTH, 30)
    assert not case.get_jump_times() and not len(case.result.summary.clipped_points)
    assert case.get_terms()["ramp"].probability < 0.7 and case.get_terms()["red_noise"].probability < 0.7
    assert {check.verdict for check in case.checks.values()} == {"pass"}
    budget = {
        line.fixed_group: line.half_width
        for line in case.result.summary.budget
        if line.quantity == "hemisphere_offset"
    }
    # An unknown slope tilts the phase curve, which is what measures the offset.
    assert budget["nothing"] == get_half_width(case.result.fit.estimates[1]) > 1.2 * budget["systematics"]


def test_ramp_is_recovered():
    case = fit_visits(make_visit(CLEAN * (1 + simulate_ramp(-1500, 20))))
    assert case.get_terms()["ramp"].probability > 0.99
    assert_near(case.get_terms()["ramp"], -1500, 150)
    assert_near(case.get_terms()["ramp_time"], 20, 3)
    assert_near(case.depth, DEPTH, 40)


def test_two_ramps_are_recovered():
    case = fit_visits(make_visit(CLEAN * (1 + simulate_ramp(4000, 4) + simulate_ramp(-2000, 40))))
    assert case.get_terms()["ramp2"].probability > 0.99
    for name, truth in {"ramp": 4000, "ramp_time": 4, "ramp2": -2000, "ramp2_time": 40}.items():
        assert_near(case.get_terms()[name], truth, abs(truth) / 4)
    assert_near(case.depth, DEPTH, 60)


def test_slope_is_recovered():
    case = fit_visits(make_visit(CLEAN * (1 + 600e-6 * 24 * DAYS)))
    assert_near(case.get_terms()["slope"], 600, 80)
    assert_near(case.depth, DEPTH, 40)


@pytest.mark.parametrize(("when", "ppm"), [(-0.08, 500), (0.005, -400), (0.1, 20_000), (EGRESS, 2000)])
def test_jump_is_recovered(when, ppm):
    instrument = 1 + 1e-6 * ppm * (when < DAYS)
    case = fit_visits(make_visit(CLEAN * instrument))
    assert case.get_jump_times() == pytest.approx([100 + when], abs=0.001)
    assert_near(case.get_terms()["jump1"], ppm / instrument.mean(), 100)
    assert_near(case.depth, DEPTH, 100)
    assert not len(case.result.summary.clipped_points)


@pytest.mark.parametrize(
    ("points", "delay_seconds"),
    [(900, 0), (900, 300), (900, -600), (900, 1200), (120, 0), (120, 300), (45, 0), (45, -400)],
)
def test_ingress_and_egress_are_not_fitted_as_jumps(points, delay_seconds):
    days = np.linspace(-0.13, 0.13, points)
    case = fit_visits(
        make_visit(simulate_eclipse(days, delay_seconds=delay_seconds), days, noise=50e-6, seed=1)
    )
    assert not case.get_jump_times() and not len(case.result.summary.clipped_points)
    assert_near(case.depth, DEPTH, 80)
    assert_near(case.orbit["t_eclipse"], 100 + delay_seconds / 86400, 40 / 86400)
    assert case.checks["timing"].verdict == ("look" if delay_seconds else "pass")


@pytest.mark.parametrize(("delay_seconds", "noise"), [(-2000, 50e-6), (1200, 2000e-6)])
@pytest.mark.slow
def test_large_timing_error_is_fitted_or_fails_goodness(delay_seconds, noise):
    case = fit_visits(make_visit(simulate_eclipse(delay_seconds=delay_seconds), noise=noise))
    assert case.checks["goodness"].verdict == "fail" or abs(case.depth.median - DEPTH) < 50
    assert len(set(case.get_jump_times())) == len(case.get_jump_times())


@pytest.mark.parametrize(("minutes", "visits"), [(0, 1), (40, 1), (-60, 1), (40, 4)])
@pytest.mark.slow
def test_timing_check_reports_faint_shifted_eclipse(minutes, visits):
    flux = simulate_eclipse(delay_seconds=60 * minutes)
    noise = 2500e-6 * np.sqrt(visits)
    case = fit_visits(*(make_visit(flux, DAYS + later, noise, seed=later) for later in range(visits)))
    timing = case.checks["timing"]
    assert timing.verdict == ("look" if minutes else "pass")
    if minutes:
        assert int(re.search(r"([-+]\d+) minutes", timing.message)[1]) == pytest.approx(minutes, abs=8)


def test_isolated_outliers_are_clipped_and_a_run_is_not():
    flux = CLEAN.copy()
    outlier_indices = [5, 100, 101, int(np.searchsorted(DAYS, INGRESS)), 600, 899]
    flux[outlier_indices] += NOISE * np.array([12, 30, -15, 10, -9, 20])
    case = fit_visits(make_visit(flux))
    assert case.result.summary.clipped_points.tolist() == outlier_indices
    assert case.get_terms()["clipped"].median == len(outlier_indices)
    assert_near(case.depth, DEPTH, 30)
    assert len(fit_visits(make_visit(flux, clip=False)).result.problem.points) == len(DAYS)

    flux = CLEAN.copy()
    flux[700:704] += 12 * NOISE
    assert not len(fit_visits(make_visit(flux, transients=False)).result.summary.clipped_points)


def test_correlated_noise_matches_generalized_least_squares():
    covariance = 150e-6**2 * np.exp(-np.abs(DAYS - DAYS[:, None]) * 1440 / 3)
    flux = CLEAN + np.linalg.cholesky(covariance) @ np.random.default_rng(1).standard_normal(len(DAYS))
    case = fit_visits(make_visit(flux))
    white_case = fit_visits(make_visit(flux), fit={"errors": "scaled"})
    # These data barely distinguish the two kernels.
    probability = sum(case.get_terms()[name].probability for name in ("red_noise", "matern_noise"))
    assert probability > 0.99 and not case.get_jump_times()
    assert_near(case.get_terms()["red_noise"], 150, 40)
    assert_near(case.get_terms()["red_noise_time"], 3, 2)
    assert case.get_terms()["white_noise"].median == pytest.approx(100, rel=0.15)
    # Least squares under the true noise, with the true eclipse's shape.
    columns = np.column_stack([(CLEAN - 1) / DEPTH, np.vander(DAYS, 3)])
    weighted = np.linalg.solve(covariance + NOISE**2 * np.eye(len(DAYS)), columns).T
    posterior_covariance = np.linalg.inv(weighted @ columns)
    assert case.depth.median == pytest.approx(
        posterior_covariance[0] @ weighted @ make_visit(flux)["flux"], abs=30
    )
    assert get_half_width(case.depth) == pytest.approx(np.sqrt(posterior_covariance[0, 0]), rel=0.3)
    assert "red_noise" not in white_case.get_terms() and white_case.checks["red-noise"].verdict == "look"


@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_wrong_errors_are_scaled_unless_given(factor):
    wrong = make_visit(CLEAN, error=NOISE / factor)
    assert_near(fit_visits(wrong).get_terms()["error_scale"], factor, 0.05 * factor)
    assert fit_visits(wrong, fit={"errors": "given"}).get_terms()["error_scale"].median == 1


@pytest.mark.parametrize("mass_ratio", [None, 0.008])
def test_ellipsoidal_variation(mass_ratio):
    days = np.linspace(-0.44, 0.44, 1500)
    ppm = 1.1e6 * 0.008 / ORBIT["a_rs"] ** 3
    flux = simulate_eclipse(days, depth=400) - 1e-6 * ppm * np.cos(4 * np.pi * days)
    case = fit_visits(
        make_visit(flux, days, noise=30e-6), star={"mass_ratio": mass_ratio} if mass_ratio else {}
    )
    assert case.get_terms()["ellipsoidal"].is_stated == bool(mass_ratio)
    assert_near(case.get_terms()["ellipsoidal"], ppm, 35)
    assert_near(case.depth, 400, 10)


def test_unconstrained_ellipsoidal_term_stays_positive_and_unreported():
    """On an eclipse alone, a negative ellipsoidal term fits as well as the planet's phase curve."""
    case = fit_visits(make_visit(CLEAN))
    term = case.get_terms()["ellipsoidal"]
    summary = replace(case.result.summary, terms=(term,))
    assert term.low > -3 and term.median > 3
    assert describe_inferred(serialize_summary(summary)["terms"], []) == ""


def test_only_instrument_columns_become_regressors(tmp_path):
    drift = np.random.default_rng(2).standard_normal(len(DAYS))
    time, flux, _ = make_visit(CLEAN * (1 + 200e-6 * drift)).values()
    error = np.full(len(time), NOISE)
    with h5py.File(tmp_path / "LCData.h5", "w") as file:
        file.update({"time": time, "data": flux[None], "err": error[None], "centroid_y": 14 + 0.01 * drift})
    write_light_curve(tmp_path / "curve.csv", time, flux, error, centroid_y=drift, model=CLEAN)
    eureka, text = (
        fit_visits({"file": str(tmp_path / name)}).get_terms() for name in ("LCData.h5", "curve.csv")
    )
    assert_near(eureka["by_centroid_y"], 200, 10)
    assert_near(eureka["white_noise"], 100, 5)
    assert not any(name.startswith("by_") for name in text)
    assert_near(text["white_noise"], np.hypot(100, 200), 10)


def test_stated_terms_are_used_as_stated():
    drift = np.sin(400 * DAYS)
    flux = CLEAN * (1 + simulate_ramp(800, 14.4) + 300e-6 * (DAYS > 0.07) + 1e-4 * drift)
    keys = {
        "baseline": "constant",
        "ramp": 0.01,
        "jumps": [100.07],
        "regressors": {"x": drift},
        "clip": False,
    }
    exact = {"sigma": dict.fromkeys(("epoch", "period", "a_rs", "inc", "rp_rs"), 0)}
    case = fit_visits(
        make_visit(flux, exposure=25, **keys), orbit=exact, star={"mass_ratio": 0}, fit={"errors": "given"}
    )
    terms = case.get_terms()
    truths = {"ramp": 800, "jump1": 300, "by_x": 100 * drift.std()}
    fixed = {"ramp_time": 14.4, "jump1_time": 100.07, "error_scale": 1, "white_noise": 100, "exposure": 25}
    assert set(terms) == {*truths, *fixed} and all(term.is_stated for term in terms.values())
    for name, truth in truths.items():
        assert_near(terms[name], truth, 50)
    assert {name: terms[name].median for name in fixed} == pytest.approx(fixed, rel=0.01)
    assert {name: (value.low, value.high) for name, value in case.orbit.items()} == {
        name: (value, value) for name, value in ORBIT.items()
    }


def test_visits_have_separate_systematics_and_noise():
    later = DAYS[::2] + 3
    second = make_visit(
        simulate_eclipse(later) * (1 - 900e-6 * (later > 3.08)), later, noise=2 * NOISE, seed=1
    )
    second |= {"flux": 5e4 * second["flux"], "error": 5e4 * NOISE}
    case = fit_visits(make_visit(CLEAN * (1 + simulate_ramp(1500, 15))), second)
    assert_near(case.get_terms(0)["ramp"], 1500, 150)
    assert not case.get_jump_times(0) and case.get_jump_times(1) == pytest.approx([103.08], abs=0.001)
    assert_near(case.get_terms(0)["error_scale"], 1, 0.05)
    assert_near(case.get_terms(1)["error_scale"], 2, 0.15)
    assert_near(case.depth, DEPTH, 30)


def test_channels_take_their_jumps_and_orbit_from_white_light():
    depths = np.linspace(2000, 4000, 6)
    steps = np.array([0, 500, 500, 500, 800, 800])
    flux = np.column_stack([simulate_eclipse(depth=depth, delay_seconds=150) for depth in depths])
    study = make_study(make_visit(flux * (1 + 1e-6 * np.outer(DAYS > 0.08, steps)), noise=3 * NOISE))
    observation = eclmap.observe(study)
    white = fit_white_light(study, observation)
    for channel in (0, 5):
        channel_data = observation.select_channel(channel)
        case = PilotCase(
            run_pilot(study, channel_data, channel, white, with_budget=False), channel_data, study
        )
        assert case.get_jump_times() == pytest.approx([100.08], abs=0.001)
        assert_near(case.get_terms()["jump1"], steps[channel], 90)
        assert_near(case.orbit["t_eclipse"], 100 + 150 / 86400, 25 / 86400)
        assert_near(case.depth, depths[channel], 80)


@pytest.mark.parametrize(("ppm", "bounds"), [(0, (0, 0.5)), (1.5e6 * NOISE, (0.9, 1))])
def test_common_drift_probability_follows_its_amplitude(ppm, bounds):
    later = [DAYS + number * ORBIT["period"] for number in range(4)]
    case = fit_visits(
        *(
            make_visit(CLEAN * (1 + simulate_ramp(ppm, 15)), days, seed=seed)
            for seed, days in enumerate(later)
        )
    )
    assert bounds[0] <= case.get_terms()["common_ramp2"].probability <= bounds[1]


def test_common_slope_is_reported_per_hour():
    later = [DAYS + number for number in range(3)]
    sloping = CLEAN * (1 - 200e-6 * 24 * DAYS)
    terms = fit_visits(*(make_visit(sloping, days, seed=seed) for seed, days in enumerate(later))).get_terms()
    assert terms["common_slope"].unit == terms["slope"].unit == "ppm/h"
    assert terms["common_slope"].median + terms["slope"].median == pytest.approx(-200, abs=30)
