"""Construction of the `Observation` of a study from its files."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.contacts import ECLIPSE_REGION_INDICES
from eclmap.io.column_names import format_name_list
from eclmap.io.limits import check_channel_count, check_study_size
from eclmap.observation.channel_layout import ChannelLayout, build_channel_layout, stack_visit_fluxes
from eclmap.observation.channels import make_no_wavelengths_error
from eclmap.observation.detectors import assign_visit_keys
from eclmap.observation.masks import format_mask_hint
from eclmap.observation.observation import Observation
from eclmap.observation.series import Series, read_series
from eclmap.observation.series_visits import SeriesVisits, build_series_visits
from eclmap.observation.shared_bins import find_common_channels
from eclmap.observation.time_systems import validate_epoch_zero
from eclmap.study.schema import Study, Visit


def observe(study: Study, strict: bool = True) -> Observation:
    """Read the visits of `study`, convert their times to the epoch's system, and assign their channels.

    If not `strict`, skip the validation that only a fit needs, so that invalid data can be plotted.
    """
    assigned, remarks = assign_visit_keys(study, read_series(study.visits))
    series_visits = _build_all_visits(study, assigned, strict)
    visits = [visit for series in series_visits for visit in series.visits]
    if strict:
        _validate_stated_times(study, [series for series, _ in assigned])
        zeros: dict[float, Path] = {}
        for (_, keys), series in zip(assigned, series_visits, strict=True):
            if series.epoch_zero is not None:
                zeros.setdefault(series.epoch_zero, keys.time_file or keys.file)
        covers_eclipse = any(np.isin(visit.region, ECLIPSE_REGION_INDICES).any() for visit in visits)
        validate_epoch_zero(study.path, study.orbit.epoch, zeros, covers_eclipse)
    if isinstance(study.bins, tuple) and not any(any(visit.bands) for visit in visits):
        raise make_no_wavelengths_error(study.visits[0].file)
    layout = build_channel_layout(study, visits)
    check_channel_count(study.path, len(layout.bands), sum(len(visit.time) for visit in visits))
    if strict:
        _reject_duplicate_points(study, visits, layout)
    flux, error = stack_visit_fluxes(layout, visits, study.orbit)
    remarks += [*(message for series in series_visits for message in series.remarks), *layout.remarks]
    if empty_channels := [str(channel) for channel in np.flatnonzero(np.isnan(flux).all(axis=1))]:
        remarks.append(
            f"No usable flux in channel {format_name_list(empty_channels)}: there is nothing to fit there."
        )
    return Observation(
        visit=np.concatenate([visit.visit for visit in visits]),
        time=np.concatenate([visit.time for visit in visits]),
        days_since_epoch=np.concatenate([visit.days_since_epoch for visit in visits]),
        exposure=np.concatenate([visit.exposure for visit in visits]),
        region=np.concatenate([visit.region for visit in visits]),
        masked=np.concatenate([visit.masked for visit in visits]),
        flagged=np.concatenate([visit.flagged for visit in visits]),
        has_data=np.concatenate([visit.has_data for visit in visits]),
        regressors=tuple(visit.regressors[0] for visit in visits),
        regressor_names=tuple(visit.regressor_names[0] for visit in visits),
        sections=tuple(visit.sections[0] for visit in visits),
        joined_sections=tuple(visit.joined_sections[0] for visit in visits),
        detectors=tuple(visit.detectors[0] for visit in visits),
        flux=flux,
        error=error,
        instrument=layout.instrument,
        bands=layout.bands,
        remarks=tuple(dict.fromkeys(remarks)),  # the detectors of one file repeat some
    )


def _build_all_visits(
    study: Study, assigned: Sequence[tuple[Series, Visit]], strict: bool
) -> list[SeriesVisits]:
    """Build the visits of each series, and rebuild those whose bins have channels that another lacks."""

    def build_visits(
        index: int, first_visit_index: int, common: Mapping[tuple[int, int], np.ndarray]
    ) -> SeriesVisits:
        series, keys = assigned[index]
        return build_series_visits(study, series, keys, first_visit_index, strict, len(assigned) == 1, common)

    series_visits: list[SeriesVisits] = []
    shapes: list[tuple[int, ...]] = []
    for index in range(len(assigned)):
        series_visits.append(build_visits(index, len(shapes), {}))
        shapes += [visit.flux.shape for visit in series_visits[-1].visits]
        check_study_size(study.path, shapes)
    common_channels = find_common_channels([bins for series in series_visits for bins in series.bins])
    changed_visits = {visit_index for visit_index, _ in common_channels}
    for index, series in enumerate(series_visits):
        visit_indices = [int(visit.visit[0]) for visit in series.visits]
        if changed_visits.intersection(visit_indices):
            series_visits[index] = build_visits(index, visit_indices[0], common_channels)
    return series_visits


def _validate_stated_times(study: Study, all_series: Sequence[Series]) -> None:
    for section, visit in enumerate(study.visits):
        start = min(series.start for series in all_series if section in series.sections)
        end = max(series.end for series in all_series if section in series.sections)
        transients = visit.transients if isinstance(visit.transients, tuple) else ()
        for noun, times in (("jump", visit.jumps or ()), ("transient", transients)):
            if outside := [time for time in times if not start < time < end]:
                raise InputError(
                    f"{study.path}: the {noun} at {outside[0]} lies outside {visit.file.name}, which runs "
                    f"from {start} to {end}. Give {noun}s in the file's own times."
                )


def _reject_duplicate_points(study: Study, visits: list[Observation], layout: ChannelLayout) -> None:
    """Raise InputError if two `visits` share most of their values. Shared times are valid for detectors."""
    for (first_index, first), (second_index, second) in combinations(enumerate(visits), 2):
        if first.time[0] > second.time[-1] or second.time[0] > first.time[-1]:
            continue
        shared_times, first_rows, second_rows = np.intersect1d(
            first.time, second.time, assume_unique=True, return_indices=True
        )
        unmasked = ~first.masked[first_rows] & ~second.masked[second_rows]
        _, first_channels, second_channels = np.intersect1d(
            layout.channels[first_index] or [], layout.channels[second_index] or [], return_indices=True
        )
        # A file that is listed twice has equal values at equal channel indices, regardless of its bands.
        same_index_pairs = [(index, index) for index in range(min(len(first.flux), len(second.flux)))]
        pairs = {*zip(first_channels.tolist(), second_channels.tolist(), strict=True), *same_index_pairs}
        if any(
            2
            * np.sum(
                unmasked & (first.flux[first_channel, first_rows] == second.flux[second_channel, second_rows])
            )
            > len(first_rows)
            for first_channel, second_channel in pairs
        ):
            keys = study.visits[second.sections[0]]
            raise InputError(
                f"{study.path}: visits {first_index} and {second_index} hold the same points, which would "
                "count twice. Remove one, or mask the overlap "
                f"{format_mask_hint(keys, shared_times[0], shared_times[-1])}"
            )
