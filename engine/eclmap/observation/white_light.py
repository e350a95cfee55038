"""White light: one light curve from all channels of a visit."""

from dataclasses import replace

import numpy as np

from eclmap.geometry.orbit import Orbit
from eclmap.io.flux_statistics import estimate_point_scatter, sum_pixels
from eclmap.observation.missing_values import VisitSampling, select_channels, sum_channels
from eclmap.observation.observation import Observation, get_visit_rows

_MIN_CHANNEL_POINTS = 3  # to estimate a channel's scatter


def compute_white_light(observation: Observation, orbit: Orbit) -> Observation:
    """Return `observation` with one channel: the inverse-variance weighted white light of each visit."""
    flux, error = np.full((2, len(observation.time)), np.nan)
    for visit_index in range(len(observation.sections)):
        rows = get_visit_rows(observation.visit, visit_index)
        flux[rows], error[rows] = sum_visit_channels(observation, visit_index, orbit, weighted=True)
    return replace(observation, flux=flux[None], error=error[None], bands=(None,))


def sum_visit_channels(
    observation: Observation, visit_index: int, orbit: Orbit, *, weighted: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the white-light flux and error (row,) of visit `visit_index`, over one band at all times.

    `orbit` sets the longest gap that is interpolated. If `weighted`, each channel is multiplied by
    median / scatter², which is the inverse-variance weighting of the normalized channels.
    """
    rows = get_visit_rows(observation.visit, visit_index)
    flux = observation.flux[:, rows]
    error = observation.error[:, rows]
    if weighted:
        has_scatter = np.isfinite(flux).sum(axis=1) >= _MIN_CHANNEL_POINTS
        if not has_scatter.any():
            return np.full(flux.shape[1], np.nan), np.full(flux.shape[1], np.nan)
        weights = _compute_channel_weights(flux[has_scatter])[:, None]
        flux = flux[has_scatter] * weights
        error = error[has_scatter] * weights
    sampling = VisitSampling(
        observation.days_since_epoch[rows], observation.region[rows], ~observation.masked[rows], orbit
    )
    selected = select_channels(flux, sampling)
    return sum_channels(flux[selected], error[selected], sampling)


def estimate_white_light(flux: np.ndarray) -> np.ndarray:
    """Return the sum (row,) of `flux` (channel, row), for level estimates before an `Observation` exists.

    Missing values are compensated by rescaling, which preserves the level but not the eclipse depth.
    """
    return sum_pixels(flux, None)[0]


def _compute_channel_weights(flux: np.ndarray) -> np.ndarray:
    """Return |median| / scatter² for each channel of `flux` (channel, row), or ones if all are zero."""
    finite_values = (channel[np.isfinite(channel)] for channel in flux)
    weights = np.array(
        [abs(np.median(values)) / (estimate_point_scatter(values) or np.inf) ** 2 for values in finite_values]
    )
    return weights if weights.any() else np.ones_like(weights)
