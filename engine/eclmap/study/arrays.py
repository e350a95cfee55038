"""Light curves passed from Python as arrays instead of a file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eclmap.errors import InputError

_ARRAY_KEYS = ("time", "flux", "error")
_FILE_KEYS = ("file", "time_file", "error_file", "columns", "order")


@dataclass(frozen=True, eq=False)
class LightCurveArrays:
    """Double-precision copies of a visit's arrays. NaN marks a missing value."""

    time: np.ndarray  # (time,) days
    flux: np.ndarray  # (channel, time)
    error: np.ndarray | None  # (channel, time)
    regressors: np.ndarray  # (time, regressor)

    def compute_digest(self) -> str:
        """Return the SHA-256 of the arrays, which substitutes for a data file's in the run key."""
        sha256 = hashlib.sha256(repr(self.flux.shape).encode())
        for array in (self.time, self.flux, self.error, self.regressors):
            sha256.update(b"" if array is None else array.tobytes())
        return sha256.hexdigest()


def extract_arrays(visit: Any, label: str) -> tuple[Any, LightCurveArrays | None]:
    """Split `visit` into its schema keys, with `file` set to `label`, and its validated arrays.

    Return `(visit, None)` if `visit` has no arrays.
    """
    if not isinstance(visit, Mapping) or all(visit.get(name) is None for name in _ARRAY_KEYS):
        return visit, None
    if conflicting_keys := [name for name in _FILE_KEYS if visit.get(name) is not None]:
        raise InputError(
            f"{label} gives both arrays and {conflicting_keys[0]}, which is for a file. Remove one."
        )
    time, flux, error = (_to_float_array(visit.get(name), f"{name} of {label}") for name in _ARRAY_KEYS)
    if time is None or flux is None:
        raise InputError(f"{label} needs both time and flux as arrays, or else a file.")
    if time.ndim != 1 or flux.ndim not in (1, 2) or len(flux) != len(time) or not flux.size:
        raise InputError(
            f"{label}: time is shaped {time.shape} and flux {flux.shape}. Give time as (time,), and flux as "
            "(time,) or (time, channel), with at least one value."
        )
    if error is not None and error.shape not in ((), flux.shape):
        raise InputError(
            f"{label}: error is shaped {error.shape}. Give one number, or the flux's shape, {flux.shape}."
        )

    regressor_values = {} if visit.get("regressors") is None else visit["regressors"]
    regressors = _stack_regressors(regressor_values, len(time), label)

    def to_channel_major(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, flux.shape).reshape(len(time), -1).T.copy()

    other_keys = {name: value for name, value in visit.items() if name not in _ARRAY_KEYS}
    arrays = LightCurveArrays(
        time, to_channel_major(flux), None if error is None else to_channel_major(error), regressors
    )
    return other_keys | {"file": label, "regressors": list(regressor_values)}, arrays


def _stack_regressors(regressor_values: Any, point_count: int, label: str) -> np.ndarray:
    """Stack `regressor_values`, a mapping of names to arrays (`point_count`,), into (time, regressor)."""
    message = f'regressors of {label} must give each name its {point_count} values, as in {{"x": array}}.'
    if not isinstance(regressor_values, Mapping):
        raise InputError(message)
    columns = [
        _to_float_array(values, f"the regressor {name} of {label}")
        for name, values in regressor_values.items()
    ]
    if any(column is None or column.shape != (point_count,) for column in columns):
        raise InputError(message)
    return np.reshape(np.array(columns), (len(columns), point_count)).T


def _to_float_array(values: Any, label: str) -> np.ndarray | None:
    """Copy `values` to a float array with NaN at masked elements. Error messages call it `label`."""
    if values is None:
        return None
    # Silently dropping a unit would read hours as days, or ppm as a fraction.
    if unit := str(getattr(values, "unit", None) or ""):
        raise InputError(f"{label} carries the unit {unit}. Give plain numbers, with times in days.")
    try:
        array = np.ma.asarray(values)
        if array.dtype.kind in "iuf":
            return np.array(np.ma.filled(array.astype(float), np.nan))
    except TypeError, ValueError:
        pass
    raise InputError(f"{label} must be an array of real numbers. A file's columns are named under columns.")
