"""The search over the noise models, alone and in the pilot."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import eclmap
from eclmap.fitting.noise_search import NoiseCandidate, evaluate_noise_grid
from eclmap.models.noise.exponential import ExponentialNoise
from eclmap.models.noise.matern import MaternNoise
from eclmap.models.noise.oscillator import OscillatorNoise
from eclmap.results.source import open_source
from eclmap.store import restore
from tests.fitting.simulated import DAYS, DEPTH, NOISE, assert_near, fit_visits, make_visit, simulate_eclipse
from tests.models.dense_noise import build_dense_covariance
from tests.support import HOTSPOT, index_by, simulate_light_curve, write_study

ERROR = np.ones(len(DAYS))


def compute_sinusoid(minutes, amplitude, days=DAYS):
    return amplitude * np.sin(2 * np.pi * days * 1440 / minutes + 1)


def draw_dense_noise(candidate, seed=0):
    cholesky = np.linalg.cholesky(build_dense_covariance(candidate, DAYS, ERROR))
    return cholesky @ np.random.default_rng(seed).standard_normal(len(DAYS))


def is_slow_noise(candidate):
    return candidate.model is MaternNoise and candidate.time_scale > 25 / 1440


def search_noise(signal, days=DAYS, kernel=None):
    residual = signal + np.random.default_rng(0).standard_normal(len(days))
    return evaluate_noise_grid(
        days, np.ones(len(days)), 1.0, np.empty((len(days), 0)), residual, True, kernel
    )


@pytest.mark.parametrize("model", [ExponentialNoise, MaternNoise])
def test_search_recovers_the_kernel_and_its_hyperparameters(model):
    best = search_noise(draw_dense_noise(NoiseCandidate(1e-3, model, 4.0, 0.004), seed=1)).most_probable
    assert best.model is model
    assert best.amplitude == pytest.approx(4, rel=0.4)
    assert 0.002 < best.time_scale < 0.008


@pytest.mark.parametrize("has_gaps", [False, True])
def test_search_resolves_each_coherent_mode(has_gaps):
    days = DAYS[(DAYS * 1440 % 96 < 60) | (not has_gaps)]
    signal = compute_sinusoid(41, 5, days) + compute_sinusoid(13, 2, days) + compute_sinusoid(5.5, 1, days)
    best = search_noise(signal, days).most_probable
    minutes = sorted(1440 * best.time_scale * mode.relative_period for mode in best.modes)
    assert minutes == pytest.approx([5.5, 13, 41], rel=0.02)
    assert 1440 * best.time_scale == pytest.approx(41, rel=0.02)
    assert best.scale == pytest.approx(1, abs=0.08)


def test_oscillator_evidences_equal_dense_evidences():
    days = DAYS[::10]
    error = np.ones(len(days))
    residual = compute_sinusoid(41, 5, days) + np.random.default_rng(0).standard_normal(len(days))
    grid = evaluate_noise_grid(days, error, 1.3, np.empty((len(days), 0)), residual, True, "oscillator")
    expected = [
        multivariate_normal(cov=build_dense_covariance(candidate, days, error)).logpdf(residual)
        for candidate in grid.candidates
    ]
    assert max(len(candidate.modes) for candidate in grid.candidates) > 1
    assert grid.log_evidence == pytest.approx(expected, abs=1e-6)


def test_white_noise_has_no_oscillator_and_few_representatives():
    grid = search_noise(0.0)
    assert grid.most_probable.model is None
    assert {candidate.model for candidate in grid.candidates} == {None, ExponentialNoise, MaternNoise}
    is_slow = [is_slow_noise(candidate) for candidate in grid.select_representatives()]
    assert is_slow.count(False) <= 12
    assert is_slow.count(True) <= 10


def test_slow_noise_is_represented_even_if_the_fit_has_absorbed_it():
    amplitudes = [row.amplitude for row in search_noise(0.0).select_representatives() if is_slow_noise(row)]
    assert max(amplitudes) > 1


def test_slow_waves_are_noise_and_not_a_dip_or_a_ramp():
    waves = compute_sinusoid(170, 0.9 * NOISE) + compute_sinusoid(290, -1.5 * NOISE)
    case = fit_visits(make_visit(simulate_eclipse() + waves))
    terms = case.get_terms()
    assert terms["matern_noise"].probability + terms["oscillation"].probability > 0.5
    assert_near(case.depth, DEPTH, 70)


@pytest.mark.parametrize("signal", [0.0, compute_sinusoid(30, 3)], ids=["white", "sinusoid"])
def test_representatives_preserve_the_total_evidence(signal):
    grid = search_noise(signal)
    evidences = {
        replace(candidate, log_prior=0.0): log_evidence
        for candidate, log_evidence in zip(grid.candidates, grid.log_evidence, strict=True)
    }
    log_posteriors = [
        candidate.log_prior + evidences[replace(candidate, log_prior=0.0)]
        for candidate in grid.select_representatives()
    ]
    assert logsumexp(log_posteriors) == pytest.approx(grid.total_log_evidence, abs=0.4)


@pytest.mark.parametrize("model", [ExponentialNoise, MaternNoise, OscillatorNoise])
@pytest.mark.parametrize("point_count", [12, 900])
def test_stated_kernel_is_the_only_correlated_model(model, point_count):
    grid = search_noise(0.0, DAYS[:point_count], model.KERNEL)
    assert {candidate.model for candidate in grid.candidates} == {None, model}


def test_pilot_marks_the_stated_kernel_and_lists_no_other():
    flux = simulate_eclipse() + NOISE * draw_dense_noise(NoiseCandidate(1e-3, MaternNoise, 1.0, 0.002))
    terms = fit_visits(make_visit(flux, seed=1), fit={"kernel": "matern"}).get_terms()
    assert terms["matern_noise"].is_stated and terms["matern_noise_time"].is_stated
    assert_near(terms["matern_noise"], 100, 30)
    assert not {"red_noise", "oscillation"} & terms.keys()


def test_pilot_measures_the_depth_under_two_pulsation_modes():
    flux = simulate_eclipse() + compute_sinusoid(47, 4 * NOISE) + compute_sinusoid(11, 2 * NOISE)
    case = fit_visits(make_visit(flux))
    terms = case.get_terms()
    assert terms["oscillation"].probability > 0.99 and not terms["oscillation"].is_stated
    assert terms["oscillation_time"].median == pytest.approx(47, rel=0.03)
    assert_near(case.depth, DEPTH, 20)


@pytest.mark.slow
def test_oscillation_is_stored_and_restored(tmp_path):
    time, flux, error = simulate_light_curve(noise=60e-6)
    flux = flux + compute_sinusoid(23, 3e-4, time) + compute_sinusoid(9, 2e-4, time)
    study = write_study(tmp_path, (time, flux, error), fit={"lmax": 1, "n": 2, "draws": 1000})
    eclmap.fit(study, workers=1)
    results = eclmap.load(study)
    assert index_by("quantity", results.table("summary", "L1N2"))["depth"]["median"] == pytest.approx(
        HOTSPOT.depth, abs=30
    )
    assert "an oscillation of" in results.verdict().inferred
    source = open_source(results.store)
    noise = restore.load_channel_problem(source.store, source.build_selection(channel=0)).noise
    assert [type(model) for model in noise.models] == [OscillatorNoise]
    # Whitening by the restored filter removes a mode that is several times the white noise.
    assert noise.whiten(compute_sinusoid(23, 3e-4, time)).std() < 0.3
