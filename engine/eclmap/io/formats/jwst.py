"""Reader for the JWST pipeline's time-series spectra, x1dints.fits."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eclmap.errors import InputError
from eclmap.io.light_curves import LightCurves, compute_pixel_edges
from eclmap.io.limits import check_file_size
from eclmap.io.spectral_orders import reject_column_selection, select_spectral_order
from eclmap.io.stripes import merge_stripes, split_stripes
from eclmap.study.schema import Visit

_DO_NOT_USE = 1  # the pipeline's bit in DQ for a bad value
_WAVELENGTH_RTOL = 1e-4  # far above the change in NIRSpec's barycentric correction within a visit


def read_x1dints(visit: Visit, tables: list[Any], primary_header: Any) -> list[LightCurves]:
    """Return one `LightCurves` per detector or stripe in `tables`, with one channel per pixel.

    An EXTRACT1D table has one row per integration or, in older files, one row per pixel of a single
    integration.
    """
    stripe_tables = [table for table in tables if table.name == "INT_TIMES_STRIPE" and table.header["NAXIS2"]]
    is_striped = bool(stripe_tables) and stripe_tables[0].data["stripe_number"].max() > 1
    is_white = is_striped and visit.columns.flux == "flux_white"
    reject_column_selection(replace(visit, columns=replace(visit.columns, flux=None)) if is_white else visit)
    spectrum_tables = [table for table in tables if table.name == "EXTRACT1D"]
    orders = [max(table.header.get("SPORDER", 1), 1) for table in spectrum_tables]
    order = select_spectral_order(visit, sorted(set(orders)))
    by_detector = defaultdict(list)
    for table, table_order in zip(spectrum_tables, orders, strict=True):
        if table_order == order:
            by_detector[str(table.header.get("DETECTOR", ""))].append(table)
    shapes = [_get_shape(spectra) for spectra in by_detector.values()]
    check_file_size(visit.file, sum(pixels for pixels, _ in shapes), max(times for _, times in shapes))
    light_curves = []
    for _, spectra in sorted(by_detector.items()):
        curves = _read_detector(visit, spectra, tables)
        if is_striped:
            integration_numbers = np.concatenate([_get_integration_numbers(spectrum) for spectrum in spectra])
            subarray = str(primary_header.get("SUBARRAY", ""))
            stripes = split_stripes(visit.file, curves, integration_numbers, stripe_tables[0].data, subarray)
            light_curves += [merge_stripes(stripes)] if is_white else stripes
        else:
            light_curves.append(curves)
    return light_curves


def _get_shape(spectra: list[Any]) -> tuple[int, int]:
    """Return the pixel and integration counts of one detector's `spectra`, from their headers."""
    if row_shape := spectra[0].columns["FLUX"].dtype.shape:
        return int(np.prod(row_shape)), sum(spectrum.header["NAXIS2"] for spectrum in spectra)
    return spectra[0].header["NAXIS2"], len(spectra)


def _get_integration_numbers(spectrum: Any) -> np.ndarray:
    if "INT_NUM" in spectrum.columns.names:
        return np.asarray(spectrum.data["INT_NUM"])
    return np.array([spectrum.header["INT_NUM"]])


def _read_detector(visit: Visit, spectra: list[Any], tables: list[Any]) -> LightCurves:
    time = np.concatenate([_read_times(visit.file, spectrum, tables) for spectrum in spectra])

    def stack_column(name: str) -> np.ndarray:
        return np.vstack([spectrum.data[name] for spectrum in spectra])

    centres = np.fmax.reduce(np.atleast_2d(spectra[0].data["WAVELENGTH"])).astype(float)
    for spectrum in spectra:
        wavelength = spectrum.data["WAVELENGTH"]
        if (
            wavelength.shape[-1] != len(centres)
            or (np.abs(wavelength - centres) > _WAVELENGTH_RTOL * centres).any()
        ):
            raise InputError(
                f"{visit.file}: its spectra differ in wavelengths, and no DETECTOR keyword separates them. "
                "Give one detector's file at a time."
            )
    return LightCurves(
        time=time,
        flux=np.where(stack_column("DQ") & _DO_NOT_USE, np.nan, stack_column("FLUX").astype(float)).T,
        error=None if visit.columns.error == "" else stack_column("FLUX_ERROR").astype(float).T,
        regressors=np.empty((len(time), 0)),
        edges=compute_pixel_edges(centres),
        time_label="BMJD_TDB",
        telescope="jwst",
    )


def _read_times(path: Path, spectrum: Any, tables: list[Any]) -> np.ndarray:
    """Return the mid-times (integration,) of the EXTRACT1D table `spectrum`, in BMJD_TDB."""
    if "TDB-MID" in spectrum.columns.names:
        return np.asarray(spectrum.data["TDB-MID"], dtype=float)
    for table in (table for table in tables if table.name == "INT_TIMES"):
        rows = table.data["integration_number"] == spectrum.header.get("INT_NUM")
        if np.count_nonzero(rows) == 1:
            return np.asarray(table.data["int_mid_BJD_TDB"][rows], dtype=float)
    raise InputError(f"{path} gives no time for each of its spectra. Give the pipeline's x1dints file.")
