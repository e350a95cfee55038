"""Where in a visit a transient may be. A dip must never stand in for the planet's own eclipse or transit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eclmap.geometry.contacts import compute_contacts
from eclmap.models.components.visit_data import VisitData
from eclmap.models.noise.base import NoiseModel
from eclmap.models.transients.templates import EDGE, KIND, LENGTH, START, Kind, get_length_ranges

FLARE_ODDS = 0.1  # in a visit, and the same for a run of stray points
_FLARE_ODDS_PER_KNOWN = 0.25  # a star that has flared is likely to flare again
_DIP_ODDS = 0.03
_MARGIN_POINTS = 3  # at each end of a visit. An earlier edge is a ramp.
# In lengths of the eclipse. A dip with both edges nearer than the first to the planet's is forbidden. Up to
# the second it is penalized, since it more likely mends an error in the eclipse's shape.
_MIN_EDGE_SHIFT = 0.03
_PENALIZED_EDGE_SHIFT = 0.12
_SHARED_EDGE_SHIFT = 0.3  # up to which a dip's edges may overlap the planet's
_LOG_PENALTY = -2.0
_SIMILAR_LENGTH_RATIO = 2.0  # within which a dip may be the planet's eclipse, at the wrong time
_MAX_BRIGHTNESS_RATIO = 0.9  # of a planet's surface to its star's
_DETECTION_SIGMAS = 3.0
_MIN_DEPTH_RATIO = 0.2  # of a detected eclipse to the dip, above what the dip's approximate edges leave
_FLARE_EXTENT = 6.0  # in lengths, within which a stated time is in a flare's tail
_TYPICAL_DIP_RATIO = 1.3  # of another planet's eclipse or transit to this planet's, in length
_UNIFORM_DIP_FRACTION = 0.05  # of dips, which are no planet's and may have any length


@dataclass(frozen=True)
class TransientPrior:
    """Uniform in start, log length, edge and profile where it allows them, times `compute_log_weight`."""

    visit: VisitData
    time: np.ndarray  # (point,) of the points that are searched
    known_count: int  # of the visit's known transients
    rejected_kinds: tuple[Kind, ...] = ()
    stated_time: float | None = None  # which the transient must cover

    @property
    def flare_odds(self) -> float:
        """The odds of one further flare in the visit."""
        return FLARE_ODDS + _FLARE_ODDS_PER_KNOWN * self.known_count

    @cached_property
    def length_ranges(self) -> np.ndarray:
        return get_length_ranges(self.visit.cadence)

    @cached_property
    def eclipse_length(self) -> float:
        """The time between the eclipse's half depths, in days."""
        contacts = compute_contacts(self.visit.orbit)
        return contacts.fourth - contacts.first - contacts.ingress_duration

    def allows_templates(self, templates: np.ndarray) -> np.ndarray:
        """Return the mask (template,) of the `templates` that lie within the prior."""
        kind = templates[:, KIND].astype(int)
        start = templates[:, START]
        length = templates[:, LENGTH]
        shortest, longest = self.length_ranges[kind].T
        is_valid = (shortest <= length) & (length <= longest)
        is_valid &= np.all(np.abs(templates[:, EDGE:] - 0.5) <= 0.5, axis=1)
        # A dip may run off either end of the visit.
        edges = np.array([start, start + length * (kind == Kind.DIP)])
        is_valid &= np.any(
            (self.time[_MARGIN_POINTS - 1] < edges) & (edges < self.time[-_MARGIN_POINTS]), axis=0
        )
        return is_valid & self.allows_spans(start, length, kind == Kind.DIP)

    def allows_spans(self, start: np.ndarray, length: np.ndarray, is_dip: np.ndarray) -> np.ndarray:
        """Return the mask of the transients from `start` of `length`, in days, that may be fitted."""
        is_distinct = self._compute_edge_shift(start, length) > _MIN_EDGE_SHIFT
        is_allowed = ~is_dip | (is_distinct & (Kind.DIP not in self.rejected_kinds))
        if self.stated_time is None:
            return is_allowed
        margin = 3 * self.visit.cadence + length / 2
        end = start + np.where(is_dip, 1, _FLARE_EXTENT) * length
        return is_allowed & (start - margin <= self.stated_time) & (self.stated_time <= end + margin)

    def compute_log_weight(self, kind: np.ndarray, start: np.ndarray, length: np.ndarray) -> np.ndarray:
        """Return the log of the odds of `kind`, times a weight on a dip's `start` and `length` in days.

        Planets of one star cross it in similar times. A chord of under a third of the diameter needs an
        impact parameter above 0.94.
        """

        def compute_weight(length: np.ndarray) -> np.ndarray:
            return 1 / np.cosh(3 * np.log(length / (_TYPICAL_DIP_RATIO * self.eclipse_length)))

        shortest, longest = self.length_ranges[Kind.DIP]
        weight = compute_weight(length) / compute_weight(np.geomspace(shortest, longest, 24)).mean()
        log_weight = np.log(_DIP_ODDS * (_UNIFORM_DIP_FRACTION + (1 - _UNIFORM_DIP_FRACTION) * weight))
        log_weight += _LOG_PENALTY * (self._compute_edge_shift(start, length) < _PENALIZED_EDGE_SHIFT)
        return np.where(kind == Kind.DIP, log_weight, np.log(self.flare_odds))

    def shares_both_edges(self, start: float, length: float) -> bool:
        """Return whether the dip from `start` of `length`, in days, begins and ends with the eclipse."""
        return bool(self._compute_edge_shift(np.array([start]), np.array([length]))[0] < _SHARED_EDGE_SHIFT)

    def resembles_eclipse(self, length: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Return the mask of the dips of `length`, in days, and `depth` that could be the eclipse."""
        is_similar = np.abs(np.log(length / self.eclipse_length)) < np.log(_SIMILAR_LENGTH_RATIO)
        return is_similar & (depth < _MAX_BRIGHTNESS_RATIO * self.visit.orbit.rp_rs**2)

    def detects_eclipse(self, start: float, length: float, flux: np.ndarray, noise: NoiseModel) -> bool:
        """Return whether `flux` (point,) shows the planet's eclipse beside a dip from `start` of `length`."""
        ingress = compute_contacts(self.visit.orbit).ingress_duration
        eclipse = np.clip((self.eclipse_length / 2 - self._compute_distance(self.time)) / ingress, -0.5, 0.5)
        dip = (start <= self.time) & (self.time < start + length)
        baseline = np.vander((self.time - self.time.mean()) / np.ptp(self.time), 3)
        factor = np.linalg.qr(noise.whiten(np.column_stack([baseline, dip, -eclipse, flux])), mode="r")
        if not np.ptp(eclipse):
            return False
        dip_depth, depth = np.linalg.lstsq(factor[-3:-1, -3:-1], factor[-3:-1, -1])[0]
        return bool(depth > max(_DETECTION_SIGMAS / abs(factor[-2, -2]), _MIN_DEPTH_RATIO * abs(dip_depth)))

    def _compute_edge_shift(self, start: np.ndarray, length: np.ndarray) -> np.ndarray:
        """Return how far the further edge of each dip is from the planet's, in lengths of the eclipse."""
        days = self._compute_distance(start + length / 2) + np.abs(length - self.eclipse_length) / 2
        return (days - self.visit.cadence) / self.eclipse_length

    def _compute_distance(self, time: np.ndarray) -> np.ndarray:
        """Return the days from each `time` to the middle of the planet's nearest eclipse or transit."""
        orbit = self.visit.orbit.with_epoch(0.0)
        days = time - self.visit.time[0] + self.visit.days_since_epoch[0]
        offsets = np.subtract.outer([orbit.mid_eclipse, orbit.mid_transit], days) + orbit.period / 2
        return np.abs(offsets % orbit.period - orbit.period / 2).min(axis=0)
