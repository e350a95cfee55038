"""Each check passes on clean data, and is triggered by the defect that it tests for."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import zscore

import eclmap
from eclmap import Orbit
from eclmap.checks import DATA_CHECKS, MODEL_CHECKS, run_data_checks
from eclmap.checks.residuals import Residuals
from eclmap.checks.ties import describe_span_anomalies
from eclmap.fitting.convergence import IterationHistory
from eclmap.fitting.prepare import run_pilot
from eclmap.inference.samplers.exact import sample_exact
from eclmap.models.basis import build_basis
from eclmap.results.quantities import format_delta
from tests.support import (
    HOTSPOT,
    ORBIT,
    compute_model_curves,
    fetch_records,
    index_by,
    simulate_light_curve,
    write_study,
)

GRID = {"lmax": 3, "n": 6}
NOISE = 30e-6
TIME = simulate_light_curve(point_count=600)[0]
BASIS = build_basis(Orbit(**ORBIT), np.arange(600), TIME - 100, np.zeros(600), 3).with_eigenmaps(3)
CURVES = compute_model_curves("L2N6", BASIS)
CLEAN_WEIGHTS = (4e-3, 4e-4, 4e-4, 5e-4, 6e-4, 6e-4, 0)  # an L2N5 map that is positive everywhere
FINE_STRUCTURE_SETTINGS = {"lmax": 2, "n": 8, "positive": False, "errors": "given"}
# The flux to add, the expected verdict of `goodness`, and a phrase of its message.
MISFIT_SIGNALS = {
    "a flare": (25 * NOISE * np.exp(-(((TIME - 100.08) / 0.002) ** 2)), "fail", "off together"),
    "two scan directions": (3 * NOISE * (-1) ** np.arange(600), "look", "alternate"),
    "a wobble": (10 * NOISE * np.sin(400 * TIME), "fail", "times the point-to-point scatter"),
    "far more noise": (
        8 * NOISE * zscore(np.random.default_rng(7).normal(size=600)),
        "look",
        "8 times the file's errors",
    ),
}


def simulate_flux(weights=CLEAN_WEIGHTS, seed=1):
    return 1 + CURVES @ weights + np.random.default_rng(seed).normal(0, NOISE, 600)


def simulate_fine_structure():
    """Simulate six components that each lower χ² by 6, just under BIC's penalty, plus orthogonal noise."""
    noise = np.random.default_rng(0).normal(0, NOISE, 600)
    columns = np.c_[np.ones(600), BASIS.design]
    noise -= columns @ np.linalg.lstsq(columns, noise)[0]
    q, r = np.linalg.qr(np.c_[np.ones(600), compute_model_curves("L2N8", BASIS)])
    components = (q * np.sign(np.diag(r)))[:, 2:]
    return 1 + 8e-3 * CURVES[:, 0] + NOISE * components @ np.sqrt([4000, 4000, 6, 6, 6, 6, 6, 6]) + noise


def fit_and_check(directory, flux, check=False, **fit):
    """Fit `flux` with the settings `fit`. Return the rows of `checks` by name, and the results."""
    study = write_study(directory, (TIME, flux, np.full(600, NOISE)), fit=GRID | fit, infer=False)
    results = eclmap.fit(study, check=check, workers=1)
    return index_by("name", results.table("checks")), results


def check_data(flux, infer=False):
    """Run only the pilot and the data checks on `flux`, in memory."""
    visit = {"time": TIME, "flux": flux, "error": NOISE}
    study = eclmap.load_study({"orbit": ORBIT, "visit": [visit], "fit": {"infer": infer, "draws": 1000}})
    observation = eclmap.observe(study)
    pilot = run_pilot(study, observation, with_budget=False)
    return run_data_checks(Residuals.from_problem(pilot.problem, pilot.basis, observation, study.orbit))


def select_model_checks(monkeypatch, *names):
    """Run only the model checks `names`, so that `check=True` skips the fits that the others require."""
    monkeypatch.setattr(
        "eclmap.checks.MODEL_CHECKS", [check for check in MODEL_CHECKS if check.name in names]
    )


def parse_time_shift(message):
    """Return the shift and its σ, in seconds, from the `message` of the `timing` check."""
    return map(float, re.search(r"([+-]\d+) ± (\d+) s", message).groups())


def test_all_checks_pass_on_clean_data(tmp_path):
    checks, _ = fit_and_check(tmp_path, simulate_flux(), check=True)
    assert checks.keys() == {*DATA_CHECKS, *(check.name for check in MODEL_CHECKS)}
    assert {name: row["message"] for name, row in checks.items() if row["verdict"] != "pass"} == {}


def test_checks_with_required_fits_are_not_run_by_fit(fitted_once):
    results = eclmap.load(fitted_once)
    checks = index_by("name", results.table("checks"))
    assert len(checks) == 13
    assert checks["robustness"]["verdict"] == checks["sampling"]["verdict"] == "not run"
    assert "robustness, sampling" in results.verdict().checks


def test_bic_vs_loo_detects_structure_below_the_bic_penalty(tmp_path):
    checks, _ = fit_and_check(tmp_path, simulate_fine_structure(), **FINE_STRUCTURE_SETTINGS)
    assert checks["bic-vs-loo"]["verdict"] == "look"
    assert "not tied with LOO's best, L2N8" in checks["bic-vs-loo"]["message"]
    assert checks["ties"]["verdict"] == "pass" and "residuals are clean" in checks["ties"]["message"]
    assert "is not tied: the data prefer L2N8" in checks["ties"]["message"]
    assert "cannot choose" not in checks["ties"]["message"]
    spans = json.loads(checks["ties"]["evidence"])["spans"]
    assert any(span["winner"] == "L2N8" for span in spans)


def test_weak_components_detects_a_component_with_zero_weight(tmp_path, monkeypatch):
    select_model_checks(monkeypatch, "weak-components")
    flux = simulate_flux((*CLEAN_WEIGHTS[:4], 0, *CLEAN_WEIGHTS[5:]))
    result = fit_and_check(tmp_path, flux, check=True, lmax=2)[0]["weak-components"]
    assert result["verdict"] == "look" and "dropping E4 from L2N5 scores" in result["message"]
    table = json.loads(result["evidence"])["table"]
    (row,) = [row for row in table if row[:2] == ["L2N5", "E4"]]
    assert row[3] == "tie" and row[2] in result["message"] and len(result["message"]) < 200


def test_ties_detects_an_outlier_that_favours_one_model(tmp_path):
    flux = simulate_fine_structure()
    flux[np.searchsorted(TIME, 100.028)] -= 7 * NOISE
    result = fit_and_check(tmp_path, flux, **FINE_STRUCTURE_SETTINGS)[0]["ties"]
    assert result["verdict"] == "look" and re.search("in egress, .* hold a 7.4σ outlier", result["message"])


@pytest.mark.parametrize(
    ("signal", "expected"),
    [(0.0, None), (0.8, "a mean of"), (1.5 * np.sin(np.arange(60) * np.pi / 10), "a lag-1 correlation")],
)
def test_span_anomalies_include_offset_and_correlation(signal, expected):
    residuals = np.random.default_rng(0).normal(size=600)
    residuals[100:160] += signal
    anomalies = describe_span_anomalies(residuals, np.arange(100, 160))
    assert [expected in text for text in anomalies] == ([True] if expected else [])


def test_grid_edge_detects_too_few_components(tmp_path):
    result = fit_and_check(tmp_path, simulate_flux(), lmax=2, n=3)[0]["grid-edge"]
    assert result["verdict"] == "look" and "fit.n" in result["message"]


def test_map_signal_is_insignificant_for_a_phase_curve(tmp_path):
    flux = simulate_flux(np.zeros(7)) + compute_model_curves("fourier2", BASIS) @ [2e-3, 8e-4, -3e-4, 1e-4, 0]
    checks, results = fit_and_check(tmp_path, flux, lmax=2, n=4)
    assert checks["map-signal"]["verdict"] == "look"
    assert "The eclipse's shape shows no significant map" in results.verdict().cautions[0]


@pytest.mark.slow
def test_positivity_and_robustness_detect_negative_intensity(tmp_path, monkeypatch):
    select_model_checks(monkeypatch, "positivity", "robustness")
    checks, _ = fit_and_check(tmp_path, simulate_flux((1e-3, *CLEAN_WEIGHTS[1:])), check=True, lmax=2, n=3)
    assert checks["positivity"]["verdict"] == "look" and checks["positivity"]["value"] > 9
    assert checks["robustness"]["verdict"] == "look"


def test_outliers_lists_mask_spans_by_descending_residual():
    flux = simulate_flux()
    flux[[50, 500]] += np.array([8, -12]) * NOISE
    result = check_data(flux)["outliers"]
    assert result.verdict == "look"
    assert result.evidence["mask"] == [(0, TIME[index], TIME[index]) for index in (500, 50)]


def test_red_noise_is_detected_unless_it_is_fitted():
    flux = simulate_flux() + lfilter([0.35], [1, -0.85], np.random.default_rng(3).normal(0, NOISE, 600))
    result = check_data(flux)["red-noise"]
    scatter = result.evidence["scatter"]
    assert result.verdict == "look" and result.value > 1.2 and "infer" in result.message
    assert scatter["ppm"][-2] > scatter["white_ppm"][-2]
    result = check_data(flux, infer=True)["red-noise"]
    assert result.verdict == "pass" and "Beyond the correlated noise" in result.message


def test_timing_measures_a_delay_with_a_hotspot():
    flux = simulate_light_curve(point_count=600, noise=NOISE, shift=60 / 86400)[1]
    result = check_data(flux)["timing"]
    shift, sigma = parse_time_shift(result.message)
    assert result.verdict == "look" and abs(shift - 60) < 3 * sigma


@pytest.mark.slow
def test_timing_uses_no_map_if_a_map_would_absorb_the_delay(tmp_path):
    uniform = replace(HOTSPOT, night=1)
    flux = simulate_light_curve(point_count=600, noise=NOISE, hotspot=uniform, shift=30 / 86400)[1]
    result = check_data(flux)["timing"]
    shift, sigma = parse_time_shift(result.message)
    assert result.verdict == "look" and result.message.startswith("With no map")
    assert abs(shift - 30) < 3 * sigma < 15
    checks, _ = fit_and_check(tmp_path, flux, lmax=1, n=1, infer=True)
    assert (checks["timing"]["verdict"], checks["map-signal"]["verdict"]) == ("pass", "look")


def test_map_signal_value_equals_the_pair_table(fitted_once):
    results = eclmap.load(fitted_once)
    result = index_by("name", results.table("checks"))["map-signal"]
    elpd = dict(results.table("scores").select("model, elpd").fetchall())
    null_model = max(("fourier1", "fourier2"), key=elpd.get)
    pair = index_by("region", results.table("pair", ["smooth", null_model]))["all"]
    assert result["value"] == pair["delta_elpd"] == pytest.approx(elpd["smooth"] - elpd[null_model])
    expected = f"{format_delta(pair['delta_elpd'])} ± {format_delta(pair['delta_se'], signed=False)}"
    assert expected in result["message"]


def test_agreement_detects_a_model_outside_the_smooth_interval(tmp_path):
    flux = simulate_light_curve(point_count=600, noise=NOISE, hotspot=replace(HOTSPOT, lon=40, width=25))[1]
    checks, results = fit_and_check(tmp_path, flux, lmax=1, n=2)
    result = checks["agreement"]
    assert result["verdict"] == "look" and f"{results.verdict().recommended} puts the " in result["message"]
    assert json.loads(result["evidence"])["b"] == "smooth"


@pytest.mark.parametrize(("signal", "verdict", "expected"), MISFIT_SIGNALS.values(), ids=list(MISFIT_SIGNALS))
def test_goodness_reports_unmodelled_signals(signal, verdict, expected):
    result = check_data(simulate_flux() + signal)["goodness"]
    assert result.verdict == verdict and expected in result.message


@pytest.mark.slow
def test_harmless_misfit_is_a_caution_beside_the_quoted_values(tmp_path):
    signal, _, expected = MISFIT_SIGNALS["two scan directions"]
    verdict = fit_and_check(tmp_path, simulate_flux() + signal, lmax=1, n=2)[1].verdict()
    assert verdict.quantities and not verdict.failure
    caution = verdict.cautions[verdict.brief_cautions.index("Misfit too small to move the numbers.")]
    assert expected in caution


@pytest.mark.slow
def test_failed_goodness_suppresses_the_quoted_values(tmp_path):
    signal, _, expected = MISFIT_SIGNALS["a flare"]
    checks, results = fit_and_check(tmp_path, simulate_flux() + signal, lmax=1, n=2)
    verdict = results.verdict()
    assert checks["goodness"]["verdict"] == "fail" and expected in verdict.failure
    assert verdict.quantities == () and verdict.sentences[0] == checks["goodness"]["message"]
    assert set(results.table("summary").select("range_low, range_high").fetchall()) == {(None, None)}
    (row,) = fetch_records(results.table("spectrum"))
    assert {value for name, value in row.items() if name.startswith(("depth", "hemisphere"))} == {None}


def test_goodness_detects_a_phase_curve_that_outscores_the_grid(tmp_path):
    flux = simulate_flux(np.zeros(7)) + compute_model_curves("fourier2", BASIS) @ [1e-4, 0, 3e-4, 0, 0]
    checks, results = fit_and_check(tmp_path, flux, lmax=1, n=2)
    result = checks["goodness"]
    verdict = results.verdict()
    assert result["verdict"] == "look" and "beats every model of the grid" in result["message"]
    assert result["message"] in verdict.cautions and verdict.quantities


@pytest.mark.slow
def test_robustness_detects_a_baseline_trend(tmp_path, monkeypatch):
    select_model_checks(monkeypatch, "robustness")
    flux = simulate_flux() * (1 + 5e-4 * (TIME - 100))
    result = fit_and_check(tmp_path, flux, check=True, lmax=2, n=3)[0]["robustness"]
    assert result["verdict"] == "look"
    assert "hemisphere offset moves" in result["message"].split("With the next baseline order")[1]


def test_sampling_detects_too_few_draws(tmp_path):
    result = fit_and_check(tmp_path, simulate_flux(), lmax=2, draws=400)[0]["sampling"]
    assert result["verdict"] == "look" and "fit.draws" in result["message"]


def test_sampling_detects_a_biased_sampler(fitted, monkeypatch):
    def sample_with_bias(*arguments):
        return sample_exact(*arguments) + 0.5

    select_model_checks(monkeypatch, "sampling")
    monkeypatch.setattr("eclmap.inference.samplers.ensemble.sample_emcee", sample_with_bias)
    result = index_by("name", eclmap.fit(fitted, check=True).table("checks"))["sampling"]
    assert result["verdict"] == "look" and "compare the posteriors" in result["message"]


def test_sampling_fails_when_smooth_did_not_converge(tmp_path, monkeypatch):
    monkeypatch.setattr(IterationHistory, "find_unstable_quantity", lambda *arguments: ("depth", 3.0))
    checks, results = fit_and_check(tmp_path, simulate_flux(), lmax=1, n=1)
    assert checks["sampling"]["verdict"] == "fail"
    assert re.match(r"smooth gives the quoted ranges.* depth varied by 3.0σ", checks["sampling"]["message"])
    assert "depth varied by 3.0σ" in str(results.verdict())
