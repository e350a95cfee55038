"""The state of each visit during an iterative fit, and its construction from a study and an observation."""

from dataclasses import dataclass, replace

import numpy as np

from eclmap.errors import InputError
from eclmap.fitting.noise_search import MIN_NOISE, NoiseCandidate, NoiseGrid
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import Orbit
from eclmap.io.flux_statistics import estimate_point_scatter
from eclmap.io.limits import MIN_POINTS
from eclmap.models.components import create_visit_components
from eclmap.models.components.base import VisitComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.noise.base import NoiseModel
from eclmap.models.outliers import estimate_robust_sigma
from eclmap.models.term import LinearTerm
from eclmap.observation.observation import Observation, get_visit_rows
from eclmap.study.schema import Study

_MIN_INGRESS_POINTS = 6  # with fewer, ingress and egress cannot be distinguished from steps


@dataclass
class VisitFit:
    """One visit's points in one channel, and the current estimates of its outliers, baseline and noise."""

    data: VisitData
    rows: slice  # among the channel's points
    flux: np.ndarray  # (point,) near 1
    error: np.ndarray  # (point,)
    flux_unit: float  # by which the file's flux and errors were divided
    has_errors: bool
    error_mode: str | None  # "given" or "scaled"; None infers the scale and correlated noise
    kernel: str | None  # the only kind of correlated noise that the study allows
    contact_mask: np.ndarray  # whether ingress or egress lies between each point and the previous one
    unresolved_mask: np.ndarray  # the same, where the points are too sparse to resolve it
    components: list[VisitComponent]
    inlier_mask: np.ndarray
    baseline: np.ndarray  # (point,) the systematics
    noise_candidates: list[NoiseCandidate]
    noise_grid: NoiseGrid | None = None
    has_waited_for_noise: bool = False  # see `update_noise_and_outliers`

    @property
    def terms(self) -> list[LinearTerm]:
        """The terms of all its components, with the level first."""
        return [term for component in self.components for term in component.terms]

    @property
    def clips_outliers(self) -> bool:
        return self.data.settings.clip is not False

    def build_noise(self, candidate: NoiseCandidate, level: float = 1.0) -> NoiseModel:
        """Return the noise of `candidate` at the inliers, for the flux divided by `level`."""
        return replace(candidate, amplitude=candidate.amplitude / level).build_noise(
            self.data.days_since_epoch[self.inlier_mask], self.error[self.inlier_mask] / level
        )


def build_visit_fits(study: Study, observation: Observation, points: np.ndarray) -> list[VisitFit]:
    """Return the initial state of each visit that has some of `points`. `observation` has one channel."""
    visit_indices = observation.visit[points]
    fits = []
    for index in np.unique(visit_indices).tolist():
        rows = get_visit_rows(visit_indices, index)
        data = _build_visit_data(study, observation, points[rows], index)
        flux = observation.flux[0, points[rows]]
        error = observation.error[0, points[rows]]
        flux_unit = float(np.median(flux))
        if flux_unit <= 0 or not np.ptp(flux):
            raise InputError(
                f"The flux is constant or holds no starlight in visit {index} (median {flux_unit:g}, range "
                f"{np.ptp(flux):g}). Check the flux column and its unit."
            )
        has_errors = bool(np.isfinite(error[0]))
        if not has_errors:
            error = np.full(len(flux), estimate_point_scatter(flux) or flux.std())
        error_mode = "scaled" if study.fit.errors and not has_errors else study.fit.errors
        differences = np.diff(flux) / np.hypot(error[1:], error[:-1])
        min_scale = MIN_NOISE * flux_unit / np.median(error)
        scale = max(estimate_robust_sigma(differences) or differences.std(), min_scale)
        contact_mask, unresolved_mask = find_contact_masks(study.orbit, data.days_since_epoch)
        fits.append(
            VisitFit(
                data=data,
                rows=rows,
                flux=flux / flux_unit,
                error=error / flux_unit,
                flux_unit=flux_unit,
                has_errors=has_errors,
                error_mode=error_mode,
                kernel=study.fit.kernel,
                contact_mask=contact_mask,
                unresolved_mask=unresolved_mask,
                components=create_visit_components(data),
                inlier_mask=np.ones(len(flux), dtype=bool),
                baseline=np.ones(len(flux)),
                noise_candidates=[NoiseCandidate(1.0 if error_mode == "given" else scale)],
            )
        )
    return fits


def find_contact_masks(orbit: Orbit, days_since_epoch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `VisitFit.contact_mask` and `unresolved_mask`, with a margin for an error in the timing."""
    contacts = compute_contacts(orbit)
    offsets = days_since_epoch - orbit.with_epoch(0.0).mid_eclipse
    margin = contacts.ingress_duration / 2
    mask = np.zeros(len(offsets), dtype=bool)
    for start, end in ((contacts.first, contacts.second), (contacts.third, contacts.fourth)):
        start_counts = np.floor((offsets - (start - margin)) / orbit.period)
        end_counts = np.floor((offsets - (end + margin)) / orbit.period)
        mask[1:] |= start_counts[1:] > end_counts[:-1]
    spacing = np.diff(days_since_epoch, prepend=days_since_epoch[0])
    return mask, mask & (spacing > contacts.ingress_duration / _MIN_INGRESS_POINTS)


def split_by_instrument(observation: Observation) -> list[Observation]:
    """Return a copy of the one-channel `observation` for each instrument, without the others' flux."""
    instruments = np.array(observation.instrument)[observation.visit]
    masks = (instruments == instrument for instrument in np.unique(instruments))
    return [
        replace(
            observation, flux=np.where(mask, observation.flux, np.nan), has_data=observation.has_data & mask
        )
        for mask in masks
    ]


def _build_visit_data(study: Study, observation: Observation, points: np.ndarray, index: int) -> VisitData:
    section = observation.sections[index]
    settings = study.visits[section]
    time = observation.time[points]
    rows = get_visit_rows(observation.visit, index)
    # In a file of several visits, a stated regressor may vary only in another, as a jump may lie in another.
    may_be_constant = settings.regressors is None or observation.sections.count(section) > 1
    columns = observation.regressors[index][points - rows.start].T
    named_columns = zip(observation.regressor_names[index], columns, strict=True)
    jump_count = sum(time[0] < jump <= time[-1] for jump in settings.jumps or ())
    stated_count = (settings.baseline or 0) + 2 * bool(settings.ramp) + len(settings.regressors or ())
    required_count = MIN_POINTS // 2 + stated_count + jump_count
    if len(np.unique(time)) < required_count:
        raise InputError(
            f"{settings.file}: too few points. {len(time)} are usable in visit {index}, whose systematics "
            f"need {required_count}. Narrow the mask, simplify the systematics or leave the visit out."
        )
    time_in_any_channel = observation.time[rows][observation.has_data[rows] & ~observation.masked[rows]]
    detector = observation.detectors[index] if observation.detectors else None
    detector_series = detector.series if detector else {}
    return VisitData(
        index=index,
        time=time,
        days_since_epoch=observation.days_since_epoch[points],
        span=(float(time_in_any_channel[0]), float(time_in_any_channel[-1])),
        cadence=float(np.median(np.diff(observation.time[rows]))),
        regressors={name: column for name, column in named_columns if np.ptp(column) or not may_be_constant},
        settings=settings,
        infer=study.fit.infer,
        orbit=study.orbit,
        detector=detector.name if detector else None,
        detector_series={role: values[points - rows.start] for role, values in detector_series.items()},
    )
