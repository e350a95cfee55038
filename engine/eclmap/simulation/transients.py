"""Simulated flares, dips and runs of stray points. Each starts `hours` after mid-eclipse."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eclmap.models.parameter import MINUTES_PER_DAY, PPM

# The flare template of Davenport et al. (2014), in units of the FWHM from the peak.
_RISE_POLYNOMIAL = np.polynomial.Polynomial([1, 1.941, -0.175, -2.246, -1.125])
_DECAY_TERMS = ((0.6890, 1.600), (0.3030, 0.2783))  # (weight, rate)
_INGRESS_FRACTION = 0.15  # of a dip's duration
_SUBEXPOSURE_COUNT = 15


@dataclass(frozen=True)
class _Pulse:
    """A continuous transient of the height `amplitude` in ppm."""

    DURATION_UNIT: ClassVar = "min"

    hours: float
    amplitude: float
    duration: float

    def evaluate_shape(self, scaled_time: np.ndarray) -> np.ndarray:
        """Return the flux over `amplitude`, at `scaled_time` durations after the start."""
        raise NotImplementedError

    def compute_flux(self, days_from_eclipse: np.ndarray, exposure_days: float) -> np.ndarray:
        """Return the added flux at `days_from_eclipse` (time,), averaged over `exposure_days`."""
        offsets = exposure_days * ((np.arange(_SUBEXPOSURE_COUNT) + 0.5) / _SUBEXPOSURE_COUNT - 0.5)
        elapsed_days = days_from_eclipse - self.hours / 24
        total = np.zeros(len(elapsed_days))
        for offset in offsets:
            total += self.evaluate_shape((elapsed_days + offset) * MINUTES_PER_DAY / self.duration)
        return PPM * self.amplitude * total / _SUBEXPOSURE_COUNT


class Flare(_Pulse):
    """A rise over one `duration`, which is about the FWHM, and a decay on two time scales."""

    NAME: ClassVar = "flare"

    def evaluate_shape(self, scaled_time: np.ndarray) -> np.ndarray:
        from_peak = scaled_time - 1
        rise = _RISE_POLYNOMIAL(from_peak.clip(-1, 0)).clip(0) * (scaled_time > 0)
        decay = sum(weight * np.exp(-rate * from_peak.clip(0)) for weight, rate in _DECAY_TERMS)
        return np.where(from_peak <= 0, rise, decay)


class Dip(_Pulse):
    """A trapezoid `amplitude` deep, which lasts `duration` from its first contact to its last."""

    NAME: ClassVar = "dip"

    def evaluate_shape(self, scaled_time: np.ndarray) -> np.ndarray:
        return np.asarray(-(np.minimum(scaled_time, 1 - scaled_time) / _INGRESS_FRACTION).clip(0, 1))


@dataclass(frozen=True)
class StrayPoints:
    """An offset of `amplitude` ppm in `duration` consecutive points."""

    NAME: ClassVar = "stray"
    DURATION_UNIT: ClassVar = "points"

    hours: float
    amplitude: float
    duration: int

    def compute_flux(self, days_from_eclipse: np.ndarray, exposure_days: float) -> np.ndarray:
        """Return the added flux at the ascending `days_from_eclipse` (time,), for any `exposure_days`."""
        flux = np.zeros(len(days_from_eclipse))
        start = np.searchsorted(days_from_eclipse, self.hours / 24)
        flux[start : start + self.duration] = PPM * self.amplitude
        return flux


Transient = Flare | Dip | StrayPoints
