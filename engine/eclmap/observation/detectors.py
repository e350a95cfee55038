"""Distribution of the keys of one [[visit]] among the detectors in its files."""

from dataclasses import replace

import numpy as np

from eclmap.errors import InputError
from eclmap.observation.bands import make_file_bands
from eclmap.observation.channels import group_pixels, is_within_bins
from eclmap.observation.segments import Segment, is_same_detector
from eclmap.observation.series import Series
from eclmap.study.schema import Study, Visit


def assign_visit_keys(study: Study, all_series: list[Series]) -> tuple[list[tuple[Series, Visit]], list[str]]:
    """Return each of `all_series` with the keys that apply to it, and remarks.

    If a [[visit]] has several detectors, its lists cover the channels of all detectors, in order. A detector
    that overlaps none of the study's bins is omitted.
    """
    assigned = []
    remarks = []
    for series in all_series:
        keys = series.keys
        detectors = _list_detectors(all_series, series)
        if len(detectors) > 1:
            index = next(
                position
                for position, other in enumerate(detectors)
                if is_same_detector(other, series.primary)
            )
            bin_counts = [_count_bins(study, detector) for detector in detectors]
            if any(bin_counts) and not bin_counts[index]:
                remarks.append(f"{keys.file.name}: detector {index} reaches no bin, and is left out.")
                continue
            if keys.band and sum(bin_counts) > 1:
                remarks.append(
                    f"{keys.file.name}: band is not used, since there are {len(detectors)} detectors. Give "
                    "filters, one for each channel."
                )
                keys = replace(keys, band=None)
            counts = ([detector.shape[0] for detector in detectors], bin_counts)
            if keys.filters:
                keys = replace(keys, filters=keys.filters[_find_slice(study, keys, "filters", counts, index)])
            if keys.dilution and len(keys.dilution) > 1:
                channel_slice = _find_slice(study, keys, "dilution", counts, index)
                keys = replace(keys, dilution=keys.dilution[channel_slice])
        assigned.append((series, keys))
    return assigned, remarks


def _list_detectors(all_series: list[Series], target: Series) -> list[Segment]:
    """Return a segment for each detector in the [[visit]] of `target` that is simultaneous with it."""
    detectors: list[Segment] = []
    for series in (series for series in all_series if series.primary.section == target.primary.section):
        is_disjoint = series.start > target.end or target.start > series.end
        if not is_disjoint and not any(is_same_detector(series.primary, other) for other in detectors):
            detectors.append(series.primary)
    return detectors


def _count_bins(study: Study, segment: Segment) -> int:
    path = segment.visit.file
    bands = make_file_bands(path, segment.metadata.edges, segment.shape[0])
    if study.bins is None:
        return len(bands)
    if isinstance(study.bins, tuple) and not is_within_bins(bands, study.bins).any():
        return 0 if any(bands) else 1
    return len(group_pixels(path, bands, study.bins, is_only_series=False))


def _find_slice(
    study: Study, keys: Visit, name: str, counts: tuple[list[int], list[int]], index: int
) -> slice:
    """Return the part of the list `name` for detector `index`. `counts` is before and after binning."""
    length = len(getattr(keys, name))
    for channel_counts in counts:
        if sum(channel_counts) == length:
            ends = np.cumsum([0, *channel_counts])
            return slice(ends[index], ends[index + 1])
    raise InputError(
        f"{study.path}: {name} has {length} item(s), but the detectors in {keys.file.name} give "
        f"{' + '.join(map(str, counts[1]))} channels. Give one for each, in order."
    )
