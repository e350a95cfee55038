"""A matched-filter search for a faint eclipse at a time other than the predicted one.

A significant shifted eclipse is rejected before the fit. A faint one is not: the pilot absorbs it into
correlated noise or jumps, and underestimates the depth. This search therefore models neither, and pools
all visits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eclmap.checks.residuals import Residuals
from eclmap.ephemeris.detrending import BaselineFit, SearchCurve, estimate_bin_noise
from eclmap.ephemeris.eclipse_search import (
    MIN_DEGREES_OF_FREEDOM,
    compute_eclipse_template,
    iter_binned_chunks,
    wrap_to_period,
)
from eclmap.geometry.contacts import compute_contacts
from eclmap.inference.steps import STEP_DELTA_CHI2
from eclmap.maps.limits import compute_normal_limit
from eclmap.models.components.jumps import is_inferred_jump
from eclmap.observation.observation import get_visit_rows

_MAX_SIGMA_RATIO = 2.0  # a shift is covered if its depth's σ is within this factor of the smallest σ


@dataclass(frozen=True)
class ShiftedEclipse:
    """The eclipse-shaped dip that best fits all visits. Depths are fractions of the star's flux."""

    shift: float  # days after the predicted eclipse
    depth: float
    delta_chi2: float  # improvement over an eclipse at the predicted time
    jump_delta_chi2: float  # improvement of the predicted eclipse by one jump per chunk, less the penalties
    covered_shifts: tuple[float, float]  # days: the earliest and latest shift with a well-measured depth
    upper_limit: float  # on the depth at any covered shift


def search_shifted_eclipse(residuals: Residuals) -> ShiftedEclipse:
    """Fit a uniform disc's eclipse at every orbital phase, with one depth for all visits in `residuals`."""
    orbit = residuals.basis.orbit
    spacing = compute_contacts(orbit).ingress_duration / 2
    zero_index = int(orbit.period / 2 / spacing)
    shifts = spacing * np.arange(-zero_index, zero_index + 1)
    # At each shift, depth = projection / precision.
    projection = np.zeros(len(shifts))
    precision = np.full(len(shifts), 1e-6)
    jump_delta_chi2 = 0.0
    chunks = (chunk for curve in _iter_visit_curves(residuals) for chunk in iter_binned_chunks(orbit, curve))
    for chunk in chunks:
        # The polynomial's degree must be high enough to absorb a phase curve.
        degree = 1 + int(3 * np.ptp(chunk.time) / orbit.period)
        baseline = BaselineFit(chunk, degree)
        degrees_of_freedom = baseline.degrees_of_freedom - 2
        if degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
            continue
        offsets = wrap_to_period(orbit, chunk.time - orbit.mid_eclipse - shifts[:, None])
        templates = compute_eclipse_template(orbit, offsets)
        detrended = baseline.detrend_curves(templates)
        depths, gains = baseline.fit_templates(templates)
        best = gains.argmax()
        best_residuals = baseline.residuals - depths[best] * detrended[best]
        variance = estimate_bin_noise(best_residuals, degrees_of_freedom) ** 2
        projection += detrended @ baseline.residuals / variance
        precision += np.square(detrended).sum(axis=1) / variance
        jump_gain = BaselineFit(chunk, degree, templates[zero_index]).fit_best_step()
        jump_delta_chi2 += max(jump_gain / variance - STEP_DELTA_CHI2, 0.0)
    gains = np.maximum(projection, 0.0) ** 2 / precision
    best = gains.argmax()
    depths = projection / precision
    sigmas = precision**-0.5
    covered = sigmas <= _MAX_SIGMA_RATIO * sigmas.min()
    return ShiftedEclipse(
        shift=float(shifts[best]),
        depth=float(depths[best]),
        delta_chi2=float(gains[best] - gains[zero_index - 1 : zero_index + 2].max()),
        jump_delta_chi2=jump_delta_chi2,
        covered_shifts=(float(shifts[covered][0]), float(shifts[covered][-1])),
        upper_limit=max(map(compute_normal_limit, depths[covered], sigmas[covered], strict=True)),
    )


def _iter_visit_curves(residuals: Residuals) -> Iterator[SearchCurve]:
    """Yield each visit's fitted points, with the columns of its systematics except inferred jumps."""
    problem = residuals.channel_problem
    for visit in (calibration.visit for calibration in problem.calibrations):
        rows = get_visit_rows(problem.visit, visit)
        columns = [
            block.columns for block in problem.blocks if block.visit == visit and not is_inferred_jump(block)
        ]
        days = residuals.days_since_epoch[rows]
        ones = np.ones(len(days))
        yield SearchCurve(days, problem.flux[rows], ones, np.column_stack([ones, *columns]), 0.0)
