"""Flares, dips and stray points, in shapes that the templates do not have."""

import numpy as np
import pytest

import eclmap
from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.white_light import fit_white_light
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from tests.fitting.simulated import (
    DAYS,
    DEPTH,
    INGRESS,
    NOISE,
    ORBIT,
    assert_near,
    fit_visits,
    get_half_width,
    make_study,
    make_visit,
    simulate_eclipse,
)

CLEAN = simulate_eclipse()
EPOCH = ORBIT["t_eclipse"]


def simulate_flare(days, start, ppm, minutes):
    """Return a linear rise over a minute, and then a power-law decay."""
    elapsed = (days - start) * 1440
    return 1e-6 * ppm * np.clip(elapsed + 1, 0, 1) / (1 + np.maximum(elapsed, 0) / (3 * minutes)) ** 3


def simulate_dip(days, start, end, ppm):
    return -1e-6 * ppm * np.clip(np.minimum(days - start, end - days) / 0.004 + 0.5, 0, 1)


def list_transients(terms):
    names = [name for name, term in terms.items() if name[-1].isdigit() and term.probability > 0.5]
    return [name for name in names if name.startswith(("flare", "dip", "stray"))]


def test_a_flare_in_ingress_is_listed_and_does_not_move_the_map():
    flux = CLEAN + simulate_flare(DAYS, INGRESS, 700, 10)
    case = fit_visits(make_visit(flux))
    terms = case.get_terms()
    assert list_transients(terms) == ["flare1"]
    assert terms["flare1_time"].median == pytest.approx(EPOCH + INGRESS, abs=2 / 1440)
    assert_near(terms["flare1"], 700, 150)
    assert_near(case.depth, DEPTH, 45)
    assert_near(case.estimates["hotspot_lon"], 20, 15)
    assert not case.get_jump_times()


def test_a_second_eclipse_is_a_dip_and_not_two_jumps():
    case = fit_visits(make_visit(CLEAN + simulate_dip(DAYS, -0.01, 0.075, 600)))
    terms = case.get_terms()
    assert list_transients(terms) == ["dip1"]
    assert_near(terms["dip1_duration"], 0.085 * 1440, 3)
    assert_near(case.depth, DEPTH, 30)
    assert not case.get_jump_times()


def test_a_flare_replaces_the_jump_that_was_found_at_its_rise():
    flux = simulate_eclipse(delay_seconds=100) + simulate_flare(DAYS, 0.012, 400, 25)
    case = fit_visits(make_visit(flux))
    terms = case.get_terms()
    assert list_transients(terms) == ["flare1"]
    assert not [name for name, term in terms.items() if name.startswith("jump") and term.probability > 0.5]
    assert_near(case.depth, DEPTH, 40)


@pytest.mark.slow
def test_a_dip_about_the_whole_eclipse_widens_the_depth():
    angle = np.clip((0.043 - np.abs(DAYS)) / 0.012, 0, 1) * np.pi
    case = fit_visits(make_visit(CLEAN - 8e-4 * (1 - np.cos(angle)) / 2))
    assert list_transients(case.get_terms()) == ["dip1"]
    assert case.depth.low95 < DEPTH < case.depth.high95


@pytest.mark.slow
def test_a_deep_transit_beside_an_undetected_eclipse_is_a_dip_and_not_jumps():
    flux = simulate_eclipse(depth=20) + simulate_dip(DAYS, 0.055, 0.115, 25000)
    terms = fit_visits(make_visit(flux, noise=10 * NOISE)).get_terms()
    assert list_transients(terms) == ["dip1"]
    assert not [name for name, term in terms.items() if name.startswith("jump") and term.probability > 0.5]


def test_a_step_is_a_jump_and_no_transient():
    case = fit_visits(make_visit(CLEAN - 5e-4 * (DAYS > 0.08)))
    assert not list_transients(case.get_terms())
    assert case.get_jump_times() == pytest.approx([EPOCH + 0.08], abs=1e-3)


@pytest.mark.parametrize("delay_seconds", [200, 7000])
def test_transients_do_not_stand_in_for_a_mistimed_eclipse(delay_seconds):
    flux = simulate_eclipse(depth=600, delay_seconds=delay_seconds)
    study = make_study(make_visit(flux, jumps=[]), orbit={"sigma": {"epoch": 0}})
    observation = eclmap.observe(make_study(make_visit(flux)))
    terms = {term.term: term for term in run_pilot(study, observation, with_budget=False).summary.terms}
    assert not [name for name in list_transients(terms) if name.startswith("dip") or delay_seconds < 1000]


def test_stated_times_replace_the_search():
    flux = CLEAN + simulate_flare(DAYS, -0.08, 600, 8) + simulate_flare(DAYS, 0.07, 900, 8)
    terms = fit_visits(make_visit(flux, transients=[EPOCH - 0.08])).get_terms()
    assert list_transients(terms) == ["flare1"]
    assert (terms["flare1"].is_stated, terms["flare1"].probability) == (True, 1.0)
    assert terms["flare1_time"].median == pytest.approx(EPOCH - 0.08, abs=2 / 1440)
    assert not list_transients(fit_visits(make_visit(flux, transients=False)).get_terms())


def test_a_stated_time_outside_the_visit_is_rejected():
    with pytest.raises(eclmap.InputError, match=r"the transient at 0\.05 lies outside"):
        eclmap.observe(make_study(make_visit(CLEAN, transients=[0.05])))


def test_a_stated_time_may_lie_in_the_tail_of_a_flare():
    flux = CLEAN + simulate_flare(DAYS, -0.01, 1500, 3)
    case = fit_visits(make_visit(flux, transients=[EPOCH - 0.01 + 8 / 1440]))
    assert case.get_terms()["flare1_time"].median == pytest.approx(EPOCH - 0.01, abs=1 / 1440)
    assert_near(case.depth, DEPTH, 30)


@pytest.mark.slow
def test_several_bright_flares_are_each_fitted():
    starts = [-0.11, -0.07, 0.06, 0.1]
    case = fit_visits(make_visit(CLEAN + sum(simulate_flare(DAYS, start, 3000, 5) for start in starts)))
    terms = case.get_terms()
    times = np.array([terms[f"{name}_time"].median for name in list_transients(terms) if "flare" in name])
    assert np.abs(times[:, None] - EPOCH - starts).min(axis=0).max() < 2 / 1440
    assert_near(case.depth, DEPTH, 60)


def test_a_run_of_stray_points_is_left_out():
    flux = CLEAN.copy()
    flux[200:206] += NOISE * np.array([9, 14, -7, 11, 8, 12])
    case = fit_visits(make_visit(flux))
    assert list_transients(case.get_terms()) == ["stray1"]
    assert set(range(200, 206)) <= set(case.result.summary.clipped_points) <= set(range(198, 208))
    assert case.checks["goodness"].verdict == "pass"


def test_each_channel_takes_a_flare_from_white_light():
    heights = np.array([0, *[500] * 7])
    flux = CLEAN[:, None] + simulate_flare(DAYS, 0.0, 1, 6)[:, None] * heights
    study = make_study(make_visit(flux, noise=3 * NOISE))
    observation = eclmap.observe(study)
    prior = fit_white_light(study, observation)
    terms = run_pilot(study, observation.select_channel(1), 1, prior, with_budget=False).summary.terms
    start = next(term for term in terms if term.term == "flare1_time")
    assert start.median == pytest.approx(EPOCH, abs=2 / 1440)
    assert get_half_width(start) < 2 / 1440


@pytest.mark.slow
def test_many_flares_in_a_long_series_are_left_out():
    rng = np.random.default_rng(1)
    days = np.arange(-0.3, 12, 4 / 1440)
    days = days[np.abs(days % 1 - 0.5) > 0.06]
    starts = np.linspace(0.13, 11.87, 23) + rng.uniform(-0.02, 0.02, 23)
    flares = sum(simulate_flare(days, start, rng.uniform(3e3, 2e4), rng.uniform(5, 20)) for start in starts)
    clean = fit_visits(make_visit(simulate_eclipse(days), days, 5 * NOISE))
    case = fit_visits(make_visit(simulate_eclipse(days) + flares, days, 5 * NOISE))
    assert len(list_transients(case.get_terms())) >= 20
    assert not list_transients(clean.get_terms())
    assert_near(case.depth, DEPTH, 1.5 * get_half_width(clean.depth))
    assert case.checks["goodness"].verdict == "pass"


@pytest.mark.slow
def test_a_flare_in_transit_does_not_move_the_orbit():
    days = np.arange(-0.13, 0.63, 1 / 1440)
    orbit = eclmap.Orbit(**ORBIT).with_epoch(0.0)
    occulted = compute_occulted_starlight(orbit, days, np.full(len(days), 1 / 1440))
    flux = simulate_eclipse(days) - occulted @ compute_flux_fractions(0.3, 0.2)
    clean = fit_visits(make_visit(flux, days)).orbit
    flared = fit_visits(make_visit(flux + simulate_flare(days, 0.465, 2500, 10), days)).orbit
    for name in ("a_rs", "inc", "rp_rs"):
        assert_near(flared[name], ORBIT[name], 2 * get_half_width(clean[name]))
