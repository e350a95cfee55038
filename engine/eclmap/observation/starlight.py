"""The stellar flux in a channel's band, which sets the brightness temperature scale."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from eclmap.errors import InputError
from eclmap.maps.reflection import compute_albedo_width, compute_unit_reflection
from eclmap.maps.temperature import (
    TemperatureScale,
    compute_band_weights,
    compute_planck_intensity,
    tabulate_log_flux,
)
from eclmap.observation.bands import read_spectral_curve
from eclmap.observation.observation import Band
from eclmap.observation.stellar_model import compute_intensity, compute_model_sigma
from eclmap.study.schema import Star, Study

TYPICAL_TEFF_ERROR = 0.02  # relative: catalogues and their methods disagree by about this much
_LOG_TEFF_STEP = 0.03  # in log teff, for the slope of the star's flux
_SPECTRUM_FORMAT = "two columns: microns, and the flux at the star's surface in W m⁻² µm⁻¹"
_BAND_SAMPLE_COUNT = 200
_MIN_MEMBER_SAMPLES = 3  # in each channel of a bin
_TRIAL_TEFFS = np.geomspace(2000, 12000, 200)  # kelvin
_LEVEL_BIN_COUNT = 1000  # under 2% wide even for a model that runs from X-rays to radio
_MAX_LEVEL_RATIO = 2.5  # the nearest wrong units differ by factors of π and 10
_BAND_TEMPERATURE_TOLERANCE = 0.3  # relative effect of absorption on a band's brightness temperature


def build_temperature_scale(study: Study, band: Band | None) -> TemperatureScale | None:
    """Return the conversion of planet-to-star flux to kelvin in `band`, or None without a band and a star."""
    star = study.star
    orbit = study.orbit
    if band is None or not (star.teff or star.spectrum):
        return None
    model = compute_planck_intensity if star.model == "blackbody" else compute_intensity
    teff = star.teff or 0.0
    knots = np.empty(0)
    intensity: Callable[[np.ndarray], Any] = partial(model, temperature=teff)
    if star.spectrum:
        knots, flux = _read_covering_spectrum(star.spectrum, band)
        intensity = partial(np.interp, xp=knots, fp=flux / np.pi)
        teff = _fit_black_body(star.spectrum, star.spectrum.stat().st_mtime_ns, star.teff)[0]
    wavelength, weights = _sample_band(band, intensity, knots)

    teff_sigma = TYPICAL_TEFF_ERROR * teff if star.teff_sigma is None else star.teff_sigma
    hotter, cooler = (
        weights @ model(wavelength, teff * math.exp(step)) for step in (_LOG_TEFF_STEP, -_LOG_TEFF_STEP)
    )
    star_sigma = math.log(hotter / cooler) / (2 * _LOG_TEFF_STEP) * teff_sigma / teff
    if star.model == "atmosphere" and not star.spectrum:
        band_ratio = 1 / (weights @ compute_planck_intensity(wavelength, teff))
        star_sigma = math.hypot(star_sigma, compute_model_sigma(teff, band_ratio))
    albedo_width = float((weights * intensity(wavelength)) @ compute_albedo_width(wavelength))
    scale = TemperatureScale(
        log_flux=tabulate_log_flux(wavelength, weights, orbit.rp_rs),
        star=_describe_star(star, teff, teff_sigma, star_sigma),
        rp_rs=orbit.rp_rs,
        a_rs=orbit.a_rs,
        star_sigma=star_sigma,
        unit_reflection=compute_unit_reflection(orbit),
        albedo=study.planet.albedo or 0.0,
        albedo_width=albedo_width if study.planet.albedo is None else 0.0,
    )
    if star.spectrum:
        # A planet as bright per area as its star has the star's brightness temperature.
        _validate_spectrum_unit(
            star.spectrum, star.teff, float(scale.to_temperature(np.array(orbit.rp_rs**2)))
        )
    return scale


def _describe_star(star: Star, teff: float, teff_sigma: float, star_sigma: float) -> str:
    if star.spectrum:
        source = f"the spectrum {star.spectrum.name}"
    else:
        kind = "a black body" if star.model == "blackbody" else "a BT-Settl model atmosphere"
        source = f"{kind} at {teff:g}" + (f" ± {teff_sigma:.0f} K" if teff_sigma else " K")
    return f"{source}, whose flux in the band is " + (
        f"uncertain by {star_sigma:.1%}" if star_sigma else "exact"
    )


def _read_covering_spectrum(path: Path, band: Band) -> tuple[np.ndarray, np.ndarray]:
    """Return the wavelengths and surface flux in `path`. Raise InputError unless they cover `band`."""
    wavelength, flux = _read_spectrum(path, path.stat().st_mtime_ns)
    transmitted = band.wavelength[band.throughput > 0]
    if wavelength[0] > transmitted[0] or wavelength[-1] < transmitted[-1]:
        raise InputError(
            f"{path} runs from {wavelength[0]:g} to {wavelength[-1]:g}, which does not cover the band, "
            f"{transmitted[0]:g} to {transmitted[-1]:g} µm. It needs {_SPECTRUM_FORMAT}."
        )
    return wavelength, flux


def _sample_band(
    band: Band, intensity: Callable[[np.ndarray], np.ndarray], knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return wavelengths across `band`, including the `knots` in it, and their weights for `intensity`."""
    # A bin's channels are weighted by their flux in the file, which is not stellar if each was normalized.
    members = band.members or ((band, 1.0),)
    sample_count = max(_MIN_MEMBER_SAMPLES, _BAND_SAMPLE_COUNT // len(members))
    samples = []
    for member, fraction in members:
        first, last = member.wavelength[[0, -1]]
        wavelength = np.union1d(member.wavelength, np.linspace(first, last, sample_count))
        wavelength = np.union1d(wavelength, knots[slice(*np.searchsorted(knots, [first, last]))])
        throughput = np.interp(wavelength, member.wavelength, member.throughput)
        samples.append(
            [wavelength, fraction * compute_band_weights(wavelength, throughput, intensity(wavelength))]
        )
    wavelength, weights = np.hstack(samples)
    return wavelength, weights


def _validate_spectrum_unit(path: Path, teff: float | None, band_temperature: float) -> None:
    """Raise InputError unless the spectrum in `path` has the level of a star at `teff`.

    Without `teff`, use its colour temperature. `band_temperature` is its brightness temperature in the
    channel's band, in kelvin.
    """
    temperature, level = _fit_black_body(path, path.stat().st_mtime_ns, teff)
    if (
        1 / _MAX_LEVEL_RATIO < level < _MAX_LEVEL_RATIO
        and abs(band_temperature / temperature - 1) < _BAND_TEMPERATURE_TOLERANCE
    ):
        return
    if teff:
        source = "star.teff"
        remedy = "If it is right, check star.teff, or give a wider range of wavelengths."
    else:
        source = "which its shape suggests"
        remedy = "If it is right, give star.teff to check it against."
    raise InputError(
        f"{path} holds {level:.2g} times the light of a black body at {temperature:.0f} K ({source}), "
        f"and has a brightness temperature of {band_temperature:.0f} K in the band, so its unit is probably "
        f"another. It needs {_SPECTRUM_FORMAT}; erg s⁻¹ cm⁻² Å⁻¹ must be multiplied by 10, and an "
        f"intensity by π. {remedy}"
    )


@lru_cache(maxsize=1)
def _fit_black_body(path: Path, mtime_ns: int, teff: float | None) -> tuple[float, float]:
    """Return the star's temperature, and the ratio of the flux in `path` to a black body's at it.

    Without `teff`, use the black body with the same flux-weighted mean log wavelength, which is independent
    of the unit. `mtime_ns` is only a cache key.
    """
    wavelength, flux = _read_spectrum(path, mtime_ns)
    edges = np.geomspace(wavelength[wavelength > 0][0], wavelength[-1], _LEVEL_BIN_COUNT + 1)
    cumulative_flux = np.r_[0, np.cumsum(np.diff(wavelength) * (flux[1:] + flux[:-1]) / 2)]
    bin_flux = np.diff(np.interp(edges, wavelength, cumulative_flux))
    centres = np.sqrt(edges[1:] * edges[:-1])
    temperatures = np.array([teff]) if teff else _TRIAL_TEFFS
    black_bodies = np.pi * compute_planck_intensity(centres, temperatures[:, None]) * np.diff(edges)
    mean_log_wavelengths = black_bodies @ np.log(centres) / black_bodies.sum(axis=1)
    best = np.argmin(np.abs(mean_log_wavelengths - bin_flux @ np.log(centres) / bin_flux.sum()))
    return float(temperatures[best]), float(bin_flux.sum() / black_bodies[best].sum())


@lru_cache(maxsize=1)
def _read_spectrum(path: Path, mtime_ns: int) -> tuple[np.ndarray, np.ndarray]:
    """Read `path` once for all channels. `mtime_ns` is only a cache key."""
    return read_spectral_curve(path)
