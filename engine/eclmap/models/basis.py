"""What all map models share: each harmonic's light curve, and the eigenmaps (Rauscher et al. 2018)."""

from dataclasses import dataclass, field, replace

import numpy as np

from eclmap.geometry.design import integrate_design_matrix
from eclmap.geometry.orbit import Orbit

# Extrema within this fraction are equal: far above rounding error, and far below a difference in shape.
_EXTREMUM_TOLERANCE = 1e-4
_CHUNK_ROWS = 20_000  # which limits the design matrix's temporary copies to tens of megabytes

# The days by which the planet's light curve is late in each visit, by the visit's index. Later visits have 0.
type VisitDelays = tuple[float, ...]


@dataclass(frozen=True)
class Eigenmaps:
    """The maps of one lmax whose light curves are orthogonal, by descending singular value."""

    singular_values: np.ndarray  # (component,) the norm of each light curve
    maps: np.ndarray  # (component, harmonic) unit rows, with 0 for the uniform harmonic


@dataclass(frozen=True)
class Basis:
    """The geometry at the observed points, which is the same in every channel."""

    orbit: Orbit  # with its epoch at 0
    points: np.ndarray  # (row,) the index of each row's point, ascending
    longitude: np.ndarray  # (row,) the sub-observer longitude, in radians
    design: np.ndarray  # (row, harmonic) the planet's flux for each harmonic
    gram: np.ndarray  # (harmonic, harmonic) design.T @ design
    eigenmaps: dict[int, Eigenmaps] = field(default_factory=dict)  # by lmax

    def get_rows(self, points: np.ndarray) -> np.ndarray:
        """Return the rows of the point indices `points`."""
        return np.searchsorted(self.points, points)

    def with_eigenmaps(self, lmax: int) -> Basis:
        """Return the basis with the eigenmaps of every degree up to `lmax`."""
        # The leading columns of R have the SVD of the design's leading columns, so one QR serves all degrees.
        triangle = np.asarray(np.linalg.qr(self.design[:, 1 : (lmax + 1) ** 2], mode="r"))
        eigenmaps = {}
        for degree in range(1, lmax + 1):
            size = (degree + 1) ** 2
            _, singular_values, vectors = np.linalg.svd(triangle[:, : size - 1], full_matrices=False)
            vectors[_has_negative_extremum(vectors @ self.design[:, 1:size].T)] *= -1
            eigenmaps[degree] = Eigenmaps(singular_values, np.pad(vectors, ((0, 0), (1, 0))))
        return replace(self, eigenmaps=eigenmaps)


def get_point_delays(delays: VisitDelays, visit: np.ndarray) -> np.ndarray:
    """Return the days (point,) of `delays` at points of the visits `visit` (point,)."""
    return np.append(delays, 0.0)[np.minimum(visit, len(delays))]


def build_basis(
    orbit: Orbit, points: np.ndarray, days_since_epoch: np.ndarray, exposure: np.ndarray, degree: int
) -> Basis:
    """Return the basis of the harmonics up to `degree` at `points`. `exposure` (point,) is in days."""
    orbit = orbit.with_epoch(0.0)
    design = np.empty((len(days_since_epoch), (degree + 1) ** 2))
    for start in range(0, len(days_since_epoch), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        design[rows] = integrate_design_matrix(orbit, days_since_epoch[rows], exposure[rows], degree)
    return Basis(orbit, points, orbit.compute_apparent_state(days_since_epoch)[1], design, design.T @ design)


def _has_negative_extremum(curves: np.ndarray) -> np.ndarray:
    """Return whether the largest absolute value of each of `curves` is negative; of equal ones, the first.

    An odd curve has two on times symmetric about mid-eclipse, and rounding must not decide between them.
    """
    magnitude = np.abs(curves)
    first = (magnitude >= (1 - _EXTREMUM_TOLERANCE) * magnitude.max(axis=1, keepdims=True)).argmax(axis=1)
    return curves[np.arange(len(curves)), first] < 0
