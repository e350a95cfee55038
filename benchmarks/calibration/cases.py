"""The calibration's cases, and their simulated light curves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks import truths
from benchmarks.calibration import stars, telescopes
from benchmarks.calibration.maps import TrueMap, draw_true_map
from benchmarks.planets import PLANETS
from eclmap import Orbit

# A visit's columns by name: `time`, `flux`, a scalar `error`, and any auxiliary columns.
Visit = dict[str, np.ndarray | float]
# Takes the true map, the generator and `with_map`, which is false for the null twin.
Simulator = Callable[[TrueMap, np.random.Generator, bool], list[Visit]]

_POINTS_PER_REPEATED_VISIT = 300
_MAX_ECLIPSE_NUMBER = 60


@dataclass(frozen=True)
class Case:
    """A kind of light curve. Its trials rotate through `planet_indices`."""

    planet_indices: tuple[int, ...]
    stream_index: int  # with the planet's index and the seed, selects the random stream
    simulate_visits: Simulator
    has_wrong_orbit: bool = False
    has_transient: bool = False
    has_varying_visits: bool = False


@dataclass(frozen=True)
class SimulatedStudy:
    """One trial's catalogue orbit, true map and visits."""

    orbit: dict[str, float]
    true_map: TrueMap
    visits: list[Visit]


def _simulate_systematics(
    kind: str, true_map: TrueMap, rng: np.random.Generator, with_map: bool
) -> list[Visit]:
    """Simulate one visit of `kind`, which is one of `_SYSTEMATICS_KINDS`."""
    planet = true_map.planet
    orbit = Orbit(**planet.orbit)
    hours = 24 * planet.days_from_eclipse
    white_sigma = 1e-6 * planet.noise
    days = planet.days_from_eclipse - (rng.uniform(-120, 120) / 86400 if kind == "broken" else 0.0)
    signal = true_map.compute_flux(days, with_map)
    instrument = np.ones(len(days))
    noise = rng.normal(0, white_sigma, len(days))
    error = white_sigma
    if kind == "drifting":
        instrument += truths.draw_ramp(hours, rng, (5, 60)) + truths.draw_slope(hours, rng)
        noise += truths.draw_red_noise(hours, rng, white_sigma) + truths.draw_cosmic_rays(
            hours, rng, white_sigma
        )
    if kind == "broken":
        instrument += (
            truths.draw_ramp(hours, rng, (3, 12))
            + truths.draw_ramp(hours, rng, (30, 90))
            + truths.draw_jump(hours, rng)
        )
        error *= 2 ** rng.uniform(-1, 1)
    if kind == "misjudged":
        signal += truths.draw_stellar_variation(2 * np.pi * days / orbit.period, rng, orbit.a_rs)
    flux = (1 + signal) * instrument + noise
    return [{"time": planet.days_from_eclipse + orbit.epoch, "flux": flux, "error": error}]


def _build_visit(
    true_map: TrueMap, rng: np.random.Generator, days: np.ndarray, flux: np.ndarray, eclipse_number: int = 0
) -> Visit:
    """Return `flux` with the planet's white noise, at `days` from the eclipse `eclipse_number`."""
    orbit = Orbit(**true_map.planet.orbit)
    white_sigma = 1e-6 * true_map.planet.noise
    return {
        "time": days + orbit.epoch + eclipse_number * orbit.period,
        "flux": flux + rng.normal(0, white_sigma, len(days)),
        "error": white_sigma,
    }


def _simulate_stellar_signal(
    kind: str, true_map: TrueMap, rng: np.random.Generator, with_map: bool
) -> list[Visit]:
    """Simulate one visit with the additive signal `kind`."""
    planet = true_map.planet
    orbit = Orbit(**planet.orbit)
    days = planet.days_from_eclipse
    white_sigma = 1e-6 * planet.noise
    draw_signal = {
        "flare": partial(stars.draw_flare, white_sigma=white_sigma, orbit=orbit),
        "eclipse": partial(stars.draw_second_eclipse, depth=1e-6 * planet.depth, orbit=orbit),
        "granulation": partial(stars.draw_granulation, white_sigma=white_sigma, minutes=(1, 10)),
        "slow": partial(stars.draw_granulation, white_sigma=white_sigma, minutes=(10, 50)),
        "pulsations": partial(stars.draw_pulsations, white_sigma=white_sigma),
    }[kind]
    flux = 1 + true_map.compute_flux(days, with_map) + draw_signal(24 * days, rng)
    return [_build_visit(true_map, rng, days, flux)]


def _draw_eclipse_numbers(visit_count: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(_MAX_ECLIPSE_NUMBER, visit_count, replace=False))


def _simulate_varying_visits(
    quantity: str, true_map: TrueMap, rng: np.random.Generator, with_map: bool
) -> list[Visit]:
    """Simulate 3 to 5 visits that differ in `quantity`, "depth" or "time". The null twin's do not differ."""
    eclipse_numbers = _draw_eclipse_numbers(rng.integers(3, 6), rng)
    scales = np.ones(len(eclipse_numbers))
    delays = np.zeros(len(eclipse_numbers))
    if with_map and quantity == "depth":
        scales = stars.draw_flux_scales(len(eclipse_numbers), rng)
    if with_map and quantity == "time":
        delays = stars.draw_eclipse_delays(eclipse_numbers, rng)
    visits = []
    for eclipse_number, scale, delay in zip(eclipse_numbers, scales, delays, strict=True):
        hours = np.linspace(*true_map.planet.hours, _POINTS_PER_REPEATED_VISIT) + rng.uniform(-0.4, 0.4)
        flux = 1 + scale * true_map.compute_flux(hours / 24 - delay, with_map)
        visits.append(_build_visit(true_map, rng, hours / 24, flux, eclipse_number))
    return visits


def _simulate_telescope(
    draw_visit: Callable[[np.random.Generator], telescopes.TelescopeVisit],
    max_visit_count: int,
    true_map: TrueMap,
    rng: np.random.Generator,
    with_map: bool,
) -> list[Visit]:
    """Simulate 1 to `max_visit_count` visits with the times and systematics of `draw_visit`."""
    visits = []
    for eclipse_number in _draw_eclipse_numbers(rng.integers(1, max_visit_count + 1), rng):
        telescope = draw_visit(rng)
        days = telescope.days_from_eclipse
        flux = (1 + true_map.compute_flux(days, with_map, np.diff(days).min())) * telescope.response
        visits.append(_build_visit(true_map, rng, days, flux, eclipse_number) | telescope.columns)
    return visits


_SYSTEMATICS_KINDS = (
    "clean",  # white noise, on the catalogue's orbit
    "drifting",  # a ramp, a slope, red noise and cosmic rays
    "broken",  # two ramps, a jump, errors wrong by up to 2, and an epoch wrong by up to 2 minutes
    "misjudged",  # white noise, a star that varies with the orbit, and a wrong a_rs, inc and rp_rs
)
_ECLIPSES = (0, 1)  # the indices in PLANETS of those without a phase curve
CASES = {
    f"{planet_name}-{kind}": Case(
        (planet_index,),
        stream_index,
        partial(_simulate_systematics, kind),
        has_wrong_orbit=kind == "misjudged",
    )
    for planet_index, planet_name in enumerate(("short", "deep", "phase"))
    for stream_index, kind in enumerate(_SYSTEMATICS_KINDS)
} | {
    "flares": Case(_ECLIPSES, 4, partial(_simulate_stellar_signal, "flare"), has_transient=True),
    "second-eclipse": Case(_ECLIPSES, 5, partial(_simulate_stellar_signal, "eclipse"), has_transient=True),
    "granulation": Case(_ECLIPSES, 6, partial(_simulate_stellar_signal, "granulation")),
    "slow-granulation": Case(_ECLIPSES, 12, partial(_simulate_stellar_signal, "slow")),
    "pulsations": Case(_ECLIPSES, 7, partial(_simulate_stellar_signal, "pulsations")),
    "variable-depth": Case(_ECLIPSES, 8, partial(_simulate_varying_visits, "depth"), has_varying_visits=True),
    "variable-time": Case(_ECLIPSES, 9, partial(_simulate_varying_visits, "time"), has_varying_visits=True),
    "hst": Case(_ECLIPSES, 10, partial(_simulate_telescope, telescopes.draw_hst_visit, 2)),
    "cheops": Case(_ECLIPSES, 11, partial(_simulate_telescope, telescopes.draw_cheops_visit, 1)),
}


def simulate_study(case_name: str, seed: int, with_map: bool = True) -> SimulatedStudy:
    """Simulate the trial `seed` of `case_name`, or unless `with_map` its null twin."""
    case = CASES[case_name]
    # The planet changes after each cycle of the map types, so that the two are independent.
    planet_index = case.planet_indices[seed // len(truths.MAP_GENERATORS) % len(case.planet_indices)]
    planet = PLANETS[planet_index]
    rng = np.random.default_rng([planet_index, case.stream_index, seed])
    catalogue = planet.orbit
    if case.has_wrong_orbit:
        planet = replace(planet, orbit=truths.draw_perturbed_orbit(catalogue, rng))
    true_map = draw_true_map(planet, rng, seed)
    visits = case.simulate_visits(true_map, rng, True)
    if not with_map:
        # The twin continues the same random stream, so its noise and systematics are independent.
        visits = case.simulate_visits(true_map, rng, False)
    return SimulatedStudy(catalogue, true_map, visits)
