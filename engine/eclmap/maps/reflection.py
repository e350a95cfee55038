"""Starlight that the planet reflects: the prior on its albedo, and its pattern on the map."""

from functools import cache

import numpy as np

from eclmap.geometry import MAX_LMAX
from eclmap.geometry.design import compute_phase_curves
from eclmap.geometry.orbit import Orbit

# An unstated geometric albedo is half-normal. Clouds reach 0.35 in the optical, as on Kepler-7b; in the
# infrared, molecules absorb and small particles scatter little.
_PRIOR_WAVELENGTHS = (1.0, 1.5, 4.0)  # microns
_PRIOR_WIDTHS = (0.25, 0.1, 0.02)


def compute_albedo_width(wavelength: np.ndarray) -> np.ndarray:
    """Return the scale of the half-normal prior on the geometric albedo at `wavelength`, in microns."""
    return np.exp(np.interp(np.log(wavelength), np.log(_PRIOR_WAVELENGTHS), np.log(_PRIOR_WIDTHS)))


def compute_unit_reflection(orbit: Orbit) -> float:
    """Return the planet-to-star flux for a geometric albedo of 1: (Rp/r)² at mid-eclipse of `orbit`."""
    distance = orbit.a_rs * (1 - orbit.ecc**2) / (1 - orbit.ecc * np.sin(np.radians(orbit.omega)))
    return float((orbit.rp_rs / distance) ** 2)


@cache
def compute_lambert_harmonics() -> np.ndarray:
    """Return the coefficients (harmonic,) of a Lambert sphere whose flux at full phase is 1.

    Its intensity is 3/(2π) max(cos θ, 0). A harmonic's flux from over the substellar point is its integral
    against max(cos θ, 0), and its squared norm is 4/π.
    """
    return 3 / 8 * compute_phase_curves(np.zeros(1), 0.0, MAX_LMAX)[0]
