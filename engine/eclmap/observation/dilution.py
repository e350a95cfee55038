"""Subtraction of other stars' flux, which leaves that of the host and its planet.

With the host's flux H and the dilution D, the measured flux is H (1 + planet + D).
"""

from dataclasses import replace

import numpy as np

from eclmap.io.light_curves import LightCurves

_MIN_REFERENCE_ROWS = 5
_FILE_SOURCE = "as the file gives it"


def subtract_stated_dilution(
    curves: LightCurves, ratios: tuple[float, ...], usable: np.ndarray, in_totality: np.ndarray
) -> LightCurves:
    """Subtract the dilution `ratios` from `curves`: one for all channels, or one for each.

    `usable` (row,) marks the rows outside the mask and the transit, and `in_totality` those in total eclipse.
    """
    if not any(ratios):
        return curves
    return _subtract_dilution(curves, np.array(ratios)[:, None], usable, in_totality, "as the study states")


def subtract_file_dilution(curves: LightCurves, usable: np.ndarray, in_totality: np.ndarray) -> LightCurves:
    """Subtract `curves.dilution`, if any. A missing or negative value is interpolated in time."""
    if curves.dilution is None:
        return curves
    is_valid = np.isfinite(curves.dilution) & (curves.dilution >= 0)
    if not curves.dilution[is_valid].any():
        return curves
    dilution = np.interp(curves.time, curves.time[is_valid], curves.dilution[is_valid])
    return _subtract_dilution(curves, dilution[None], usable, in_totality, _FILE_SOURCE)


def has_file_dilution(remarks: tuple[str, ...]) -> bool:
    """Return whether an observation's `remarks` report the subtraction of a file's own dilution."""
    return any(_FILE_SOURCE in remark for remark in remarks)


def _subtract_dilution(
    curves: LightCurves, dilution: np.ndarray, usable: np.ndarray, in_totality: np.ndarray, source: str
) -> LightCurves:
    """Subtract `dilution`, which broadcasts to (channel, row). The errors are absolute, so are unchanged."""
    host_flux = np.zeros((len(curves.flux), 1))
    for channel, values in enumerate(curves.flux / (1 + dilution)):
        present = np.isfinite(values)
        # Outside totality the level includes the planet, which changes a depth by under 1 part in 1000.
        candidates = (present & usable & in_totality, present & usable)
        rows = next((rows for rows in candidates if rows.sum() >= _MIN_REFERENCE_ROWS), present)
        host_flux[channel] = np.median(values[rows]) if rows.any() else 0.0
    value_range = " to ".join(dict.fromkeys(f"{value:.4g}" for value in (dilution.min(), dilution.max())))
    message = (
        f"a dilution of {value_range} (other stars' flux over the host's) is subtracted, {source}, so the "
        "results are those of the host alone."
    )
    return replace(curves, flux=curves.flux - dilution * host_flux, remarks=(*curves.remarks, message))
