"""Brightness temperature: the black body that reproduces the photon-weighted planet-to-star flux."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

TEMPERATURES = np.geomspace(30, 1e5, 600)  # kelvin
_PLANCK_1 = 1.191042972e8  # 2hc², in W µm⁴ m⁻² sr⁻¹
_PLANCK_2 = 14387.768775  # hc/k, in µm K


@dataclass(frozen=True)
class TemperatureScale:
    """A lookup table between the planet-to-star flux in one band and the brightness temperature."""

    log_flux: np.ndarray  # of a uniform planet over its star, at each of TEMPERATURES
    star: str  # description of the stellar model
    rp_rs: float  # the study's value, assumed by `log_flux`
    a_rs: float  # the study's value, assumed by `unit_reflection`
    star_sigma: float = 0.0  # of the log of the star's flux in the band
    unit_reflection: float = 0.0  # the planet-to-star flux at eclipse for a geometric albedo of 1
    albedo: float = 0.0  # the study's geometric albedo
    albedo_width: float = 0.0  # of the half-normal prior on an unstated albedo

    def draw_star_factors(self, count: int) -> np.ndarray:
        """Return `count` draws of the ratio of the star's true flux to the flux assumed by `log_flux`."""
        return np.exp(self.star_sigma * draw_stratified_normals(count, "star"))

    def draw_reflected_flux(self, count: int) -> np.ndarray:
        """Return `count` draws of the reflected planet-to-star flux at eclipse."""
        albedo = self.albedo + self.albedo_width * np.abs(draw_stratified_normals(count, "albedo"))
        return self.unit_reflection * albedo

    def to_temperature(self, flux: np.ndarray) -> np.ndarray:
        """Convert a thermal planet-to-star `flux` (π × intensity on a map) to kelvin; NaN if out of range."""
        with np.errstate(divide="ignore", invalid="ignore"):
            # log(flux) is nearly linear in 1/T.
            return 1 / np.interp(np.log(flux), self.log_flux, 1 / TEMPERATURES, left=np.nan, right=np.nan)

    def to_flux(self, temperature: np.ndarray) -> np.ndarray:
        """Return the planet-to-star flux of a uniform planet at `temperature`, in kelvin."""
        inverse_temperature = 1 / np.maximum(temperature, TEMPERATURES[0])
        return np.exp(np.interp(-inverse_temperature, -1 / TEMPERATURES, self.log_flux))


def compute_planck_intensity(wavelength: np.ndarray, temperature: np.ndarray | float) -> np.ndarray:
    """Return the intensity in W m⁻² sr⁻¹ µm⁻¹ at `wavelength` (microns) and `temperature` (kelvin)."""
    return _PLANCK_1 / wavelength**5 / np.expm1(np.minimum(_PLANCK_2 / (wavelength * temperature), 690))


def compute_band_weights(
    wavelength: np.ndarray, throughput: np.ndarray, star_intensity: np.ndarray
) -> np.ndarray:
    """Return the weights (sample,) that integrate an intensity to its photon count relative to the star's.

    `throughput` (per photon) and `star_intensity` (W m⁻² sr⁻¹ µm⁻¹) are sampled at `wavelength` (microns),
    finely enough for the trapezium rule.
    """
    widths = np.diff(wavelength, prepend=wavelength[0]) + np.diff(wavelength, append=wavelength[-1])
    photons = (widths if widths.any() else 1.0) * throughput * wavelength
    return photons / (star_intensity @ photons)


def tabulate_log_flux(wavelength: np.ndarray, weights: np.ndarray, rp_rs: float) -> np.ndarray:
    """Return `TemperatureScale.log_flux` for the band `weights` at `wavelength` and the radius `rp_rs`."""
    planet = np.array(
        [
            compute_planck_intensity(wavelength, chunk[:, None]) @ weights
            for chunk in np.split(TEMPERATURES, 20)
        ]
    )
    return np.log(rp_rs**2 * planet.ravel())


@lru_cache(maxsize=16)
def draw_stratified_normals(count: int, stream: str) -> np.ndarray:
    """Return `count` evenly spaced standard-normal quantiles, in a random order seeded only by `stream`.

    Every model and channel thus gets the same star and albedo in a given draw.
    """
    values = [NormalDist().inv_cdf((index + 0.5) / count) for index in range(count)]
    return np.random.default_rng(list(stream.encode())).permutation(values)
