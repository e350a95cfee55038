"""Clustering of the dayside into zones of similar spectra, from the draws of each channel's map.

Brightness is π × intensity, in units of the star's flux. Zones are numbered from 0, brightest first.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtrc, ndtr

from eclmap.geometry import MAX_LMAX
from eclmap.maps.cells import LATITUDES, LONGITUDES, compute_cell_intensity
from eclmap.maps.summary import compute_quantiles

ZONE_RADIUS_DEGREES = 70.0  # from the substellar point; beyond it a cell's projected area is under a third
# Zones follow the fitted map's peak, which the smooth prior flattens, so the intervals of a zone's mean have
# 46% coverage instead of 68%. This factor restored the coverage on each of three simulated planets.
INTERVAL_INFLATION = 1.6
# The prior flattens a noisier channel's map more, which would mimic a spectral feature. The shape test thus
# lets the contrast vary by this fraction between channels whose noise differs by a factor of e or more.
_CONTRAST_TOLERANCE = 0.4
_RECLUSTERED_DRAW_COUNT = 200  # estimates `Zones.agreement` to ±0.035 at worst
_KMEANS_START_COUNT = 10  # k-means finds only a local minimum


@dataclass(frozen=True)
class ChannelDraws:
    """One channel's posterior."""

    maps: np.ndarray  # (draw, harmonic)
    orbit: np.ndarray  # (draw, uncertain orbital parameter); all channels share these errors
    noise: float  # the width of the depth's interval, divided by the depth


@dataclass(frozen=True)
class Zones:
    """Each cell's zone, each zone's spectrum, and the significance of the differences between zones."""

    zone: np.ndarray  # (cell,)
    agreement: np.ndarray  # (cell,) the fraction of draws in which the cell stays in its zone
    spectra: np.ndarray  # (channel, zone, quantile): summary.QUANTILES of its mean brightness, inflated
    brightness_p: float  # p-value of the contrast between zones, under a uniform dayside
    shape_p: float  # p-value under one spectrum scaled for each zone; NaN with two channels


@cache
def get_zone_cells() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the longitudes and latitudes (cell,), in degrees, and the brightness (cell, harmonic).

    Only the cells within ZONE_RADIUS_DEGREES of the substellar point are included.
    """
    lon, lat = np.meshgrid(LONGITUDES, LATITUDES, indexing="ij")
    is_inside = np.cos(np.radians(lon)) * np.cos(np.radians(lat)) >= np.cos(np.radians(ZONE_RADIUS_DEGREES))
    return lon[is_inside], lat[is_inside], np.pi * compute_cell_intensity(MAX_LMAX)[is_inside]


def compute_zone_weights(zone: np.ndarray) -> np.ndarray:
    """Return the weights (zone, cell) of each zone's area-weighted mean, given each cell's `zone` (cell,)."""
    area = (zone == np.arange(zone.max() + 1)[:, None]) * np.cos(np.radians(get_zone_cells()[1]))
    return area / area.sum(axis=1, keepdims=True)


def find_zones(
    load_draws: Callable[[int], ChannelDraws],
    channels: Sequence[int],
    zone_count: int,
    map_function: Callable[..., Iterable[Any]] = map,
) -> Zones:
    """Divide the dayside into `zone_count` zones, from two or more `channels` in order of wavelength.

    `load_draws` is called twice for each channel, so that all the draws are never in memory together.
    `map_function` may distribute those calls over workers.
    """
    cells = get_zone_cells()[2]
    means, samples = zip(*map_function(partial(_load_normalized_maps, load_draws), channels), strict=True)
    features = cells @ np.transpose(means)
    zone = _cluster_cells(features, zone_count)
    # To avoid selection bias, even channels are tested in zones clustered from odd channels, and vice versa.
    test_zones = [
        compute_zone_weights(_cluster_cells(features[:, other::2], zone_count)) @ cells for other in (1, 0)
    ]
    measured = map_function(
        partial(_measure_channel, load_draws, compute_zone_weights(zone) @ cells), channels, cycle(test_zones)
    )
    spectra, contrasts = zip(*measured, strict=True)
    split_contrasts = contrasts[0::2], contrasts[1::2]
    return Zones(
        zone=zone,
        agreement=_compute_agreement(zone, samples),
        spectra=np.array(spectra),
        brightness_p=_combine_p_values([_compute_brightness_p(half) for half in split_contrasts]),
        shape_p=_combine_p_values(
            [p for half in split_contrasts if len(half) > 1 for p in _iter_shape_p(half)]
        ),
    )


def _measure_channel(
    load_draws: Callable[[int], ChannelDraws], zones: np.ndarray, channel: int, test_zones: np.ndarray
) -> tuple[np.ndarray, _Contrasts]:
    """Return the quantiles of `channel` in `zones` and its contrasts in `test_zones` (zone, harmonic)."""
    draws = load_draws(channel)
    quantiles = compute_quantiles(zones @ draws.maps.T)
    medians = quantiles[:, :1]
    return medians + INTERVAL_INFLATION * (quantiles - medians), _Contrasts.from_draws(draws, test_zones)


def _load_normalized_maps(
    load_draws: Callable[[int], ChannelDraws], channel: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean map and a subsample of draws over the RMS cell σ, to downweight noisy channels."""
    maps = load_draws(channel).maps
    subsample = maps[np.linspace(0, len(maps) - 1, _RECLUSTERED_DRAW_COUNT).astype(int)]
    noise = np.sqrt(np.var(subsample @ get_zone_cells()[2].T, axis=0).mean())
    return maps.mean(axis=0) / noise, (subsample / noise).astype(np.float32)


def _cluster_cells(features: np.ndarray, zone_count: int) -> np.ndarray:
    """Return each cell's zone, by k-means on its spectrum in `features` (cell, channel)."""
    rng = np.random.default_rng(0)
    starts = (rng.choice(features, zone_count, replace=False) for _ in range(_KMEANS_START_COUNT))
    clusterings = (vq(features, kmeans(features, start)[0]) for start in starts)
    labels = min(clusterings, key=lambda clustering: np.sum(clustering[1] ** 2))[0]
    zone = np.unique(labels, return_inverse=True)[1]
    brightest_first = np.argsort(-(compute_zone_weights(zone) @ features).sum(axis=1))
    return np.argsort(brightest_first)[zone]


def _compute_agreement(zone: np.ndarray, samples: Sequence[np.ndarray]) -> np.ndarray:
    """Return the fraction (cell,) of reclustered `samples` that assign each cell to its `zone`.

    Each draw's clusters are matched to the zones by maximum overlap.
    """
    cells = get_zone_cells()[2]
    weights = compute_zone_weights(zone)
    match_count = np.zeros(len(zone))
    for draw in range(_RECLUSTERED_DRAW_COUNT):
        features = cells @ np.transpose([channel[draw] for channel in samples])
        cluster = vq(features, kmeans(features, weights @ features)[0])[0]
        overlap = np.zeros((len(weights), len(weights)))
        np.add.at(overlap, (cluster, zone), 1)
        match_count += linear_sum_assignment(overlap, maximize=True)[1][cluster] == zone
    return match_count / _RECLUSTERED_DRAW_COUNT


@dataclass(frozen=True)
class _Contrasts:
    """The brightness differences between one channel's zones, in units of the star's flux."""

    noise: float  # as in ChannelDraws
    dayside: float  # the mean brightness of all the cells
    excess: np.ndarray  # (zone,) each zone's mean brightness minus `dayside`
    excess_variance: np.ndarray
    difference: float  # the first zone's brightness minus the last's
    difference_variance: float
    difference_orbit_sigma: float  # the σ of `difference` due only to the orbit

    @staticmethod
    def from_draws(draws: ChannelDraws, zones: np.ndarray) -> _Contrasts:
        """Compute the contrasts of `draws`. `zones` (zone, harmonic) gives each zone's mean from a map."""
        cells = get_zone_cells()[2]
        dayside = compute_zone_weights(np.zeros(len(cells), int)) @ cells @ draws.maps.T
        excess = zones @ draws.maps.T - dayside
        difference = excess[0] - excess[-1]
        directions = np.linalg.qr(draws.orbit - draws.orbit.mean(axis=0))[0]
        orbit_sigma = float(np.linalg.norm(difference @ directions) / np.sqrt(len(difference)))
        moments = excess.mean(axis=1), excess.var(axis=1), difference.mean(), difference.var()
        return _Contrasts(draws.noise, dayside.mean(), *moments, orbit_sigma)


def _compute_brightness_p(contrasts: Sequence[_Contrasts]) -> float:
    """Return the one-sided p-value for the first zone being brighter than the last, over `contrasts`.

    The orbit's error is common to the channels, so it does not average down.
    """
    dayside, difference, variance, orbit_sigma = np.transpose(
        [
            (
                contrast.dayside,
                contrast.difference,
                contrast.difference_variance,
                contrast.difference_orbit_sigma,
            )
            for contrast in contrasts
        ]
    )
    weight = np.abs(dayside) / variance
    sigma = np.sqrt(weight**2 @ (variance - orbit_sigma**2) + (weight @ orbit_sigma) ** 2)
    return float(ndtr(-weight @ difference / sigma))


def _iter_shape_p(contrasts: Sequence[_Contrasts]) -> Iterator[float]:
    """Yield each zone's χ² p-value for its spectrum in `contrasts` being proportional to the dayside's."""
    dayside, log_noise = np.transpose([(contrast.dayside, np.log(contrast.noise)) for contrast in contrasts])
    correlation = np.exp(-0.5 * np.subtract.outer(log_noise, log_noise) ** 2)
    for excess, variance in np.transpose(
        [(contrast.excess, contrast.excess_variance) for contrast in contrasts], (2, 1, 0)
    ):
        scaled = dayside * (dayside @ (excess / variance)) / (dayside @ (dayside / variance))
        covariance = np.diag(variance) + _CONTRAST_TOLERANCE**2 * np.outer(scaled, scaled) * correlation
        column, values = np.linalg.solve(np.linalg.cholesky(covariance), np.transpose([dayside, excess])).T
        yield chdtrc(len(contrasts) - 1, values @ values - (column @ values) ** 2 / (column @ column))


def _combine_p_values(p_values: Sequence[float]) -> float:
    """Return the minimum of `p_values` with the Bonferroni correction, or NaN if there are none."""
    return float(min(1.0, len(p_values) * min(p_values))) if p_values else np.nan
