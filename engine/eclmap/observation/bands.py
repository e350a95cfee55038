"""The band of each channel: construction, merging and comparison."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.io.limits import BAND_TOLERANCE, WAVELENGTH_TOLERANCE
from eclmap.io.text.parser import read_text_table
from eclmap.observation.observation import Band
from eclmap.study.value_types import MAX_MICRONS

_MIN_MICRONS = 0.05  # below any band with an observed eclipse, so that metres are rejected


def make_flat_band(low: float, high: float) -> Band:
    """Return a band of unit throughput from `low` to `high` microns."""
    return Band(np.array([low, high], dtype=float), np.ones(2), float(low), float(high))


def has_width(band: Band | None) -> bool:
    """Return whether `band` has a width. A single wavelength identifies a channel, but no temperature."""
    return band is not None and band.low < band.high


def validate_microns(path: Path, wavelengths: np.ndarray) -> None:
    """Raise InputError if the `wavelengths` from `path` are outside the plausible range in microns."""
    max_wavelength = np.max(wavelengths, initial=0.0, where=~np.isnan(wavelengths))
    if max_wavelength > MAX_MICRONS or 0 < max_wavelength < _MIN_MICRONS:
        raise InputError(f"{path} has wavelengths up to {max_wavelength:g}. Give them in microns.")


def make_file_bands(path: Path, edges: np.ndarray | None, channel_count: int) -> list[Band | None]:
    """Return a flat band for each row of `edges` (channel, 2), in microns, or None where it is unknown."""
    if edges is None:
        return [None] * channel_count
    validate_microns(path, edges)
    return [make_flat_band(low, high) if 0 < low <= high else None for low, high in np.sort(edges, axis=1)]


def read_spectral_curve(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read a filter or spectrum from `path`. Return ascending wavelengths in microns, and the values."""
    table = read_text_table(path)
    if len(table.names) != 2:
        raise InputError(f"{path} has {len(table.names)} column(s). Give two: microns, then the value.")
    columns = np.array([table.read_column(0), table.read_column(1)])
    columns = columns[:, np.isfinite(columns).all(axis=0)]
    wavelength, value = columns.take(np.argsort(columns[0], kind="stable"), axis=1)
    if len(value) < 2 or not 0 <= wavelength[0] < wavelength[-1] or value.max() <= 0:
        raise InputError(
            f"{path} needs two or more positive wavelengths, and a value above 0. Check its {len(value)} "
            "finite row(s)."
        )
    return wavelength, value


def read_filter(path: Path) -> Band:
    """Read the band in `path`. `low` and `high` are the outermost wavelengths at half of peak throughput."""
    wavelength, throughput = read_spectral_curve(path)
    above_half_peak = np.flatnonzero(throughput >= throughput.max() / 2)
    if len(above_half_peak) == 1:
        above_half_peak = np.clip(above_half_peak + np.array([-1, 1]), 0, len(wavelength) - 1)
    low = float(wavelength[above_half_peak[0]])
    high = float(wavelength[above_half_peak[-1]])
    if not _MIN_MICRONS <= high <= MAX_MICRONS:
        raise InputError(f"{path} passes wavelengths from {low:g} to {high:g}. Give them in microns.")
    return Band(wavelength, np.maximum(throughput, 0.0), low, high)


def merge_bands(bands: Sequence[Band | None]) -> Band | None:
    """Return the band of the sum of channels with these `bands`, or None if none is known."""
    known_bands = [band for band in bands if band]
    if len(known_bands) < 2:
        return known_bands[0] if known_bands else None
    low = min(band.low for band in known_bands)
    high = max(band.high for band in known_bands)
    if all(len(band.wavelength) == 2 for band in known_bands):
        return _make_band_with_gaps(known_bands, low, high)
    wavelength = np.unique(np.concatenate([band.wavelength for band in known_bands]))
    curves = [
        np.interp(wavelength, band.wavelength, band.throughput, left=0, right=0) for band in known_bands
    ]
    return Band(wavelength, np.sum(curves, axis=0), low, high)


def make_bin_band(bands: Sequence[Band | None], mean_fluxes: np.ndarray) -> Band | None:
    """Return the merged `bands`, with `members` weighted by `mean_fluxes` (channel,)."""
    merged = merge_bands(bands)
    members = [
        (band, float(mean_flux))
        for band, mean_flux in zip(bands, mean_fluxes, strict=True)
        if band and mean_flux > 0
    ]
    if merged is None or len(members) < 2:
        return merged
    total = sum(mean_flux for _, mean_flux in members)
    return replace(merged, members=tuple((band, mean_flux / total) for band, mean_flux in members))


def _make_band_with_gaps(bands: list[Band], low: float, high: float) -> Band:
    """Return a flat band from `low` to `high`, with zero throughput where `bands` omit a channel."""
    knots = [(low, 1.0)]
    covered_to = low
    for before, after in pairwise(sorted(bands, key=lambda band: band.low)):
        covered_to = max(covered_to, before.high)
        gap = after.low - covered_to
        if gap > min(before.high - before.low, after.high - after.low) / 2 > 0:
            epsilon = 1e-6 * gap  # the wavelengths must be strictly ascending
            knots += [
                (covered_to, 1.0),
                (covered_to + epsilon, 0.0),
                (after.low - epsilon, 0.0),
                (after.low, 1.0),
            ]
    wavelength, throughput = np.transpose([*knots, (high, 1.0)])
    return Band(wavelength, throughput, low, high)


def is_same_band(first: Band, second: Band) -> bool:
    """Return whether the edges of `first` and `second` agree within `BAND_TOLERANCE`."""
    if not has_width(first) and not has_width(second):
        return abs(first.low - second.low) <= WAVELENGTH_TOLERANCE * first.low
    gap = max(abs(first.low - second.low), abs(first.high - second.high))
    return gap <= BAND_TOLERANCE * (first.high - first.low)


def format_band(band: Band) -> str:
    """Format the edges of `band` for a message."""
    return f"{band.low:.5g}–{band.high:.5g} µm" if has_width(band) else f"{band.low:.5g} µm"
