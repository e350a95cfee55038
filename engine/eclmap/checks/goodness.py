"""The `goodness` check: goodness of fit of the smooth map, and of the grid."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from eclmap.checks.context import CheckContext
from eclmap.checks.misfit_causes import SCAN_DIRECTIONS, diagnose_misfit
from eclmap.checks.misfit_influence import QUANTITY_LABELS, MisfitInfluence
from eclmap.checks.residuals import Residuals
from eclmap.checks.shifted_eclipse import search_shifted_eclipse
from eclmap.fitting.records import CheckResult
from eclmap.geometry.contacts import compute_contacts
from eclmap.models.components.jumps import is_inferred_jump
from eclmap.models.outliers import CLIP_SIGMAS, estimate_robust_sigma
from eclmap.observation.observation import get_visit_rows
from eclmap.results.comparison import format_delta_with_error

_MAX_SCATTER_RATIO = 3.0  # of the innovations' RMS to their point-to-point scatter
_MAX_WHITE_SCATTER_RATIO = 1.3  # below which the innovations count as white
_MAX_ERROR_RATIO = 4.0  # of the white noise to the file's errors, which pipelines underestimate by up to 2
_UNIT_ERROR_RATIO = 9.0  # the closest units, ppt and percent, differ by 10
_PATTERN_SIGMAS = 7.0  # above what mild red noise reaches when it is modelled as white
_EXCLUSION_SIGMAS = 5.0  # once a misfit is certain, so that its wings are excluded too
_MAX_EXCLUSION_ROUNDS = 16  # each excludes one window in each visit
_MAX_SHIFT_SIGMAS = 1.0  # a bias that leaves a 95% interval 83% coverage
_MIN_ELPD_LEAD = 10.0  # of a model without a map over the grid's best model
_MIN_LAG1_CORRELATION = -0.3  # below this the residuals alternate, as with two scan directions
_SMALL_ERRORS = 'errors that are too small. Leave errors unset, or set columns = { error = "" }'
_WRONG_UNIT = 'a wrong unit or column. If only the errors are wrong, set columns = { error = "" }'


@dataclass(frozen=True)
class _Window:
    """Consecutive `rows` of one visit, whose mean residual is `sigmas` from 0."""

    rows: slice
    sigmas: float


@dataclass(frozen=True)
class _Misfit:
    """One symptom in the visit `segment_index`."""

    segment_index: int
    description: str
    cause: str | None = None  # None if it must be diagnosed from the residuals' shape
    is_global: bool = False  # the linear problem cannot bound its effect


def run_check(residuals: Residuals) -> CheckResult:
    """Return "fail" if a misfit in `residuals` could move the depth or a dipole, and "look" if it cannot."""
    segments = residuals.solution.segments
    sizes = [_measure_scatter(residuals, index) for index in range(len(segments))]
    max_ratio = max(max(size["over_errors"], size["over_scatter"]) for size in sizes)
    evidence: dict[str, Any] = {"view": "data", "a": residuals.channel_problem.pilot_model, "sizes": sizes}
    if jump_times := _find_eclipse_like_jumps(residuals):
        fall, rise = jump_times
        message = (
            f"The flux steps down at {fall:.5f} and up at {rise:.5f}, an eclipse's length apart. Most likely "
            "that is the eclipse, and the orbit puts it at another time. Check the ephemeris, the clock and "
            "the eccentricity. If these are the instrument's jumps, state them as the visit's jumps."
        )
        return CheckResult("fail", max_ratio, message, evidence | {"window": jump_times, "sigmas": None})

    if absorbed := _find_absorbed_eclipse(residuals):
        message = (
            "The correlated noise holds a dip of the eclipse's length, {:+.0f} minutes from the orbit's time "
            "and {:.0f} ppm deep. Most likely that is the eclipse. Check the ephemeris, the clock and the "
            "eccentricity."
        ).format(*absorbed)
        return CheckResult("fail", max_ratio, message, evidence)

    windows = [_find_deviant_window(residuals.innovations[segment.rows]) for segment in segments]
    misfits = [
        misfit for index, size in enumerate(sizes) for misfit in _list_scatter_misfits(residuals, index, size)
    ]
    influence = MisfitInfluence.from_residuals(residuals)
    diagnoses = [
        diagnose_misfit(residuals, influence, index, window.rows) for index, window in enumerate(windows)
    ]
    if max(window.sigmas for window in windows) <= _PATTERN_SIGMAS:
        windows = [_Window(diagnosis.abrupt_rows, diagnosis.abrupt_sigmas) for diagnosis in diagnoses]
    worst_index = max(range(len(windows)), key=lambda index: windows[index].sigmas)
    if (worst := windows[worst_index]).sigmas > _PATTERN_SIGMAS:
        start, end = map(float, residuals.time[segments[worst_index].rows][worst.rows][[0, -1]])
        evidence |= {"window": (start, end), "sigmas": worst.sigmas}
        description = f"the points from {start:.5f} to {end:.5f} lie {worst.sigmas:.0f}σ off together"
        misfits.insert(0, _Misfit(worst_index, description))
    if not misfits:
        is_correlated = residuals.channel_problem.noise.is_correlated
        subject = "Beyond the correlated noise, the residuals" if is_correlated else "The residuals"
        message = (
            f"{subject} hold no pattern, and are at most {max_ratio:.1f} times the errors or the "
            "point-to-point scatter."
        )
        return CheckResult("pass", max_ratio, message, evidence)

    misfits.sort(key=lambda misfit: not misfit.is_global)
    main_misfit = misfits[0]
    symptoms = "; ".join(misfit.description for misfit in misfits[:2])
    cause = f"Likely cause: {main_misfit.cause or diagnoses[main_misfit.segment_index].cause}."
    misfit_indices = {misfit.segment_index for misfit in misfits} | {
        index
        for index, diagnosis in enumerate(diagnoses)
        if max(diagnosis.abrupt_sigmas, windows[index].sigmas) > _PATTERN_SIGMAS
    }
    template_shift = np.linalg.norm([diagnoses[index].shift for index in misfit_indices], axis=0)
    shifts = None if main_misfit.is_global else _bound_shifts(influence, template_shift)
    if shifts is None:
        return CheckResult("fail", max_ratio, f"No model describes these data: {symptoms}. {cause}", evidence)
    evidence["shifts"] = dict(zip(QUANTITY_LABELS, shifts.tolist(), strict=True))
    if shifts.max() > _MAX_SHIFT_SIGMAS:
        effect = f"That could move the {QUANTITY_LABELS[shifts.argmax()]} by {shifts.max():.1f}σ."
        message = f"No model describes these data: {symptoms}. {effect} {cause}"
        return CheckResult("fail", max_ratio, message, evidence)
    effect = f"That moves the depth and the dipoles by {shifts.max():.1f}σ at most, so the numbers stand."
    return CheckResult("look", max_ratio, f"T{symptoms[1:]}. {effect} {cause}", evidence)


def run_grid_check(context: CheckContext) -> CheckResult | None:
    """Return a "look" that overrides `run_check` if a model without a map far outscores the whole grid."""
    scored = [row for row in context.ranking.scores.values() if row["delta_elpd"] is not None]
    better = [
        row
        for row in scored
        if not row["has_map"] and row["delta_elpd"] > max(_MIN_ELPD_LEAD, 3 * row["delta_se"])
    ]
    if not better:
        return None
    row = max(better, key=lambda row: row["delta_elpd"])
    message = (
        f"{row['model']}, which has no map, beats every model of the grid by {format_delta_with_error(row)}, "
        "so none of those describes the data. Most likely the positivity constraint conflicts with the data: "
        "try positive = false, and look for systematics. The smooth map and its ranges do not assume it."
    )
    evidence = {"view": "compare", "a": row["model"], "b": context.ranking.get_flagged_model("best")}
    return CheckResult("look", row["delta_elpd"], message, evidence)


def _find_absorbed_eclipse(residuals: Residuals) -> tuple[float, float] | None:
    """Return the shift in minutes and the depth in ppm of an eclipse that strong correlated noise hides."""
    noise = residuals.channel_problem.noise
    if np.std(noise.unwhiten(residuals.innovations) / noise.error) < _MAX_SCATTER_RATIO:
        return None
    dip = search_shifted_eclipse(residuals)
    return (1440 * dip.shift, 1e6 * dip.depth) if dip.delta_chi2 > _PATTERN_SIGMAS**2 else None


def _find_eclipse_like_jumps(residuals: Residuals) -> tuple[float, float] | None:
    """Return the times of the first inferred fall and rise that are one eclipse duration apart, if any."""
    problem = residuals.channel_problem
    contacts = compute_contacts(residuals.basis.orbit)
    falls = list[float]()
    rises = list[float]()
    for block in problem.blocks:
        if is_inferred_jump(block) and block.visit is not None:
            time = residuals.time[get_visit_rows(problem.visit, block.visit)]
            (rises if np.sum(block.origin) > 0 else falls).append(float(time[np.argmax(block.columns > 0)]))
    for fall, rise in product(falls, rises):
        if contacts.third - contacts.second < rise - fall < contacts.fourth - contacts.first:
            return fall, rise
    return None


def _measure_scatter(residuals: Residuals, segment_index: int) -> dict[str, float]:
    """Return one visit's entry in `sizes`: the RMS beyond the correlated noise, and its ratios."""
    problem = residuals.channel_problem
    calibration = problem.calibrations[segment_index]
    rows = residuals.solution.segments[segment_index].rows
    innovations = residuals.innovations[rows]
    # Winsorize, since the `outliers` check covers single points.
    clip_level = CLIP_SIGMAS * estimate_robust_sigma(innovations)
    rms = float(np.sqrt(np.mean(np.minimum(innovations**2, clip_level**2))))
    return {
        "visit": int(calibration.visit),
        "ppm": 1e6 * rms * float(np.sqrt(np.mean(problem.noise.error[rows] ** 2))),
        "over_errors": float(rms * calibration.error_scale) if residuals.has_errors[rows.start] else 0.0,
        "over_scatter": rms / max(estimate_robust_sigma(np.diff(innovations)) / 2**0.5, 1e-300),
    }


def _list_scatter_misfits(residuals: Residuals, segment_index: int, size: dict[str, float]) -> list[_Misfit]:
    """List the symptoms that concern a whole visit. `size` is the result of `_measure_scatter`."""
    segments = residuals.solution.segments
    subject = "the residuals" + (f" in visit {size['visit']}" if len(segments) > 1 else "")
    misfits = []
    if (ratio := size["over_scatter"]) > _MAX_SCATTER_RATIO:
        description = f"{subject} are {ratio:.0f} times the point-to-point scatter"
        misfits.append(_Misfit(segment_index, description, is_global=True))
    clipped = _clip_innovations(residuals.innovations[segments[segment_index].rows])
    lag1_correlation = clipped[1:] @ clipped[:-1] / max(clipped @ clipped, 1e-300)
    if lag1_correlation < min(_MIN_LAG1_CORRELATION, -_PATTERN_SIGMAS / np.sqrt(len(clipped))):
        misfits.append(_Misfit(segment_index, f"{subject} alternate from point to point", SCAN_DIRECTIONS))
    # Waves or alternation inflate the RMS too, and are then the cause.
    if not misfits and (ratio := size["over_errors"]) > _MAX_ERROR_RATIO:
        description = f"{subject} are {ratio:.0f} times the file's errors"
        if ratio / size["over_scatter"] > _UNIT_ERROR_RATIO:
            misfits.append(_Misfit(segment_index, description, _WRONG_UNIT, is_global=True))
        else:
            is_white = size["over_scatter"] < _MAX_WHITE_SCATTER_RATIO
            misfits.append(_Misfit(segment_index, description, _SMALL_ERRORS if is_white else None))
    return misfits


def _bound_shifts(influence: MisfitInfluence, template_shift: np.ndarray) -> np.ndarray | None:
    """Return how far the misfit could move each quantity, in σ, or None if it is not confined to windows.

    The deviant windows are excluded until none remains. The bound is the greater of the resulting shift and
    `template_shift` (quantity,), in quadrature with the precision lost and any scatter that is left.
    """
    solution = influence.solution
    excluded_mask = np.zeros(len(solution.residual), dtype=bool)
    for _ in range(_MAX_EXCLUSION_ROUNDS):
        refit = influence.exclude_points(excluded_mask)
        max_sigmas = 0.0
        for segment in solution.segments:
            visit_mask = excluded_mask[segment.rows]
            window = _find_deviant_window(refit.residual[segment.rows], visit_mask)
            max_sigmas = max(max_sigmas, window.sigmas)
            if window.sigmas > _EXCLUSION_SIGMAS:
                margin = window.rows.stop - window.rows.start
                visit_mask[max(window.rows.start - margin // 2, 0) : window.rows.stop + margin] = True
        if max_sigmas <= _EXCLUSION_SIGMAS:
            break
    if max_sigmas > _PATTERN_SIGMAS:
        return None
    variance = refit.added_variance + influence.estimate_excess_variance(refit.residual, excluded_mask)
    return np.sqrt(np.maximum(np.abs(refit.shift), template_shift) ** 2 + variance)


def _find_deviant_window(innovations: np.ndarray, excluded_mask: np.ndarray | bool = False) -> _Window:
    """Return the window of three or more of one visit's `innovations` (row,) with the most significant mean.

    The rows in `excluded_mask` count as 0.
    """
    cumulative = np.concatenate(
        [[0.0], np.cumsum(np.where(excluded_mask, 0, _clip_innovations(innovations)))]
    )
    peak = _Window(slice(0, len(innovations)), 0.0)
    length = 3
    while length <= len(innovations):
        z_scores = np.abs(cumulative[length:] - cumulative[:-length]) / np.sqrt(length)
        start = int(z_scores.argmax())
        if z_scores[start] > peak.sigmas:
            peak = _Window(slice(start, start + length), float(z_scores[start]))
        length *= 2
    return peak


def _clip_innovations(innovations: np.ndarray) -> np.ndarray:
    """Return `innovations` over their robust σ, if that exceeds 1, and winsorized at `CLIP_SIGMAS`."""
    return np.clip(innovations / max(estimate_robust_sigma(innovations), 1.0), -CLIP_SIGMAS, CLIP_SIGMAS)
