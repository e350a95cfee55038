"""Recognition of HST, CHEOPS and Spitzer from a visit's header, housekeeping columns and times."""

from dataclasses import dataclass

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import format_name_list, normalize_column_name
from eclmap.io.housekeeping import infer_housekeeping_role
from eclmap.io.light_curves import LightCurves
from eclmap.observation.detector_state import DetectorState
from eclmap.observation.satellite_orbits import CHEOPS_PERIOD, HST_PERIOD, find_gap_period, find_hst_orbits
from eclmap.observation.scan_directions import infer_scan_directions
from eclmap.observation.white_light import estimate_white_light
from eclmap.study.schema import DETECTORS, Visit

_LABELS = {"hst": "HST", "cheops": "CHEOPS", "spitzer": "Spitzer"}
_CENTROID_ROLES = ("centroid_x", "centroid_y")
_CHEOPS_TREND_ROLES = ("background", "contamination", "smearing", "temperature", *_CENTROID_ROLES)
_SPITZER_ROLES = (*_CENTROID_ROLES, "width_x", "width_y", "noise_pixels")
_ROLES_BY_DETECTOR = {
    "hst": ("scan_direction",),
    "cheops": ("roll_angle", *_CHEOPS_TREND_ROLES),
    "spitzer": (*_SPITZER_ROLES, "pixel"),
}
_FILL_VALUES = (99, 99.99, 999, 9999, 99999)  # of either sign
_MAX_HST_PERIOD = 97.4 / 1440
_MIN_FINITE_FRACTION = 0.9  # of a housekeeping column, at the rows that have a flux
_MIN_PIXEL_COUNT = 9  # a 3 × 3 stamp
_MAX_PIXEL_COUNT = 25
_MIN_ROWS = 3


@dataclass(frozen=True)
class _Column:
    """A housekeeping column without missing values."""

    name: str
    values: np.ndarray  # (row,)
    is_regressor: bool  # the visit already has a linear trend with it


def recognize_detector(keys: Visit, curves: LightCurves) -> tuple[DetectorState | None, list[str]]:
    """Return the state of the detector that `keys` states or one visit's `curves` show, and a remark.

    Raise InputError if `keys` states Spitzer and `curves` lack its columns, or if a column that the
    detector uses, or that could identify one, is not numeric.
    """
    has_flux = np.isfinite(curves.flux).any(axis=0)
    if keys.detector == "none" or has_flux.sum() < _MIN_ROWS:
        return None, []
    columns, pixels, problems = _collect_columns(curves, has_flux)
    # A row without a flux is still an exposure, unless such rows pad the occultations.
    exposure_times = curves.time
    period = find_gap_period(exposure_times)
    if period is None and not has_flux.all() and (period := find_gap_period(curves.time[has_flux])):
        exposure_times = curves.time[has_flux]
    recognized_name, evidence = _identify_detector(curves, columns, len(pixels), period)
    name = keys.detector or recognized_name
    remarks = _validate_unusable_columns(curves, name, columns, problems)
    if name == "hst":
        series, terms = _build_hst_series(curves, columns, exposure_times, period)
    elif name == "cheops":
        series, terms = _build_cheops_series(curves.time, columns, period)
    elif name == "spitzer":
        series, terms = _build_spitzer_series(columns, pixels)
    else:
        return None, remarks
    if not series:
        problem = (
            "Spitzer's terms need the centroids, in columns such as x and y, or at least "
            f"{_MIN_PIXEL_COUNT} pixels, in columns such as pixel1"
        )
        if keys.detector:
            raise InputError(f'{keys.file}: {problem}. Add them, or remove detector = "spitzer".')
        return None, [*remarks, f"no detector terms are fitted, since {problem}."]
    if keys.detector:
        return DetectorState(name, series), [
            *remarks,
            f"{_LABELS[name]}'s terms are fitted, as stated: {terms}.",
        ]
    remark = (
        f"{_LABELS[name]} is recognised from {evidence}, so its terms are fitted: {terms}. "
        'detector = "none" turns them off.'
    )
    return DetectorState(name, series), [*remarks, remark]


def drop_pixel_regressors(
    detector: DetectorState | None, names: tuple[str, ...], regressors: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return `names` and `regressors` (row, regressor) without the pixels whose fractions `detector` has.

    The pixels' own fluxes hold the eclipse, and would absorb it.
    """
    if detector is None or "pixel1" not in detector.series:
        return names, regressors
    indices = [index for index, name in enumerate(names) if infer_housekeeping_role(name) != "pixel"]
    return tuple(names[index] for index in indices), regressors[:, indices]


def _collect_columns(
    curves: LightCurves, has_flux: np.ndarray
) -> tuple[dict[str, _Column], list[_Column], dict[str, str]]:
    """Return the first usable housekeeping column of each role, all the pixels, and problems by name."""
    columns: dict[str, _Column] = {}
    pixels = []
    problems = {}
    for name, raw_values in curves.housekeeping.items():
        role = infer_housekeeping_role(name)
        is_valid = has_flux & np.isfinite(raw_values)
        is_valid[is_valid] = ~_find_fill_values(raw_values[is_valid])
        # Scan directions cannot be interpolated.
        min_fraction = 1.0 if role == "scan_direction" else _MIN_FINITE_FRACTION
        if role is None:
            continue
        if is_valid.sum() < min_fraction * has_flux.sum():
            problems[name] = (
                f"it has values at {is_valid.sum():,} of {has_flux.sum():,} points, "
                f"and needs {min_fraction:.0%}"
            )
            continue
        values = _convert_values(role, curves.time[is_valid], raw_values[is_valid])
        if values is None:
            if role == "scan_direction":
                problems[name] = "it has more than two distinct values"
            continue
        values = np.interp(curves.time, curves.time[is_valid], values)
        is_regressor = any(
            np.array_equal(raw_values[is_valid], other[is_valid]) for other in curves.regressors.T
        )
        if role == "pixel":
            pixels.append(_Column(name, values, is_regressor))
        else:
            columns.setdefault(role, _Column(name, values, is_regressor))
    return columns, pixels if len(pixels) >= _MIN_PIXEL_COUNT else [], problems


def _find_fill_values(values: np.ndarray) -> np.ndarray:
    """Return the mask of `values` that are placeholders, such as -999, far outside the range of the rest."""
    is_candidate = np.isin(np.abs(values), _FILL_VALUES)
    if is_candidate.all():
        return is_candidate
    others = values[~is_candidate]
    margin = np.ptp(others)
    return is_candidate & ((values < others.min() - margin) | (values > others.max() + margin))


def _validate_unusable_columns(
    curves: LightCurves, detector: str | None, columns: dict[str, _Column], problems: dict[str, str]
) -> list[str]:
    """Return a remark for each of `problems` that affects `detector`, or the recognition if that is None.

    Raise InputError if one of `curves.housekeeping_errors` does.
    """
    required_roles = set(_ROLES_BY_DETECTOR.get(detector or "", ()))
    if detector is None and not curves.telescope:
        names = [*curves.housekeeping, *curves.housekeeping_errors]
        roles = [infer_housekeeping_role(name) for name in names if normalize_column_name(name) != "scan"]
        required_roles = {"roll_angle", "scan_direction"}.intersection(roles)
        if roles.count("pixel") >= _MIN_PIXEL_COUNT or {"noise_pixels", *_CENTROID_ROLES}.issubset(roles):
            required_roles.update(_ROLES_BY_DETECTOR["spitzer"])
    required_roles -= columns.keys()
    for name, message in curves.housekeeping_errors.items():
        if infer_housekeeping_role(name) in required_roles:
            raise InputError(
                f'{message} To fit without the column {name}, rename it or set detector = "none".'
            )
    return [
        f"the column {name} is not used for the detector's terms, since {problem}."
        for name, problem in problems.items()
        if infer_housekeeping_role(name) in required_roles
    ]


def _convert_values(role: str, time: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Return `values` in the convention of `DetectorState`, or None if they cannot be the quantity `role`."""
    if role == "scan_direction":
        return (values > values.min()).astype(float) if len(np.unique(values)) <= 2 else None
    if not np.ptp(values):
        return None
    if role != "roll_angle":
        return values
    angle = np.unwrap(values if np.abs(values).max() <= 2 * np.pi + 1e-3 else np.radians(values))
    turns_per_orbit = np.median(np.abs(np.diff(angle) / np.diff(time))) * CHEOPS_PERIOD / (2 * np.pi)
    # Other telescopes have a roll angle too, which is nearly constant.
    return angle if turns_per_orbit > 0.1 else None


def _identify_detector(
    curves: LightCurves, columns: dict[str, _Column], pixel_count: int, period: float | None
) -> tuple[str | None, str]:
    """Return one of DETECTORS or None, and the evidence for it."""
    if curves.telescope:
        return curves.telescope if curves.telescope in DETECTORS else None, "its header or column names"
    if roll := columns.get("roll_angle"):
        return "cheops", f"the column {roll.name}"
    scan = columns.get("scan_direction")
    if scan and np.ptp(scan.values) and (period or normalize_column_name(scan.name) != "scan"):
        return "hst", f"the column {scan.name}"
    if period:
        return "hst" if period < _MAX_HST_PERIOD else "cheops", "the gaps in each orbit of the telescope"
    if pixel_count:
        return "spitzer", f"its {pixel_count} columns of pixels"
    if "noise_pixels" in columns and all(role in columns for role in _CENTROID_ROLES):
        return "spitzer", f"the column {columns['noise_pixels'].name}"
    return None, ""


def _build_hst_series(
    curves: LightCurves, columns: dict[str, _Column], exposure_times: np.ndarray, period: float | None
) -> tuple[dict[str, np.ndarray], str]:
    """Return `DetectorState.series`, and a description of the terms."""
    orbits = find_hst_orbits(curves.time, exposure_times, period or HST_PERIOD)
    series = {f"orbit_{name}": values for name, values in vars(orbits).items()}
    terms = "hooks and breathing"
    scan = columns.get("scan_direction")
    if scan is None:
        series["scan_direction"] = infer_scan_directions(
            curves.time, estimate_white_light(curves.flux), orbits
        )
        terms = "hooks, breathing and any offset between alternate exposures"
    elif np.ptp(scan.values) and not scan.is_regressor:
        series["scan_direction"] = scan.values
        terms = f"hooks, breathing and an offset between the directions in {scan.name}"
    return series, terms


def _build_cheops_series(
    time: np.ndarray, columns: dict[str, _Column], period: float | None
) -> tuple[dict[str, np.ndarray], str]:
    """Return `DetectorState.series`, and a description of the terms."""
    if roll := columns.get("roll_angle"):
        angle = roll.values
        terms = f"harmonics of {roll.name}"
    else:
        angle = (
            2 * np.pi * (time - time[0]) / (period if period and period > _MAX_HST_PERIOD else CHEOPS_PERIOD)
        )
        terms = "harmonics of its orbital phase, since no column has the roll angle"
    trends = {
        role: columns[role]
        for role in _CHEOPS_TREND_ROLES
        if role in columns and not columns[role].is_regressor
    }
    if trends:
        terms += f", and trends with {format_name_list([column.name for column in trends.values()])}"
    return {"roll_angle": angle} | {role: column.values for role, column in trends.items()}, terms


def _build_spitzer_series(
    columns: dict[str, _Column], pixels: list[_Column]
) -> tuple[dict[str, np.ndarray], str]:
    """Return `DetectorState.series`, which is empty without centroids or pixels, and a description."""
    if not pixels and not any(role in columns for role in _CENTROID_ROLES):
        return {}, ""
    series = {role: columns[role].values for role in _SPITZER_ROLES if role in columns}
    terms = [f"polynomials in {format_name_list([columns[role].name for role in series])}"] if series else []
    if pixels:
        stamp = np.array([pixel.values for pixel in pixels])
        stamp = stamp[np.sort(np.argsort(-np.median(stamp, axis=1))[:_MAX_PIXEL_COUNT])]
        # Division by the total removes the eclipse, which the pixels would otherwise absorb.
        total = stamp.sum(axis=0)
        fractions = np.divide(stamp, total, out=np.zeros(stamp.shape), where=total > 0)
        series |= {f"pixel{number}": values for number, values in enumerate(fractions, 1)}
        terms.append(f"the flux fractions of {len(stamp)} pixels")
    return series, ", and ".join(terms)
