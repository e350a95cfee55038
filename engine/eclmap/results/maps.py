"""A fitted map as numeric columns, for `export map` and `Results.map`."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from math import isqrt
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.temperatures import build_map_posterior
from eclmap.geometry.harmonics import get_degrees_and_orders
from eclmap.maps.cells import LATITUDES, LONGITUDES, compute_cell_intensity
from eclmap.maps.summary import compute_quantiles
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.maps import parse_model
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import DAYSIDE_TEMPERATURE
from eclmap.results.statements import has_upper_limit
from eclmap.store import restore
from eclmap.store.selection import Selection
from eclmap.store.store import Store

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class FittedMap:
    """One model's map in one channel. Intensities and coefficients are in units of the star's flux."""

    cells: Columns  # each (cell,), with NaN for cells that were never visible
    harmonics: Columns  # each (harmonic,)
    draws: np.ndarray  # (draw, harmonic)


def resolve_map_model(store: Store, selection: Selection, model_name: str | None) -> str:
    """Return the canonical `model_name`, or raise InputError if that model has no map.

    The default is `smooth`. If that has no score, as in a run of format 1, it is the recommended model.
    """
    if model_name is None:
        scores = store.read_table(selection, "scores", order=("channel", "-recommended", "-elpd"))
        map_models = [row["model"] for row in scores.to_rows() if row["has_map"] and row["elpd"] is not None]
        if not map_models:
            raise InputError("No map has been fitted. Run eclmap fit, or see the scores table for why.")
        return SMOOTH.name if SMOOTH.name in map_models else map_models[0]
    model = parse_model(model_name, selection.map_names)
    if not model.has_map:
        raise InputError(f"{model.name} is a phase curve with no map. Name another model, such as L2N5.")
    return model.name


def load_fitted_map(store: Store, selection: Selection, model_name: str) -> FittedMap:
    """Load the map of `model_name` in the selected channel: its best fit, median, 16–84% interval and σ."""
    degree = parse_model(model_name, selection.map_names).degree
    problem = restore.load_channel_problem(store, selection)
    (posterior,) = restore.load_posteriors(store, selection, model_name)
    visible_mask = problem.visible_mask.repeat(len(LATITUDES))

    def compute_coefficients(scale: TemperatureScale | None) -> tuple[np.ndarray, np.ndarray]:
        map_posterior = build_map_posterior(posterior, scale)
        return map_posterior.get_best_harmonics(), map_posterior.get_harmonic_draws()

    def summarize_intensity(best_fit: np.ndarray, draws: np.ndarray) -> Columns:
        design = compute_cell_intensity(isqrt(len(best_fit)) - 1).reshape(-1, len(best_fit))
        statistics = _compute_statistics(design @ best_fit, design @ draws.T)
        return {suffix: np.where(visible_mask, values, np.nan) for suffix, values in statistics.items()}

    best_fit, draws = compute_coefficients(None)
    cells = {"lon": LONGITUDES.repeat(len(LATITUDES)), "lat": np.tile(LATITUDES, len(LONGITUDES))}
    cells |= {f"intensity{suffix}": values for suffix, values in summarize_intensity(best_fit, draws).items()}
    if scale := problem.temperature_scale:
        thermal_intensity = summarize_intensity(*compute_coefficients(scale))
        del thermal_intensity["_sd"]
        for suffix, values in thermal_intensity.items():
            cells[f"temperature{suffix}"] = scale.to_temperature(np.pi * values)
        summary = store.read_table(selection, "summary", model=SMOOTH.name)
        if has_upper_limit(summary.to_rows(), DAYSIDE_TEMPERATURE):
            # A central value would reflect only the albedo's prior or the noise.
            cells["temperature"] = cells["temperature_median"] = np.full(len(visible_mask), np.nan)

    harmonics = dict(zip("lm", get_degrees_and_orders(degree), strict=True))
    for suffix, values in _compute_statistics(best_fit, draws.T).items():
        harmonics[f"coefficient{suffix}"] = values
    harmonics["y"] = best_fit / best_fit[0] if best_fit[0] else np.full(len(best_fit), np.nan)
    return FittedMap(cells, harmonics, draws)


def write_maps(
    cells_path: Path, harmonics_path: Path, maps: Iterable[tuple[int | None, Path, FittedMap]]
) -> None:
    """Write the cells and harmonics of all `maps` as two CSV files, and each map's draws as a .npy file.

    Each item of `maps` is (channel, draws path, map). A channel of None omits the `channel` column.
    """
    tables: dict[Path, list[Columns]] = {cells_path: [], harmonics_path: []}
    for channel, draws_path, fitted_map in maps:
        for path, columns in ((cells_path, fitted_map.cells), (harmonics_path, fitted_map.harmonics)):
            size = len(next(iter(columns.values())))
            tables[path].append(columns if channel is None else {"channel": np.full(size, channel)} | columns)
        # Saving directly to a file, NumPy would report a full disk as a byte count, without the errno.
        np.save(buffer := io.BytesIO(), fitted_map.draws)
        draws_path.write_bytes(buffer.getbuffer())
    for path, blocks in tables.items():
        _write_csv(path, blocks)


def _compute_statistics(best_fit: np.ndarray, draws: np.ndarray) -> Columns:
    """Return `best_fit` (value,) and the statistics of `draws` (value, draw), keyed by column suffix."""
    median, low, high, *_ = compute_quantiles(draws).T
    return {"": best_fit, "_median": median, "_low": low, "_high": high, "_sd": draws.std(axis=1, ddof=1)}


def _write_csv(path: Path, blocks: list[Columns]) -> None:
    """Write the rows of all `blocks` under the union of their columns. Non-finite values are left empty."""
    names = list(dict.fromkeys(name for columns in blocks for name in columns))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names, lineterminator="\n")
        writer.writeheader()
        for columns in blocks:
            cells = [np.ma.masked_invalid(values).tolist() for values in columns.values()]
            writer.writerows(dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
