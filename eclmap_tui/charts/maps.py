"""Fitted maps, their uncertainty and their longitudinal profile (figure 2 of the paper)."""

from contextlib import suppress

import numpy as np

from eclmap.fitting.posterior import Posterior
from eclmap.fitting.temperatures import build_map_posterior
from eclmap.maps.brightness import (
    compute_brightness,
    compute_brightness_interval,
    compute_brightness_uncertainty,
    compute_cell_centers,
    compute_meridian_matrix,
    compute_surface_matrix,
)
from eclmap.maps.cells import CELL_DEGREES, LONGITUDES
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.statements import is_undetected
from eclmap.store.selection import Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import (
    Axis,
    Chart,
    Intervals,
    Layer,
    Limits,
    Line,
    MapImage,
    NoDataError,
    Rule,
)
from eclmap_tui.charts.scales import compute_padded_limits

SMOOTH_COLOR_ROLE = "binned"  # the foreground color; orange and blue are reserved for A and B


def list_displayed_models(has_smooth: bool, *models: str | None) -> tuple[str | None, ...]:
    """Return the distinct models to show side by side: the smooth map if `has_smooth`, then `models`."""
    return tuple(dict.fromkeys([SMOOTH.name, *models] if has_smooth else models))


def build_map_image(
    results: CachedResults,
    selection: Selection,
    model: str | None,
    kelvin: bool,
    show_uncertainty: bool = False,
    shared_scale_models: tuple[str | None, ...] = (),
    oversampling: int = 2,
) -> MapImage:
    """Return the best-fit map of `model`, or its 1σ uncertainty if `show_uncertainty` is set.

    Values are in K if `kelvin` is set and a temperature scale exists, and otherwise in ppm. The color limits
    also cover `shared_scale_models`. `oversampling` is the number of pixels per cell side.
    """
    _require_posterior_with_map(results, selection, model)
    scale, label, unit = _resolve_quantity(results, selection, kelvin)
    values = pooled_values = _get_map_values(results, selection, model, scale, show_uncertainty, oversampling)
    for other in shared_scale_models:
        with suppress(NoDataError):
            pooled_values = np.append(
                pooled_values,
                _get_map_values(results, selection, other, scale, show_uncertainty, oversampling),
            )
    low, high = compute_padded_limits(pooled_values, margin=0)
    columns, longitudes = find_visible_columns(
        results.get_channel_problem(selection).visible_mask, values.shape[1]
    )
    return MapImage(
        title=f"{model} ±1σ" if show_uncertainty else str(model),
        values=values[:, columns],
        longitudes=longitudes,
        limits=(low if scale and not show_uncertainty else min(low, 0.0), high),
        label="uncertainty" if show_uncertainty else label,
        unit=unit,
        colormap="uncertainty" if show_uncertainty else "brightness",
    )


def build_profile_chart(results: CachedResults, selection: Selection, kelvin: bool) -> Chart:
    """Return the meridional means of the smooth map, A and B against longitude, with 16–84% bands."""
    color_roles = {SMOOTH.name: SMOOTH_COLOR_ROLE, selection.b: "b", selection.a: "a"}
    # Before the pilot fit, report why A has no map.
    _require_posterior_with_map(
        results, selection, SMOOTH.name if results.has_smooth(selection) else selection.a
    )
    scale, label, unit = _resolve_quantity(results, selection, kelvin)
    x = compute_cell_centers(2)[1]
    bands: list[Layer] = []
    lines: list[Layer] = []
    for model, color_role in color_roles.items():
        with suppress(NoDataError):
            best, low, high = _get_profile(results, selection, model, scale)
            bands.append(
                Intervals(
                    x, low, high, "data" if color_role == SMOOTH_COLOR_ROLE else color_role, is_band=True
                )
            )
            lines.append(Line(x, best, color_role, str(model), dashed=color_role == "b"))
    limits = find_visible_columns(results.get_channel_problem(selection).visible_mask, len(x))[1]
    return Chart(
        "Profile",
        Axis("longitude (° east)", "° east", limits, ticks=range(-180, 181, 45)),
        Axis(f"{label} ({unit})", unit),
        [*bands, Rule(0, "guide", vertical=True), *lines],
        "best fit, 16–84% band",
    )


def find_visible_columns(visible_mask: np.ndarray, column_count: int) -> tuple[slice, Limits]:
    """Return the slice of `column_count` image columns that spans `visible_mask`, and its edges (°)."""
    first, last = np.flatnonzero(visible_mask)[[0, -1]]
    oversampling = column_count // len(visible_mask)
    limits = (LONGITUDES[first] - CELL_DEGREES / 2, LONGITUDES[last] + CELL_DEGREES / 2)
    return slice(first * oversampling, (last + 1) * oversampling), limits


def _resolve_quantity(
    results: CachedResults, selection: Selection, kelvin: bool
) -> tuple[TemperatureScale | None, str, str]:
    """Return (temperature scale, label, unit): K if `kelvin` is set and a scale exists, and otherwise ppm."""
    if kelvin and (scale := results.get_temperature_scale(selection)):
        return scale, "brightness temperature", "K"
    return None, "brightness", "ppm"


def _require_posterior_with_map(results: CachedResults, selection: Selection, model: str | None) -> Posterior:
    posterior = results.get_posterior(selection, model)
    if is_undetected(results.get_small_tables(selection)["summary"]):
        raise NoDataError("No eclipse is detected, so there is no map.")
    if not len(posterior.maps):
        raise NoDataError(f"{model} is a phase curve, and has no map.")
    return posterior


def _get_profile(
    results: CachedResults, selection: Selection, model: str | None, scale: TemperatureScale | None
) -> np.ndarray:
    """Return the best fit and the lower and upper bounds of its band, shaped (3, longitude). Cached."""
    posterior = _require_posterior_with_map(results, selection, model)
    visible_mask = results.get_channel_problem(selection).visible_mask

    def compute_profile() -> np.ndarray:
        map_posterior = build_map_posterior(posterior, scale)
        matrix = compute_meridian_matrix(map_posterior.maps, 2)
        band = compute_brightness_interval(matrix, map_posterior.draws, visible_mask, scale)
        return np.array([compute_brightness(matrix, map_posterior.best_fit, visible_mask, scale), *band])

    return results.get_or_compute(
        ("profile", clear_filters(selection), model, scale is None), compute_profile
    )


def _get_map_values(
    results: CachedResults,
    selection: Selection,
    model: str | None,
    scale: TemperatureScale | None,
    show_uncertainty: bool,
    oversampling: int,
) -> np.ndarray:
    posterior = _require_posterior_with_map(results, selection, model)
    visible_mask = results.get_channel_problem(selection).visible_mask

    def compute_values() -> np.ndarray:
        map_posterior = build_map_posterior(posterior, scale)
        if show_uncertainty:
            # Sorting the draws dominates the cost, and is twice as fast in single precision.
            matrix = compute_surface_matrix(map_posterior.maps, 1).astype(np.float32)
            return compute_brightness_uncertainty(
                matrix, map_posterior.draws.astype(np.float32), visible_mask, scale
            )
        return compute_brightness(
            compute_surface_matrix(map_posterior.maps, oversampling),
            map_posterior.best_fit,
            visible_mask,
            scale,
        )

    return results.get_or_compute(
        ("map", clear_filters(selection), model, scale is None, show_uncertainty, oversampling),
        compute_values,
    )
