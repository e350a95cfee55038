"""Recovery of a hotspot's spectral feature by the zones, and their coverage: python -m benchmarks.zones"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

import eclmap
from benchmarks.calibration.maps import draw_true_map
from benchmarks.planets import PLANETS, Planet
from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.white_light import fit_white_light
from eclmap.maps.zones import Zones, compute_zone_weights, find_zones, get_zone_cells
from eclmap.results.zones import SIGNIFICANCE_LEVEL
from eclmap.runner.zones import extract_channel_draws
from eclmap.simulation.true_maps import Hotspot, compute_planet_flux

CONTINUUM = np.linspace(0.7, 1.3, 6)  # each channel's depth, over the planet's
FEATURE_CHANNEL = 2  # the channel in which the hotspot emits
# The 20°-wide feature's fraction of the depth. "varied maps" uses the calibration's maps and planets.
CASES = {"strong feature": 0.4, "feature": 0.2, "one spectrum": 0, "varied maps": 0, "uniform": 0}


def draw_channel_maps(planet: Planet, case: str, seed: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the coefficients (channel, harmonic) of `planet` for `case`."""
    if case == "varied maps":
        return np.outer(CONTINUUM, draw_true_map(planet, rng, seed).coefficients)
    orbit = eclmap.Orbit(**planet.orbit)
    lon = rng.uniform(-10, 30)
    night = 1.0 if case == "uniform" else rng.uniform(0.1, 0.4)
    maps = np.outer(
        CONTINUUM, Hotspot(planet.depth, lon, 0, rng.uniform(35, 60), night).compute_coefficients(orbit)
    )
    maps[FEATURE_CHANNEL] += Hotspot(CASES[case] * planet.depth, lon, 0, 20, 0).compute_coefficients(orbit)
    return maps


def fit_zones(
    planet: Planet, maps: np.ndarray, rng: np.random.Generator, noise_factor: np.ndarray | float = 1.0
) -> Zones:
    """Find three zones from noisy light curves of `maps`, in a study that sets only the orbit.

    Each channel's noise is that of `planet` times `noise_factor` (channel,).
    """
    days = planet.days_from_eclipse
    noise = np.full((planet.point_count, len(maps)), 1e-6 * planet.noise) * noise_factor
    signal = compute_planet_flux(
        eclmap.Orbit(**planet.orbit), days, np.full(len(days), days[1] - days[0]), maps.T
    )
    visit = {"time": days + planet.orbit["t_eclipse"], "flux": rng.normal(1 + signal, noise), "error": noise}
    study = eclmap.load_study({"orbit": planet.orbit, "visit": [visit], "fit": {"draws": 1000}})
    observation = eclmap.observe(study)
    white_light_prior = fit_white_light(study, observation)
    channels = range(len(maps))
    pilots = (
        run_pilot(study, observation.select_channel(channel), channel, white_light_prior, with_budget=False)
        for channel in channels
    )
    fits = [(pilot.fit.posterior, pilot.fit.estimates[0]) for pilot in pilots]
    draws = [extract_channel_draws(posterior, depth.low, depth.high) for posterior, depth in fits]
    return find_zones(draws.__getitem__, channels, 3)


def run_trial(case: str, seed: int) -> dict[str, float]:
    """Return the metrics of the zones of one simulated planet, for `case` and `seed`."""
    rng = np.random.default_rng([list(CASES).index(case), seed])
    planet = PLANETS[seed % len(PLANETS) if case == "varied maps" else 1]
    maps = draw_channel_maps(planet, case, seed, rng)
    zones = fit_zones(planet, maps, rng)
    cells = maps @ get_zone_cells()[2].T
    truth = cells @ compute_zone_weights(zones.zone).T
    median, low, high, low95, high95 = zones.spectra.transpose(2, 0, 1)
    relative = median / CONTINUUM[:, None]
    excess = relative[FEATURE_CHANNEL] - np.delete(relative, FEATURE_CHANNEL, axis=0).mean(axis=0)
    return {
        "68% holds": np.mean((low <= truth) & (truth <= high)),
        "95% holds": np.mean((low95 <= truth) & (truth <= high95)),
        "brightness differs": zones.brightness_p < SIGNIFICANCE_LEVEL,
        "shape differs": zones.shape_p < SIGNIFICANCE_LEVEL,
        "zone 0 has the peak": zones.zone[cells[FEATURE_CHANNEL].argmax()] == 0,
        "zone 0 has a 3σ feature": excess[0]
        > 3 * (high - low)[FEATURE_CHANNEL, 0] / 2 / CONTINUUM[FEATURE_CHANNEL],
        "zone 2 has one": excess[2] > 3 * (high - low)[FEATURE_CHANNEL, 2] / 2 / CONTINUUM[FEATURE_CHANNEL],
    }


def main() -> None:
    """Print each case's mean metrics over the trials."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=24, help="of each case")
    trial_count = parser.parse_args().trials
    for case in CASES:
        with threadpool_limits(1):
            results = [run_trial(case, seed) for seed in range(trial_count)]
        rates = (f"{name} {np.mean([result[name] for result in results]):.0%}" for name in results[0])
        print(f"{case}: {', '.join(rates)}", flush=True)


if __name__ == "__main__":
    main()
