"""The raw flux, with the inferred systematics, the transients and the clipped points."""

from dataclasses import replace

import numpy as np

from eclmap.geometry.contacts import compute_contacts
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.transients import list_transients
from eclmap.store.selection import Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.light_curve import (
    build_cursor_layers,
    build_data_layers,
    build_flux_layers,
    build_residual_panel,
    compute_fluxes,
    find_clipped_rows,
    format_cursor_readout,
)
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Line, NoDataError
from eclmap_tui.charts.scales import compute_padded_limits
from eclmap_tui.charts.timeline import (
    PlotOptions,
    Timeline,
    load_timeline,
)
from eclmap_tui.charts.transients import build_transient_marks

_UNFOLDED = PlotOptions(folded=False)
_FLUX_AXIS = Axis("raw flux − 1 (ppm)", "ppm")
_MAX_EXPANSION = 3  # of the time axis, to include a predicted eclipse; more would compress the data
_BAR_FRACTION = 0.12  # of the flux range, reserved for the bar that marks the predicted eclipse


def build_raw_chart(
    results: CachedResults,
    selection: Selection,
    options: PlotOptions = _UNFOLDED,
    selected_term: tuple[int | None, str] | None = None,
) -> Chart:
    """Return the raw flux in ppm, with the systematics, the full model and a residual panel.

    Only `selection.visit` is shown, unless that is None. Before the fit, the predicted eclipse is marked.
    If `selected_term`, a (visit, term) of `systematics`, belongs to a transient, that one is shaded.
    """
    timeline = load_timeline(results, selection, options, visit=selection.visit)
    curve = timeline.curve
    try:
        points = results.get_points(selection, SMOOTH.name)
    except NoDataError:
        return _build_unfitted_chart(results, selection, timeline, options)
    flux = compute_fluxes(curve, points, replace(options, systematics=True))
    systematics = 1e6 * (np.interp(curve["point"], points["point"], points["systematics"]) - 1)
    lines = [
        timeline.build_line(flux.model, "a", "model"),
        timeline.build_line(systematics, "b", "systematics"),
    ]
    limits = compute_padded_limits(
        np.concatenate([flux.data[timeline.used_mask], *(line.y for line in lines)])
    )
    axis = replace(_FLUX_AXIS, limits=limits)
    clipped = find_clipped_rows(results, selection, timeline)
    residual = flux.data - flux.model
    transients = list_transients(results.get_rows(clear_filters(selection), "systematics"))
    marks, expanded_limits = build_transient_marks(timeline, transients, selected_term, limits)
    return Chart(
        _format_title(selection),
        timeline.axis,
        replace(axis, limits=expanded_limits),
        [*build_flux_layers(timeline, flux.data, clipped, axis, options, *lines), *marks],
        format_cursor_readout(curve, options, residual),
        build_residual_panel(timeline, residual, options),
    )


def build_residual_chart(
    results: CachedResults, selection: Selection, options: PlotOptions = _UNFOLDED
) -> Chart:
    """Return the flux minus the full model in ppm, with bin means. Raise NoDataError before the fit."""
    timeline = load_timeline(results, selection, options, visit=selection.visit)
    points = results.get_points(selection, SMOOTH.name)
    flux = compute_fluxes(timeline.curve, points, replace(options, systematics=True))
    return build_residual_panel(timeline, flux.data - flux.model, options)


def _build_unfitted_chart(
    results: CachedResults, selection: Selection, timeline: Timeline, options: PlotOptions
) -> Chart:
    """Return every point, with a bar under each predicted eclipse.

    Points in transit are included, because a wrong epoch can classify the real eclipse as a transit.
    """
    curve = timeline.curve
    contacts = compute_contacts(results.get_orbit(selection))
    data = 1e6 * (curve["flux"] - 1)
    bars = timeline.midpoints[:, None] + 24 * np.array([contacts.first, contacts.fourth, np.nan])
    x_axis = timeline.axis
    note = format_cursor_readout(curve, options, None)
    if options.zoom == "whole":
        x = timeline.x[timeline.visible_mask]
        nearest_bar = bars[np.abs(timeline.midpoints - x.mean()).argmin()]
        expanded_limits = compute_padded_limits(np.concatenate([x, nearest_bar]), margin=0.005)
        if np.ptp(expanded_limits) <= _MAX_EXPANSION * np.ptp(x):
            x_axis = replace(x_axis, limits=expanded_limits)
        elif nearest_bar[1] < x.min() or x.max() < nearest_bar[0]:
            distance = np.abs(curve["hours"][timeline.visible_mask]).min()
            note = note or f"expected {distance:.1f} h from these data"
    unmasked = timeline.visible_mask & ~curve["masked"]
    low, high = compute_padded_limits(data[unmasked if unmasked.any() else timeline.visible_mask])
    bar_margin = _BAR_FRACTION * (high - low)
    transit = unmasked & ~curve["used"]
    bars = bars.clip(*x_axis.limits or (None, None)).ravel()
    layers = [
        Dots(timeline.x[transit], data[transit], "b", label="expected transit" if transit.any() else ""),
        *build_data_layers(timeline, data),
        Line(bars, np.full(len(bars), low - bar_margin / 2), "a", "expected eclipse"),
        *build_cursor_layers(timeline, data, options),
    ]
    return Chart(
        _format_title(selection), x_axis, replace(_FLUX_AXIS, limits=(low - bar_margin, high)), layers, note
    )


def _format_title(selection: Selection) -> str:
    return "Raw flux" if selection.visit is None else f"Visit {selection.visit}"
