"""JWST's superstripe readout, in which each stripe of the detector is exposed in turn."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.io.light_curves import LightCurves

_SOSS_SUBARRAY = re.compile(r"SUB(\d+)STRIPE_SOSS")
_SCIENCE_COLUMNS = 2040
_FIRST_READ_COLUMN = 2043  # 0-based. NIRISS reads from its last science column down to column 4.


def split_stripes(
    path: Path, curves: LightCurves, integration_numbers: np.ndarray, stripe_table: Any, subarray: str
) -> list[LightCurves]:
    """Return one `LightCurves` per stripe, at its times in `stripe_table`, the rows of INT_TIMES_STRIPE.

    `curves` has a channel for each detector column from 0, and a row for each of `integration_numbers`.
    """
    stripe_count = int(stripe_table["stripe_number"].max())
    match = _SOSS_SUBARRAY.fullmatch(subarray)
    if not match or int(match[1]) * stripe_count != _SCIENCE_COLUMNS:
        raise InputError(
            f"{path} was read in {stripe_count} stripes at different times, and the pixels of each are "
            f"not known for the subarray '{subarray}'. Save each stripe's light curves in a table, with its "
            "int_mid_BJD_TDB from INT_TIMES_STRIPE."
        )
    columns = np.arange(len(curves.flux))
    stripe_numbers = np.clip((_FIRST_READ_COLUMN - columns) // int(match[1]) + 1, 1, stripe_count)
    has_flux = np.isfinite(curves.flux).any(axis=1)
    exposure_days = np.median(stripe_table["int_end_BJD_TDB"] - stripe_table["int_start_BJD_TDB"])
    stripes = []
    for stripe_number in np.unique(stripe_numbers[has_flux]):
        rows = stripe_table[stripe_table["stripe_number"] == stripe_number]
        times = dict(zip(rows["integration_number"].tolist(), rows["int_mid_BJD_TDB"].tolist(), strict=True))
        pixels = stripe_numbers == stripe_number
        stripes.append(
            replace(
                curves,
                time=np.array([times.get(number, np.nan) for number in integration_numbers.tolist()]),
                flux=curves.flux[pixels],
                error=None if curves.error is None else curves.error[pixels],
                edges=None if curves.edges is None else curves.edges[pixels],
                exposure=float(exposure_days * SECONDS_PER_DAY),
            )
        )
    if not stripes:
        return [curves]
    remark = (
        f"its {len(stripes)} stripes are separate instruments, each at its own times from INT_TIMES_STRIPE. "
        'For one white light curve, set columns = { flux = "flux_white" } instead.'
    )
    return [replace(stripes[0], remarks=(*curves.remarks, remark)), *stripes[1:]]


def merge_stripes(stripes: list[LightCurves]) -> LightCurves:
    """Return all pixels of `stripes` at their flux-weighted mean times, to be summed into white light.

    The sum is exact to first order in time. It is deferred, since missing values require the orbit.
    """
    errors = [stripe.error for stripe in stripes if stripe.error is not None]
    edges = [stripe.edges for stripe in stripes if stripe.edges is not None]
    weights = [np.ma.masked_invalid(stripe.flux).mean(axis=1).filled(0).sum() for stripe in stripes]
    return replace(
        stripes[0],
        time=np.average([stripe.time for stripe in stripes], axis=0, weights=weights),
        flux=np.vstack([stripe.flux for stripe in stripes]),
        error=np.vstack(errors) if errors else None,
        edges=np.vstack(edges) if edges else None,
        needs_sum=True,
        exposure=None,  # the stripes together span the cadence
        remarks=(f"its {len(stripes)} stripes are summed, at their flux-weighted mean times.",),
    )
