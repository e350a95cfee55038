"""Conversion of a file's times to the time system of the orbit's epoch.

A "zero" is the Julian date at which a time system reads 0.
"""

import re
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.orbit import SECONDS_PER_DAY, Orbit
from eclmap.io.time_labels import MJD_ZERO, OTHER_SCALE_PATTERN, ZERO_POINT_PATTERN

_MISSION_ZEROS = {"btjd": 2457000.0, "bkjd": 2454833.0}
_TT_MINUS_TAI = 32.184
_NON_DAY_UNITS = {
    "s",
    "sec",
    "secs",
    "second",
    "seconds",
    "min",
    "minute",
    "minutes",
    "h",
    "hr",
    "hrs",
    "hour",
    "hours",
    "phase",
}
_MAX_ROUNDING_SECONDS = 3.0  # times rounded to this step are under 1 s off, a thousandth of a usual ingress
_SECTOR_DAYS = 35.0  # a TESS sector plus one orbit on each side


def validate_times(path: Path, time: np.ndarray, label: str) -> None:
    """Raise InputError if `label` gives a unit other than days, or `time` (row,) was rounded to float32."""
    if unit := _NON_DAY_UNITS.intersection(re.findall(r"[a-z]+", label.lower())):
        raise InputError(f"{path} gives its times in '{min(unit)}'. Convert them to days, as the epoch is.")
    # Test the values and not the dtype, since the rounding survives a conversion to float64.
    finite_times = time[np.abs(time) < np.finfo(np.float32).max]
    if len(finite_times) < 5 or (finite_times != finite_times.astype(np.float32)).any():
        return
    step = float(np.spacing(np.abs(finite_times).max().astype(np.float32))) * SECONDS_PER_DAY
    if step > _MAX_ROUNDING_SECONDS:
        raise InputError(
            f"{path}: its times have been in single precision (float32), which rounds them to steps of "
            f"{step:,.0f} s. Save them again from their source, in double precision (float64) throughout."
        )


def compute_days_since_epoch(
    orbit: Orbit, path: Path, time: np.ndarray, label: str
) -> tuple[np.ndarray, list[str]]:
    """Return the sorted `time`, from a column labelled `label`, in days since `orbit.epoch`; and remarks."""
    label = label.lower().replace("−", "-")
    epoch = orbit.epoch
    kind = _classify_date(time[0])
    remarks = []
    if kind != _classify_date(time[-1]):
        raise InputError(
            f"{path}: its times run from {time[0]} to {time[-1]}, which is not one time system in days. "
            "Remove the outlying rows, or convert the times to BJD."
        )
    zero = _parse_zero(kind, label)
    offset = 0.0
    if kind != _classify_date(epoch):
        epoch_zero = _parse_zero(_classify_date(epoch), "")
        if zero is None and epoch_zero is not None and _is_tess_time(time, epoch + epoch_zero, orbit.period):
            zero = _MISSION_ZEROS["btjd"]
            remarks.append("its times state no zero point, but with TESS's they match the epoch.")
        if zero is None or epoch_zero is None:
            raise InputError(
                f"{path}: its times start at {time[0]} and the orbit's epoch is {epoch}, so they are in "
                "different time systems. Give both as BJD or BMJD, or both in days from the same moment, or "
                "put the times' zero in their column's name, as in BJD-2457000."
            )
        offset = zero - epoch_zero
        remarks.append(
            f"its times are taken as {_format_zero(zero)} and the epoch as {_format_zero(epoch_zero)}, "
            f"so {abs(offset)} days are {'added' if offset > 0 else 'subtracted'}."
        )
    elif zero is not None and zero != _parse_zero(kind, ""):
        remarks.append(f"its times are {_format_zero(zero)}, and {_describe_assumed_zero(epoch, zero)}")
    days_since_epoch = time - (epoch - offset)
    if scale := OTHER_SCALE_PATTERN.search(label):
        raise InputError(
            f"{path} gives its times in {scale[0].upper()}, not TDB. Convert them to BJD_TDB (astropy's "
            "Time.tdb and Time.light_travel_time do it) and label them so."
        )
    barycentric = re.search(r"(?<![a-z])(b[mtk]?|mb)jd|barycent", label)
    if "utc" in label:
        if "tdb" in label or not barycentric or zero is None:
            raise InputError(
                f"{path} declares UTC ({label}), which can be 9 minutes from BJD_TDB. Convert the times "
                "to BJD_TDB (astropy's Time.light_travel_time does it) and label them so."
            )
        tdb_minus_utc = _compute_tdb_minus_utc(zero, time)
        days_since_epoch = days_since_epoch + tdb_minus_utc / SECONDS_PER_DAY
        remarks.append(
            f"its times are in UTC, so {tdb_minus_utc[0]:.1f} s are added. The epoch must be in TDB."
        )
    elif "jd" in label and not barycentric:
        remarks.append(f"its times ({label}) are used as they are, so they must be barycentric and in TDB.")
    return days_since_epoch, remarks


def find_epoch_zero(orbit: Orbit, time: np.ndarray, label: str) -> float | None:
    """Return the zero that `compute_days_since_epoch` assumes for the epoch, or None if undetermined."""
    label = label.lower().replace("−", "-")
    kind = _classify_date(time[0])
    if kind != _classify_date(orbit.epoch):
        return _parse_zero(_classify_date(orbit.epoch), "")
    # Unlabelled times in the MJD range may have any zero that the epoch has.
    if kind == "MJD" and "mjd" not in label and not ZERO_POINT_PATTERN.search(label):
        return None
    return _parse_zero(kind, label)


def validate_epoch_zero(path: Path, epoch: float, zeros: dict[float, Path], covers_eclipse: bool) -> None:
    """Raise InputError if the zero of `epoch` is ambiguous. `zeros` maps each `find_epoch_zero` to a file."""
    if len(zeros) > 1:
        interpretations = " and ".join(
            f"{_format_zero(zero)} for {file.name}" for zero, file in zeros.items()
        )
        raise InputError(
            f"{path}: the files' times count from different zeros, so the epoch {epoch} would be "
            f"{interpretations}. Give the epoch as a full BJD, and each file's times are converted to it."
        )
    for zero, file in zeros.items():
        if not covers_eclipse and _classify_date(epoch) == "MJD" and zero != MJD_ZERO:
            raise InputError(
                f"{path}: no visit covers the eclipse. The times in {file.name} are {_format_zero(zero)}, "
                f"and {_describe_assumed_zero(epoch, zero)} Otherwise check the period and the epoch."
            )


def _describe_assumed_zero(epoch: float, zero: float) -> str:
    condition = "If it counts from another"
    if _classify_date(epoch) == "MJD":
        difference = "half a day" if abs(zero - MJD_ZERO) == 0.5 else f"{abs(zero - MJD_ZERO):g} days"
        condition = f"If it is BMJD, which is {difference} from that"
    return (
        f"the epoch is taken to count from the same zero, as BJD {epoch + zero:.5f}. {condition}, give it "
        "as a full BJD."
    )


def _is_tess_time(time: np.ndarray, epoch: float, period: float) -> bool:
    """Return whether `time`, read as BTJD, contains the Julian date `epoch` within a span of one sector."""
    start = time[0] - period
    end = time[-1] + period
    return bool(end - start < _SECTOR_DAYS and start < epoch - _MISSION_ZEROS["btjd"] < end)


def _classify_date(day: float) -> str:
    return "JD" if 2.4e6 < day < 2.5e6 else "MJD" if 4e4 < day < 1e5 else "relative"


def _parse_zero(kind: str, label: str) -> float | None:
    """Return the zero of times of this `kind` and column `label`, or None if it is unknown."""
    if kind == "JD":
        return 0.0
    if stated_zero := ZERO_POINT_PATTERN.search(label):
        return float(stated_zero[0])
    if stated_mjd := re.search(r"mjd\D*-\s*(\d{5}(\.\d+)?)(?!\d)", label):
        return MJD_ZERO + float(stated_mjd[1])
    if kind == "MJD":
        return MJD_ZERO
    return next((zero for name, zero in _MISSION_ZEROS.items() if name in label), None)


def _format_zero(zero: float) -> str:
    return {0.0: "BJD", MJD_ZERO: "BMJD"}.get(zero, f"BJD − {zero}")


def _compute_tdb_minus_utc(zero: float, time: np.ndarray) -> np.ndarray:
    """Return TDB − UTC in seconds at the Julian dates `zero + time`. TDB and TT differ by under 2 ms."""
    import erfa  # type: ignore[import-untyped]

    # The bare ufunc does not warn of years past its table of leap seconds.
    return np.asarray(erfa.ufunc.dat(*erfa.jd2cal(zero, time))[0]) + _TT_MINUS_TAI
