"""Joining of the consecutive segments of one exposure into one time series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eclmap.io import limits
from eclmap.io.column_names import format_name_list, normalize_column_name
from eclmap.io.light_curves import LightCurves
from eclmap.io.unit_labels import parse_flux_scale
from eclmap.observation.bands import is_same_band, make_flat_band
from eclmap.observation.segments import Segment, is_same_detector, read_segments
from eclmap.study.schema import Visit

MAX_GAP_CADENCES = 5.5  # between abutting files: a pipeline may trim a few integrations from each
_MAX_CADENCE_RATIO = 1.5
# Keys that have one value for a whole visit. A [[visit]] that leaves one unset takes the others' value.
_SHARED_KEYS = ("baseline", "ramp", "regressors", "detector", "clip", "exposure", "dilution")


@dataclass(frozen=True)
class Series:
    """Consecutive segments of one detector, which are treated as one file."""

    segments: tuple[Segment, ...]  # in time order
    primary: Segment  # its [[visit]] states every key that another segment's does, with the same value
    remarks: tuple[str, ...] = ()

    @property
    def start(self) -> float:
        """The first time, as in the files."""
        return self.segments[0].start

    @property
    def end(self) -> float:
        """The last time, as in the files."""
        return self.segments[-1].end

    @property
    def sections(self) -> tuple[int, ...]:
        """The index of each [[visit]] that names one of the segments."""
        return tuple(sorted({segment.section for segment in self.segments}))

    @property
    def keys(self) -> Visit:
        """The keys that apply to the whole series, with the masks of all its segments."""
        spans = {span for segment in self.segments for span in segment.visit.mask}
        return replace(self.primary.visit, mask=tuple(sorted(spans)))


def read_series(visits: Sequence[Visit]) -> list[Series]:
    """Read the files of `visits` and join their segments. The result is in the order of the files."""
    segments = list(read_segments(visits))
    all_series: list[Series] = []
    for segment in sorted(segments, key=lambda segment: np.nan_to_num(segment.start)):
        remarks = []
        for index, series in enumerate(all_series):
            if not _is_continuation(series, segment):
                continue
            primary = _find_primary((*series.segments, segment))
            conflict = _find_data_conflict(series, segment)
            if primary and not conflict:
                all_series[index] = replace(series, segments=(*series.segments, segment), primary=primary)
                break
            previous_name = series.segments[-1].visit.file.name
            conflict = conflict or _describe_key_conflict(series.primary.visit, segment.visit)
            remarks = [f"it continues {previous_name}, but is a separate visit, since {conflict}."]
        else:
            all_series.append(Series((segment,), segment, tuple(remarks)))
    positions = {id(segment): index for index, segment in enumerate(segments)}
    return sorted(all_series, key=lambda series: min(positions[id(item)] for item in series.segments))


def load_series(series: Series, strict: bool) -> tuple[LightCurves, list[str]]:
    """Return the concatenated rows of `series`, and remarks that each start with a file's name."""
    parts = [segment.load_curves(strict) for segment in series.segments]
    names = [segment.visit.file.name for segment in series.segments]
    common = [message for message in parts[0].remarks if all(message in part.remarks for part in parts)]
    label = names[0] if len(parts) == 1 else f"{names[0]} to {names[-1]}, each"
    remarks = [f"{label}: {message}" for message in common]
    for name, part in zip(names, parts, strict=True):
        remarks += [f"{name}: {message}" for message in part.remarks if message not in common]
    remarks += [f"{names[0]}: {message}" for message in series.remarks]
    if len(parts) == 1:
        return parts[0], remarks
    remarks.append(f"{format_name_list(names)} are joined, as {len(parts)} segments of one time series.")
    return _concatenate_curves(parts), remarks


def _is_continuation(series: Series, segment: Segment) -> bool:
    """Return whether `segment` is of the same detector and follows `series`, abutting it or in its list."""
    last = series.segments[-1]
    gap = segment.start - last.end
    is_contiguous = gap <= MAX_GAP_CADENCES * np.fmin(last.cadence, segment.cadence)
    return bool(
        gap > 0
        and (is_contiguous or segment.section in series.sections)
        and is_same_detector(last, segment)
        and _has_same_band(series.primary.visit, segment.visit)
    )


def _has_same_band(first: Visit, second: Visit) -> bool:
    if (
        first.band
        and second.band
        and not is_same_band(make_flat_band(*first.band), make_flat_band(*second.band))
    ):
        return False
    return not (first.filters and second.filters) or first.filters == second.filters


def _find_data_conflict(series: Series, segment: Segment) -> str | None:
    """Return why the rows of `segment` cannot be appended to those of `series`, or None."""

    def get_properties(item: Segment) -> dict[str, object]:
        curves = item.metadata
        return {
            "the names or time systems of their time columns": curves.time_label.lower(),
            "their units": (item.visit.unit, *map(parse_flux_scale, (curves.flux_label, curves.error_label))),
            "their error columns": curves.error is None,
            "their regressors": tuple(item.visit.regressors or curves.state_names),
        }

    last = series.segments[-1]
    expected = get_properties(last)
    for description, value in get_properties(segment).items():
        if value != expected[description]:
            return f"{description} differ"
    if abs(np.log(segment.cadence / last.cadence)) > np.log(_MAX_CADENCE_RATIO):
        return "their cadences differ"
    if sum(np.prod(item.shape) for item in (*series.segments, segment)) > limits.MAX_FILE_VALUES:
        return f"together they exceed the limit of {limits.MAX_FILE_VALUES:,} values"
    return None


def _find_primary(segments: Sequence[Segment]) -> Segment | None:
    """Return the first segment whose [[visit]] has all that the others state, or None."""
    visits = {segment.section: segment.visit for segment in segments}.values()
    return next(
        (item for item in segments if not any(_list_missing_keys(item.visit, other) for other in visits)),
        None,
    )


def _list_missing_keys(visit: Visit, other: Visit) -> list[str]:
    """Return the keys that `other` states and `visit` lacks, or states differently."""
    names = [name for name in _SHARED_KEYS if getattr(other, name) not in (None, getattr(visit, name))]
    names += [name for name in ("band", "filters") if getattr(other, name) and not getattr(visit, name)]
    for name in ("jumps", "transients"):
        times = getattr(visit, name)
        other_times = getattr(other, name)
        are_lists = isinstance(times, tuple) and isinstance(other_times, tuple)
        if other_times not in (None, times) and not (are_lists and set(other_times) <= set(times)):
            names.append(name)
    return names


def _describe_key_conflict(first: Visit, second: Visit) -> str:
    names = sorted({*_list_missing_keys(first, second), *_list_missing_keys(second, first)})
    return (
        f"their [[visit]]s differ in {format_name_list(names)}. "
        "To join them, give one [[visit]] a list of files"
    )


def _concatenate_curves(parts: Sequence[LightCurves]) -> LightCurves:
    errors = [part.error for part in parts if part.error is not None]
    edges = [part.edges for part in parts if part.edges is not None]
    dilutions = [np.zeros(len(part.time)) if part.dilution is None else part.dilution for part in parts]
    return replace(
        parts[0],
        time=np.concatenate([part.time for part in parts]),
        flux=np.hstack([part.flux for part in parts]),
        error=np.hstack(errors) if errors else None,
        regressors=np.vstack([part.regressors for part in parts]),
        edges=np.fmax.reduce(edges) if edges else None,
        flagged=np.concatenate([part.flagged for part in parts]),
        dilution=np.concatenate(dilutions) if any(part.dilution is not None for part in parts) else None,
        housekeeping=_concatenate_housekeeping(parts),
        housekeeping_errors={
            name: message for part in parts for name, message in part.housekeeping_errors.items()
        },
    )


def _concatenate_housekeeping(parts: Sequence[LightCurves]) -> dict[str, np.ndarray]:
    """Return the columns of the first of `parts`, matched by normalized name. NaN fills a missing column."""
    columns = [
        {normalize_column_name(name): values for name, values in part.housekeeping.items()} for part in parts
    ]
    return {
        name: np.concatenate(
            [
                part.housekeeping.get(
                    name, by_name.get(normalize_column_name(name), np.full(len(part.time), np.nan))
                )
                for part, by_name in zip(parts, columns, strict=True)
            ]
        )
        for name in parts[0].housekeeping
    }
