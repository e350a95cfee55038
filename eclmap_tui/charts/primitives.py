"""Renderer-independent descriptions of charts, maps and heatmaps.

A `color_role` is one of: data, binned, a, b, guide, cursor, transient, lmax1 to lmax10, or zone0 to zone5.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Limits = tuple[float, float]
Scale = Literal["linear", "log", "asinh"]
LIMIT_GLYPH = "▼"  # marks Dots that are upper limits


class NoDataError(Exception):
    """There is nothing to draw. The message gives the reason, and is displayed instead of the chart."""


@dataclass(frozen=True)
class Axis:
    """One axis of a chart."""

    label: str
    short_label: str  # used if `label` does not fit
    limits: Limits | None = None  # None: enclose all layers
    scale: Scale = "linear"
    ticks: Sequence[float] | None = None


@dataclass(frozen=True)
class Dots:
    """Points at `x` and `y`, each shaped (point,)."""

    x: np.ndarray
    y: np.ndarray
    color_role: str
    glyph: str = ""  # empty: small unmarked dots
    label: str = ""


@dataclass(frozen=True)
class DivergingDots:
    """Points colored by `value`, from B's color at −`color_limit` to A's color at +`color_limit`."""

    x: np.ndarray
    y: np.ndarray
    value: np.ndarray
    color_limit: float
    label: str


@dataclass(frozen=True)
class Line:
    """A polyline through `x` and `y`, with a break at each NaN."""

    x: np.ndarray
    y: np.ndarray
    color_role: str
    label: str = ""
    dashed: bool = False


@dataclass(frozen=True)
class Intervals:
    """A bar from `low` to `high` at each `x`."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    color_role: str
    label: str = ""
    is_band: bool = False  # a continuous band instead of error bars


@dataclass(frozen=True)
class Rule:
    """A straight line across the chart."""

    position: float
    color_role: str
    vertical: bool = False
    label: str = ""


@dataclass(frozen=True)
class Span:
    """A shaded interval of the x axis."""

    start: float
    end: float
    color_role: str
    label: str = ""


@dataclass(frozen=True)
class Annotation:
    """A labeled interval of the x axis, drawn `row` lines of text below the top of the chart."""

    start: float
    end: float
    color_role: str
    label: str
    row: int = 0


Layer = Dots | DivergingDots | Line | Intervals | Rule | Span | Annotation


@dataclass(frozen=True)
class Chart:
    """Layers on two axes, drawn in order."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    note: str = ""
    lower_panel: Chart | None = None  # shares the x axis


@dataclass(frozen=True)
class MapImage:
    """Values over the planet's surface. Angles are in degrees."""

    title: str
    values: np.ndarray  # (latitude from south, longitude from west), NaN for no value
    longitudes: Limits  # of the outer edges
    limits: Limits  # of the colormap
    label: str
    unit: str
    colormap: str
    captions: Sequence[Sequence[str]] = ()  # alternative multi-line captions, longest first


@dataclass(frozen=True)
class HeatmapCell:
    """One model's cell in a `Heatmap`."""

    model: str
    text: str
    color_value: float | None  # from 0 for the worst to 1 for the best
    marker: str = ""


@dataclass(frozen=True)
class Heatmap:
    """A table over lmax × N whose cells are colored by score."""

    title: str
    label: str
    marker_legend: str  # explains the cells' markers
    cells: dict[tuple[int, int], HeatmapCell]  # by lmax and N
    color_legend: Sequence[tuple[float, str]]  # (color value, label) pairs
