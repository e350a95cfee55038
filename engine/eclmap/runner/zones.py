"""Computation of a run's zones from its stored smooth maps."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from eclmap.fitting.posterior import Posterior
from eclmap.maps.reflection import compute_lambert_harmonics
from eclmap.maps.summary import compute_quantiles
from eclmap.maps.temperature import TemperatureScale, draw_stratified_normals
from eclmap.maps.zones import ChannelDraws, compute_zone_weights, find_zones, get_zone_cells
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.parameter import Role
from eclmap.results.quantities import DAYSIDE_TEMPERATURE, DEPTH
from eclmap.results.statements import has_upper_limit, is_undetected
from eclmap.store import restore
from eclmap.store.selection import Selection
from eclmap.store.store import Store
from eclmap.store.writer import StoreWriter

_DRAW_COUNT = 4000


def extract_channel_draws(posterior: Posterior, depth_low: float, depth_high: float) -> ChannelDraws:
    """Return the input of `find_zones` for the smooth map's `posterior` and its depth interval."""
    draws = posterior.draws
    relative_width = (depth_high - depth_low) / max(abs(depth_high), abs(depth_low))
    return ChannelDraws(
        posterior.get_planet_parameters(draws), draws[:, posterior.get_indices(Role.ORBIT)], relative_width
    )


def _load_channel_draws(
    store: Store, selection: Selection, depths: dict[int, tuple[float, float]], channel: int
) -> ChannelDraws:
    (posterior,) = restore.load_posteriors(store, replace(selection, channel=channel), SMOOTH.name)
    return extract_channel_draws(posterior, *depths[channel])


def compute_zone_temperatures(
    scale: TemperatureScale, brightness: np.ndarray, lambert: np.ndarray, rp_rs: np.ndarray
) -> np.ndarray:
    """Return the median, low and high in kelvin (zone, 3), from those of `brightness` (zone, 3) and `rp_rs`.

    `lambert` (zone,) is each zone's reflected brightness over the whole planet's reflected flux.
    """
    total = _draw_split_normal(brightness, "zone") * (scale.rp_rs / _draw_split_normal(rp_rs, "radius")) ** 2
    thermal = total - lambert[:, None] * scale.draw_reflected_flux(_DRAW_COUNT)
    return scale.to_temperature(compute_quantiles(thermal * scale.draw_star_factors(_DRAW_COUNT))[:, :3])


def _draw_split_normal(interval: np.ndarray, stream: str) -> np.ndarray:
    """Return split-normal draws (…, draw) with the median, low and high of `interval` (…, 3)."""
    median, low, high = np.moveaxis(interval, -1, 0)[..., None]
    normals = draw_stratified_normals(_DRAW_COUNT, stream)
    return median + normals * np.where(normals < 0, median - low, high - median)


def update_zones(
    store: Store,
    selection: Selection,
    writer: StoreWriter,
    pilot_count: int,
    map_function: Callable[..., Iterable[Any]],
) -> None:
    """Replace the zones of the selected run, excluding channels that fail the goodness check.

    `pilot_count` is the number of channels with a pilot. `map_function` is an executor's `map`.
    """
    assert selection.zones is not None
    mapped_channels = store.read_table(selection, "_mapped_channels", order=("wavelength", "channel"))
    depths = {row["channel"]: (row["low"], row["high"]) for row in mapped_channels.to_rows()}
    channels = list(depths)
    settings = {"asked": selection.zones, "pilots": pilot_count}
    summary = store.read_table(
        selection, "summary", model=SMOOTH.name, quantity=(DEPTH.name, DAYSIDE_TEMPERATURE.name)
    )
    summaries = {channel: list(rows) for channel, rows in groupby(summary.to_rows(), itemgetter("channel"))}
    if len(channels) < 2 or all(is_undetected(summaries[channel]) for channel in channels):
        writer.replace_zones(selection.run, settings, [], [])
        return

    load_draws = partial(_load_channel_draws, store, selection, depths)
    zoning = find_zones(load_draws, channels, selection.zones, map_function)
    lon, lat, harmonics = get_zone_cells()
    scales = restore.load_temperature_scales(store, selection)
    radii = {row["channel"]: row for row in store.read_table(selection, "orbit", name="rp_rs").to_rows()}
    lambert = compute_zone_weights(zoning.zone) @ harmonics @ compute_lambert_harmonics()
    spectra = []
    for channel, brightness in zip(channels, zoning.spectra[..., :3], strict=True):
        temperatures = np.full_like(brightness, np.nan)
        if channel in scales:
            radius = np.array([radii[channel][name] for name in ("median", "low", "high")])
            temperatures = compute_zone_temperatures(scales[channel], brightness, lambert, radius)
            if has_upper_limit(summaries[channel], DAYSIDE_TEMPERATURE):
                # A central value would only be that of the albedo's prior, or of noise.
                temperatures[:, 0] = np.nan
        columns = {"channel": channel, "zone": np.arange(len(brightness))}
        for name, values in (("brightness", 1e6 * brightness), ("temperature", temperatures)):
            columns |= dict(zip((name, f"{name}_low", f"{name}_high"), values.T, strict=True))
        spectra.append(columns)
    cells = {"lon": lon, "lat": lat, "zone": zoning.zone, "agreement": zoning.agreement}
    p_values = {"brightness_p": zoning.brightness_p, "shape_p": zoning.shape_p}
    writer.replace_zones(selection.run, settings | p_values, [cells], spectra)
