"""The light curve that the eclipse searches take, and their least-squares baseline."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander

from eclmap.inference.steps import compute_step_delta_chi2
from eclmap.io.flux_statistics import estimate_point_scatter
from eclmap.observation.observation import Observation
from eclmap.observation.white_light import sum_visit_channels
from eclmap.study.schema import Study

DETECTION_DELTA_CHI2 = 50.0  # 7σ, since hundreds of trial times are searched
MIN_SEARCH_POINTS = 30  # fewer cannot separate an eclipse from a flexible baseline
_OUTLIER_SIGMAS = 6  # σ from a running median
_RAMP_SCALES = np.array([0.01, 0.03, 0.09])  # of the time span; slower ramps are nearly polynomials


@dataclass(frozen=True)
class SearchCurve:
    """White light normalized to a stellar flux near 1, unbinned or binned in time."""

    time: np.ndarray  # (bin,) days since the orbit's epoch, ascending
    flux: np.ndarray  # (bin,)
    weight: np.ndarray  # (bin,) square root of the point count
    systematics: np.ndarray  # (bin, column) the regressors and jumps that the study states
    max_exposure: float  # days: the greater of the exposure and the cadence

    def select_rows(self, rows: np.ndarray) -> SearchCurve:
        """Return the bins selected by `rows`, a boolean mask or indices."""
        return SearchCurve(
            self.time[rows], self.flux[rows], self.weight[rows], self.systematics[rows], self.max_exposure
        )

    def bin_in_time(self, width: float) -> SearchCurve:
        """Return the means in bins of `width` days, omitting empty bins."""
        _, starts, counts = np.unique(
            (self.time - self.time[0]) // width, return_index=True, return_counts=True
        )
        columns = np.column_stack([self.time, self.flux, self.systematics])
        means = np.add.reduceat(columns, starts) / counts[:, None]
        return SearchCurve(means[:, 0], means[:, 1], np.sqrt(counts), means[:, 2:], self.max_exposure)

    def invert_flux(self) -> SearchCurve:
        """Return the curve with its flux reflected about 1, so that bumps become dips."""
        return replace(self, flux=2 - self.flux)


def build_search_curve(study: Study, observation: Observation, visit_index: int) -> SearchCurve | None:
    """Return the unmasked white light of visit `visit_index`, with outliers replaced by a running median.

    Return None if it has fewer than `MIN_SEARCH_POINTS`.
    """
    in_visit = observation.visit == visit_index
    if not np.isfinite(observation.flux[:, in_visit]).any():
        return None
    flux, _ = sum_visit_channels(observation, visit_index, study.orbit, weighted=False)
    usable = np.isfinite(flux) & ~observation.masked[in_visit]
    if usable.sum() < MIN_SEARCH_POINTS:
        return None
    flux = flux[usable]
    time = observation.days_since_epoch[in_visit][usable]
    # A running median follows an ingress but not a cosmic ray.
    running_median = np.median(sliding_window_view(np.pad(flux, 2, mode="reflect"), 5), axis=1)
    is_outlier = np.abs(flux - running_median) > _OUTLIER_SIGMAS * estimate_point_scatter(flux)
    flux = np.where(is_outlier, running_median, flux)
    regressors = observation.regressors[visit_index][usable]
    regressors = (regressors - regressors.mean(axis=0)) / np.maximum(regressors.std(axis=0), 1e-300)
    jump_times = study.visits[observation.sections[visit_index]].jumps or ()
    jumps = observation.time[in_visit][usable, None] >= np.array(jump_times)
    max_exposure = max(float(np.median(np.diff(time))), float(observation.exposure[in_visit].max()))
    return SearchCurve(
        time, flux / np.median(flux), np.ones(len(time)), np.hstack([regressors, jumps]), max_exposure
    )


class BaselineFit:
    """Least-squares fit of a polynomial of `degree`, ramps, the systematics and `extra_columns` (bin,)."""

    def __init__(self, light_curve: SearchCurve, degree: int, *extra_columns: np.ndarray) -> None:
        elapsed = light_curve.time - light_curve.time[0]
        ramps = np.exp(-elapsed[:, None] / (elapsed[-1] * _RAMP_SCALES))
        polynomials = legvander(2 * elapsed / elapsed[-1] - 1, degree)
        columns = np.column_stack([polynomials, ramps, light_curve.systematics, *extra_columns])
        vectors, singular_values, _ = np.linalg.svd(
            columns * light_curve.weight[:, None], full_matrices=False
        )
        self._weight = light_curve.weight
        self._vectors = vectors[:, singular_values > 1e-9 * singular_values[0]]
        self.degrees_of_freedom = len(elapsed) - self._vectors.shape[1]
        self.residuals = self.detrend_curves(light_curve.flux)
        self.rss = float(self.residuals @ self.residuals)  # residual sum of squares

    def detrend_curves(self, curves: np.ndarray) -> np.ndarray:
        """Return the weighted `curves` (…, bin) minus their projection on the baseline's columns."""
        weighted = curves * self._weight
        return weighted - weighted @ self._vectors @ self._vectors.T

    def fit_templates(self, templates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit each of `templates` (template, bin) with the baseline, using a non-negative amplitude.

        Return the amplitudes and the reductions in the residual sum of squares, both (template,).
        """
        detrended = self.detrend_curves(templates)
        squared_norms = np.square(detrended).sum(axis=1) + 1e-6
        amplitudes = np.maximum(detrended @ self.residuals / squared_norms, 0.0)
        return amplitudes, amplitudes**2 * squared_norms

    def fit_best_step(self) -> float:
        """Return the greatest reduction in the residual sum of squares from a step at any bin."""
        return float(compute_step_delta_chi2(self.residuals, self._weight, self._vectors).max())


def estimate_bin_noise(residuals: np.ndarray, degrees_of_freedom: int) -> float:
    """Return the σ of one bin of `residuals`, inflated to that of running sums to allow for red noise."""
    sums = [np.convolve(residuals, np.ones(count), "valid") / np.sqrt(count) for count in (1, 4, 8)]
    variance = max(float(np.mean(np.square(values))) for values in sums) * len(residuals) / degrees_of_freedom
    return max(float(np.sqrt(variance)), 1e-9)
