"""The study keys that state a term of the `systematics` table, forbid it, or leave it to be inferred."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from eclmap.errors import InputError
from eclmap.models.components.column_groups import DETECTOR_GROUP
from eclmap.models.components.jumps import JUMPS_GROUP
from eclmap.models.components.polynomial import Polynomial
from eclmap.models.components.ramps import RAMP, RAMP_TIME, SECOND_RAMP
from eclmap.models.components.regressors import REGRESSORS_GROUP, SEGMENT_STEPS_GROUP
from eclmap.models.components.star import ELLIPSOIDAL
from eclmap.models.components.transit_shape import DILUTION
from eclmap.models.components.variation import DEPTH_SCATTER, TIME_SCATTER
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.noise.white import ERROR_SCALE
from eclmap.models.parameter import MINUTES_PER_DAY, Parameter
from eclmap.models.registry import CLIPPED, EXPOSURE, get_parameter
from eclmap.results.detectors import identify_detector
from eclmap.results.transients import TRANSIENTS_GROUP, Transient, list_transients
from eclmap.store.selection import Row
from eclmap.study.edit import KeyAssignment
from eclmap.study.schema import BASELINES, Study

TermAction = Literal["state", "forbid", "infer"]

_MIN_PROBABILITY = 0.5  # of another term that is kept, when a key that both share is written
_DEGREES = {parameter.name: degree for degree, parameter in enumerate(Polynomial.PARAMETERS[:3], 1)}
# The key of [[visit]] for each group of parameters.
_VISIT_KEYS = dict.fromkeys(_DEGREES, "baseline") | {
    RAMP.group: "ramp",
    JUMPS_GROUP: "jumps",
    REGRESSORS_GROUP: "regressors",
    DETECTOR_GROUP: "detector",
    TRANSIENTS_GROUP: "transients",
    CLIPPED.group: "clip",
    EXPOSURE.group: "exposure",
}
VARIATION_KEYS = {DEPTH_SCATTER.name: "variable_depth", TIME_SCATTER.name: "variable_time"}  # of [fit]
_KERNELS = {model.AMPLITUDE.group: model.KERNEL for model in CORRELATED_NOISE_MODELS}
# The groups that are a term themselves when empty: what the key's list holds, and an example.
_LIST_HINTS = {
    JUMPS_GROUP: ("times", "[60000.45]"),
    REGRESSORS_GROUP: ("columns", '["x", "y"]'),
    TRANSIENTS_GROUP: ("times", "[60000.45]"),
}
_PARTICIPLES = {"state": "stated", "forbid": "forbidden", "infer": "left to be inferred"}
_MAX_TRANSIENT_TIMES = 20  # that one action writes. Each costs a search of its whole visit.
_FLARE_PEAK_FRACTION = 0.2  # of an excluded flare's span, which begins with a margin


@dataclass(frozen=True)
class VisitSource:
    """How one visit of the observation relates to the study file."""

    section: int  # the index of the [[visit]] whose keys apply
    joined_sections: tuple[int, ...]  # of every [[visit]] with a segment of it
    instrument: int
    span: tuple[float, float]  # the times of its first and last fitted points
    has_file_dilution: bool = False


def build_term_assignments(
    study: Study,
    sources: Sequence[VisitSource],
    rows: Sequence[Row],
    visit: int | None,
    term: str,
    action: TermAction,
) -> list[KeyAssignment]:
    """Return the assignments that apply `action` to the `term` of `visit`.

    `rows` are one channel's of `systematics`, and `sources` is indexed by visit.
    Raises InputError if no key can express `action`, or if `study` already does.
    """
    if action == "infer" and not study.fit.infer:
        raise InputError("Nothing is inferred while the study has infer = false. Take that out of [fit].")
    parameter = get_parameter(term)
    if parameter.group in (ERROR_SCALE.group, *_KERNELS):
        return _build_noise_assignments(study, parameter, action)
    if parameter == DILUTION:
        return _build_dilution_assignments(study, sources, rows, action)
    if parameter.group == ELLIPSOIDAL.group:
        return [_build_star_assignment(study, term, action)]
    if key := VARIATION_KEYS.get(term):
        value = None if action == "infer" else action == "state"
        if value is getattr(study.fit, key):
            raise _build_no_change_error(term, action)
        return [KeyAssignment("fit", key, value)]
    if parameter.group == SECOND_RAMP.group:
        raise InputError("A second ramp has no key of its own. Stating ramp_time leaves one ramp alone.")
    if parameter.group == SEGMENT_STEPS_GROUP:
        raise InputError(f"{term} has no key. It is fitted because the segments are not on one flux scale.")
    if visit is None or not (key := _VISIT_KEYS.get(parameter.group)):
        raise InputError(f"No key of the study states or forbids {term}.")
    value = None
    if action != "infer":
        value = _choose_visit_value(study, sources, rows, visit, parameter, action)
    elif parameter == RAMP_TIME and study.visits[sources[visit].section].ramp is True:
        raise _build_no_change_error(term, action)
    # Segments stay joined only while their [[visit]] sections have equal settings.
    return [KeyAssignment(section, key, value) for section in sources[visit].joined_sections]


def _choose_visit_value(
    study: Study,
    sources: Sequence[VisitSource],
    rows: Sequence[Row],
    visit: int,
    parameter: Parameter,
    action: TermAction,
) -> Any:
    """Return the value of the key of [[visit]] that states or forbids `parameter`."""
    term = parameter.name
    key = _VISIT_KEYS[parameter.group]
    section = sources[visit].section
    settings = study.visits[section]
    is_stating = action == "state"
    if is_stating and term in _LIST_HINTS:
        contents, example = _LIST_HINTS[term]
        raise InputError(
            f"No {term} are listed here to state. Give their {contents} in the study, under [[visit]], "
            f"such as {term} = {example}."
        )

    # One [[visit]] may name a file of several visits, and its keys apply to all of them.
    section_rows = [
        row for row in rows if row["visit"] is not None and sources[row["visit"]].section == section
    ]
    probable = [
        (get_parameter(row["term"]), row) for row in section_rows if row["probability"] >= _MIN_PROBABILITY
    ]
    medians = {row["term"]: row["median"] for row in rows if row["visit"] == visit}
    current = getattr(settings, key)
    value: Any = is_stating
    if key == "baseline":
        degree = max((_DEGREES.get(other.name, 0) for other, _ in probable), default=0)
        if settings.baseline is not None:
            degree = settings.baseline
            current = BASELINES[degree]
        value = BASELINES[max(degree, _DEGREES[term]) if is_stating else min(degree, _DEGREES[term] - 1)]
    elif key == "jumps":
        times = [row["median"] for other, row in probable if other.group == JUMPS_GROUP and other.time_of]
        time_term = term if parameter.time_of else parameter.derive_time_parameter("d").name
        time = None if term == JUMPS_GROUP else _get_median(medians, time_term)
        value = _update_list(settings.jumps or times, time, is_stating)
    elif key == "regressors":
        columns = [other.column for other, _ in probable if other.column]
        value = _update_list(settings.regressors or columns, parameter.column, is_stating)
    elif key == "transients":
        value = _choose_transient_times(current, sources, section_rows, (visit, term), is_stating)
    elif key == "detector":
        value = identify_detector(rows, visit) if is_stating else "none"
        if value is None:
            raise InputError(
                "There is no detector to state. Give its name in the study, under [[visit]], "
                'such as detector = "spitzer".'
            )
    elif parameter == RAMP_TIME and is_stating:
        is_given = not isinstance(current, bool | None)
        value = current if is_given else float(f"{_get_median(medians, term) / MINUTES_PER_DAY:.4g}")
    elif parameter == RAMP and is_stating:
        value = settings.ramp or True
    elif parameter == EXPOSURE:
        if is_stating and not (current or medians.get(term)):
            raise InputError("There is no exposure to state. Give its seconds in the study, under [[visit]].")
        value = (current or float(f"{_get_median(medians, term):.6g}")) if is_stating else 0
    if value == (sorted(set(current)) if isinstance(current, tuple) else current):
        raise _build_no_change_error(term, action)
    return (value or False) if key == "transients" else value


def _choose_transient_times(
    current: bool | tuple[float, ...] | None,
    sources: Sequence[VisitSource],
    rows: Sequence[Row],
    row_key: tuple[int, str],
    is_stating: bool,
) -> list[float]:
    """Return the times that include or omit the transient of `row_key`, or omit all those of its visit.

    `current` is the value of the key `transients`, and `rows` are those of all the visits that it applies to.
    """
    visit, term = row_key
    transients = list_transients(rows)
    target = next((transient for transient in transients if row_key in transient.keys), None)
    if target is None and term != TRANSIENTS_GROUP:
        raise InputError(f"The fit found no value of {term} to write.")
    if isinstance(current, tuple):
        if target is None:
            first, last = sources[visit].span
            return [time for time in current if not first <= time <= last]
        # A listed time may be anywhere within its transient.
        listed_time = min(
            current, key=lambda time: (max(target.start - time, time - target.end, 0), time), default=None
        )
        return [time for time in current if is_stating or time != listed_time]
    kept = [
        transient
        for transient in transients
        if (is_stating if transient is target else transient.is_probable)
        and (target or transient.visit != visit)
    ]
    if len(kept) <= _MAX_TRANSIENT_TIMES:
        return sorted({_choose_inner_time(transient, sources[transient.visit].span) for transient in kept})
    if target:
        raise InputError(
            f"That would list {len(kept):,} times under transients, and at most {_MAX_TRANSIENT_TIMES} are "
            "written. Forbid them all at the row transients, or mask this one."
        )
    return []


def _choose_inner_time(transient: Transient, span: tuple[float, float]) -> float:
    """Return a time within both `transient` and its visit's `span`. A dip may extend beyond the visit."""
    start = max(transient.start, span[0])
    end = min(transient.end, span[1])
    flare_fraction = _FLARE_PEAK_FRACTION if transient.is_excluded else 0.0
    return round(start + (flare_fraction if transient.kind == "flare" else 0.5) * (end - start), 6)


def _build_noise_assignments(study: Study, parameter: Parameter, action: TermAction) -> list[KeyAssignment]:
    """Return the assignments of `errors` and `kernel` under [fit], of which at most one may be set."""
    current = {"errors": study.fit.errors, "kernel": study.fit.kernel}
    kernel = _KERNELS.get(parameter.group)
    values: dict[str, str] = {}
    if action == "state":
        if kernel is None:
            raise InputError(
                f"{parameter.name} cannot be stated here. The errors' scale is always fitted, unless it is "
                "forbidden."
            )
        values["kernel"] = kernel
        is_unchanged = current["kernel"] == kernel
    elif kernel is None:
        is_unchanged = (current["errors"] == "given") == (action == "forbid")
        values |= {"errors": "given"} if action == "forbid" else {}
    elif action == "forbid":
        values["errors"] = "scaled"
        is_unchanged = bool(current["errors"]) or current["kernel"] not in (None, kernel)
    else:
        is_unchanged = not any(current.values())
    # The terms share the keys, so repeating an action on one would change another.
    if is_unchanged:
        raise _build_no_change_error(parameter.name, action)
    removals = [KeyAssignment("fit", key, None) for key in current if current[key] and key not in values]
    return [*(KeyAssignment("fit", key, value) for key, value in values.items()), *removals]


def _build_star_assignment(study: Study, term: str, action: TermAction) -> KeyAssignment:
    if action == "state":
        raise InputError(
            f"{term} cannot be stated here. It follows from mass_ratio under [star], which you must give."
        )
    if action == "forbid" and study.star.mass_ratio == 0:
        raise _build_no_change_error(term, action)
    return KeyAssignment("star", "mass_ratio", 0 if action == "forbid" else None)


def _build_dilution_assignments(
    study: Study, sources: Sequence[VisitSource], rows: Sequence[Row], action: TermAction
) -> list[KeyAssignment]:
    """Return the `dilution` of every [[visit]] of the channel's instrument, its transits included."""
    instrument = next(sources[row["visit"]].instrument for row in rows if row["term"] == EXPOSURE.name)
    instrument_sources = [source for source in sources if source.instrument == instrument]
    sections = sorted({section for source in instrument_sources for section in source.joined_sections})
    current = {study.visits[section].dilution for section in sections}
    value = None if action == "infer" else 0.0
    if action == "state":
        if all(ratios and any(ratios) for ratios in current):
            raise _build_no_change_error(DILUTION.name, action)
        median = next((row["median"] for row in rows if row["term"] == DILUTION.name), None)
        hint = "Give the ratio in the study, under [[visit]], such as dilution = 0.15."
        if median is None:
            raise InputError(f"The fit found no dilution to state. {hint}")
        if any(source.has_file_dilution for source in instrument_sources):
            raise InputError(
                f"This dilution comes on top of the file's own, which the key would replace. {hint}"
            )
        value = float(f"{median:.3g}")
    elif current == {None if value is None else (value,)}:
        raise _build_no_change_error(DILUTION.name, action)
    return [KeyAssignment(section, "dilution", value) for section in sections]


def _build_no_change_error(term: str, action: TermAction) -> InputError:
    verb = "are" if term in _LIST_HINTS else "is"
    return InputError(f"Nothing was changed: {term} {verb} already {_PARTICIPLES[action]}.")


def _get_median(medians: dict[str, float | None], term: str) -> float:
    if (median := medians.get(term)) is None:
        raise InputError(f"The fit found no value of {term} to write.")
    return median


def _update_list(items: Sequence[Any], item: Any, is_included: bool) -> list[Any]:
    """Return `items` with or without `item`. If that is None, `items` belong to other visits, and stay."""
    return sorted({*items, item} if is_included else set(items) - {item})
