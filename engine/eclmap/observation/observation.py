"""The light curves of a study in one time system. A visit has NaN in the channels that it lacks."""

from dataclasses import dataclass, replace

import numpy as np

from eclmap.geometry.contacts import REGIONS, classify_regions
from eclmap.geometry.orbit import Orbit
from eclmap.observation.detector_state import DetectorState


@dataclass(frozen=True)
class Band:
    """A channel's throughput against wavelength in microns, linear between the samples."""

    wavelength: np.ndarray
    throughput: np.ndarray
    low: float
    high: float
    members: tuple[tuple[Band, float], ...] = ()  # of a bin: each summed channel, and its flux fraction


@dataclass(frozen=True)
class Observation:
    """All points of a study, ordered by visit and then by time. A point's number is its index."""

    visit: np.ndarray  # (point,) visit index
    time: np.ndarray  # (point,) as in its file
    days_since_epoch: np.ndarray  # (point,) in the time system of the orbit's epoch
    exposure: np.ndarray  # (point,) days
    region: np.ndarray  # (point,) index in REGIONS
    masked: np.ndarray  # (point,) inside a span of the study's mask, or flagged
    flux: np.ndarray  # (channel, point) in any unit that includes the star; NaN where unusable or flagged
    error: np.ndarray  # (channel, point); NaN where the flux is, and all through a visit that gives no errors
    regressors: tuple[np.ndarray, ...]  # for each visit, (its points, its regressors); finite where flux is
    regressor_names: tuple[tuple[str, ...], ...]  # for each visit
    has_data: np.ndarray  # (point,) a flux in some channel of the study
    instrument: tuple[int, ...]  # for each visit, an index shared by the visits with the same channels
    sections: tuple[int, ...]  # for each visit, the index of the [[visit]] whose keys apply to it
    bands: tuple[Band | None, ...]  # for each channel
    remarks: tuple[str, ...]  # messages on the preprocessing, such as dropped rows and converted times
    flagged: np.ndarray | None = None  # (point,) the `masked` points that their file's quality flags exclude
    joined_sections: tuple[tuple[int, ...], ...] = ()  # for each visit, every [[visit]] with a segment of it
    detectors: tuple[DetectorState | None, ...] = ()  # for each visit; empty if no visit has one

    @property
    def has_data_outside_transit(self) -> np.ndarray:
        """(point,) outside transit with data in some channel: the times that define the eigencurves."""
        return self.has_data & ~self.in_transit

    @property
    def in_transit(self) -> np.ndarray:
        """(point,) in transit, or in a transit-only visit."""
        return self.region == _TRANSIT

    @property
    def in_ingress_or_egress(self) -> np.ndarray:
        """(point,) in ingress or egress, where the eclipse's shape is measured."""
        return np.isin(self.region, (REGIONS.index("ingress"), REGIONS.index("egress")))

    def with_fitted_orbit(self, stated_orbit: Orbit, fitted_orbit: Orbit) -> Observation:
        """Return a copy with the regions of `fitted_orbit`, keeping the transit points of `stated_orbit`."""
        fitted_region = classify_regions(
            fitted_orbit.with_epoch(0.0), self.days_since_epoch - (fitted_orbit.epoch - stated_orbit.epoch)
        )
        is_transit = self.in_transit | (fitted_region == _TRANSIT)
        return replace(self, region=np.where(is_transit, self.region, fitted_region))

    def select_channel(self, channel: int) -> Observation:
        """Return a copy with only `channel`, at the same points."""
        channels = slice(channel, channel + 1)
        return replace(self, flux=self.flux[channels], error=self.error[channels], bands=self.bands[channels])

    def used(self, channel: int) -> np.ndarray:
        """Return (point,) the mask of the points to which `channel` is fitted, before outlier rejection."""
        return np.isfinite(self.flux[channel]) & ~self.in_transit & ~self.masked


_TRANSIT = REGIONS.index("transit")


def get_visit_rows(visit: np.ndarray, visit_index: int) -> slice:
    """Return the rows of the visit `visit_index`, among points whose `visit` ascends."""
    return slice(*np.searchsorted(visit, [visit_index, visit_index + 1]))
