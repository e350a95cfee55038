"""Random sampling and systematics of telescopes in low Earth orbit. The models are not eclmap's."""

from dataclasses import dataclass

import numpy as np

from benchmarks.calibration.stars import draw_log_uniform

_HST_PERIOD = 95.7 * 60  # seconds
_CHEOPS_PERIOD = 98.8 * 60


@dataclass(frozen=True)
class TelescopeVisit:
    """A visit's times, its multiplicative systematics, and the auxiliary columns of its file."""

    days_from_eclipse: np.ndarray
    response: np.ndarray
    columns: dict[str, np.ndarray]


@dataclass(frozen=True)
class TrapPopulation:
    """A population of charge traps in WFC3's detector, as in Zhou et al. (2017)."""

    capacity: float  # electrons per pixel
    efficiency: float
    lifetime: float  # seconds

    def compute_flux_loss(
        self, illumination: float, edges: np.ndarray, initial_deficit: float, orbit_count: int, refill: float
    ) -> np.ndarray:
        """Return the fraction (orbit, exposure) of `illumination` (electrons/s) lost to unfilled traps.

        `edges` (exposure + 1,) are seconds from the start of an orbit. `initial_deficit` is the unfilled
        fraction of the equilibrium charge. `refill` is the fraction of the charge released in an Earth
        occultation that is restored before the next exposure.
        """
        rate = self.efficiency * illumination / self.capacity + 1 / self.lifetime
        unfilled = np.exp(-rate * edges)
        released = (1 - refill) * -np.expm1(-(_HST_PERIOD - edges[-1]) / self.lifetime)
        deficits = [initial_deficit]
        for _ in range(orbit_count - 1):
            deficits.append(1 - (1 - deficits[-1] * unfilled[-1]) * (1 - released))
        return np.outer(deficits, -self.efficiency * np.diff(unfilled) / (rate * np.diff(edges)))


_SLOW_TRAPS = TrapPopulation(capacity=1525, efficiency=0.0133, lifetime=1.63e4)
_FAST_TRAPS = TrapPopulation(capacity=162, efficiency=0.0084, lifetime=281)


def _draw_harmonics(angle: np.ndarray, rng: np.random.Generator, amplitudes: np.ndarray) -> np.ndarray:
    """Draw a Fourier series in `angle` (radians), with `amplitudes` from order 1 and random phases."""
    orders = np.arange(1, len(amplitudes) + 1)
    return np.sin(np.outer(angle, orders) + rng.uniform(0, 2 * np.pi, len(orders))) @ amplitudes


def draw_hst_visit(rng: np.random.Generator) -> TelescopeVisit:
    """Draw 5 or 6 orbits of alternating scans, with charge trapping, thermal breathing and a slope."""
    orbit_count = rng.integers(5, 7)
    cadence = rng.uniform(70, 130)
    edges = np.arange(0, 60 * rng.uniform(44, 52), cadence)
    orbit_seconds = np.tile(edges[:-1] + cadence / 2, orbit_count)
    seconds = orbit_seconds + _HST_PERIOD * np.repeat(np.arange(orbit_count), len(edges) - 1)
    # As observers schedule it, one orbit holds mid-eclipse, and two follow it.
    mid_eclipse = (orbit_count - 3 + rng.uniform(0, 0.5)) * _HST_PERIOD
    illumination = rng.uniform(80, 300)
    slow_loss = _SLOW_TRAPS.compute_flux_loss(
        illumination, edges, rng.uniform(0.15, 0.4), orbit_count, refill=rng.uniform(0, 0.5)
    )
    fast_loss = _FAST_TRAPS.compute_flux_loss(
        illumination, edges, rng.uniform(0.1, 0.3), orbit_count, refill=rng.uniform(0.75, 0.95)
    )
    breathing = _draw_harmonics(
        2 * np.pi * orbit_seconds / _HST_PERIOD, rng, draw_log_uniform(rng, 2e-5, 1e-4) * np.array([1, 0.4])
    )
    slope = -rng.uniform(3e-5, 3e-4) * (seconds - seconds.mean()) / 3600
    scan_direction = np.tile(np.arange(len(edges) - 1) % 2, orbit_count)
    scan_offset = rng.choice([-1, 1]) * draw_log_uniform(rng, 5e-4, 8e-3) * (scan_direction - 0.5)
    response = (1 - (slow_loss + fast_loss).ravel()) * (1 + breathing + slope) * (1 + scan_offset)
    return TelescopeVisit((seconds - mid_eclipse) / 86400, response, {"scan_direction": scan_direction})


def draw_cheops_visit(rng: np.random.Generator) -> TelescopeVisit:
    """Draw 5 to 7 orbits of 60 s exposures, with gaps, roll-angle modulation, a glint and stray light."""
    seconds = np.arange(0, rng.uniform(5, 7) * _CHEOPS_PERIOD, 60.0)
    mid_eclipse = rng.uniform(0.4, 0.6) * seconds[-1]
    efficiency = rng.uniform(0.55, 0.85)
    orbit_phase = (seconds / _CHEOPS_PERIOD + rng.random()) % 1
    seconds = seconds[orbit_phase < efficiency]
    orbit_phase = orbit_phase[orbit_phase < efficiency]
    # The field rotates unevenly unless the target is at the pole of the telescope's orbit.
    anomaly = 2 * np.pi * (orbit_phase + rng.random())
    roll = rng.uniform(0, 2 * np.pi) - np.arctan2(rng.uniform(0.4, 1) * np.sin(anomaly), np.cos(anomaly))
    modulation = _draw_harmonics(
        roll, rng, draw_log_uniform(rng, 1e-4, 5e-4) * rng.rayleigh(0.8, 8) / np.arange(1, 9) ** 1.5
    )
    glint_distance = np.degrees(np.angle(np.exp(1j * (roll - rng.choice(roll)))))
    glint = draw_log_uniform(rng, 1e-4, 6e-4) * np.exp(-0.5 * (glint_distance / rng.uniform(8, 25)) ** 2)
    # Stray light rises toward the Earth's limb, and varies from orbit to orbit.
    limb_phases = np.array([orbit_phase, efficiency - orbit_phase])
    stray_light = rng.uniform(0.2, 1, 2) @ np.exp(-limb_phases / rng.uniform(0.02, 0.06))
    stray_light *= 1 + _draw_harmonics(2 * np.pi * seconds / 86400, rng, np.array([0.2, 0.2]))
    leakage = rng.choice([-1, 1]) * draw_log_uniform(rng, 1e-4, 8e-4) * stray_light ** rng.uniform(0.7, 1.3)
    slope = rng.normal(0, 2e-5) * (seconds - seconds.mean()) / 3600
    columns = {
        "roll_angle": np.degrees(roll) % 360,
        "background": 2e5 * (1 + 4 * stray_light) * rng.normal(1, 0.005, len(seconds)),
    }
    return TelescopeVisit((seconds - mid_eclipse) / 86400, 1 + modulation + glint + leakage + slope, columns)
