"""The `timing` check: the measured eclipse time against the orbit's prediction and its uncertainty."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eclmap.checks.map_signal import MIN_MAP_DELTA_ELPD, iter_phase_curve_solutions
from eclmap.checks.messages import get_verdict
from eclmap.checks.residuals import Residuals
from eclmap.checks.shifted_eclipse import ShiftedEclipse, search_shifted_eclipse
from eclmap.ephemeris.eclipse_search import wrap_to_period
from eclmap.fitting.records import CheckResult
from eclmap.geometry.contacts import compute_contacts
from eclmap.geometry.orbit import SECONDS_PER_DAY
from eclmap.inference.linear import WhitenedProblem
from eclmap.models.block import Block
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.parameter import Role

MAX_SHIFT_CHI2 = 2.6**2  # exceeded with 1% probability if the orbit is correct
_MIN_DIP_DELTA_CHI2 = 13.0  # 3.6σ, since dozens of shifts are searched
_PLOT_BIN_COUNT = 60
_PLOT_SPAN = 1.3  # in eclipse durations


def run_check(residuals: Residuals) -> CheckResult:
    """Return "look" if a dip at another time fits better, or the fitted time shift is significant.

    A map can absorb a shift, so the shift is measured without a map unless the smooth map scores much better.
    """
    dip = search_shifted_eclipse(residuals)
    any_time = {"ppm": 1e6 * dip.upper_limit, "minutes": [1440 * days for days in dip.covered_shifts]}
    evidence: dict[str, Any] = {"view": "data", "a": SMOOTH.name}
    # A faint eclipse's edge resembles a jump, so only a jump that fits better than the dip overrides it.
    if dip.delta_chi2 > max(_MIN_DIP_DELTA_CHI2, dip.jump_delta_chi2):
        is_ambiguous = dip.delta_chi2 < dip.jump_delta_chi2 + _MIN_DIP_DELTA_CHI2
        alternative = " A jump in the level fits nearly as well." if is_ambiguous else ""
        message = (
            f"A dip of {1e6 * dip.depth:.0f} ppm, as long as the eclipse, comes {1440 * dip.shift:+.0f} "
            f"minutes from the orbit's time and fits better, by Δχ² = {dip.delta_chi2:.0f}.{alternative} If "
            "that is the eclipse, the depth given is too low. Check the ephemeris, the clock and the "
            "eccentricity."
        )
        evidence["window"] = _find_dip_window(residuals, dip)
        evidence["dip"] = {"ppm": 1e6 * dip.depth, "minutes": 1440 * dip.shift, "gain": dip.delta_chi2}
        return CheckResult("look", dip.delta_chi2, message, evidence | {"any_time": any_time})
    with_map = _solve_with_time_shift(residuals, SMOOTH)
    without_map = next(iter_phase_curve_solutions(partial(_solve_with_time_shift, residuals)), with_map)
    needs_map = without_map is with_map or (
        with_map.compute_unconstrained_loo().sum()
        > without_map.compute_unconstrained_loo().sum() + MIN_MAP_DELTA_ELPD
    )
    solution = with_map if needs_map else without_map
    shift = float(solution.mean[-1])
    sigma = float(abs(solution.transform[-1, -1]))
    chi2 = (shift / sigma) ** 2
    message = (
        f"{'Under the smooth map' if needs_map else 'With no map'}, the eclipse comes "
        f"{shift * SECONDS_PER_DAY:+.0f} ± {sigma * SECONDS_PER_DAY:.0f} s from the orbit's time, "
        "counting the orbit's own σ."
    )
    if is_shifted := chi2 > MAX_SHIFT_CHI2:
        message += (
            " A timing error looks like a hotspot. Check the ephemeris, the clock and the eccentricity, and "
            "give a realistic σ as orbit.sigma.epoch."
        )
    seconds = {"seconds": shift * SECONDS_PER_DAY, "sigma": sigma * SECONDS_PER_DAY}
    evidence["shift"] = seconds | _bin_unshifted_residuals(residuals, solution)
    return CheckResult(get_verdict(is_shifted), chi2, message, evidence | {"any_time": any_time})


def _find_dip_window(residuals: Residuals, dip: ShiftedEclipse) -> tuple[float, float]:
    """Return the first and last file time in `dip`, in the orbit whose data come nearest to its centre."""
    orbit = residuals.basis.orbit
    days = residuals.days_since_epoch
    offsets = wrap_to_period(orbit, days - orbit.mid_eclipse - dip.shift)
    nearest = np.abs(offsets).argmin()
    in_dip = np.abs(days - days[nearest] + offsets[nearest]) < compute_contacts(orbit).fourth
    in_dip[nearest] = True
    return float(residuals.time[in_dip].min()), float(residuals.time[in_dip].max())


def _bin_unshifted_residuals(residuals: Residuals, solution: WhitenedProblem) -> dict[str, list[float]]:
    """Bin across the eclipse the residuals of `solution` at zero shift, and the flux change per second."""
    problem = residuals.channel_problem
    orbit = residuals.basis.orbit
    offsets = wrap_to_period(orbit, residuals.days_since_epoch - orbit.mid_eclipse)
    half_span = _PLOT_SPAN * compute_contacts(orbit).fourth
    unshifted = problem.noise.unwhiten(solution.residual) + solution.mean[-1] * problem.time_derivative
    columns = {
        "hours": 24 * offsets,
        "ppm": 1e6 * unshifted,
        "ppm_per_second": 1e6 * problem.time_derivative / SECONDS_PER_DAY,
    }
    in_span = np.abs(offsets) < half_span
    bins = np.unique(np.floor(offsets[in_span] / half_span * _PLOT_BIN_COUNT / 2), return_inverse=True)[1]
    return {
        name: (np.bincount(bins, values[in_span]) / np.bincount(bins)).round(4).tolist()
        for name, values in columns.items()
    }


def _solve_with_time_shift(residuals: Residuals, model: MapModel) -> WhitenedProblem:
    """Solve `model` with one more, last parameter: the eclipse's delay from the predicted time, in days."""
    problem = residuals.channel_problem
    blocks = [
        # The wide component of the orbit's mixture prior would absorb the shift under test.
        replace(block, prior=problem.orbit_prior_rows[:, :-1], prior_mean=problem.orbit_prior_rows[:, -1])
        if block.role is Role.ORBIT
        else block
        for block in problem.build_blocks(model, residuals.basis)
    ]
    # A prior σ of two ingress durations only regularizes the shift for a planet too faint to be timed.
    prior = np.array([[0.5 / residuals.ingress_duration]])
    shift = Block("shift", Role.ORBIT, ("shift",), problem.time_derivative[:, None], None, prior, np.zeros(1))
    return problem.solve_blocks((*blocks, shift))
