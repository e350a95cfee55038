"""Validation of the eclipse's time and shape against the orbit."""

import re
from dataclasses import replace

import numpy as np
import pytest

from eclmap.ephemeris.alignment import validate_alignment
from eclmap.errors import InputError
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.design import design_matrix
from eclmap.observation.observe import observe
from eclmap.study.load import load_study
from eclmap.study.schema import OrbitSigma
from tests.ephemeris.random_eclipses import (
    CAUSE_BY_INPUT_ERROR,
    PERTURBATIONS,
    validate_perturbed_eclipse,
    validate_with_input_error,
)
from tests.io.sample_data import EPOCH, TRUE_ORBIT, build_study, simulate_eclipse
from tests.support import SHARED_DATA, requires_shared_data

INGRESS = compute_contacts(TRUE_ORBIT).ingress_duration


def get_alignment_error(study):
    observation = observe(study)
    try:
        validate_alignment(study, observation)
    except InputError as error:
        return str(error)
    return ""


def validate_curves(directory, *curves, **orbit):
    for index, (time, flux, *_) in enumerate(curves):
        np.savez(directory / f"{index}.npz", time=time, flux=flux)
    return get_alignment_error(
        build_study(directory, *(f'file = "{index}.npz"' for index in range(len(curves))), **orbit)
    )


def parse_measured_epoch(message):
    return float(re.search(r"t_eclipse = ([\d.]+)", message)[1])


@pytest.mark.parametrize(
    ("shift", "cause"),
    [(0.9 * INGRESS, "stale"), (-0.06, "stale"), (0.25, "stale"), (0.5, "half-day"), (0.65, "swapped")],
)
def test_shifted_eclipse_is_measured(tmp_path, shift, cause):
    message = validate_curves(tmp_path, simulate_eclipse(), t_eclipse=EPOCH + shift)
    assert cause in message
    assert abs(parse_measured_epoch(message) - EPOCH) < INGRESS / 5
    assert not validate_curves(tmp_path, simulate_eclipse(), t_eclipse=parse_measured_epoch(message))


def test_eclipse_with_one_edge_in_the_data_is_measured(tmp_path):
    message = validate_curves(tmp_path, simulate_eclipse(span=(-0.3, 0.01)), t_eclipse=EPOCH - 0.15)
    assert abs(parse_measured_epoch(message) - EPOCH) < INGRESS / 3


def test_small_shift_is_accepted(tmp_path):
    assert not validate_curves(tmp_path, simulate_eclipse(noise=1e-5), t_eclipse=EPOCH + 0.3 * INGRESS)


@pytest.mark.parametrize("fraction", [-0.49, -0.3, 0.1, 0.49])
def test_shift_under_half_an_ingress_is_accepted_at_any_precision(tmp_path, fraction):
    time = EPOCH + np.linspace(-0.17, 0.15, 3000)
    flux = (
        1 + 3e-3 * design_matrix(TRUE_ORBIT, time, 0)[:, 0] + np.random.default_rng(0).normal(0, 1e-6, 3000)
    )
    assert not validate_curves(tmp_path, (time, flux), t_eclipse=EPOCH + fraction * INGRESS)
    assert "stale" in validate_curves(
        tmp_path, (time, flux), t_eclipse=EPOCH + np.sign(fraction) * 0.8 * INGRESS
    )


@pytest.mark.parametrize("is_exhaustive", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("perturbation", PERTURBATIONS)
def test_valid_random_eclipses_are_accepted(perturbation, is_exhaustive):
    seeds = range(3, 100 if perturbation == "none" else 20) if is_exhaustive else range(3)
    assert {
        seed: message for seed in seeds if (message := validate_perturbed_eclipse(seed, perturbation))
    } == {}


@pytest.mark.parametrize("input_error", CAUSE_BY_INPUT_ERROR)
def test_input_errors_are_usually_diagnosed(input_error):
    # A period near one day hides phases, and a high impact parameter a doubled period.
    assert (
        sum(
            CAUSE_BY_INPUT_ERROR[input_error] in validate_with_input_error(seed, input_error)
            for seed in range(10)
        )
        >= 8
    )


def test_message_gives_measured_duration(tmp_path):
    message = validate_curves(tmp_path, simulate_eclipse(), period=2.6)
    hours = 24 * 1.3 / np.pi * np.arcsin(np.sqrt(1 - (4 * np.cos(np.radians(87))) ** 2) / 4)
    assert float(re.search(r"lasts ([\d.]+) hours", message)[1]) == pytest.approx(hours, rel=0.03)
    assert "doubled" in message


def test_doubled_period_is_diagnosed_when_it_also_shifts_the_eclipse(tmp_path):
    orbit = {"t_eclipse": None, "t_transit": EPOCH - 0.65, "light_travel": "false"}
    assert not validate_curves(tmp_path, simulate_eclipse(), **orbit)
    assert "doubled" in validate_curves(tmp_path, simulate_eclipse(), period=2.6, **orbit)


def test_excessive_depth_is_rejected(tmp_path):
    assert "as bright as its star gives 12,100 ppm" in validate_curves(tmp_path, simulate_eclipse(depth=0.05))


def test_slow_ingress_suggests_depth_was_given_as_rp_rs(tmp_path):
    message = validate_curves(tmp_path, simulate_eclipse(depth=2e-4, noise=1e-5), rp_rs=0.11**2)
    assert "ingress takes" in message and "square root (0.11)" in message


def test_stated_sigma_widens_shape_bounds(tmp_path):
    assert "lasts" in validate_curves(tmp_path, simulate_eclipse(), a_rs=5.5)
    study = build_study(tmp_path, 'file = "0.npz"', a_rs=5.5)
    assert not get_alignment_error(replace(study, sigma=OrbitSigma(a_rs=0.7)))


def test_dropout_within_valid_eclipse_is_no_duration_mismatch(tmp_path):
    time, flux, _ = simulate_eclipse()
    assert "lasts" not in validate_curves(tmp_path, (time, flux - 8e-3 * (np.abs(time - EPOCH) < 0.012)))


def test_inconsistent_shifts_suggest_wrong_period(tmp_path):
    time, flux, _ = simulate_eclipse(seed=1)
    assert "Check the period" in validate_curves(tmp_path, simulate_eclipse(), (time + 13.03, flux))


def test_transit_at_eclipse_time_suggests_swapped_epochs(tmp_path):
    message = validate_curves(tmp_path, simulate_eclipse(depth=TRUE_ORBIT.rp_rs**2))
    assert "as deep as the transit" in message and "swapped" in message


def test_at_least_one_visit_must_cover_the_eclipse(tmp_path):
    out_of_eclipse = simulate_eclipse(span=(0.1, 0.5))
    assert "no visit covers" in validate_curves(tmp_path, out_of_eclipse)
    assert not validate_curves(tmp_path, out_of_eclipse, simulate_eclipse())
    assert not validate_curves(tmp_path, simulate_eclipse(span=(0.1, 0.5), point_count=8))


def test_times_in_seconds_are_rejected(tmp_path):
    time, flux, _ = simulate_eclipse()
    assert "must be in days" in validate_curves(tmp_path, ((time - EPOCH) * 86400, flux), t_eclipse=0.0)


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 5), marks=pytest.mark.slow)])
@pytest.mark.parametrize("depth", [0, 5e-5, 2e-3])
@pytest.mark.parametrize("inc", [87.0, 75.5])
def test_no_false_positive_from_ramps_jumps_or_red_noise(tmp_path, depth, inc, seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        time, flux, _ = simulate_eclipse(depth, seed=seed, orbit=replace(TRUE_ORBIT, inc=inc))
        ramp = rng.normal(0, 5e-3) * np.exp((time[0] - time) / rng.uniform(0.003, 0.1))
        walk = np.cumsum(rng.normal(0, 3e-5, len(time)))
        jump = rng.normal(0, 1e-3) * (time > rng.choice(time))
        for trend in (ramp, walk, jump):
            assert not validate_curves(tmp_path, (time, flux + trend), inc=inc)


@requires_shared_data
@pytest.mark.parametrize("name", ["wasp18b", "wasp43b", "wasp121b"])
def test_real_eclipses_are_accepted_and_detected_when_shifted(name):
    study = load_study(SHARED_DATA / "data" / name / "study.toml")
    orbit = study.orbit
    assert not get_alignment_error(study)
    for shift in (compute_contacts(orbit).ingress_duration, 0.5, orbit.period / 2):
        message = get_alignment_error(replace(study, orbit=orbit.with_epoch(orbit.epoch + shift)))
        assert (
            abs(orbit.compute_eclipse_offsets(parse_measured_epoch(message)))
            < compute_contacts(orbit).ingress_duration / 4
        )
