"""Validation, before any fit, that the eclipse has the time and the shape that the orbit predicts."""

from dataclasses import dataclass, field

import numpy as np

from eclmap.ephemeris import messages
from eclmap.ephemeris.detrending import (
    DETECTION_DELTA_CHI2,
    MIN_SEARCH_POINTS,
    SearchCurve,
    build_search_curve,
)
from eclmap.ephemeris.eclipse_search import (
    TRANSIT_DEPTH_RANGE,
    Dip,
    find_dip,
    has_transit_depth,
    iter_binned_chunks,
    wrap_to_period,
)
from eclmap.ephemeris.eclipse_shape import ShapeMismatch, find_dip_span, find_shape_mismatches
from eclmap.ephemeris.foreign_dips import ForeignDipClassifier
from eclmap.ephemeris.shape_bounds import ShapeBounds, compute_shape_bounds
from eclmap.errors import InputError
from eclmap.geometry.contacts import ECLIPSE_REGION_INDICES, REGIONS, classify_regions, compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.observation.masks import format_mask_hint
from eclmap.observation.observation import Observation
from eclmap.study.schema import Study, Visit

_MAX_DIPS_PER_CHUNK = 4
_MAX_FITTED_TRANSIT_SHIFT = 6 / 1440  # days: the transit fit corrects this under the epoch's default prior
_TRANSIT_ALIGNED = "The transit is at the orbit's time"
_ECLIPSE_ALIGNED = "The eclipse is at the orbit's time"


@dataclass(frozen=True)
class _VisitSource:
    """The white light of one visit, and the [[visit]] that states its masks."""

    visit: Visit
    light_curve: SearchCurve
    time_offset: float  # file time minus days since the epoch

    def format_mask_hint(self, span: tuple[float, float]) -> str:
        """Return the hint that masks `span`, which is in days since the epoch."""
        return format_mask_hint(self.visit, span[0] + self.time_offset, span[1] + self.time_offset)


@dataclass
class _Detections:
    """The significant dips of all visits, by class, each with its source."""

    aligned: list[tuple[_VisitSource, Dip]] = field(default_factory=list)
    shifted: list[tuple[_VisitSource, Dip]] = field(default_factory=list)
    transits: list[tuple[_VisitSource, Dip]] = field(default_factory=list)
    mismatches: list[tuple[_VisitSource, ShapeMismatch]] = field(default_factory=list)  # off eclipse
    inverted_files: list[str] = field(default_factory=list)  # names of the files whose flux rises in eclipse


def validate_alignment(study: Study, observation: Observation) -> None:
    """Raise InputError if no visit of `observation` covers the eclipse, or one contradicts the orbit.

    A contradiction is a significant eclipse that is shifted by over half an ingress, is inverted, or has a
    duration, ingress or depth outside the bounds that `study.orbit` and `study.sigma` allow. A dip beside
    the planet's own eclipse is accepted, unless its visit forbids transients.
    """
    usable = np.isfinite(observation.flux).any(axis=0) & ~observation.masked
    if usable.sum() < MIN_SEARCH_POINTS:
        return
    orbit = study.orbit.with_epoch(0.0)
    detections = _Detections()
    contacts = compute_contacts(orbit)
    bounds = compute_shape_bounds(orbit, study.sigma)
    light_curves = [
        build_search_curve(study, observation, index) for index in range(len(observation.sections))
    ]
    classifier = ForeignDipClassifier(orbit, [curve for curve in light_curves if curve])

    def is_transient(source: _VisitSource, dip: Dip | ShapeMismatch) -> bool:
        is_allowed = source.visit.transients is None or bool(source.visit.transients)
        return is_allowed and classifier.is_foreign(source.light_curve, dip.centre, dip.depth)

    for visit_index, (section, light_curve) in enumerate(
        zip(observation.sections, light_curves, strict=True)
    ):
        if light_curve is None:
            continue
        path = study.visits[section].file
        cadence = float(np.median(np.diff(light_curve.time)))
        if cadence > contacts.fourth - contacts.first:
            raise InputError(
                f"{path}: its points are {cadence:.3g} days apart, longer than the whole eclipse, so they "
                "cannot cover it. Times and the period must be in days."
            )
        first_point = np.argmax(observation.visit == visit_index)
        time_offset = float(observation.time[first_point] - observation.days_since_epoch[first_point])
        source = _VisitSource(study.visits[section], light_curve, time_offset)
        for mismatch in find_shape_mismatches(orbit, bounds, light_curve, study.orbit.epoch):
            if not mismatch.times_are_phases and is_transient(source, mismatch):
                continue
            if abs(wrap_to_period(orbit, mismatch.centre - orbit.mid_eclipse)) < mismatch.duration / 2:
                mask_hint = source.format_mask_hint(mismatch.span)
                raise InputError(
                    messages.describe_shape_mismatch(study, path.name, mismatch, bounds, mask_hint)
                )
            detections.mismatches.append((source, mismatch))
        for chunk in iter_binned_chunks(orbit, light_curve):
            _classify_dips(orbit, chunk, source, detections)
    if detections.inverted_files:
        raise InputError(messages.describe_inverted_eclipse(study, detections.inverted_files[0]))
    detections.shifted = [detection for detection in detections.shifted if not is_transient(*detection)]
    detections.transits = [
        (source, dip)
        for source, dip in detections.transits
        if not (_is_shifted_transit(study, dip) and is_transient(source, dip))
    ]
    message = _describe_timing_error(study, detections) or _describe_missing_coverage(
        study, observation, usable, detections
    )
    if message:
        # A shape mismatch away from the eclipse is no error, but best explains a missing eclipse.
        raise InputError(_describe_mismatched_dip(study, detections, bounds) or message)


def _classify_dips(orbit: Orbit, chunk: SearchCurve, source: _VisitSource, detections: _Detections) -> None:
    """Search `chunk` for dips and bumps, and append each significant one to its list in `detections`."""
    contacts = compute_contacts(orbit)
    transit_duration = orbit.period - contacts.transit_start + contacts.transit_end
    transit_half_window = (
        max(transit_duration, contacts.fourth - contacts.first) / 2 + contacts.ingress_duration
    )
    region = classify_regions(orbit, chunk.time, 2 * contacts.ingress_duration)

    outside_transit = chunk.select_rows(region != REGIONS.index("transit"))
    dip = find_dip(orbit, outside_transit, orbit.mid_eclipse)
    if (
        dip
        and dip.delta_chi2 > DETECTION_DELTA_CHI2
        and dip.delta_chi2_over_expected < 1
        and not has_transit_depth(orbit, dip.depth)
    ):
        detections.aligned.append((source, dip))
        return
    bump = find_dip(orbit, outside_transit.invert_flux(), orbit.mid_eclipse)
    if (
        dip
        and bump
        and bump.has_eclipse_shape
        and bump.delta_chi2 > dip.delta_chi2 + DETECTION_DELTA_CHI2
        and bump.delta_chi2_over_expected < 1
    ):
        detections.inverted_files.append(source.visit.file.name)
        return
    # With a wrong epoch, the eclipse may lie in the predicted transit, and the transit anywhere.
    for _ in range(_MAX_DIPS_PER_CHUNK):
        dip = find_dip(orbit, chunk, orbit.mid_eclipse)
        if dip is None or dip.delta_chi2 <= DETECTION_DELTA_CHI2:
            return
        is_at_transit = abs(wrap_to_period(orbit, dip.centre - orbit.mid_transit)) < transit_half_window
        is_deep = has_transit_depth(orbit, dip.depth)
        if dip.delta_chi2_over_expected <= DETECTION_DELTA_CHI2 and not is_deep:
            detections.aligned.append((source, dip))
            return
        if not is_deep and not (is_at_transit and np.isin(region, ECLIPSE_REGION_INDICES).any()):
            if dip.has_eclipse_shape:
                detections.shifted.append((source, dip))
            return
        if is_deep:
            detections.transits.append((source, find_dip(orbit, chunk, orbit.mid_transit) or dip))
        chunk = chunk.select_rows(
            np.abs(wrap_to_period(orbit, chunk.time - dip.centre)) > transit_half_window
        )


def _is_shifted_transit(study: Study, dip: Dip) -> bool:
    """Return whether `dip`, which has the transit's depth, is significantly far from the transit's time."""
    orbit = study.orbit.with_epoch(0.0)
    contacts = compute_contacts(orbit)
    # On an eccentric orbit the template's duration differs from the transit's, so the time is imprecise.
    tolerance = contacts.fourth if orbit.ecc else contacts.ingress_duration / 2
    if study.fit.infer and study.sigma.epoch is None:
        tolerance = max(tolerance, min(_MAX_FITTED_TRANSIT_SHIFT, contacts.fourth / 2))
    return (
        dip.has_eclipse_shape
        and dip.delta_chi2_over_expected > DETECTION_DELTA_CHI2
        and abs(wrap_to_period(orbit, dip.centre - orbit.mid_transit)) > tolerance
    )


def _describe_timing_error(study: Study, detections: _Detections) -> str | None:
    """Return the error message for a dip at a time when the orbit predicts none, or None."""
    orbit = study.orbit.with_epoch(0.0)
    shifted_transits = [
        (source, dip) for source, dip in detections.transits if _is_shifted_transit(study, dip)
    ]
    if not detections.shifted and not shifted_transits:
        return None
    source, dip = max(detections.shifted or shifted_transits, key=lambda detection: detection[1].delta_chi2)
    file_name = source.visit.file.name
    span = find_dip_span(orbit, source.light_curve, dip.centre)
    mask_hint = source.format_mask_hint(span)
    evidence = _describe_aligned_event(orbit, source.light_curve, span)
    # If the transit is aligned, a shallow eclipse-shaped dip may be the eclipse of an eccentric orbit.
    may_be_eclipse = evidence == _TRANSIT_ALIGNED and dip.depth < TRANSIT_DEPTH_RANGE[0] * orbit.rp_rs**2
    if evidence and not may_be_eclipse:
        return messages.describe_unrelated_dip(study, file_name, dip.depth, evidence, mask_hint)
    if detections.shifted:
        all_eclipses = [other for _, other in detections.aligned + detections.shifted]
        return messages.describe_shifted_eclipse(
            study, file_name, dip, all_eclipses, mask_hint, is_transit_aligned=may_be_eclipse
        )
    if any(other.delta_chi2_over_expected < 1 for _, other in detections.aligned):
        return messages.describe_unrelated_dip(study, file_name, dip.depth, _ECLIPSE_ALIGNED, mask_hint)
    return messages.describe_shifted_transit(study, file_name, dip, mask_hint)


def _describe_mismatched_dip(study: Study, detections: _Detections, bounds: ShapeBounds) -> str | None:
    """Return the error message for a dip that has neither the eclipse's shape nor its time, or None."""
    if not detections.mismatches:
        return None
    orbit = study.orbit.with_epoch(0.0)
    source, mismatch = detections.mismatches[-1]
    file_name = source.visit.file.name
    mask_hint = source.format_mask_hint(mismatch.span)
    evidence = _describe_aligned_event(orbit, source.light_curve, mismatch.span)
    if not evidence and mismatch.depth > TRANSIT_DEPTH_RANGE[0] * orbit.rp_rs**2:
        evidence = "It is too deep for the eclipse, and its shape is not the transit's"
    # A transit of the wrong duration extends beyond the predicted one, and does indicate a wrong orbit.
    if evidence and abs(wrap_to_period(orbit, mismatch.centre - orbit.mid_transit)) > mismatch.duration:
        return messages.describe_unrelated_dip(study, file_name, mismatch.depth, evidence, mask_hint)
    return messages.describe_shape_mismatch(study, file_name, mismatch, bounds, mask_hint)


def _describe_aligned_event(orbit: Orbit, light_curve: SearchCurve, span: tuple[float, float]) -> str | None:
    """Return a clause naming an eclipse or transit at its predicted time, adjacent to `span`, or None."""
    contacts = compute_contacts(orbit)
    half_window = 3 * (contacts.fourth - contacts.first)
    # Only the adjacent events count, since a wrong period displaces the distant ones.
    is_adjacent = np.abs(light_curve.time - span[0]) < orbit.period + half_window
    light_curve = light_curve.select_rows(
        is_adjacent & ((light_curve.time < span[0]) | (light_curve.time > span[1]))
    )

    def has_event(expected_time: float, is_transit: bool) -> bool:
        cycle = np.round((light_curve.time - expected_time) / orbit.period)
        is_near = np.abs(wrap_to_period(orbit, light_curve.time - expected_time)) < half_window
        windows = (
            light_curve.select_rows(is_near & (cycle == cycle_index))
            for cycle_index in np.unique(cycle[is_near])
        )
        dips = (
            find_dip(orbit, window.bin_in_time(contacts.ingress_duration / 4), expected_time)
            for window in windows
        )
        return any(
            dip.has_eclipse_shape
            and dip.delta_chi2 > DETECTION_DELTA_CHI2
            and dip.delta_chi2_over_expected < 1
            and has_transit_depth(orbit, dip.depth) == is_transit
            for dip in dips
            if dip
        )

    if has_event(orbit.mid_eclipse, is_transit=False):
        return _ECLIPSE_ALIGNED
    return _TRANSIT_ALIGNED if has_event(orbit.mid_transit, is_transit=True) else None


def _describe_missing_coverage(
    study: Study, observation: Observation, usable: np.ndarray, detections: _Detections
) -> str | None:
    """Return the error message if none of the `usable` (point,) is in eclipse, or else None."""
    eclipsed = np.isin(observation.region, ECLIPSE_REGION_INDICES)
    if (eclipsed & usable).any():
        return None
    if observation.flagged is not None and (eclipsed & observation.flagged).any():
        cause = "Its points are all flagged as bad or masked. flags = false keeps the flagged ones."
    elif (eclipsed & observation.masked).any():
        cause = "Its points are all masked: narrow the mask."
    elif detections.transits:
        cause = "The data hold a transit, and a map needs an eclipse."
    else:
        cause = (
            "Check the period, the epoch, whether that is t_transit or t_eclipse, and a half-day offset "
            "between BMJD and BJD − 2400000."
        )
    offsets = study.orbit.with_epoch(0.0).compute_eclipse_offsets(observation.days_since_epoch[usable])
    distance = messages.format_duration(np.abs(offsets).min())
    return (
        f"{study.path}: no visit covers the eclipse; the nearest point is {distance} from its middle. {cause}"
    )
