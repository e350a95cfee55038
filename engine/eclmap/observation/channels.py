"""Grouping of a file's channels into wavelength bins."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.observation.observation import Band


def group_pixels(
    path: Path, bands: Sequence[Band | None], bins: int | tuple[float, ...], is_only_series: bool
) -> list[np.ndarray]:
    """Return the indices of the channels in each bin, in ascending wavelength.

    `bins` is a count or edges in microns. If `is_only_series`, an empty bin raises InputError; otherwise
    empty bins are omitted.
    """
    centres = _compute_centres(bands)
    has_centre = np.isfinite(centres)
    if isinstance(bins, int):
        pixels = np.argsort(centres, kind="stable")[: has_centre.sum() or None]
        if is_only_series and bins > len(pixels):
            raise InputError(f"{path} has {len(pixels)} channel(s), too few for bins = {bins}. Lower bins.")
        return np.array_split(pixels, min(bins, len(pixels)))
    if not has_centre.any():
        raise make_no_wavelengths_error(path)
    bin_index = np.where(centres == bins[-1], len(bins) - 1, np.searchsorted(bins, centres, side="right")) - 1
    groups = [np.flatnonzero(bin_index == index) for index in range(len(bins) - 1)]
    nonempty_groups = [group for group in groups if len(group)]
    for index, group in enumerate(groups):
        if not len(group) and (is_only_series or not nonempty_groups):
            low, high = bins[index : index + 2] if nonempty_groups else (bins[0], bins[-1])
            raise InputError(
                f"{path} has no channel centred between {low:g} and {high:g} µm; they lie "
                f"from {np.nanmin(centres):.4g} to {np.nanmax(centres):.4g} µm. Change the edges in bins."
            )
    return nonempty_groups


def make_no_wavelengths_error(path: Path) -> InputError:
    """Return the error for edges in `bins` when the file `path` has no wavelengths."""
    return InputError(f"{path} gives no wavelengths, so bins cannot be edges. Give a number of bins.")


def is_within_bins(bands: Sequence[Band | None], edges: tuple[float, ...]) -> np.ndarray:
    """Return (channel,) whether the centre of each of `bands` lies within `edges` (microns)."""
    centres = _compute_centres(bands)
    return np.asarray((edges[0] <= centres) & (centres <= edges[-1]))


def _compute_centres(bands: Sequence[Band | None]) -> np.ndarray:
    return np.array([(band.low + band.high) / 2 if band else np.nan for band in bands])
