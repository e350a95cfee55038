"""The rows of `systematics` for a visit's noise."""

from collections.abc import Iterator

import numpy as np

from eclmap.fitting.visits import VisitFit
from eclmap.models.components.base import ParameterDraws
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.noise.white import ERROR_SCALE, WHITE_NOISE
from eclmap.models.parameter import MINUTES_PER_DAY, PPM


def summarize_noise(
    visit: VisitFit, candidate_indices: np.ndarray, level: float, rng: np.random.Generator
) -> Iterator[ParameterDraws]:
    """Yield the rows of `visit` over its `level`, given its noise's draws `candidate_indices` (draw,)."""
    candidates = visit.noise_candidates
    values = np.array([(row.scale, row.amplitude, row.time_scale) for row in candidates])
    scale, amplitude, time_scale = values[candidate_indices].T
    is_given = visit.error_mode == "given"
    if not is_given:
        # Each candidate is at its best overall factor, which n points determine to 1/√(2n).
        factor = 1 + rng.standard_normal(len(scale)) / np.sqrt(2 * visit.inlier_mask.sum())
        scale = scale * factor
        amplitude = amplitude * factor
    if visit.has_errors:
        yield ParameterDraws(ERROR_SCALE, scale, is_given)
    yield ParameterDraws(WHITE_NOISE, scale * np.median(visit.error) / level / PPM, is_given)
    if visit.error_mode is not None:
        return
    # Each candidate represents a whole cell of the grid.
    cell_ratios = np.array([(row.amplitude_ratio, row.time_scale_ratio) for row in candidates])
    cell_factors = cell_ratios[candidate_indices].T ** rng.uniform(-0.5, 0.5, (2, len(scale)))
    amplitude_ppm = amplitude / level * cell_factors[0] / PPM
    minutes = MINUTES_PER_DAY * time_scale * cell_factors[1]
    for model in CORRELATED_NOISE_MODELS:
        if visit.kernel not in (None, model.KERNEL):
            continue
        is_present = np.array([candidate.model is model for candidate in candidates])[candidate_indices]
        for parameter, model_draws in zip(model.get_parameters(), (amplitude_ppm, minutes), strict=True):
            yield ParameterDraws(parameter, np.where(is_present, model_draws, np.nan), bool(visit.kernel))
