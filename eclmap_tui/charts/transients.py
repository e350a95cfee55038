"""The marks of flares, dips and runs of stray points, above a light curve."""

from collections.abc import Iterator, Sequence

import numpy as np

from eclmap.observation.observation import get_visit_rows
from eclmap.results.transients import Transient
from eclmap_tui.charts.primitives import Annotation, Dots, Layer, Limits, Span
from eclmap_tui.charts.timeline import Timeline

_COLOR_ROLE = "transient"
_LABEL_FRACTION = 0.2  # of the time axis: the width of a label in the narrowest chart
_MAX_ROW_COUNT = 2  # of labels. Transients that need more get one symbol each.
_ROW_FRACTION = 0.13  # of the flux range, reserved for each row of labels


def build_transient_marks(
    timeline: Timeline,
    transients: Sequence[Transient],
    selected_term: tuple[int | None, str] | None,
    flux_limits: Limits,
) -> tuple[list[Layer], Limits]:
    """Return the marks of the probable `transients`, and `flux_limits` with a margin for them.

    The transient that has the row `selected_term` is shaded and labeled, whatever its probability.
    """
    shown = [
        transient for transient in transients if transient.is_probable or selected_term in transient.keys
    ]
    intervals = sorted(_locate_transients(timeline, shown), key=lambda interval: interval[:2])
    if not intervals:
        return [], flux_limits
    low, high = flux_limits
    row_height = _ROW_FRACTION * (high - low)
    selected = [interval for interval in intervals if selected_term in interval[2].keys]
    layers: list[Layer] = [Span(start, end, "cursor") for start, end, _ in selected]
    annotations = _arrange_annotations(timeline, intervals)
    if annotations is None:
        starts = np.array([start for start, _, _ in intervals])
        layers.append(
            Dots(starts, np.full(len(starts), high + row_height / 2), _COLOR_ROLE, "▾", "transient")
        )
        annotations = _arrange_annotations(timeline, selected) or []
    row_count = 1 + max((annotation.row for annotation in annotations), default=0)
    return [*layers, *annotations], (low, high + row_count * row_height)


def _locate_transients(
    timeline: Timeline, transients: Sequence[Transient]
) -> Iterator[tuple[float, float, Transient]]:
    """Yield the interval of the time axis that the visible points of each of `transients` cover."""
    curve = timeline.curve
    visit_rows = {
        visit: get_visit_rows(curve["visit"], visit) for visit in {item.visit for item in transients}
    }
    for transient in transients:
        rows = visit_rows[transient.visit]
        first, stop = np.searchsorted(curve["time"][rows], [transient.start, transient.end])
        # A flare may start in a gap, and then has only its tail's points.
        points = slice(first, max(stop, first + 1))
        if len(x := timeline.x[rows][points][timeline.visible_mask[rows][points]]):
            yield float(x.min()), float(x.max()), transient


def _arrange_annotations(
    timeline: Timeline, intervals: Sequence[tuple[float, float, Transient]]
) -> list[Annotation] | None:
    """Put each of the sorted `intervals` in the first row where its label fits, or return None if in none."""
    left, right = timeline.axis.limits or (timeline.x.min(), timeline.x.max())
    label_width = _LABEL_FRACTION * (right - left)
    row_ends = np.full(_MAX_ROW_COUNT, -np.inf)
    annotations = []
    for start, end, transient in intervals:
        # Near the right edge, the label is to the left of its interval.
        is_free = row_ends < start - label_width * (end + label_width > right)
        if not is_free.any():
            return None
        row = int(is_free.argmax())
        row_ends[row] = end + label_width
        annotations.append(Annotation(start, end, _COLOR_ROLE, transient.name, row))
    return annotations
