"""The shapes of flares and dips, and what a search for them returns.

A template is a row: its kind, its start and length in days, and shape parameters from 0 to 1. A flare
rises about its start, decays on two time scales of which its length is the shorter, and may peak twice. A dip
is at half its depth at its start and one length later, and its floor is flat or limb darkened.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from eclmap.models.parameter import MINUTES_PER_DAY, PPM

KIND, START, LENGTH, EDGE = range(4)
SHAPE_COUNTS = (5, 3)  # of a flare's and a dip's shape parameters, from EDGE on
AMPLITUDE_STDS = PPM * np.array([100, 400, 1600, 6400, 25600])
MIN_CERTAIN_LOG_ODDS = 3.0  # from which the orbit and the noise are fitted again with a transient
_LENGTH_MINUTES = np.array([[1.5, 60.0], [15.0, 360.0]])  # the range of a flare's, and of a dip's
_EDGE_FRACTIONS = np.array([[0.03, 0.9], [0.01, 0.9]])  # the same for half an edge's duration over the length
_DECAY_RATIOS = (
    3.0,
    12.0,
)  # of a flare's two time scales; about 6 in Kepler's flares (Davenport et al. 2014)
_MAX_SLOW_FRACTION = 0.4  # of a flare
_MAX_SECOND_HEIGHT = 1.3  # over the first peak
_SECOND_PEAK_DELAYS = (1.0, 8.0)  # in lengths
_MAX_DARKENING = 0.5  # of a dip's edge against its center


class Kind(IntEnum):
    """What a transient is. A run of stray points has no template."""

    FLARE = 0
    DIP = 1
    STRAY = 2


@dataclass(frozen=True)
class Event:
    """At most one flare or dip. Its `templates` (template, parameter) are posterior draws."""

    templates: np.ndarray
    log_prior_odds: np.ndarray  # (template,) against its absence, with the importance weights
    log_odds: float  # of its presence, given the data that it was drawn from
    stated_time: float | None = None  # which each template covers

    @property
    def kind(self) -> Kind:
        """That of most templates."""
        return Kind(np.median(self.templates[:, KIND]).round())


@dataclass(frozen=True)
class ExcludedSpan:
    """A transient whose points, from `start` to `end` in days, are left out."""

    kind: Kind
    start: float
    end: float
    amplitude: float  # over the star's flux


def get_length_ranges(cadence: float) -> np.ndarray:
    """Return the least and the greatest length (kind, 2), in days, for points `cadence` days apart."""
    return np.maximum(_LENGTH_MINUTES / MINUTES_PER_DAY, cadence * np.array([[1, 4], [2, 12]]))


def build_template_columns(time: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """Return the flux (point, template) of `templates` at `time`. A flare peaks at 1, and a dip at −1."""
    columns = np.empty((len(templates), len(time)))
    for kind, compute_shapes in ((Kind.FLARE, _compute_flares), (Kind.DIP, _compute_dips)):
        if (selected := templates[:, KIND] == kind).any():
            _, start, length, edge, *shape = templates[selected].T[:, :, None]
            half_edge = _interpolate_log(_EDGE_FRACTIONS[kind], edge)
            columns[selected] = compute_shapes((time - start) / length, half_edge, *shape)
    return columns.T


def list_double_flares(flare: np.ndarray) -> np.ndarray:
    """Return flares with two peaks, of which the template `flare` may be either one or a blend of both."""
    grid = np.meshgrid([0.4, 1.0, 2.5], np.linspace(0.02, 0.98, 12), [0, 1])
    length_factor, delay, is_second = np.reshape(grid, (3, -1))
    flares = np.tile(flare, (len(delay), 1))
    flares[:, LENGTH] *= length_factor
    flares[:, START] -= is_second * flares[:, LENGTH] * _interpolate_log(_SECOND_PEAK_DELAYS, delay)
    flares[:, EDGE] = 0.7
    flares[:, -2] = 0.8
    flares[:, -1] = delay
    return flares


def compute_edge_parameter(kind: Kind, duration: float, length: np.ndarray) -> np.ndarray:
    """Return the value at EDGE that is nearest to an edge of `duration`, in the unit of `length`."""
    return np.interp(np.log(duration / 2 / length), np.log(_EDGE_FRACTIONS[kind]), [0.01, 0.99])


def compute_dip_extents(dips: np.ndarray) -> np.ndarray:
    """Return the time (template,) between the outer contacts of `dips`, over their lengths."""
    half_edge = _interpolate_log(_EDGE_FRACTIONS[Kind.DIP], dips[:, EDGE])
    return 1 + 4 * half_edge / (1 + np.sqrt(1 + 4 * half_edge * dips[:, EDGE + 2].clip(0)))


def compute_smooth_step(x: np.ndarray) -> np.ndarray:
    """Return the part of a disc beyond a straight limb, to 1%: from 0 at `x` = −1 to 1 at `x` = 1."""
    x = np.clip(x, -1, 1)
    return 0.5 + x * (0.66 - 0.16 * x * x)


def _compute_flares(phase: np.ndarray, half_edge: np.ndarray, *shape: np.ndarray) -> np.ndarray:
    """Return the flares (template, point) at `phase`, in lengths. Half of them have a second peak."""
    slow_fraction = _MAX_SLOW_FRACTION * shape[0]
    decay_ratio = _interpolate_log(_DECAY_RATIOS, shape[1])
    second_height = _MAX_SECOND_HEIGHT * np.maximum(2 * shape[2] - 1, 0)
    delay = _interpolate_log(_SECOND_PEAK_DELAYS, shape[3])

    def compute_peak(phase: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        elapsed = np.clip(phase + half_edge[rows], 0, 200)
        fast = np.exp(-elapsed)
        decay = fast + slow_fraction[rows] * (np.exp(-elapsed / decay_ratio[rows]) - fast)
        return compute_smooth_step(phase / half_edge[rows]) * decay

    flares = compute_peak(phase, slice(None))
    rows = second_height[:, 0] > 0
    flares[rows] += second_height[rows] * compute_peak(phase[rows] - delay[rows], rows)
    return flares / np.maximum(flares.max(axis=1, keepdims=True), 0.1)


def _compute_dips(phase: np.ndarray, half_edge: np.ndarray, *shape: np.ndarray) -> np.ndarray:
    """Return the dips (template, point) at `phase`, in lengths. Half of them are flat, as an eclipse is."""
    darkening = _MAX_DARKENING * np.maximum(2 * shape[0] - 1, 0)
    distance = np.abs(2 * phase - 1)
    # A chord near the star's limb enters it as a parabola in time, and a central one linearly.
    curvature = shape[1] / 2
    dips = compute_smooth_step((1 - distance) * (1 - curvature + curvature * distance) / (2 * half_edge))
    floor = 1 - darkening * np.minimum(distance, 1) ** 2
    return -dips * floor / compute_smooth_step((1 - curvature) / (2 * half_edge))


def _interpolate_log(bounds: tuple[float, float] | np.ndarray, fraction: np.ndarray) -> np.ndarray:
    return bounds[0] * (bounds[1] / bounds[0]) ** fraction
