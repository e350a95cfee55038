"""Reader for Eureka!'s stage 4 light curves, in HDF5."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from eclmap.errors import InputError, format_suggestion
from eclmap.io.housekeeping import infer_housekeeping_role
from eclmap.io.invalid_metadata import drop_stage4_band
from eclmap.io.light_curves import LightCurves, merge_band_edges, select_state_regressors, stack_columns
from eclmap.io.limits import check_file_size
from eclmap.study.schema import Visit


def read_eureka(visit: Visit) -> list[LightCurves]:
    """Read the channels in `visit.file`, or its white light if `visit.columns.flux` is flux_white."""
    # Locking fails on some clusters' file systems, and nothing is written.
    with h5py.File(visit.file, "r", locking=False) as file:
        datasets = _list_local_datasets(file)
        # Spectroscopy has centroid_sx only from its drift measurement, which also writes driftmask.
        is_photometry = "centroid_sx" in datasets and not datasets.keys() & {
            "driftmask",
            "flux_white",
            "scandir",
        }
        return [drop_stage4_band(_read_light_curves(visit, datasets), visit, is_photometry)]


def _list_local_datasets(file: Any) -> dict[str, Any]:
    """Return the numeric datasets stored in `file`, by name, without following links to other files."""
    items = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
    return {
        name: item
        for name, item in items.items()
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf"
        if not item.external and not item.is_virtual
    }


def _read_light_curves(visit: Visit, datasets: dict[str, Any]) -> LightCurves:
    path = visit.file
    columns = visit.columns
    default_flux_name = next((name for name in ("data", "flux", "flux_white") if name in datasets), "data")
    time_name = columns.time or "time"
    flux_name = columns.flux or default_flux_name
    suffix = "_white" if flux_name == "flux_white" else ""
    error_name = f"err{suffix}" if columns.error is None else columns.error
    for name in filter(None, (time_name, flux_name, error_name, *(visit.regressors or ()))):
        if name not in datasets:
            raise InputError(
                f"{path} holds no array called {name}. eclmap reads Eureka!'s stage 4 file, LCData.h5, "
                "and follows no links to other files. "
                f"{format_suggestion(name, datasets) if datasets else ''}"
            )
    row_count = datasets[time_name].size
    shape = datasets[flux_name].shape
    check_file_size(path, datasets[flux_name].size // max(row_count, 1), row_count)
    if len(shape) not in (1, 2) or shape[-1] != row_count or not row_count:
        raise InputError(
            f"{path}: {flux_name} is shaped {shape}, not (wavelength, {row_count}). Give a stage 4 file."
        )
    flux = _read_dataset(path, datasets[flux_name], shape).reshape(-1, row_count)
    if f"mask{suffix}" in datasets:
        flux[_read_dataset(path, datasets[f"mask{suffix}"], shape).reshape(-1, row_count) != 0] = np.nan
    edges = None
    if "wave_low" in datasets and "wave_hi" in datasets:
        edge_shape = (datasets["wave_low"].size if suffix else len(flux),)
        edges = np.column_stack(
            [_read_dataset(path, datasets[name], edge_shape) for name in ("wave_low", "wave_hi")]
        )
        edges = merge_band_edges(edges) if suffix else edges
    state_names = tuple(name for name in datasets if name.startswith(("centroid", "driftpos", "psf_width")))
    requested_regressors = [
        _read_dataset(path, datasets[name], (row_count,)) for name in visit.regressors or ()
    ]
    series = {
        name: np.asarray(datasets[name], float)
        for name in state_names
        if datasets[name].shape == (row_count,)
    }
    state = select_state_regressors(series) if visit.regressors is None else {}
    attributes = datasets[time_name].attrs
    label = attributes.get("time_units", attributes.get("units", ""))
    return LightCurves(
        time=_read_dataset(path, datasets[time_name], (row_count,)),
        flux=flux,
        error=_read_dataset(path, datasets[error_name], shape).reshape(-1, row_count) if error_name else None,
        regressors=stack_columns([*requested_regressors, *state.values()], row_count),
        state_names=tuple(state),
        housekeeping={
            name: np.asarray(dataset, float)
            for name, dataset in datasets.items()
            if infer_housekeeping_role(name) and dataset.shape == (row_count,)
            if name not in (time_name, flux_name, error_name)
        },
        edges=edges,
        time_label=f"{time_name} {label.decode() if isinstance(label, bytes) else label}".strip(),
        other_columns=state_names,
    )


def _read_dataset(path: Path, dataset: Any, expected_shape: tuple[int, ...]) -> np.ndarray:
    if dataset.shape != expected_shape:
        raise InputError(
            f"{path}: {dataset.name[1:]} is shaped {dataset.shape}, where {expected_shape} is needed."
        )
    return np.asarray(dataset[()], dtype=float)
