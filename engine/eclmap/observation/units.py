"""Conversion of relative fluxes and magnitudes to a total flux, which includes the star."""

from dataclasses import replace

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.contacts import REGIONS
from eclmap.io.flux_statistics import estimate_point_scatter
from eclmap.io.light_curves import LightCurves
from eclmap.io.unit_labels import (
    MAGNITUDE_TO_FRACTION,
    parse_magnitude_scale,
    parse_relative_unit,
)
from eclmap.observation.masks import format_mask_hint
from eclmap.observation.white_light import estimate_white_light
from eclmap.study.schema import UNITS, Visit

_SLICE_COUNT = 24  # per visit, searched for a floor at 0 in case the eclipse time is wrong
_MAX_MAGNITUDE_OFFSET = 5.0  # from the median: a factor of 100 indicates a placeholder such as 99.99


def convert_to_total_flux(
    visit: Visit, curves: LightCurves, region: np.ndarray, usable: np.ndarray
) -> LightCurves:
    """Return `curves` with the star included, converting from `visit.unit` or from magnitudes.

    `region` (row,) is each row's index in REGIONS, and `usable` marks the rows outside transit and the mask.
    """
    path = visit.file
    unit = visit.unit
    if scale := parse_magnitude_scale(curves.flux_label):
        if unit:
            raise InputError(
                f'{path} gives magnitudes ({curves.flux_label}), but the study has unit = "{unit}". '
                "Remove the unit: magnitudes are converted."
            )
        curves = _convert_magnitudes(curves, scale)
    remarks = list(curves.remarks)
    flux = curves.flux
    error = curves.error
    column_unit = parse_relative_unit(curves.flux_label)
    if unit and column_unit and unit != column_unit:
        raise InputError(
            f'{path} gives its flux in {column_unit}, but the study has unit = "{unit}". Correct one.'
        )
    unit = unit or column_unit
    eclipsed = region == REGIONS.index("total")
    white_flux = estimate_white_light(flux) / np.isfinite(flux).any(axis=1).sum()  # mean of the channels
    usable = usable & np.isfinite(white_flux)
    level = float(np.median(white_flux[usable] if usable.any() else white_flux[np.isfinite(white_flux)]))
    if unit:
        star_flux = float(level * UNITS[unit] < 0.5)
        if (
            star_flux
            and (usable & eclipsed).any()
            and usable.sum() > 5
            and _is_constant(white_flux[usable], level)
        ):
            raise InputError(
                f"{path}: the flux stays near {level:.6g} even in eclipse, so it includes the star and is "
                f"not in {unit}. Remove the unit."
            )
        flux = star_flux + flux * UNITS[unit]
        white_flux = star_flux + white_flux * UNITS[unit]
        remarks.append(f"the flux is in {unit}{', and the star is added as 1' if star_flux else ''}.")
    if error is not None and (error_unit := parse_relative_unit(curves.error_label) or unit):
        if not unit and abs(level - 1) > 0.1:
            raise InputError(f"{path} gives errors in {error_unit} but not its flux. Give both in one unit.")
        error = error * UNITS[error_unit]
    if _is_star_missing(white_flux[usable], eclipsed[usable]):
        raise InputError(
            f'{path}: with unit = "{unit}" the flux changes by over half of the star\'s. Check the unit.'
            if unit
            else f"{path}: the flux comes near 0, so it seems to leave out the star. State its unit in the "
            f'study\'s [[visit]], as in unit = "ppm" (or {", ".join(list(UNITS)[1:])}). If it is in '
            "magnitudes, call its column mag."
            f"{_describe_dropout(visit, curves.time[usable], white_flux[usable])}"
        )
    if error is not None and _is_error_implausible(error, flux):
        remarks.append(
            "the errors exceed the flux, and are over 100 times its scatter. If they are in another unit, "
            "put it in their column's name, as in err (ppm)."
        )
    is_placeholder = _find_placeholders(flux)
    if placeholder_count := is_placeholder.sum():
        flux = np.where(is_placeholder, np.nan, flux)
        error = None if error is None else np.where(is_placeholder, np.nan, error)
        remarks.append(f"{placeholder_count:,} flux value(s) of 0 or less, far below the star, are not used.")
    return replace(curves, flux=flux, error=error, remarks=tuple(remarks))


def _convert_magnitudes(curves: LightCurves, scale: float) -> LightCurves:
    """Convert magnitudes, in units of `scale`, to fluxes near 1. Errors without a unit use `scale` too."""
    magnitudes = (curves.flux - np.nanmedian(curves.flux)) * scale
    has_values = np.isfinite(magnitudes).any(axis=1)
    is_placeholder = np.zeros(magnitudes.shape, dtype=bool)
    is_placeholder[has_values] = (
        np.abs(magnitudes[has_values] - np.nanmedian(magnitudes[has_values], axis=1)[:, None])
        > _MAX_MAGNITUDE_OFFSET
    )
    flux = 10 ** (-0.4 * np.where(is_placeholder, np.nan, magnitudes))
    error = curves.error
    if error is not None:
        error = error * flux
        if not parse_relative_unit(curves.error_label):
            error *= MAGNITUDE_TO_FRACTION * (parse_magnitude_scale(curves.error_label) or scale)
    remarks = [*curves.remarks, f"the magnitudes ({curves.flux_label}) are converted to flux."]
    if is_placeholder.any():
        remarks.append(
            f"{is_placeholder.sum():,} magnitude(s) over {_MAX_MAGNITUDE_OFFSET:g} from the median "
            "are not used."
        )
    return replace(curves, flux=flux, error=error, flux_label="", remarks=tuple(remarks))


def _is_error_implausible(error: np.ndarray, flux: np.ndarray) -> bool:
    """Return whether the middle channel's `error` is implausibly large for `flux`, both (channel, row)."""
    channel = len(flux) // 2
    is_valid = np.isfinite(flux[channel]) & np.isfinite(error[channel])
    values = flux[channel, is_valid]
    if len(values) < 2:
        return False
    return bool(
        np.median(error[channel, is_valid]) > max(np.median(values), 100 * estimate_point_scatter(values))
    )


def _describe_dropout(visit: Visit, time: np.ndarray, white_flux: np.ndarray) -> str:
    """Return a mask hint for the longest run of `white_flux` below half its 90th percentile, or ""."""
    is_low = white_flux < np.percentile(white_flux, 90) / 2
    starts, stops = np.flatnonzero(np.diff(is_low, prepend=False, append=False)).reshape(-1, 2).T
    if not len(starts):
        return ""
    longest = np.argmax(stops - starts)
    mask_hint = format_mask_hint(visit, float(time[starts[longest]]), float(time[stops[longest] - 1]))
    return f" If its lowest interval is a dropout, mask it, {mask_hint}"


def _is_constant(white_flux: np.ndarray, level: float) -> bool:
    low, high = np.percentile(white_flux, [2, 98])
    return bool(high - low < 0.1 * level)


def _is_star_missing(white_flux: np.ndarray, eclipsed: np.ndarray) -> bool:
    """Return whether `white_flux` (row,) approaches 0, overall, in any time slice or where `eclipsed`."""
    if not len(white_flux):
        return False
    noise = 1.25 * estimate_point_scatter(white_flux)  # a median is that much noisier than a mean
    # The stellar flux exceeds the white-light noise of one point, however faint each channel is.
    if np.median(white_flux) <= estimate_point_scatter(white_flux) * (len(white_flux) > 20):
        return True
    slices = np.array_split(white_flux, min(_SLICE_COUNT, len(white_flux) // 3 + 1))
    levels = [float(np.median(part)) for part in slices]
    if min(levels) + 5 * noise / np.sqrt(len(slices[-1])) < np.percentile(levels, 75) / 2:
        return True
    inside = white_flux[eclipsed]
    outside = white_flux[~eclipsed]
    if not len(inside) or not len(outside):
        return False
    inside_level = np.median(inside)
    outside_level = np.median(outside)
    return bool(
        inside_level < outside_level / 2
        and outside_level - inside_level > 4 * noise * np.sqrt(1 / len(inside) + 1 / len(outside))
    )


def _find_placeholders(flux: np.ndarray) -> np.ndarray:
    """Return the mask of placeholders in `flux`, such as 0 and −999, unless a channel's noise spans 0."""
    is_placeholder = flux <= 0
    for channel in np.flatnonzero(is_placeholder.any(axis=1)):
        values = flux[channel][np.isfinite(flux[channel]) & (flux[channel] != 0)]
        if len(values) and np.median(values) <= 10 * estimate_point_scatter(values):
            is_placeholder[channel] = False
    return is_placeholder
