"""Simulated systematics of HST, CHEOPS and Spitzer, with their gaps and their housekeeping columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eclmap.models.parameter import MINUTES_PER_DAY, PPM
from eclmap.observation.satellite_orbits import CHEOPS_PERIOD, HST_PERIOD, find_hst_orbits
from eclmap.simulation.true_term import TrueTerm

Series = dict[str, np.ndarray]  # each (time,), by name

_HOOK_MINUTES = 8.0
_CHEOPS_VISIBLE_FRACTION = 0.6
_HEATER_MINUTES = 40.0  # the period of Spitzer's pointing wobble


@dataclass(frozen=True)
class DetectorModel:
    """A telescope's systematics: fixed amplitudes times shapes that are drawn for each visit."""

    # Takes one visit's elapsed days. Returns the shapes, keyed like `amplitudes`, and the columns.
    draw_shapes: Callable[[np.ndarray, np.random.Generator], tuple[Series, Series]]
    amplitudes: dict[str, float]  # ppm, typical of the telescope
    time_scales: tuple[TrueTerm, ...] = ()
    orbit_days: float = np.inf
    visible_fraction: float = 1.0  # of each orbit; the Earth occults the target for the rest

    def compute_visible_mask(self, days: np.ndarray) -> np.ndarray:
        """Return which of `days` (time,) are observed, if an orbit's visibility starts at the first."""
        return np.asarray((days - days[0]) / self.orbit_days % 1 < self.visible_fraction)

    def draw_systematics(
        self, days: np.ndarray, scale: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, Series]:
        """Return the relative change of the flux at one visit's ascending `days`, and the columns."""
        shapes, columns = self.draw_shapes(days - days[0], rng)
        ppm = np.sum([amplitude * shapes[name] for name, amplitude in self.amplitudes.items()], axis=0)
        return PPM * scale * ppm, columns

    def list_true_terms(self, scale: float) -> list[TrueTerm]:
        amplitudes = [TrueTerm(name, scale * ppm, "ppm") for name, ppm in self.amplitudes.items()]
        return [*amplitudes, *self.time_scales]


def _standardize_series(values: np.ndarray) -> np.ndarray:
    """Return `values` with a mean of 0 and an rms of 1, or 0 if they are constant."""
    return np.asarray((values - values.mean()) / (values.std() or 1.0))


def _draw_hst_shapes(days: np.ndarray, rng: np.random.Generator) -> tuple[Series, Series]:
    orbits = find_hst_orbits(days, days, HST_PERIOD)
    scan_direction = (np.arange(len(days)) - np.searchsorted(orbits.index, orbits.index)) % 2
    hook = np.exp(-orbits.days_since_start * MINUTES_PER_DAY / _HOOK_MINUTES)
    shapes = {
        "scan_offset": scan_direction - 0.5,
        "hook": hook,
        "hook_first": hook * (orbits.index == 0),
        "breathing": _standardize_series(np.sin(2 * np.pi * (days / HST_PERIOD + rng.random()))),
    }
    return shapes, {"scan_direction": scan_direction}


def _draw_cheops_shapes(days: np.ndarray, rng: np.random.Generator) -> tuple[Series, Series]:
    orbit_angle = 2 * np.pi * days / CHEOPS_PERIOD
    roll = rng.uniform(0, 2 * np.pi) - orbit_angle
    modulation = np.sum([np.sin(order * roll + rng.uniform(0, 2 * np.pi)) / order for order in (1, 2, 3)], 0)
    # Stray light peaks in the middle of the occultation, and varies as the Earth turns.
    stray_light = np.exp(2 * np.cos(orbit_angle - np.pi * (1 + _CHEOPS_VISIBLE_FRACTION)))
    stray_light *= 1 + 0.3 * np.sin(2 * np.pi * (days + rng.random()))
    background = (1 + stray_light) * rng.normal(1, 0.01, len(days))
    shapes = {"roll": _standardize_series(modulation), "background_trend": _standardize_series(background)}
    return shapes, {"roll_angle": np.degrees(roll) % 360, "background": background}


def _draw_spitzer_shapes(days: np.ndarray, rng: np.random.Generator) -> tuple[Series, Series]:
    wobble = np.sin(2 * np.pi * (days * MINUTES_PER_DAY / _HEATER_MINUTES + rng.random()))
    drift = np.sin(2 * np.pi * (days + rng.random()))
    # Pixels from the peak of the intrapixel gain.
    x = rng.uniform(-0.2, 0.2) + 0.015 * wobble + 0.03 * drift + rng.normal(0, 0.015, len(days))
    y = rng.uniform(-0.2, 0.2) + 0.04 * wobble + 0.08 * drift + rng.normal(0, 0.02, len(days))
    noise_pixels = 4.5 + 2 * (x**2 + y**2) + rng.exponential(0.05, len(days))
    shapes = {
        "pointing": _standardize_series(-(x**2 + 2 * y**2)),
        "psf_width": _standardize_series(-noise_pixels),
    }
    return shapes, {"centroid_x": 15 + x, "centroid_y": 15 + y, "noise_pixels": noise_pixels}


DETECTOR_MODELS = {
    "hst": DetectorModel(
        _draw_hst_shapes,
        {"scan_offset": 2000, "hook": -1000, "hook_first": -1000, "breathing": 50},
        (TrueTerm("hook_time", _HOOK_MINUTES, "min"),),
        orbit_days=HST_PERIOD,
        visible_fraction=0.52,
    ),
    "cheops": DetectorModel(
        _draw_cheops_shapes,
        {"roll": 250, "background_trend": 100},
        orbit_days=CHEOPS_PERIOD,
        visible_fraction=_CHEOPS_VISIBLE_FRACTION,
    ),
    "spitzer": DetectorModel(_draw_spitzer_shapes, {"pointing": 1500, "psf_width": 200}),
}
