"""The search over a visit's noise: a grid of candidates with approximate evidences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from eclmap.fitting.noise_evidence import AMPLITUDE_RATIO, MIN_NOISE, NoiseCandidate, NoiseEvidence
from eclmap.fitting.noise_modes import ModeSearch
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.noise.base import CorrelatedNoise
from eclmap.models.noise.matern import MaternNoise
from eclmap.models.noise.oscillator import OscillatorNoise
from eclmap.models.noise.white import WhiteNoise
from eclmap.models.parameter import MINUTES_PER_DAY

__all__ = ["MIN_NOISE", "NoiseCandidate", "NoiseGrid", "evaluate_noise_grid"]

# The correlated σ over the white one, from negligible to dominant.
_RELATIVE_AMPLITUDES = tuple(0.04 * AMPLITUDE_RATIO**index for index in range(21))
_COARSE_STEP = 3  # amplitudes that one candidate represents, unless the evidence has a peak among them
_WHITE_PROBABILITY = 0.4
_SLOW_PROBABILITY = 0.3  # as much as all other correlated noise, since the data often cannot decide
# Of the log evidence below a model's best, at which larger amplitudes are skipped.
_MIN_SCAN_DROP = 3.0
_MAX_SCAN_DROP = 12.0
_MIN_REFINED_LOG_EVIDENCE = 2.0  # above white noise, from which a model's peaks are resolved
_MAX_REFINED_DROP = 8.0  # below the model's best candidate, within which all amplitudes are then evaluated
_SAMPLE_SIZE = 10  # correlated candidates that represent the grid in the final fit
_DETECTED_SAMPLE_SIZE = 20  # the same for each kind of noise, if correlated noise is detected
# Flattens the grid's evidences. They hold the other hyperparameters fixed, at values that absorb slow noise.
_TEMPERING = 0.4
_MIN_KIND_PROBABILITY = 1e-3  # after tempering, from which a kind of noise is represented
_MAX_DETECTED_WHITE_PROBABILITY = 0.1  # below which correlated noise is detected
# Ramps, dips and the map can imitate smooth noise from this time scale, in days. The grid holds those terms
# as they were fitted, so only the final fit can compare such noise with them, and it is always represented.
_MIN_SLOW_TIME_SCALE = 25 / MINUTES_PER_DAY
_SLOW_SCAN_DROP = 15.0
_SLOW_TEMPERING = 0.1
_SLOW_SAMPLE_SIZE = 10


@dataclass(frozen=True)
class NoiseGrid:
    """Candidates at their best scale, with white noise first."""

    candidates: list[NoiseCandidate]
    log_evidence: np.ndarray  # (candidate,)

    @property
    def log_prior(self) -> np.ndarray:
        return np.array([candidate.log_prior for candidate in self.candidates])

    @property
    def total_log_evidence(self) -> float:
        """The log evidence with the noise marginalized."""
        return float(np.logaddexp.reduce(self.log_evidence + self.log_prior))

    @property
    def most_probable(self) -> NoiseCandidate:
        return self.candidates[np.argmax(self.log_evidence + self.log_prior)]

    def select_representatives(self) -> list[NoiseCandidate]:
        """Return white noise, and candidates at even quantiles of each kind, with importance-weighted priors.

        A kind is a model with a number of modes. Slow noise is a kind of its own.
        """
        white, *correlated = self.candidates
        white_probability = np.exp(white.log_prior + self.log_evidence[0] - self.total_log_evidence)
        is_detected = white_probability < _MAX_DETECTED_WHITE_PROBABILITY
        log_proposal = (self.log_prior + _TEMPERING * self.log_evidence)[1:]
        proposal = np.exp(log_proposal - np.logaddexp.reduce(log_proposal))
        is_slow = np.array([_is_slow(other.model, other.time_scale) for other in correlated], dtype=bool)
        kinds = [(candidate.model, len(candidate.modes)) for candidate in correlated]
        selected = [white]
        for kind in dict.fromkeys(kinds):
            weights = proposal * [other == kind for other in kinds] * ~is_slow
            if weights.sum() >= _MIN_KIND_PROBABILITY:
                size = _DETECTED_SAMPLE_SIZE if is_detected else max(round(_SAMPLE_SIZE * weights.sum()), 1)
                selected += _resample_candidates(correlated, weights, size)
        log_ratios = self.log_evidence[1:] - self.log_evidence.max()
        weights = is_slow * np.exp(self.log_prior[1:] + _SLOW_TEMPERING * log_ratios)
        if np.any(is_slow & (log_ratios > -2 * _SLOW_SCAN_DROP)):
            selected += _resample_candidates(
                correlated, weights, _DETECTED_SAMPLE_SIZE if is_detected else _SLOW_SAMPLE_SIZE
            )
        return selected


def _resample_candidates(
    candidates: list[NoiseCandidate], weights: np.ndarray, size: int
) -> Iterator[NoiseCandidate]:
    """Yield those of `candidates` at `size` even quantiles of `weights`, with importance-weighted priors."""
    probabilities = weights / weights.sum()
    indices = np.searchsorted(np.cumsum(probabilities), (np.arange(size) + 0.5) / size)
    for index, count in zip(*np.unique(indices, return_counts=True), strict=True):
        log_weight = math.log(count / size / probabilities[index])
        yield replace(candidates[index], log_prior=candidates[index].log_prior + log_weight)


def _is_slow(model: type[CorrelatedNoise] | None, time_scale: float) -> bool:
    return model is MaternNoise and time_scale >= _MIN_SLOW_TIME_SCALE


def evaluate_noise_grid(
    time: np.ndarray,
    error: np.ndarray,
    initial_scale: float,
    response: np.ndarray,
    residual: np.ndarray,
    allow_correlated: bool,
    kernel: str | None = None,
) -> NoiseGrid:
    """Return the evidence of each noise candidate for one visit's `residual` (point,).

    `response` (point, direction) holds the model's possible changes at their prior σ. They are marginalized,
    since noise that the fit has absorbed would otherwise go undetected. A `kernel` excludes the other models.
    """
    evidence = NoiseEvidence(time, initial_scale * error, initial_scale, response, residual)
    white_log_evidence, factor = evidence.evaluate_noise(WhiteNoise(evidence.error))
    white = NoiseCandidate(initial_scale * factor, log_prior=math.log(_WHITE_PROBABILITY))
    results = [(white, white_log_evidence)]
    models = [model for model in CORRELATED_NOISE_MODELS if kernel in (None, model.KERNEL)]
    for model in models if allow_correlated else ():
        probability = (1 - _WHITE_PROBABILITY - _SLOW_PROBABILITY) / len(models)
        if model is OscillatorNoise:
            results += ModeSearch(evidence, probability).find_candidates(is_stated=kernel is not None)
        else:
            results += _scan_model(evidence, model, probability, white_log_evidence)
    candidates, log_evidences = zip(*results, strict=True)
    return NoiseGrid(list(candidates), np.array(log_evidences))


def _scan_model(
    evidence: NoiseEvidence, model: type[CorrelatedNoise], probability: float, white_log_evidence: float
) -> Iterator[tuple[NoiseCandidate, float]]:
    """Yield `model`'s candidates with their log evidences. `probability` excludes its slow noise."""
    time_scales = model.list_time_scales(evidence.time)
    slow_count = sum(_is_slow(model, time_scale) for time_scale in time_scales)

    def evaluate_cell(time_scale: float, index: int, width: int) -> tuple[NoiseCandidate, float]:
        amplitude = _RELATIVE_AMPLITUDES[index] * evidence.median_error
        noise = model.from_hyperparameters(evidence.time, evidence.error, amplitude, time_scale)
        log_evidence, factor = evidence.evaluate_noise(noise)
        if _is_slow(model, time_scale):
            scale_probability = _SLOW_PROBABILITY / slow_count
        else:
            scale_probability = probability / (len(time_scales) - slow_count)
        log_prior = math.log(scale_probability * width / len(_RELATIVE_AMPLITUDES))
        return NoiseCandidate(
            evidence.scale * factor,
            model,
            amplitude * factor,
            time_scale,
            log_prior,
            amplitude_ratio=AMPLITUDE_RATIO**width,
        ), log_evidence

    coarse = {}
    best = white_log_evidence
    for time_scale in time_scales:
        previous = white_log_evidence
        for index in range(_COARSE_STEP // 2, len(_RELATIVE_AMPLITUDES), _COARSE_STEP):
            _, log_evidence = coarse[time_scale, index] = evaluate_cell(time_scale, index, _COARSE_STEP)
            best = max(best, log_evidence)
            # The final fit can favor more noise than the grid does, by more the stronger that noise is.
            max_drop = min(_MIN_SCAN_DROP + best - white_log_evidence, _MAX_SCAN_DROP)
            if _is_slow(model, time_scale):
                max_drop = _SLOW_SCAN_DROP
            if log_evidence < min(previous, best - max_drop):
                break
            previous = log_evidence
    is_detected = best > white_log_evidence + _MIN_REFINED_LOG_EVIDENCE
    for (time_scale, index), (candidate, log_evidence) in coarse.items():
        neighbors = [coarse.get((time_scale, index + step)) for step in (-_COARSE_STEP, _COARSE_STEP)]
        # The peak between two coarse amplitudes can be far above both.
        is_peak = all(neighbor is None or neighbor[1] <= log_evidence for neighbor in neighbors)
        if is_detected and (is_peak or log_evidence > best - _MAX_REFINED_DROP):
            fine = replace(
                candidate,
                log_prior=candidate.log_prior - math.log(_COARSE_STEP),
                amplitude_ratio=AMPLITUDE_RATIO,
            )
            yield evaluate_cell(time_scale, index - 1, 1)
            yield fine, log_evidence
            yield evaluate_cell(time_scale, index + 1, 1)
        else:
            yield candidate, log_evidence
