"""The rows of `summary` for one fit: its map quantities and its parameters."""

from dataclasses import replace

import numpy as np

from eclmap.fitting.posterior import Posterior
from eclmap.fitting.problem import ChannelProblem
from eclmap.fitting.temperatures import estimate_temperatures, split_planet_flux
from eclmap.maps.limits import compute_upper_limit, is_detected
from eclmap.maps.summary import (
    UNDEFINED_PEAKS,
    Estimate,
    compute_fixed_map_peaks,
    compute_quantiles,
    estimate_peaks,
    summarize_draws,
)
from eclmap.models.basis import Basis
from eclmap.models.maps.base import MapModel
from eclmap.models.parameter import Role


def estimate_map_quantities(
    basis: Basis, model: MapModel, maps: np.ndarray, planet: np.ndarray
) -> list[Estimate]:
    """Return the depth and the peaks, from the draws `planet` (draw, parameter) that scale `maps`."""
    depth_draws = 1e6 * planet @ model.compute_unocculted_flux(basis, np.zeros(1), maps)[0]
    depth = summarize_draws("depth", depth_draws)
    if not is_detected(depth):
        depth = replace(depth, upper_limit=compute_upper_limit(depth_draws))
        return [depth, *(UNDEFINED_PEAKS if model.degree else ())]
    if model.has_fixed_shape:
        return [depth, *compute_fixed_map_peaks(maps[0])]
    return [depth, *(estimate_peaks(planet, maps, model.degree) if model.degree else ())]


def estimate_reported_quantities(
    problem: ChannelProblem, basis: Basis, model: MapModel, posterior: Posterior, draws: np.ndarray
) -> list[Estimate]:
    """Return the depth, any temperatures, and the peaks, from the `posterior`'s `draws` (draw, parameter)."""
    depth, *peaks = estimate_map_quantities(
        basis, model, posterior.maps, posterior.get_planet_parameters(draws)
    )
    temperatures = estimate_temperatures(
        problem.temperature_scale, problem.is_nightside_visible, basis, model, posterior, draws
    )
    return [depth, *temperatures, *peaks]


def summarize_posterior(
    problem: ChannelProblem, basis: Basis, model: MapModel, posterior: Posterior
) -> tuple[Estimate, ...]:
    """Return the reported quantities of `posterior`, then its parameters with the planet's first."""
    draws = posterior.draws
    estimates = estimate_reported_quantities(problem, basis, model, posterior, draws)
    if model.assumes_radius and problem.temperature_scale:
        draws[:, posterior.get_indices(Role.PLANET)] = split_planet_flux(
            posterior, draws, problem.temperature_scale
        )[0]
    planet_first = np.argsort([role is not Role.PLANET for role in posterior.roles], kind="stable")
    values = compute_quantiles(draws.T[planet_first]).tolist()
    return (
        *estimates,
        *(
            Estimate(posterior.names[index], *quantiles)
            for index, quantiles in zip(planet_first, values, strict=True)
        ),
    )
