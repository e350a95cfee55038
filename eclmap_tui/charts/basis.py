"""Eigencurve and eigenmap charts (figure 1 of the paper)."""

import numpy as np

from eclmap.inference.linear import DegenerateModelError
from eclmap.maps.brightness import compute_surface_matrix, compute_variance_fractions
from eclmap.models.maps.eigenmaps import get_grid_model
from eclmap.results.quantities import format_number
from eclmap.store.selection import Selection
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Layer, Line, MapImage, NoDataError, Rule
from eclmap_tui.charts.scales import compute_symmetric_limits
from eclmap_tui.charts.timeline import PlotOptions, insert_line_breaks, load_timeline


def get_variance_fractions(results: CachedResults, selection: Selection, lmax: int) -> np.ndarray:
    """Return each eigencurve's fraction (component,) of the total variance at degree `lmax`."""
    return compute_variance_fractions(results.get_basis(selection, lmax).eigenmaps[lmax].singular_values)


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, in scientific notation if it is very small."""
    if fraction < 1e-8:
        return "<1e−6%"
    return f"{format_number(100 * fraction, '.3g' if fraction > 1e-5 else '.1e')}%"


def build_eigencurve_chart(
    results: CachedResults, selection: Selection, lmax: int, component: int, options: PlotOptions
) -> Chart:
    """Return the light curve of eigenmap `component` (1-based) of degree `lmax`, at unit amplitude."""
    harmonics = _get_component_harmonics(results, selection, lmax, component)
    basis = results.get_basis(selection, lmax)
    timeline = load_timeline(results, selection, options)
    rows = timeline.visible_mask & np.isin(timeline.curve["point"], basis.points)
    flux = (basis.design[:, : len(harmonics)] @ harmonics)[basis.get_rows(timeline.curve["point"][rows])]
    layers: list[Layer] = [
        *timeline.spans,
        Rule(0, "guide"),
        Line(*insert_line_breaks(timeline.x[rows], flux), "a"),
    ]
    fraction = get_variance_fractions(results, selection, lmax)[component - 1]
    title = f"E{component} · {format_percent(fraction)}"
    return Chart(title, timeline.axis, Axis("flux", f"flux per c{component}"), layers)


def build_eigenmap_image(
    results: CachedResults, selection: Selection, lmax: int, component: int, oversampling: int = 2
) -> MapImage:
    """Return eigenmap `component` (1-based) at unit amplitude, with `oversampling` pixels per cell side."""
    harmonics = _get_component_harmonics(results, selection, lmax, component)
    values = compute_surface_matrix(harmonics[None], oversampling)[..., 0]
    limits = compute_symmetric_limits(values.ravel())
    return MapImage(f"E{component}", values, (-180, 180), limits, "brightness", f"per c{component}", "signed")


def _get_component_harmonics(
    results: CachedResults, selection: Selection, lmax: int, component: int
) -> np.ndarray:
    if component > len(get_variance_fractions(results, selection, lmax)):
        raise NoDataError(f"lmax {lmax} has no E{component}.")
    try:
        return get_grid_model(lmax, component).build_maps(results.get_basis(selection, lmax))[-1]
    except DegenerateModelError:
        raise NoDataError(f"E{component} has no signal in this light curve.") from None
