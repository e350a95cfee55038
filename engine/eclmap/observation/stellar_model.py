"""A model atmosphere's spectrum at any effective temperature, from the table in stellar_ratios.csv."""

from functools import cache
from pathlib import Path

import numpy as np

from eclmap.maps.temperature import compute_planck_intensity

# The model's relative error in a band's flux, against teff. The table is an average over gravity and
# metallicity, is worst for M dwarfs, is extrapolated above 7000 K, and ends at 1200 and 12,000 K.
_ERROR_TEFFS = (1200, 2500, 4000, 7000, 8000, 12000, 20000)
_RELATIVE_ERRORS = (0.2, 0.08, 0.02, 0.02, 0.05, 0.05, 0.25)
_FEATURE_ERROR = 0.2  # of the log of the band's ratio to a black body: deep features depend on metallicity


def compute_intensity(wavelength: np.ndarray, temperature: float) -> np.ndarray:
    """Return the disc-averaged intensity (W m⁻² sr⁻¹ µm⁻¹) at `wavelength` (µm) for teff `temperature`."""
    teffs, wavelengths, log_ratios = _load_table()
    row_index = np.interp(temperature, teffs, np.arange(len(teffs)))
    row_weights = (1 - np.abs(np.arange(len(teffs)) - row_index)).clip(0)
    log_ratio = np.interp(wavelength, wavelengths, log_ratios @ row_weights)
    return compute_planck_intensity(wavelength, temperature) * np.exp(log_ratio)


def compute_model_sigma(teff: float, band_ratio: float) -> float:
    """Return the σ of the model's log flux at `teff`, in a band with `band_ratio` times a black body's."""
    base_error = np.interp(teff, _ERROR_TEFFS, _RELATIVE_ERRORS)
    return float(np.hypot(base_error, _FEATURE_ERROR * np.log(band_ratio)))


@cache
def _load_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the temperatures (teff,), the wavelengths (wavelength,) and log ratios (wavelength, teff)."""
    table = np.loadtxt(Path(__file__).with_name("stellar_ratios.csv"), delimiter=",", encoding="utf-8")
    return table[0, 1:], table[1:, 0], np.log(table[1:, 1:])
