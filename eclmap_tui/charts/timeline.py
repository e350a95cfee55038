"""The time axis shared by all light curve charts, with folding, zoom, and ingress and egress spans."""

from dataclasses import dataclass

import numpy as np

from eclmap.geometry.contacts import Contacts, compute_contacts
from eclmap.store.selection import Selection
from eclmap.store.views import QueryResult
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Limits, Line, NoDataError, Span
from eclmap_tui.charts.scales import compute_padded_limits

ZOOMS = ("whole", "eclipse", "ingress", "egress")
_MAX_SHADED_ECLIPSES = 12  # with more eclipses in view, ingress and egress are not shaded


@dataclass(frozen=True)
class PlotOptions:
    """The user's display options for a light curve."""

    zoom: str = "whole"
    folded: bool | None = None  # None: fold only if there are several visits
    systematics: bool = False
    point: int | None = None  # the point under the cursor
    shaded_window: Limits | None = None  # an interval flagged by a check, in the data file's times


@dataclass(frozen=True)
class Timeline:
    """A time axis for the rows of `curve`, each row's coordinate on it, and the spans to shade."""

    curve: QueryResult
    axis: Axis
    x: np.ndarray  # (row,) in hours
    visible_mask: np.ndarray  # (row,) True within the axis limits
    used_mask: np.ndarray  # (row,) True if visible and used in the fit
    midpoints: np.ndarray  # the x of mid-eclipse, for each eclipse that has visible rows
    spans: list[Span]

    def build_line(self, y: np.ndarray, color_role: str, label: str = "", dashed: bool = False) -> Line:
        """Return a line through `y` (row,) at the rows of `used_mask`, with a break at each gap."""
        return Line(*insert_line_breaks(self.x[self.used_mask], y[self.used_mask]), color_role, label, dashed)


def is_folded(curve: QueryResult, options: PlotOptions) -> bool:
    """Return `options.folded`, or if that is None, whether `curve` has several visits."""
    return bool(np.ptp(curve["visit"])) if options.folded is None else options.folded


def build_timeline(
    curve: QueryResult,
    contacts: Contacts,
    options: PlotOptions,
    limits: Limits | None = None,
    visit: int | None = None,
) -> Timeline:
    """Return the time axis of `curve` for `options`, restricted to `visit` unless that is None.

    A zoom overrides `limits` (hours). Raise NoDataError if no point is within the limits.
    """
    folded = is_folded(curve, options) or options.zoom != "whole"
    x = curve["hours" if folded else "elapsed"]
    first, second, third, fourth = 24 * np.array(
        [contacts.first, contacts.second, contacts.third, contacts.fourth]
    )
    zooms = {"eclipse": (first, fourth), "ingress": (first, second), "egress": (third, fourth)}
    if options.zoom in zooms:
        limits = compute_padded_limits(np.array(zooms[options.zoom]), margin=0.15)
    visit_mask = np.full(len(x), True) if visit is None else curve["visit"] == visit
    low, high = limits = limits or compute_padded_limits(x[visit_mask], margin=0.005)
    visible_mask = visit_mask & (low <= x) & (x <= high)
    if not visible_mask.any():
        raise NoDataError(f"No data lie in {'the ' if options.zoom == 'eclipse' else ''}{options.zoom}.")
    midpoints = np.unique((x - curve["hours"])[visible_mask].round(4))
    spans = [
        Span(
            midpoint + zooms[name][0],
            midpoint + zooms[name][1],
            "guide",
            name if options.zoom != name else "",
        )
        for midpoint in (midpoints if len(midpoints) <= _MAX_SHADED_ECLIPSES else ())
        for name in ("ingress", "egress")
    ]
    window = options.shaded_window
    if window and len(
        window_x := x[visit_mask & (window[0] <= curve["time"]) & (curve["time"] <= window[1])]
    ):
        spans.append(Span(window_x.min(), window_x.max(), "cursor"))
    label = f"hours from {'the first ' if midpoints.any() else ''}mid-eclipse"
    return Timeline(
        curve, Axis(label, "hours", limits), x, visible_mask, visible_mask & curve["used"], midpoints, spans
    )


def load_timeline(
    results: CachedResults,
    selection: Selection,
    options: PlotOptions,
    limits: Limits | None = None,
    visit: int | None = None,
) -> Timeline:
    """Call `build_timeline` with the light curve and contacts of the selected channel."""
    return build_timeline(
        results.get_curve(selection), compute_contacts(results.get_orbit(selection)), options, limits, visit
    )


def insert_line_breaks(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `x` and `y` (in time order) with NaN inserted at each gap in `x` and wherever `x` decreases."""
    step = np.diff(x)
    median_step = np.median(np.abs(step)) if len(step) else 0.0
    breaks = np.flatnonzero((step < 0) | (step > max(8 * median_step, 0.01 * np.ptp(x) if len(x) else 0))) + 1
    return np.insert(x.astype(float), breaks, np.nan), np.insert(y.astype(float), breaks, np.nan)


def compute_bin_means(x: np.ndarray, y: np.ndarray, bin_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of `x` and `y` in `bin_count` equal bins of `x`, omitting bins of under two points."""
    index = np.digitize(x, np.linspace(*compute_padded_limits(x, margin=1e-9), bin_count + 1))
    counts = np.bincount(index)
    x_mean, y_mean = (np.bincount(index, values)[counts > 1] / counts[counts > 1] for values in (x, y))
    return x_mean, y_mean
