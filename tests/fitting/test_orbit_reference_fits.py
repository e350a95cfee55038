"""Fits of eccentric, long-exposure and uncertain orbits to independently computed light curves."""

import batman
import numpy as np
import pytest
from scipy.optimize import least_squares

import eclmap
from tests.batman_reference import build_batman_params, compute_visible_fraction
from tests.support import ORBIT, fetch_records, index_by, write_study

ECCENTRIC = {"ecc": 0.3, "omega": 40.0, "a_rs": 6.0, "inc": 85.0}
UNCONSTRAINED_FIT = {"positive": False, "errors": "given"}
NOISE = 2e-5
FOURIER_COEFFICIENTS = np.array([2e-3, 1e-3, -3e-4])  # of 1, cos and sin of the phase from mid-eclipse


def compute_phase_curve(orbit, time, coefficients=FOURIER_COEFFICIENTS, exposure=0.0):
    phase = 2 * np.pi * (time - orbit["t_eclipse"]) / orbit["period"]
    return compute_visible_fraction(orbit, time, exposure) * (
        coefficients @ [phase**0, np.cos(phase), np.sin(phase)]
    )


def fit_model(directory, time, flux, model, **study):
    """Fit `model`, and return its summary rows by quantity and its χ²."""
    curve = (time, flux, np.full(len(time), NOISE))
    results = eclmap.fit(
        write_study(directory, curve, fit=UNCONSTRAINED_FIT, infer=False, **study), models=[model]
    )
    (score,) = fetch_records(results.table("scores", [model]))
    return index_by("quantity", results.table("summary", [model])), score["chi2"]


def compute_sigma(estimate):
    return (estimate["high"] - estimate["low"]) / 2


def assert_equals_least_squares(summary, chi2, reference_fit, quantities):
    """Compare with `reference_fit`. `quantities` maps each name to its weights on that fit's parameters."""
    covariance = np.linalg.inv(reference_fit.jac.T @ reference_fit.jac)
    assert chi2 == pytest.approx(2 * reference_fit.cost, abs=0.5)
    for name, weights in quantities.items():
        expected_sigma = np.sqrt(weights @ covariance @ weights)
        assert summary[name]["median"] == pytest.approx(
            weights @ reference_fit.x, abs=0.15 * expected_sigma
        ), name
        assert compute_sigma(summary[name]) == pytest.approx(expected_sigma, rel=0.07), name


def integrate_dipole_flux(orbit, time, depth, contrast, east):
    """Return the flux of a map 1 + contrast · cos(angle from a spot `east` degrees along the equator)."""
    # batman gives the true anomaly. The sky's x is along the motion in transit, and y is toward north.
    anomaly = batman.TransitModel(build_batman_params(orbit), time).get_true_anomaly()
    distance = orbit["a_rs"] * (1 - orbit["ecc"] ** 2) / (1 + orbit["ecc"] * np.cos(anomaly))
    argument_of_latitude = anomaly + np.radians(orbit["omega"])
    inc = np.radians(orbit["inc"])
    centres = distance * np.array(
        [-np.cos(argument_of_latitude), -np.sin(argument_of_latitude) * np.cos(inc)]
    )
    # A Fibonacci lattice of equal-area points on the disc.
    index = np.arange(40_000) + 0.5
    radius = np.sqrt(index / len(index))
    angle = np.pi * (3 - np.sqrt(5)) * index
    x = radius * np.cos(angle)
    y = radius * np.sin(angle)
    z = np.sqrt(1 - radius**2)
    front = z * np.sin(inc) - y * np.cos(inc)

    def compute_intensity(sample_time):
        spot = np.radians(east) + 2 * np.pi * (sample_time - orbit["t_eclipse"]) / orbit["period"]
        return 1 + contrast * (x * np.sin(spot) + front * np.cos(spot))

    flux = [
        np.mean(
            compute_intensity(sample_time) * (np.hypot(x0 + orbit["rp_rs"] * x, y0 + orbit["rp_rs"] * y) > 1)
        )
        for sample_time, x0, y0 in zip(time, *centres, strict=True)
    ]
    return depth * np.array(flux) / compute_intensity(orbit["t_eclipse"]).mean()


def test_map_on_eccentric_orbit_is_recovered(tmp_path):
    time = np.linspace(99.8, 100.2, 400)
    noise = np.random.default_rng(0).normal(0, NOISE, 400)
    flux = 1 + integrate_dipole_flux(ORBIT | ECCENTRIC, time, 3e-3, 0.7, 25.0) + noise
    summary, chi2 = fit_model(tmp_path, time, flux, "L1N3", orbit=ECCENTRIC)
    # Five parameters take about 5 from the noise's own χ², and a wrong model would add to it.
    assert -20 < chi2 - np.sum((noise / NOISE) ** 2) < 0
    for name, truth, precision in [("depth", 3000, 5), ("hemisphere_offset", 25, 0.5), ("offset", 25, 0.5)]:
        assert compute_sigma(summary[name]) < precision
        assert summary[name]["median"] == pytest.approx(truth, abs=3 * compute_sigma(summary[name])), name


@pytest.mark.slow
@pytest.mark.parametrize(("orbit", "seconds"), [(ECCENTRIC, 0), ({}, 480), (ECCENTRIC, 480)])
def test_eccentric_orbits_and_long_exposures_equal_least_squares_with_batman(tmp_path, orbit, seconds):
    time = np.linspace(99.8, 100.2, 400)

    def predict_flux(values):
        return (1 + values[3]) * (1 + compute_phase_curve(ORBIT | orbit, time, values[:3], seconds / 86400))

    flux = predict_flux(np.r_[FOURIER_COEFFICIENTS, 0]) + np.random.default_rng(1).normal(0, NOISE, len(time))
    reference_fit = least_squares(
        lambda values: (flux - predict_flux(values)) / NOISE, np.r_[FOURIER_COEFFICIENTS, 0]
    )
    summary, chi2 = fit_model(tmp_path, time, flux, "fourier1", orbit=orbit, visit={"exposure": seconds})
    assert_equals_least_squares(summary, chi2, reference_fit, {"depth": np.array([1e6, 1e6, 0, 0])})
    if seconds:
        assert fit_model(tmp_path / "instant", time, flux, "fourier1", orbit=orbit)[1] > chi2 + 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("orbit", "sigmas"),
    [
        ({}, {"period": 1e-6}),
        ({}, {"a_rs": 0.01}),
        ({}, {"rp_rs": 1e-3}),
        (ECCENTRIC, {"period": 1e-6, "a_rs": 0.01, "rp_rs": 1e-3}),
    ],
    ids=["period", "a_rs", "rp_rs", "all three, eccentric"],
)
def test_uncertain_orbit_equals_nonlinear_least_squares_with_batman(tmp_path, orbit, sigmas):
    # Forty orbits from the epoch, an error in the period moves the eclipse by seconds.
    time = np.linspace(139.8, 140.2, 600)
    widths = np.array(list(sigmas.values()))

    def predict_flux(values):
        """`values` are the coefficients and stellar level in thousandths, then orbit offsets in σ."""
        perturbed_orbit = ORBIT | orbit
        for name, change in zip(sigmas, values[4:] * widths, strict=True):
            perturbed_orbit[name] += change
        return (1 + values[3] / 1e3) * (1 + compute_phase_curve(perturbed_orbit, time, values[:3] / 1e3))

    # The orbit's columns differentiate the smooth map, which is a uniform disc only at low contrast.
    truth = np.r_[1e3 * FOURIER_COEFFICIENTS * [1, 0.2, 0.2], 0, np.ones(len(sigmas))]
    flux = predict_flux(truth) + np.random.default_rng(2).normal(0, NOISE, len(time))
    reference_fit = least_squares(
        lambda values: np.r_[(flux - predict_flux(values)) / NOISE, values[4:]],
        truth,
        "3-point",
        diff_step=1e-2,
    )
    summary, chi2 = fit_model(tmp_path, time, flux, "fourier1", orbit=orbit | {"sigma": sigmas})
    identity = np.eye(len(truth))
    changes = {
        f"delta_{name}": width * row for (name, width), row in zip(sigmas.items(), identity[4:], strict=True)
    }
    assert_equals_least_squares(
        summary, chi2, reference_fit, {"depth": 1e3 * (identity[0] + identity[1])} | changes
    )
    for name, width in sigmas.items():
        assert compute_sigma(summary[f"delta_{name}"]) < 0.9 * width, f"the data must constrain {name}"
