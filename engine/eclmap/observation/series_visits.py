"""Conversion of one time series, which is a file or joined segments, to its visits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eclmap.geometry.contacts import REGIONS, classify_regions, compute_contacts, infer_exposure_days
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.io.limits import check_study_size
from eclmap.observation.binning import build_channels
from eclmap.observation.detector_recognition import drop_pixel_regressors, recognize_detector
from eclmap.observation.masks import find_masked_rows
from eclmap.observation.missing_values import VisitSampling
from eclmap.observation.observation import Observation
from eclmap.observation.segment_levels import add_segment_steps
from eclmap.observation.series import Series, load_series
from eclmap.observation.shared_bins import Bin
from eclmap.observation.time_systems import compute_days_since_epoch, find_epoch_zero
from eclmap.observation.units import convert_to_total_flux
from eclmap.observation.visits import split_visits
from eclmap.study.schema import Study, Visit

_TRANSIT = REGIONS.index("transit")


@dataclass(frozen=True)
class SeriesVisits:
    """The visits of one series, each with its own channel numbering."""

    visits: list[Observation]
    bins: list[list[Bin]]  # for each visit; empty for a transit-only visit, which shares no map
    epoch_zero: float | None  # from `find_epoch_zero`
    remarks: list[str]


def build_series_visits(
    study: Study,
    series: Series,
    keys: Visit,
    first_visit_index: int,
    strict: bool,
    is_only_series: bool,
    common_channels: Mapping[tuple[int, int], np.ndarray],
) -> SeriesVisits:
    """Split `series` into visits, indexed from `first_visit_index`, and apply `keys` to each.

    `common_channels` overrides the members of a bin, by (visit index, bin index).
    """
    if study.bins is None and not series.primary.metadata.needs_sum:
        check_study_size(study.path, [segment.shape for segment in series.segments])
    curves, file_remarks = load_series(series, strict)
    assert curves.flagged is not None
    time = curves.time
    days_since_epoch, time_remarks = compute_days_since_epoch(
        study.orbit, keys.time_file or keys.file, time, curves.time_label
    )
    masked, mask_remarks = find_masked_rows(keys.mask, time)
    masked |= curves.flagged
    exposure_seconds = curves.exposure if keys.exposure is None else keys.exposure
    # The cadence of the whole series is used only for splitting. Each visit then infers its exposure.
    initial_region = _find_regions(
        study, days_since_epoch, infer_exposure_days(study.orbit, exposure_seconds, time)
    )
    spans, split_remarks = split_visits(study.orbit, days_since_epoch, curves.flux, initial_region)
    start_times = [segment.start for segment in series.segments]
    visits = []
    bins = []
    for visit_index, rows in enumerate(spans, first_visit_index):
        exposure = infer_exposure_days(study.orbit, exposure_seconds, time[rows])
        region = _find_regions(study, days_since_epoch[rows], exposure)
        unmasked = ~masked[rows]
        visit_curves = convert_to_total_flux(
            keys, curves.select_rows(rows), region, unmasked & (region != _TRANSIT)
        )
        visit_curves, step_names = add_segment_steps(visit_curves, start_times, unmasked, keys.jumps or ())
        region = _mark_transit_only_visit(study, days_since_epoch[rows], region)
        members = {
            index: channels for (visit, index), channels in common_channels.items() if visit == visit_index
        }
        sampling = VisitSampling(days_since_epoch[rows], region, unmasked, study.orbit)
        channels = build_channels(study, keys, visit_curves, sampling, is_only_series, members)
        visit_curves = channels.curves
        detector, detector_remarks = recognize_detector(keys, visit_curves)
        regressor_names, regressors = drop_pixel_regressors(
            detector, (*(keys.regressors or curves.state_names), *step_names), visit_curves.regressors
        )
        bins.append([] if (region == _TRANSIT).all() else channels.bins)
        visits.append(
            Observation(
                visit=np.full(len(visit_curves.time), visit_index),
                time=visit_curves.time,
                days_since_epoch=days_since_epoch[rows],
                exposure=np.full(len(visit_curves.time), exposure),
                region=region,
                masked=masked[rows],
                flagged=curves.flagged[rows],
                flux=visit_curves.flux,
                error=np.full(visit_curves.flux.shape, np.nan)
                if visit_curves.error is None
                else visit_curves.error,
                regressors=(regressors,),
                regressor_names=(regressor_names,),
                has_data=np.isfinite(visit_curves.flux).any(axis=0),
                instrument=(0,),
                sections=(series.primary.section,),
                joined_sections=(series.sections,),
                bands=tuple(channels.bands),
                detectors=(detector,),
                remarks=(
                    *visit_curves.remarks,
                    *detector_remarks,
                    *_list_exposure_remarks(keys, visit_curves.time),
                ),
            )
        )
    remarks = [*split_remarks, *_merge_visit_remarks(visits), *time_remarks, *mask_remarks]
    named_remarks = [*file_remarks, *(f"{keys.file.name}: {message}" for message in remarks)]
    return SeriesVisits(visits, bins, find_epoch_zero(study.orbit, time, curves.time_label), named_remarks)


def _find_regions(study: Study, days_since_epoch: np.ndarray, exposure: float) -> np.ndarray:
    # An uncertain transit may begin or end half an ingress from its time.
    margin = compute_contacts(study.orbit).ingress_duration if study.fit.infer else 0.0
    return classify_regions(
        study.orbit.with_epoch(0.0), days_since_epoch, np.full(len(days_since_epoch), exposure + margin)
    )


def _mark_transit_only_visit(study: Study, days_since_epoch: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return `region`, set wholly to transit for a transit-only visit, which constrains only the orbit."""
    is_far = (
        np.abs(study.orbit.with_epoch(0.0).compute_eclipse_offsets(days_since_epoch)).min()
        > study.orbit.period / 4
    )
    return np.full(len(region), _TRANSIT) if study.fit.infer and is_far and _TRANSIT in region else region


def _merge_visit_remarks(visits: list[Observation]) -> list[str]:
    """Return the remarks common to all `visits` once, and the others prefixed with the visit index."""
    common = [message for message in visits[0].remarks if all(message in visit.remarks for visit in visits)]
    return common + [
        f"in visit {visit.visit[0]}, {message}"
        for visit in visits
        for message in visit.remarks
        if message not in common
    ]


def _list_exposure_remarks(visit: Visit, time: np.ndarray) -> list[str]:
    cadence = float(np.median(np.diff(time))) * SECONDS_PER_DAY if len(time) > 1 else np.inf
    if (visit.exposure or 0) <= 1.5 * cadence:
        return []
    return [f"exposure = {visit.exposure:g} s is longer than the {cadence:.3g} s between its points."]
