"""Coverage of the upper limits on a faint eclipse's depth: python -m benchmarks.limits"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import eclmap
from benchmarks import truths
from benchmarks.calibration.maps import draw_true_map
from benchmarks.planets import PLANETS
from eclmap.checks import timing
from eclmap.checks.residuals import Residuals
from eclmap.fitting.prepare import run_pilot
from eclmap.simulation.true_maps import compute_planet_flux

PLANET = PLANETS[0]
# For each case: the depth in ppm, whether the eclipse is displaced, and whether the instrument drifts.
CASES = {
    "none": (0, False, False),
    "none, drifting": (0, False, True),
    "20 ppm": (20, False, False),
    "20 ppm, drifting": (20, False, True),
    "50 ppm, displaced": (50, True, False),
}
METRICS = ("detected", "limit holds", "any-time limit holds", "dip reported")


def run_trial(case: str, seed: int) -> tuple[float, ...]:
    """Return the METRICS of the light curve for `case` and `seed`. A limit that is not reported is NaN."""
    depth, is_displaced, is_drifting = CASES[case]
    rng = np.random.default_rng([list(CASES).index(case), seed])
    orbit = eclmap.Orbit(**PLANET.orbit)
    days = PLANET.days_from_eclipse
    noise = 1e-6 * PLANET.noise
    shift = rng.choice([-1, 1]) * rng.uniform(20, 90) / 1440 if is_displaced else 0.0
    harmonics = draw_true_map(PLANET, rng, seed).coefficients * depth / PLANET.depth
    flux = 1 + compute_planet_flux(orbit, days - shift, np.zeros(len(days)), harmonics)
    flux += rng.normal(0, noise, len(days))
    if is_drifting:
        hours = 24 * days
        flux += truths.draw_ramp(hours, rng, (5, 60)) + truths.draw_slope(hours, rng)
        flux += truths.draw_red_noise(hours, rng, noise)
    visit = {"time": days + orbit.epoch, "flux": flux, "error": noise}
    study = eclmap.load_study({"orbit": PLANET.orbit, "visit": [visit]})
    observation = eclmap.observe(study)
    pilot = run_pilot(study, observation, with_budget=False)
    evidence = timing.run_check(
        Residuals.from_problem(pilot.problem, pilot.basis, observation, orbit)
    ).evidence
    limit = pilot.fit.estimates[0].upper_limit
    if np.isnan(limit):
        return True, np.nan, np.nan, "dip" in evidence
    return False, limit > depth, evidence["any_time"]["ppm"] > depth, "dip" in evidence


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="light curves in each case")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    print(f"| | {' | '.join(METRICS)} |\n" + "|---" * (len(METRICS) + 1) + "|")
    with ProcessPoolExecutor(args.workers) as pool:
        for name in CASES:
            trials = list(pool.map(run_trial, [name] * args.count, range(args.count)))
            print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in np.nanmean(trials, axis=0))} |")
