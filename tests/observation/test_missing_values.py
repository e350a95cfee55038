"""Binning over channels of different depths, of which some are missing at some times."""

import numpy as np
import pytest

from eclmap.observation.observe import observe
from tests.io.sample_data import EPOCH, TRUE_ORBIT, build_study, observe_file, simulate_eclipse

DEPTHS = (1e-3, 2e-3, 3e-3, 4e-3, 6e-3)
LEVELS = np.array([30.0, 25.0, 20.0, 15.0, 10.0])
EDGES = np.arange(5.0, 11.0)
ONE_BIN = "[channels]\nbins = 1"
TIME = simulate_eclipse()[0]
FLUX = LEVELS[:, None] * np.array([simulate_eclipse(depth, noise=0)[1] for depth in DEPTHS])
HOURS = 24 * (TIME - EPOCH)
IN_ECLIPSE = np.abs(HOURS) < 1.5


def save_spectra(path, flux, edges=EDGES, orbit_count=0):
    time = TIME + orbit_count * TRUE_ORBIT.period
    bands = {} if edges is None else {"wave_low": edges[:-1], "wave_high": edges[1:]}
    np.savez(path, time=time, flux=flux.T, err=np.full(flux.T.shape, 0.01), **bands)
    return f'file = "{path.name}"'


def remove_values(channels, rows):
    flux = FLUX.copy()
    flux[np.ix_(channels, np.flatnonzero(rows))] = np.nan
    return flux


def list_channels_in_band(band):
    return np.flatnonzero(np.interp(EDGES[:-1] + 0.5, band.wavelength, band.throughput, 0, 0)).tolist()


@pytest.mark.parametrize(
    ("channels", "rows", "expected_channels"),
    [
        ([4], HOURS < 0, [0, 1, 2, 3]),
        ([2], IN_ECLIPSE, [0, 1, 3, 4]),
        ([0, 1, 2], IN_ECLIPSE, [3, 4]),
        ([3, 4], HOURS > -1, [0, 1, 2]),
        ([3, 4], HOURS > 3.2, [0, 1, 2, 3, 4]),
        ([0, 1, 2], np.abs(HOURS + 3) < 0.3, [0, 1, 2, 3, 4]),
    ],
)
def test_long_gap_gives_exact_sum_over_reported_band(tmp_path, channels, rows, expected_channels):
    save_spectra(tmp_path / "a.npz", remove_values(channels, rows))
    observation = observe_file(tmp_path / "a.npz", ONE_BIN)
    expected = FLUX[expected_channels].sum(axis=0)
    if len(expected_channels) == len(FLUX):
        expected[rows] = np.nan
    np.testing.assert_allclose(observation.flux[0], expected, rtol=1e-12)
    assert list_channels_in_band(observation.bands[0]) == expected_channels


def test_scattered_gaps_keep_the_whole_band_and_its_depth(tmp_path):
    rng = np.random.default_rng(0)
    common_mode = 1 + 0.01 * (np.arange(len(TIME)) % 2)  # as two scan directions give
    flux = FLUX * common_mode
    flux[4, rng.random(len(TIME)) < 0.3] = np.nan
    flux[0, rng.random(len(TIME)) < 0.05] = np.nan
    save_spectra(tmp_path / "a.npz", flux)
    observation = observe_file(tmp_path / "a.npz", ONE_BIN)
    used = observation.used(0)
    residual = (observation.flux[0] / common_mode / FLUX.sum(axis=0) - 1)[used]
    assert used.mean() > 0.95
    assert (
        np.abs(residual - np.median(residual)).max() < 10e-6
    )  # rescaling without interpolation gives 350 ppm
    assert list_channels_in_band(observation.bands[0]) == [0, 1, 2, 3, 4]


def test_masked_gap_excludes_no_channel(tmp_path):
    save_spectra(tmp_path / "a.npz", remove_values([4], HOURS < -2))
    observation = observe_file(tmp_path / "a.npz", f"mask = [[0, {TIME[HOURS < -2][-1]}]]\n{ONE_BIN}")
    np.testing.assert_allclose(observation.flux[0, HOURS >= -2], FLUX.sum(axis=0)[HOURS >= -2], rtol=1e-12)


@pytest.mark.parametrize(
    ("flux", "edges", "expected_channels"),
    [
        (remove_values([4], HOURS < 0), EDGES, [0, 1, 2, 3]),
        (remove_values([0], HOURS < 99), EDGES, [1, 2, 3, 4]),
        (remove_values([2], HOURS < 99), EDGES, [0, 1, 3, 4]),
        (FLUX[:4], EDGES[:5] + 0.02, [0, 1, 2, 3]),
    ],
)
def test_two_visits_keep_only_common_channels(tmp_path, flux, edges, expected_channels):
    first = save_spectra(tmp_path / "a.npz", FLUX)
    second = save_spectra(tmp_path / "b.npz", flux, edges, orbit_count=3)
    observation = observe(build_study(tmp_path, first, f"{second}\n{ONE_BIN}"))
    np.testing.assert_allclose(
        observation.flux, [np.tile(FLUX[expected_channels].sum(axis=0), 2)], rtol=1e-12
    )
    assert list_channels_in_band(observation.bands[0]) == expected_channels
    assert "another visit lacks them" in " ".join(observation.remarks)


def test_channels_without_wavelengths_are_matched_by_index(tmp_path):
    first = save_spectra(tmp_path / "a.npz", FLUX, None)
    second = save_spectra(tmp_path / "b.npz", remove_values([1], IN_ECLIPSE), None, orbit_count=3)
    observation = observe(build_study(tmp_path, first, f"{second}\n{ONE_BIN}"))
    np.testing.assert_allclose(observation.flux, [np.tile(FLUX[[0, 2, 3, 4]].sum(axis=0), 2)], rtol=1e-12)


def test_visits_with_little_overlap_keep_separate_bands(tmp_path):
    first = save_spectra(tmp_path / "a.npz", FLUX)
    second = save_spectra(tmp_path / "b.npz", FLUX[:2], EDGES[:3], orbit_count=3)
    observation = observe(build_study(tmp_path, first, f"{second}\n{ONE_BIN}"))
    assert [(band.low, band.high) for band in observation.bands] == [(5, 7), (5, 10)]


def test_transit_in_its_own_band_is_summed_over_constant_channels(tmp_path):
    eclipse = save_spectra(tmp_path / "a.npz", FLUX)
    flux = LEVELS[:, None] * (1 - 5 * np.outer(DEPTHS, np.abs(HOURS) < 1))
    flux[4, HOURS < 0] = np.nan
    transit = save_spectra(tmp_path / "b.npz", flux, EDGES + 10, orbit_count=1.5)
    observation = observe(build_study(tmp_path, eclipse, transit))
    np.testing.assert_allclose(observation.flux[0, observation.visit == 1], flux[:4].sum(axis=0), rtol=1e-12)
