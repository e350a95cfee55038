"""The search for a visit's oscillation modes: peaks of a periodogram, refined by ascent on a lattice.

A visit of duration T determines the log of a mode's frequency ω to about (2QωT)^−½. So the lattice is uniform
in √(ωT), with the spacing (2Q)^−½, and each factor of 4 in Q halves it. The lattice of several modes is too
large to enumerate, so the candidates are the points that the ascent evaluates, each with its cell's prior.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len, rfft

from eclmap.fitting.noise_evidence import AMPLITUDE_RATIO, NoiseCandidate, NoiseEvidence
from eclmap.models.noise.base import NoiseModel
from eclmap.models.noise.oscillator import OscillationMode, OscillatorNoise
from eclmap.models.noise.white import WhiteNoise

_MAX_MODE_COUNT = 5
_QUALITIES = tuple(2.0 * 4**index for index in range(7))  # from a broad hump to a coherent sinusoid
# A mode's σ over the white one.
_RELATIVE_AMPLITUDES = tuple(0.04 * AMPLITUDE_RATIO**index for index in range(22))
_MAX_INITIAL_QUALITY = 32.0  # so that the many peaks of one stochastic mode do not each become a mode
_MAX_TRIAL_DROP = 3.0  # of the log posterior, within which an additional mode is refined
_MAX_ABSORBED_CYCLES = 5  # in a visit, of a mode that the systematics and the map can imitate
_SLOW_AMPLITUDE_INDICES = (8, 10, 12)  # 0.6 to 2.3 times the white σ, for such a mode
_SLOW_QUALITY_INDEX = 1
_MAX_PERIOD = 0.5  # days. Slower variation belongs to the baseline and to the planet's phase curve.
_OVERSAMPLING = 4  # of the periodogram
_MAX_BINS_PER_POINT = 8  # bounds the periodogram's size if the visit is mostly gaps
# A peak's power over the mean, minus the log of the number of independent frequencies. White noise exceeds
# it in a few visits of 100, and a weaker peak has negligible posterior odds.
_MIN_EXCESS_POWER = 5.0


class _LatticeMode(NamedTuple):
    frequency_index: int  # √(ωT) over the spacing at this mode's Q
    quality_index: int
    amplitude_index: int


type _LatticePoint = tuple[_LatticeMode, ...]


class ModeSearch:
    """The candidates of `OscillatorNoise` for `evidence`, given that model's prior `probability`."""

    def __init__(self, evidence: NoiseEvidence, probability: float) -> None:
        time = evidence.time
        self._evidence = evidence
        self._log_probability = math.log(probability / _MAX_MODE_COUNT)
        self._duration = float(np.ptp(time))
        self._bin_width = max(
            float(np.median(np.diff(time))), self._duration / _MAX_BINS_PER_POINT / len(time)
        )
        self._min_phase = 2 * math.pi * max(1.0, self._duration / _MAX_PERIOD)  # the limits of ωT
        self._max_phase = math.pi * self._duration / self._bin_width
        self._results: dict[_LatticePoint, tuple[NoiseCandidate, float]] = {}

    def find_candidates(self, is_stated: bool) -> list[tuple[NoiseCandidate, float]]:
        """Return candidates with their log evidences. If the kernel `is_stated`, a weak peak is tried."""
        if self._max_phase < 2 * self._min_phase:
            return []
        # A lone mode would broaden to cover the others, so all clear peaks are placed before any is refined.
        point: _LatticePoint = ()
        while len(point) < _MAX_MODE_COUNT:
            mode, is_significant = self._find_peak(point)
            if not is_significant and (point or not is_stated):
                break
            point = (*point, mode)
        if not point:
            return []
        point = self._ascend(point)
        while len(point) < _MAX_MODE_COUNT:
            extended = (*point, self._find_peak(point)[0])
            if self._compute_log_posterior(extended) < self._compute_log_posterior(point) - _MAX_TRIAL_DROP:
                break
            extended = self._ascend(extended)
            is_improved = self._compute_log_posterior(extended) > self._compute_log_posterior(point)
            if not is_improved or len(extended) <= len(point):
                break
            point = extended
        return [*self._results.values(), *self._iter_slow_extensions(point)]

    def _iter_slow_extensions(self, point: _LatticePoint) -> Iterator[tuple[NoiseCandidate, float]]:
        """Yield `point` plus one broad mode of a long period, which is present with probability ½.

        The systematics and the map may have absorbed such a mode. Only the final fit can compare the two.
        """
        lowest, highest = self._get_frequency_limits(_SLOW_QUALITY_INDEX)
        max_phase = 2 * math.pi * _MAX_ABSORBED_CYCLES
        highest = min(highest, math.floor(math.sqrt(2 * _QUALITIES[_SLOW_QUALITY_INDEX] * max_phase)))
        cells = list(product(range(lowest, highest + 1, 2), _SLOW_AMPLITUDE_INDICES))
        # `point` represents its neighbors too, so it takes the prior mass that gives their total posterior.
        log_posteriors = [self._compute_log_posterior(key) for key in self._results if len(key) == len(point)]
        log_mass = np.logaddexp.reduce(log_posteriors) - self._results[tuple(sorted(point))][1]
        for frequency, amplitude in cells:
            mode = _LatticeMode(frequency, _SLOW_QUALITY_INDEX, amplitude)
            candidate, log_evidence = self._evaluate_point((*point, mode))
            yield replace(candidate, log_prior=log_mass - math.log(len(cells))), log_evidence

    def _find_peak(self, point: _LatticePoint) -> tuple[_LatticeMode, bool]:
        """Return the mode at the highest peak of `point`'s innovations, and whether it is significant."""
        evidence = self._evidence
        noise: NoiseModel = WhiteNoise(evidence.error)
        if point:
            amplitude, period, modes = self._convert_point(point)
            noise = OscillatorNoise.from_hyperparameters(
                evidence.time, evidence.error, amplitude, period, *modes
            )
        innovations = evidence.compute_innovations(noise)
        elapsed = evidence.time - evidence.time.min()
        binned = np.bincount(np.rint(elapsed / self._bin_width).astype(int), innovations)
        size = next_fast_len(_OVERSAMPLING * len(binned), real=True)
        phase_step = 2 * self._max_phase / size
        first = math.ceil(self._min_phase / phase_step)
        spectrum = np.abs(rfft(binned.astype(np.float32), size)[first:])
        peak = int(spectrum.argmax())
        phase = (first + peak) * phase_step
        min_power = math.log((self._max_phase - self._min_phase) / math.pi) + _MIN_EXCESS_POWER
        is_significant = spectrum[peak] ** 2 > min_power * (innovations @ innovations)
        # Whitening attenuates a sinusoid by a factor that depends on its frequency.
        filter_gain = noise.whiten(np.cos(phase / self._duration * elapsed)).std()
        amplitude = spectrum[peak] / len(elapsed) / filter_gain / evidence.median_error
        amplitude_index = np.abs(np.log(_RELATIVE_AMPLITUDES) - math.log(max(amplitude, 1e-9))).argmin()
        # The periodogram resolves a coherence time of about the visit's duration at most.
        quality_index = int(np.abs(np.log(_QUALITIES) - math.log(min(phase, _MAX_INITIAL_QUALITY))).argmin())
        lowest, highest = self._get_frequency_limits(quality_index)
        frequency_index = min(max(round(math.sqrt(2 * _QUALITIES[quality_index] * phase)), lowest), highest)
        return _LatticeMode(frequency_index, quality_index, int(amplitude_index)), bool(is_significant)

    def _ascend(self, point: _LatticePoint) -> _LatticePoint:
        """Return a local maximum of the posterior. Each mode of `point` moves in turn, or is removed."""
        while True:
            start = point
            for index, axis in product(range(len(point)), range(len(_LatticeMode._fields))):
                log_posterior = self._compute_log_posterior(point)
                for mode in self._iter_neighbors(point[index], axis):
                    neighbor = (*point[:index], mode, *point[index + 1 :])
                    if self._compute_log_posterior(neighbor) > log_posterior:
                        point = neighbor
                        break
            if len(point) > 1:
                point = max(point, *combinations(point, len(point) - 1), key=self._compute_log_posterior)
            if point == start:
                return point

    def _iter_neighbors(self, mode: _LatticeMode, axis: int) -> Iterator[_LatticeMode]:
        """Yield the modes within the prior's limits that are adjacent to `mode` along its field `axis`."""
        frequency, quality, amplitude = mode
        neighbors = (
            [(frequency + step, quality, amplitude) for step in (-1, 1)],
            [(2 * frequency + step, quality + 1, amplitude) for step in (0, -1, 1)]
            + [((frequency + step) // 2, quality - 1, amplitude) for step in (0, 1)],
            [(frequency, quality, amplitude + step) for step in (-1, 1)],
        )
        for frequency, quality, amplitude in neighbors[axis]:
            if 0 <= quality < len(_QUALITIES) and 0 <= amplitude < len(_RELATIVE_AMPLITUDES):
                lowest, highest = self._get_frequency_limits(quality)
                if lowest <= frequency <= highest:
                    yield _LatticeMode(frequency, quality, amplitude)

    def _get_frequency_limits(self, quality_index: int) -> tuple[int, int]:
        factor = 2 * _QUALITIES[quality_index]
        return math.ceil(math.sqrt(factor * self._min_phase)), math.floor(math.sqrt(factor * self._max_phase))

    def _convert_point(self, point: _LatticePoint) -> tuple[float, float, tuple[OscillationMode, ...]]:
        """Return the total σ, the period in days of the first mode, and the modes relative to those."""
        amplitudes = [_RELATIVE_AMPLITUDES[mode.amplitude_index] for mode in point]
        qualities = [_QUALITIES[mode.quality_index] for mode in point]
        periods = [
            4 * math.pi * quality * self._duration / mode.frequency_index**2
            for mode, quality in zip(point, qualities, strict=True)
        ]
        total = math.hypot(*amplitudes)
        modes = tuple(
            OscillationMode(amplitude / total, period / periods[0], quality)
            for amplitude, period, quality in zip(amplitudes, periods, qualities, strict=True)
        )
        return total * self._evidence.median_error, periods[0], modes

    def _compute_log_posterior(self, point: _LatticePoint) -> float:
        """Return the unnormalized log posterior of `point`'s cell, and record its candidate."""
        key = tuple(sorted(point))
        if key not in self._results:
            self._results[key] = self._evaluate_point(point)
        candidate, log_evidence = self._results[key]
        return candidate.log_prior + log_evidence

    def _evaluate_point(self, point: _LatticePoint) -> tuple[NoiseCandidate, float]:
        """Return the candidate at `point`, and its log evidence."""
        evidence = self._evidence
        point = tuple(sorted(point, key=lambda mode: (-mode.amplitude_index, mode)))
        amplitude, period, modes = self._convert_point(point)
        log_evidence, factor = evidence.evaluate_noise(
            OscillatorNoise.from_hyperparameters(evidence.time, evidence.error, amplitude, period, *modes)
        )
        # The prior is uniform in the logs of ω, Q and σ. Every order of the modes is the same point.
        log_widths = [2 / mode.frequency_index for mode in point]
        volume = math.log(self._max_phase / self._min_phase) * len(_QUALITIES) * len(_RELATIVE_AMPLITUDES)
        cell_mass = math.factorial(len(point)) * math.prod(width / volume for width in log_widths)
        candidate = NoiseCandidate(
            evidence.scale * factor,
            OscillatorNoise,
            amplitude * factor,
            period,
            self._log_probability + math.log(cell_mass),
            modes,
            time_scale_ratio=math.exp(log_widths[0]),
        )
        return candidate, log_evidence
