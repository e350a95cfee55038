"""Reduction of different visits' bins to their common channels, so that the visits share one band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eclmap.observation.observation import Band

_MIN_COMMON_FRACTION = 0.5  # of a bin's channels; with fewer in common, the bins are different bands
_WIDTH_TOLERANCE = 0.1  # relative; channels that differ more in width are of different instruments


@dataclass(frozen=True, eq=False)
class Bin:
    """The channels of one visit's file that are summed into one light curve."""

    channels: np.ndarray  # (member,) indices in the file
    edges: np.ndarray  # (member, 2) microns; without wavelengths, [index, index + 1]
    file_channel_count: int | None  # None if the file has wavelengths


def make_bin(channels: np.ndarray, bands: Sequence[Band | None]) -> Bin:
    """Build the bin of the indices `channels`, in a file whose channels have these `bands`."""
    known_bands = [band for band in (bands[index] for index in channels) if band]
    if len(known_bands) < len(channels):
        return Bin(channels, np.column_stack([channels, channels + 1]).astype(float), len(bands))
    return Bin(channels, np.array([(band.low, band.high) for band in known_bands]).reshape(-1, 2), None)


def find_common_channels(visits: Sequence[Sequence[Bin]]) -> dict[tuple[int, int], np.ndarray]:
    """Return the channels to keep, by (visit index, bin index), for each bin that must lose some."""
    clusters: list[dict[tuple[int, int], np.ndarray]] = []  # each bin's mask of the channels in common
    for visit_index, bins in enumerate(visits):
        unmatched_clusters = list(clusters)
        for bin_index, visit_bin in enumerate(bins):
            key = (visit_index, bin_index)
            for position, cluster in enumerate(unmatched_clusters):
                if extended := _extend_cluster(visits, cluster, key):
                    cluster.update(extended)
                    del unmatched_clusters[position]
                    break
            else:
                clusters.append({key: np.ones(len(visit_bin.channels), dtype=bool)})
    return {
        key: visits[key[0]][key[1]].channels[is_common]
        for cluster in clusters
        for key, is_common in cluster.items()
        if not is_common.all()
    }


def _extend_cluster(
    visits: Sequence[Sequence[Bin]], cluster: dict[tuple[int, int], np.ndarray], key: tuple[int, int]
) -> dict[tuple[int, int], np.ndarray] | None:
    """Return the masks of `cluster` with the bin `key` added, or None if a bin would lose too much."""
    new_bin = visits[key[0]][key[1]]
    masks = {key: np.ones(len(new_bin.channels), dtype=bool)}
    for other_key, is_common in cluster.items():
        other = visits[other_key[0]][other_key[1]]
        if (
            other.file_channel_count != new_bin.file_channel_count
            or not len(new_bin.channels)
            or not len(other.channels)
        ):
            return None
        masks[key] &= _has_match(new_bin.edges, other.edges[is_common])
        masks[other_key] = is_common & _has_match(other.edges, new_bin.edges)
        if min(masks[key].mean(), masks[other_key].mean()) < _MIN_COMMON_FRACTION:
            return None
    return masks


def _has_match(edges: np.ndarray, other_edges: np.ndarray) -> np.ndarray:
    """Return (channel,) whether one of `other_edges` has the same width and contains the channel's centre."""
    other_edges = other_edges[np.argsort(other_edges[:, 0])]
    centres = edges.mean(axis=1)
    low, high = other_edges[np.maximum(np.searchsorted(other_edges[:, 0], centres, side="right") - 1, 0)].T
    has_same_width = np.isclose(high - low, np.ptp(edges, axis=1), rtol=_WIDTH_TOLERANCE)
    return np.asarray((low <= centres) & (centres <= high) & has_same_width)
