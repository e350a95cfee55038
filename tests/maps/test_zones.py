"""Dayside zones, on closed-form posteriors and on simulated light curves."""

import numpy as np
import pytest

from benchmarks import zones as simulated
from eclmap.geometry.harmonics import build_intensity_matrix, get_degrees_and_orders
from eclmap.maps.zones import INTERVAL_INFLATION, ChannelDraws, find_zones, get_zone_cells
from eclmap.results.zones import SIGNIFICANCE_LEVEL, describe_zone_tests

LON, LAT, _ = get_zone_cells()
UNIFORM, EAST = np.eye(121)[[0, 3]]
WIDTHS = 0.02 * (get_degrees_and_orders(10)[0] <= 3)


def draw_flat_prior_posteriors(truths, rng, widths=WIDTHS, orbit_sigma=0.0):
    """Draw a flat-prior posterior for each of `truths`, with a common orbit error `orbit_sigma` × EAST."""
    error = rng.normal()
    posteriors = []
    for truth in truths:
        orbit = rng.normal(size=(400, 1))
        mean = truth + widths * rng.normal(size=121) + orbit_sigma * error * EAST
        posteriors.append(
            ChannelDraws(
                mean + widths * rng.normal(size=(400, 121)) + orbit_sigma * orbit * EAST, orbit, 0.01
            )
        )
    return posteriors


def find_zones_in(posteriors, zone_count=3):
    return find_zones(posteriors.__getitem__, range(len(posteriors)), zone_count)


def test_strong_gradient_gives_stable_ordered_zones_with_area_weighted_means():
    posteriors = draw_flat_prior_posteriors([UNIFORM + 0.5 * EAST] * 4, np.random.default_rng(0), WIDTHS / 10)
    zones = find_zones_in(posteriors)
    assert np.all(np.diff([LON[zones.zone == zone].mean() for zone in range(3)]) < -20)
    assert zones.agreement.mean() > 0.95 and zones.brightness_p < 1e-6
    in_zone = zones.zone == 1
    cells = np.pi * build_intensity_matrix(LAT[in_zone], LON[in_zone], 10) @ posteriors[2].maps.T
    means = np.average(cells, axis=0, weights=np.cos(np.radians(LAT[in_zone])))
    median, *bounds = np.quantile(means, [0.5, 0.16, 0.84])
    assert zones.spectra[2, 1, :3] == pytest.approx(
        [median, *median + INTERVAL_INFLATION * (bounds - median)]
    )
    assert np.array_equal(find_zones_in(posteriors).zone, zones.zone)


@pytest.mark.parametrize("orbit_sigma", [0.0, 0.2])
def test_false_positive_rate_on_pure_noise(orbit_sigma, monkeypatch):
    monkeypatch.setattr("eclmap.maps.zones._RECLUSTERED_DRAW_COUNT", 10)
    rng = np.random.default_rng(1)
    trials = [
        find_zones_in(draw_flat_prior_posteriors([UNIFORM] * 12, rng, orbit_sigma=orbit_sigma))
        for _ in range(20)
    ]
    assert sum(zones.brightness_p < SIGNIFICANCE_LEVEL for zones in trials) <= 3
    assert sum(zones.shape_p < SIGNIFICANCE_LEVEL for zones in trials) <= 3


def test_two_noise_channels_give_low_agreement_and_no_shape_p():
    zones = find_zones_in(draw_flat_prior_posteriors([UNIFORM] * 2, np.random.default_rng(2)))
    assert zones.agreement.mean() < 0.8 and np.isnan(zones.shape_p)


@pytest.mark.slow
def test_spectral_feature_is_detected_only_in_the_hotspot_zone():
    feature = simulated.run_trial("strong feature", 0)
    featureless = simulated.run_trial("one spectrum", 0)
    assert feature["zone 0 has the peak"] and feature["zone 0 has a 3σ feature"] and feature["shape differs"]
    assert not feature["zone 2 has one"]
    assert featureless["brightness differs"] and not featureless["shape differs"]
    assert not featureless["zone 0 has a 3σ feature"]
    assert min(feature["95% holds"], featureless["95% holds"]) > 0.8


@pytest.mark.slow
def test_flattened_noisy_channels_do_not_mimic_a_spectral_feature():
    planet = simulated.PLANETS[1]
    rng = np.random.default_rng(0)
    maps = np.outer(np.linspace(0.5, 1.5, 20), simulated.draw_true_map(planet, rng, 0).coefficients)
    zones = simulated.fit_zones(planet, maps, rng, np.geomspace(12, 1, 20))
    assert zones.brightness_p < SIGNIFICANCE_LEVEL < zones.shape_p


@pytest.mark.parametrize(
    ("zones", "brightness_p", "shape_p", "expected"),
    [
        (3, 0.4, 0.3, "do not tell the dayside's 3 zones apart"),
        (3, 0.4, 0.01, "differ in the shape of their spectra (p = 0.010)"),
        (2, 1e-9, 0.3, "(p < 0.001), but the data do not tell the shapes"),
        (3, 0.01, None, "two channels are too few"),
        (0, None, None, "fewer than two channels"),
    ],
)
def test_zones_sentence_reflects_p_values(zones, brightness_p, shape_p, expected):
    assert expected in describe_zone_tests(
        [{"zones": zones, "brightness_p": brightness_p, "shape_p": shape_p}]
    )
