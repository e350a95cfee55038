"""Reader for exoTEDRF's extracted spectra, in FITS."""

from typing import Any

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import format_name_list
from eclmap.io.light_curves import LightCurves, compute_pixel_edges
from eclmap.io.limits import check_file_size
from eclmap.io.spectral_orders import reject_column_selection, select_spectral_order
from eclmap.study.schema import Visit


def read_exotedrf(visit: Visit, images: dict[str, Any]) -> LightCurves:
    """Return one channel per pixel from `images`, the image extensions keyed by upper-case name."""
    reject_column_selection(visit)
    orders = [order for order in (1, 2, 3) if f"FLUX O{order}" in images]
    order = select_spectral_order(visit, orders or [1])
    path = visit.file
    suffix = f" O{order}" if orders else ""
    for name in ("TIME", f"FLUX{suffix}", f"FLUX ERR{suffix}"):
        if name not in images:
            raise InputError(
                f"{path} has no extension {name}, as exoTEDRF's spectra do, only "
                f"{format_name_list(list(images))}. Save any other light curve as a table."
            )
    time = images["TIME"]
    flux = images[f"FLUX{suffix}"]
    error = images[f"FLUX ERR{suffix}"]
    if len(flux.shape) != 2 or time.shape != flux.shape[:1] or error.shape != flux.shape:
        raise InputError(
            f"{path}: Flux and Flux Err must be shaped (time, pixel), as exoTEDRF writes them, but are "
            f"{flux.shape} and {error.shape} with Time {time.shape}."
        )
    check_file_size(path, *flux.shape[::-1])

    def read_pixel_values(name: str) -> np.ndarray | None:
        if name + suffix not in images:
            return None
        # Older versions repeat the wavelengths for every time.
        return np.asarray(images[name + suffix].data, dtype=float).reshape(-1, flux.shape[1])[0]

    centre, half_width, low, high = map(read_pixel_values, ("WAVE", "WAVE ERR", "WAVE LOW", "WAVE UP"))
    if centre is not None and half_width is not None:
        low = centre - half_width
        high = centre + half_width
    edges = None if centre is None else compute_pixel_edges(centre)
    return LightCurves(
        time=np.asarray(time.data, dtype=float),
        flux=np.asarray(flux.data, dtype=float).T,
        error=None if visit.columns.error == "" else np.asarray(error.data, dtype=float).T,
        regressors=np.empty((flux.shape[0], 0)),
        edges=edges if low is None or high is None else np.column_stack([low, high]),
        time_label=str(time.header.get("UNITS", "")),
    )
