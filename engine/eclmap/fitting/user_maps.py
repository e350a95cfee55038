"""The maps that a study supplies, as harmonics in each channel."""

from collections.abc import Sequence

import numpy as np

from eclmap.errors import InputError
from eclmap.io.map_table import MapTable, read_map_table
from eclmap.maps.reflection import compute_lambert_harmonics
from eclmap.models.maps import is_reserved
from eclmap.models.maps.user_map import UserMap
from eclmap.observation.observation import Band
from eclmap.observation.starlight import build_temperature_scale
from eclmap.study.schema import MapFile, Study

UserMaps = dict[str, list[UserMap]]  # by name, the model in each channel
_MAX_CENTER_OFFSET = 0.25  # of a band's width: a map's wavelengths must come this close to its center


def read_user_maps(study: Study, bands: Sequence[Band | None]) -> UserMaps:
    """Return each [[map]] of `study` in each of `bands`. Raises InputError for one that cannot be scored."""
    for entry in study.maps:
        if is_reserved(entry.name):
            raise InputError(
                f"{study.path}: {entry.name} is a name for eclmap's own models. Give the [[map]] another."
            )
    maps = {}
    for entry in study.maps:
        table = read_map_table(entry.file)
        maps[entry.name] = [
            UserMap(entry.name, coefficients, table.is_temperature)
            for coefficients in compute_band_coefficients(study, entry, table, bands)
        ]
    return maps


def compute_band_coefficients(
    study: Study, entry: MapFile, table: MapTable, bands: Sequence[Band | None]
) -> np.ndarray:
    """Return the coefficients (channel, harmonic) in each of `bands`, of the `table` read for `entry`.

    A temperature gives them in units of the star's flux, with any stated albedo's light. An intensity gives
    them in the table's unit.
    """
    from eclmap.maps.projection import HarmonicProjection

    projection = HarmonicProjection(table.lat, table.lon)
    band_maps = []
    for band in bands:
        weights = _compute_layer_weights(entry, table.wavelength, band)
        layers = table.values[weights > 0]
        reflected = 0.0
        if not table.is_temperature:
            brightness = np.pi * layers
        elif scale := build_temperature_scale(study, band):
            brightness = scale.to_flux(layers)
            reflected = scale.albedo * scale.unit_reflection
        else:
            raise InputError(
                f"{entry.file} holds temperatures, which need a star and a band to become light. Give teff "
                "or spectrum under [star], and band in the [[visit]] if its file has no wavelengths. Or "
                "give the map as an intensity."
            )
        emitted = projection.compute_coefficients(
            np.average(brightness, axis=0, weights=weights[weights > 0])
        )
        band_maps.append(emitted + reflected * compute_lambert_harmonics())
    return np.array(band_maps)


def _compute_layer_weights(entry: MapFile, wavelength: np.ndarray | None, band: Band | None) -> np.ndarray:
    """Return the weight of each `wavelength`: those in `band`, or else the two that bracket it."""
    if wavelength is None:
        return np.ones(1)
    if band is None:
        raise InputError(
            f"{entry.file} has wavelengths, and the light curve has no band to choose among them. Give "
            "band in the [[visit]], or remove the map's wavelength column."
        )
    center = (band.low + band.high) / 2
    tolerance = _MAX_CENTER_OFFSET * (band.high - band.low)
    if not wavelength[0] - tolerance <= center <= wavelength[-1] + tolerance:
        raise InputError(
            f"{entry.file} has wavelengths from {wavelength[0]:g} to {wavelength[-1]:g}, which miss the "
            f"channel from {band.low:g} to {band.high:g} µm. Give the map in microns, in every band."
        )
    widths = np.gradient(wavelength) if len(wavelength) > 1 else 1.0
    weights = widths * np.interp(wavelength, band.wavelength, band.throughput, left=0, right=0)
    if weights.any():
        return weights
    layers = np.arange(len(wavelength))
    return (1 - np.abs(layers - np.interp(center, wavelength, layers))).clip(0)
