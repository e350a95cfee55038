"""A fit's brightness temperatures, which need only its draws and so can be recomputed for another star."""

from dataclasses import dataclass, replace

import numpy as np

from eclmap.fitting.posterior import Posterior
from eclmap.maps.limits import compute_upper_limit, is_detected
from eclmap.maps.reflection import compute_lambert_harmonics
from eclmap.maps.summary import QUANTILES, Estimate, compute_quantiles, summarize_draws
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel


@dataclass(frozen=True)
class MapPosterior:
    """A map's posterior, factorized as `draws @ maps` since most models have few parameters."""

    maps: np.ndarray  # (parameter, harmonic)
    best_fit: np.ndarray  # (parameter,)
    draws: np.ndarray  # (draw, parameter)

    def get_harmonic_draws(self) -> np.ndarray:
        """Return the draws of the harmonics' coefficients, shaped (draw, harmonic)."""
        return self.draws @ self.maps

    def get_best_harmonics(self) -> np.ndarray:
        """Return the harmonics' coefficients (harmonic,) of the best fit."""
        return self.best_fit @ self.maps


def build_map_posterior(posterior: Posterior, scale: TemperatureScale | None) -> MapPosterior:
    """Return the map of the total light, or with `scale` that of the thermal part, for `to_temperature`."""
    draws = posterior.draws
    if scale is None:
        return MapPosterior(
            posterior.maps,
            posterior.get_planet_parameters(posterior.best_fit),
            posterior.get_planet_parameters(draws),
        )
    lambert = compute_lambert_harmonics()
    maps = np.pad(posterior.maps, ((0, 0), (0, len(lambert) - posterior.maps.shape[1])))
    planet, reflected = split_planet_flux(posterior, draws, scale)
    best_fit = posterior.get_planet_parameters(posterior.best_fit) * _compute_area_factor(
        posterior, posterior.best_fit, scale
    )
    return MapPosterior(
        np.vstack([maps, lambert]),
        np.append(best_fit, -np.median(reflected)),
        np.column_stack([planet, -reflected]),
    )


def split_planet_flux(
    posterior: Posterior, draws: np.ndarray, scale: TemperatureScale
) -> tuple[np.ndarray, np.ndarray]:
    """Return the planet's parameters (draw, parameter), and the reflected part (draw,) of their depth.

    Both are for the radius and the star of `scale`'s table, so they include the errors of those.
    """
    star_factor = scale.draw_star_factors(len(draws))
    planet = (
        posterior.get_planet_parameters(draws)
        * (star_factor * _compute_area_factor(posterior, draws, scale))[:, None]
    )
    a_rs = scale.a_rs + posterior.get_orbit_change(draws, "a_rs")
    return planet, star_factor * scale.draw_reflected_flux(len(draws)) * (scale.a_rs / a_rs) ** 2


def estimate_temperatures(
    scale: TemperatureScale | None,
    is_nightside_visible: bool,
    basis: Basis,
    model: MapModel,
    posterior: Posterior,
    draws: np.ndarray,
) -> list[Estimate]:
    """Return the dayside's temperature in kelvin, and any visible nightside's, from `posterior`'s `draws`."""
    if scale is None:
        return []
    planet, reflected = split_planet_flux(posterior, draws, scale)
    day_flux, night_flux = (
        model.compute_unocculted_flux(basis, np.array([0.0, np.pi]), posterior.maps) @ planet.T
    )
    estimates = [_estimate_temperature("dayside_temperature", scale, day_flux, reflected)]
    if is_nightside_visible:
        estimates.append(_estimate_temperature("nightside_temperature", scale, night_flux, 0.0))
    return estimates


def _estimate_temperature(
    quantity: str, scale: TemperatureScale, total: np.ndarray, reflected: np.ndarray | float
) -> Estimate:
    """Convert draws of the `total` flux minus its `reflected` part. An undetected flux gives a limit."""
    thermal = total - reflected
    if is_detected(summarize_draws(quantity, thermal)):
        # Temperature rises with flux, so its quantiles are those of the flux, converted.
        return Estimate(quantity, *scale.to_temperature(compute_quantiles(thermal)))
    # An unstated albedo may be 0, and a limit must hold then too.
    flux_limit = compute_upper_limit(total if scale.albedo_width else thermal)
    return replace(
        Estimate(quantity, *[np.nan] * len(QUANTILES)),
        upper_limit=float(scale.to_temperature(np.array(flux_limit))),
    )


def _compute_area_factor(posterior: Posterior, parameters: np.ndarray, scale: TemperatureScale) -> np.ndarray:
    """Return the planet's area in `scale` over that of each of `parameters` (…, parameter)."""
    return (scale.rp_rs / (scale.rp_rs + posterior.get_orbit_change(parameters, "rp_rs"))) ** 2
