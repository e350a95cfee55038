"""The simulated stellar noise, transients and scatter between visits, against their closed forms."""

import numpy as np
import pytest

from eclmap.simulation.stellar_noise import MaternProcess, Oscillator
from eclmap.simulation.transients import Dip, Flare
from eclmap.simulation.variability import Variability


class UnitVectorGenerator:
    """Returns consecutive elements of one unit vector in place of normal deviates."""

    def __init__(self, index, size):
        self._values = iter(np.eye(size)[index])

    def standard_normal(self, shape):
        return np.fromiter(self._values, float, np.prod(shape)).reshape(shape)


def compute_matern_correlation(minutes):
    return (1 + np.sqrt(3) * minutes / 20) * np.exp(-np.sqrt(3) * minutes / 20)


def compute_oscillator_correlation(minutes):
    damping = 2 * np.pi / 20 / (2 * 3)
    frequency = np.sqrt((2 * np.pi / 20) ** 2 - damping**2)
    phase = frequency * minutes
    return np.exp(-damping * minutes) * (np.cos(phase) + damping / frequency * np.sin(phase))


@pytest.mark.parametrize(
    ("process", "compute_correlation"),
    [
        (MaternProcess(80, 20), compute_matern_correlation),
        (Oscillator(80, 20, 3), compute_oscillator_correlation),
    ],
)
def test_noise_has_exact_covariance_at_irregular_times(monkeypatch, process, compute_correlation):
    """A draw is linear in the deviates, so unit vectors give a square root of its covariance."""
    monkeypatch.setattr("eclmap.simulation.stellar_noise._CHUNK_SIZE", 4)
    minutes = np.array([0, 1e-4, 0.5, 3, 11, 12, 40, 41, 1e5, 1e5 + 7])
    size = 2 * len(minutes) + 2
    root = np.array([process.draw_flux(minutes / 1440, UnitVectorGenerator(i, size)) for i in range(size)])
    expected = compute_correlation(np.abs(minutes[:, None] - minutes))
    np.testing.assert_allclose(root.T @ root / 80e-6**2, expected, atol=1e-9)


def test_flare_has_stated_start_peak_and_width():
    minutes = np.linspace(0, 120, 12001)
    ppm = 1e6 * Flare(0.5, 300, 10).compute_flux(minutes / 1440, 0.0)
    assert not ppm[minutes < 30].any() and ppm[minutes > 30.5].all()
    assert minutes[ppm.argmax()] == pytest.approx(40, abs=0.02)
    assert ppm.max() == pytest.approx(300, rel=0.01)
    assert np.ptp(minutes[ppm > 150]) == pytest.approx(10, rel=0.1)


def test_long_exposures_conserve_transient_area():
    days = np.arange(-60, 600, 30) / 1440
    dip = 1e6 * Dip(0.1, 200, 20).compute_flux(days, 30 / 1440)
    assert 30 * dip.sum() == pytest.approx(-200 * 20 * 0.85, rel=0.02)
    # Davenport et al.'s template has an area of 1.83 times its peak and FWHM.
    flare = 1e6 * Flare(0.1, 200, 10).compute_flux(days, 30 / 1440)
    assert 30 * flare.sum() == pytest.approx(200 * 10 * 1.83, rel=0.02)


def test_visit_scatter_has_stated_mean_and_sigma():
    rng = np.random.default_rng(0)
    variability = Variability(depth_scatter=0.5, time_scatter=90)
    visits = [variability.draw_visit_truth(0, rng) for _ in range(10_000)]
    scales, delays = np.array([(visit.flux_scale, visit.delay) for visit in visits]).T
    assert [scales.mean(), scales.std(), delays.std()] == pytest.approx([1, 0.5, 90], rel=0.03)
    assert scales.min() > 0 and abs(delays.mean()) < 3
