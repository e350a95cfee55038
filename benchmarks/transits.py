"""Coverage of the orbit's intervals from a transit: python -m benchmarks.transits"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import batman
import numpy as np

import eclmap
from benchmarks import truths
from eclmap.fitting.transit import fit_orbit_prior

CATALOGUE = {
    "period": 0.8135,
    "t_transit": 60000.0,
    "a_rs": 4.86,
    "inc": 82.1,
    "rp_rs": 0.158,
    "light_travel": False,
}
CASES = ("clean", "drifting", "spotted")
PARAMETER_NAMES = ("epoch", "a_rs", "inc", "rp_rs")
HOURS = np.linspace(-2, 2, 700)
NOISE = 250e-6


def run_trial(task: tuple[str, int]) -> np.ndarray:
    """Return the error and σ of each of PARAMETER_NAMES for `task`, which is (case, seed).

    The simulation has four-term limb darkening, which eclmap does not fit.
    """
    case, seed = task
    rng = np.random.default_rng([CASES.index(case), seed])
    true_offsets = rng.uniform(-1, 1, 4) * [100 / 86400, 0.15, 0.4, 0.002]
    true_transit = batman.TransitParams()
    true_transit.t0, true_transit.a, true_transit.inc, true_transit.rp = true_offsets + np.array(
        [0, *(CATALOGUE[name] for name in PARAMETER_NAMES[1:])]
    )
    true_transit.per = CATALOGUE["period"]
    true_transit.ecc = 0.0
    true_transit.w = 90.0
    true_transit.limb_dark = "nonlinear"
    true_transit.u = list(np.array([0.5, -0.2, 0.3, -0.15]) * rng.uniform(0.3, 1.2))
    flux = batman.TransitModel(true_transit, HOURS / 24, max_err=0.1).light_curve(true_transit)
    if case == "spotted":
        bump = np.exp(-0.5 * ((HOURS - rng.uniform(-0.5, 0.5)) / rng.uniform(0.06, 0.12)) ** 2)
        flux += (1 - flux) * rng.uniform(0.02, 0.08) * bump
    noise = rng.normal(0, NOISE, len(HOURS))
    if case == "drifting":
        flux *= 1 + truths.draw_ramp(HOURS, rng, (5, 60)) + truths.draw_slope(HOURS, rng)
        noise += truths.draw_red_noise(HOURS, rng, NOISE) + truths.draw_cosmic_rays(HOURS, rng, NOISE)
    visit = {"time": HOURS / 24 + CATALOGUE["t_transit"], "flux": flux + noise, "error": NOISE}
    study = eclmap.load_study({"orbit": CATALOGUE, "visit": [visit]})
    orbit = fit_orbit_prior(study, eclmap.observe(study))[0]
    indices = [orbit.names.index(name) for name in PARAMETER_NAMES]
    return np.array([orbit.mean[indices] - true_offsets, np.sqrt(np.diag(orbit.covariances[0]))[indices]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="transits in each case")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    print("| held at 68% / 95%; σ | time, s | `a_rs` | `inc` | `rp_rs` |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(args.workers) as pool:
        for case in CASES:
            errors, sigmas = np.stack(
                list(pool.map(run_trial, [(case, seed) for seed in range(args.count)])), 1
            )
            coverage = [np.mean(np.abs(errors) < sigma_count * sigmas, axis=0) for sigma_count in (1, 1.96)]
            widths = np.median(sigmas, axis=0) * [86400, 1, 1, 1]
            cells = (
                f"{coverage68:.0%} / {coverage95:.0%}; {width:.2g}"
                for coverage68, coverage95, width in zip(*coverage, widths, strict=True)
            )
            print(f"| {case} | {' | '.join(cells)} |")
