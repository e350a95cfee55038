"""White light, on which the orbit and the jumps of a spectrum are fitted."""

import numpy as np

import eclmap
from eclmap.observation.white_light import compute_white_light, sum_visit_channels
from tests.io.sample_data import EPOCH, ORBIT_ELEMENTS, TRUE_ORBIT, simulate_eclipse

TIME, FLUX, _ = simulate_eclipse(1e-3, noise=0)


def observe_channels(flux):
    visit = {"time": TIME, "flux": flux.T, "error": 1e-5}
    return eclmap.observe(eclmap.load_study({"orbit": ORBIT_ELEMENTS, "visit": [visit]}))


def test_channel_missing_for_half_a_visit_leaves_no_step():
    depths = (1e-3, 1e-3, 1e-3, 5e-3)
    flux = np.array([simulate_eclipse(depth, 1e-5, seed=seed)[1] for seed, depth in enumerate(depths)])
    flux[3, TIME < EPOCH] = np.nan
    ratio = compute_white_light(observe_channels(flux), TRUE_ORBIT).flux[0] / FLUX
    assert np.abs(ratio / ratio.mean() - 1).max() < 30e-6


def test_weighting_suppresses_a_noisy_channel():
    flux = np.array([simulate_eclipse(1e-3, 1e-5, seed=0)[1], 7 * simulate_eclipse(1e-3, 1e-3, seed=1)[1]])
    observation = observe_channels(flux)
    unweighted, _ = sum_visit_channels(observation, 0, TRUE_ORBIT, weighted=False)
    np.testing.assert_array_equal(unweighted, flux.sum(axis=0))
    ratio = compute_white_light(observation, TRUE_ORBIT).flux[0] / FLUX
    assert ratio.std() / ratio.mean() < 1.2e-5
