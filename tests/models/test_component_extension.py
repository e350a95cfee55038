"""A component and a noise model defined only here reach the fit, the tables, the app and the paper."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from scipy.signal import lfilter

import eclmap
from eclmap.models.components import VISIT_COMPONENTS
from eclmap.models.components.base import VisitComponent
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.noise.base import CorrelatedNoise
from eclmap.models.parameter import Parameter, Role
from eclmap.models.prior import MixturePrior
from eclmap.models.term import LinearTerm
from eclmap.results.source import open_source
from eclmap.store import restore
from tests.app.driver import LARGE, open_app
from tests.support import HOTSPOT, index_by, run_command, simulate_light_curve, write_study

HEATER_PERIOD = 0.011  # days
HEATER_PPM = 300
WHITE_PPM = 60
ALTERNATING_PPM = 90
LAG_CORRELATION = -0.8


class HeaterCycle(VisitComponent):
    """A sinusoid of known period and phase."""

    PARAMETERS = (Parameter("heater", Role.SYSTEMATICS, "ppm", "heater cycle", "a {label} of {value}"),)

    def build_terms(self):
        column = np.sin(2 * np.pi * self.visit.time / HEATER_PERIOD)
        block = self.visit.build_block("heater", ["heater"], column[:, None])
        yield LinearTerm(block, MixturePrior.from_widths((100, 1000), probability=0.5))


@dataclass(frozen=True)
class AlternatingNoise(CorrelatedNoise):
    """Noise whose neighboring points are anticorrelated, whitened by its steady-state Kalman filter."""

    AMPLITUDE = Parameter("alternation", Role.CORRELATED_NOISE, "ppm", "alternating noise")
    COVARIANCE_LATEX = "a^2 (-0.8)^{|i-j|}"
    STORED_FIELDS: ClassVar = {"alternation_gain": "gain", "alternation_std": "std"}

    gain: np.ndarray
    std: np.ndarray

    @classmethod
    def list_time_scales(cls, time):
        return [float(np.median(np.diff(time)) / -np.log(-LAG_CORRELATION))]

    @classmethod
    def from_hyperparameters(cls, time, error, amplitude, time_scale):
        variance = amplitude**2
        white_variance = np.mean(error**2)
        for _ in range(30):
            filtered = variance * white_variance / (variance + white_variance)
            variance = amplitude**2 + LAG_CORRELATION**2 * (filtered - amplitude**2)
        total = np.full(len(time), variance + white_variance)
        return cls(error, variance / total, np.sqrt(total))

    def whiten(self, values):
        denominator = [1, -LAG_CORRELATION * (1 - self.gain[0])]
        return lfilter([1, -LAG_CORRELATION], denominator, values, axis=0) / self.std[0]

    def unwhiten(self, whitened):
        innovations = whitened * self.std
        return innovations + lfilter([0, LAG_CORRELATION], [1, -LAG_CORRELATION], self.gain * innovations)

    @property
    def innovation_std(self):
        return self.std


@pytest.fixture(scope="module", autouse=True)
def registered_extensions():
    """Register both classes, as a file in their packages would."""
    VISIT_COMPONENTS.append(HeaterCycle)
    CORRELATED_NOISE_MODELS.append(AlternatingNoise)
    yield
    VISIT_COMPONENTS.remove(HeaterCycle)
    CORRELATED_NOISE_MODELS.remove(AlternatingNoise)


@pytest.fixture(scope="module")
def results(registered_extensions, shared_directory):
    def fit_study(directory):
        time, flux, error = simulate_light_curve(noise=1e-6 * WHITE_PPM)
        driving_std = 1e-6 * ALTERNATING_PPM * np.sqrt(1 - LAG_CORRELATION**2)
        noise = lfilter(
            [1], [1, -LAG_CORRELATION], np.random.default_rng(1).normal(0, driving_std, len(time))
        )
        flux = flux * (1 + 1e-6 * HEATER_PPM * np.sin(2 * np.pi * time / HEATER_PERIOD)) + noise
        eclmap.fit(
            write_study(directory, (time, flux, error), fit={"lmax": 1, "n": 2, "draws": 1000}), workers=1
        )

    return eclmap.load(shared_directory("extensions", fit_study) / "study.toml")


def test_systematics_table_has_the_true_amplitudes(results):
    terms = index_by("term", results.table("systematics"))
    for name, truth in {
        "heater": HEATER_PPM,
        "alternation": ALTERNATING_PPM,
        "white_noise": WHITE_PPM,
    }.items():
        assert terms[name]["probability"] > 0.99
        assert terms[name]["median"] == pytest.approx(truth, abs=20)
    assert terms["red_noise"]["probability"] < 0.01


def test_other_models_are_fitted_with_both(results):
    summary = index_by("quantity", results.table("summary", "L1N2"))
    assert 1e6 * summary["heater"]["median"] == pytest.approx(HEATER_PPM, abs=20)
    assert summary["depth"]["median"] == pytest.approx(HOTSPOT.depth, abs=30)
    # Without the alternating noise in the likelihood, χ² would be three times the point count.
    assert index_by("model", results.table("scores"))["smooth"]["chi2"] == pytest.approx(400, rel=0.15)


def test_store_restores_the_noise_model(results):
    source = open_source(results.store)
    problem = restore.load_channel_problem(source.store, source.build_selection(channel=0))
    assert [type(model) for model in problem.noise.models] == [AlternatingNoise]


def test_verdict_names_both(results):
    sentence = results.verdict().inferred
    terms = index_by("term", results.table("systematics"))
    assert f"a heater cycle of {terms['heater']['median']:.0f} ppm" in sentence
    assert f"alternating noise of {terms['alternation']['median']:.0f} ppm" in sentence


async def test_data_view_lists_both(results):
    async with open_app(results.store, LARGE) as driver:
        await driver.press("D")
        assert driver.get_row_numbers("terms", "heater")[0] == pytest.approx(HEATER_PPM, abs=20)
        assert driver.get_row_numbers("terms", "alternation")[0] == pytest.approx(ALTERNATING_PPM, abs=20)


@pytest.mark.slow
def test_paper_describes_both(results, tmp_path):
    result = run_command("export", results.store, "paper", "--workers=1", "-o", tmp_path / "paper")
    assert result.exit_code == 0, result.stderr
    methods, tables = (
        " ".join((tmp_path / "paper" / name).read_text().split()) for name in ("methods.tex", "results.tex")
    )
    assert "heater cycle" in methods
    assert f"or ${AlternatingNoise.COVARIANCE_LATEX}$" in methods
    assert "& heater cycle &" in tables
    assert "& alternating noise &" in tables
