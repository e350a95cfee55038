"""Simulated Matérn-3/2 and oscillator noise, drawn exactly at any times from its state-space form.

A damped oscillator's state (x, ẋ/ω₀) has the stationary covariance I. Over a step Δt it is multiplied by

    A = exp(−γΔt)·[[c + γs, ω₀s], [−ω₀s, c − γs]],   c = cos(ηΔt), s = sin(ηΔt)/η,

where γ = ω₀/2Q and η² = ω₀² − γ², and gains noise of covariance I − AAᵀ. Matérn-3/2 is the case Q = ½.
"""

from dataclasses import dataclass

import numpy as np

from eclmap.models.parameter import MINUTES_PER_DAY, PPM
from eclmap.simulation.true_term import TrueTerm

DEFAULT_QUALITY = 5.0
_CHUNK_SIZE = 20_000  # steps per block of coefficients, which bounds memory use


@dataclass(frozen=True)
class MaternProcess:
    """Noise of σ = `amplitude` ppm and the correlation (1 + √3|Δt|/τ)·exp(−√3|Δt|/τ), for τ = `minutes`."""

    amplitude: float
    minutes: float

    def draw_flux(self, days: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the added flux at the ascending `days` (time,)."""
        frequency = np.sqrt(3) * MINUTES_PER_DAY / self.minutes
        return PPM * self.amplitude * _draw_unit_oscillator(days, frequency, 0.5, rng)

    def list_true_terms(self) -> list[TrueTerm]:
        return [
            TrueTerm("matern_noise", self.amplitude, "ppm"),
            TrueTerm("matern_noise_time", self.minutes, "min"),
        ]


@dataclass(frozen=True)
class Oscillator:
    """A stochastically driven mode of σ = `amplitude` ppm, the undamped period `minutes`, and Q ≥ ½."""

    amplitude: float
    minutes: float
    quality: float = DEFAULT_QUALITY

    def draw_flux(self, days: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the added flux at the ascending `days` (time,)."""
        frequency = 2 * np.pi * MINUTES_PER_DAY / self.minutes
        return PPM * self.amplitude * _draw_unit_oscillator(days, frequency, self.quality, rng)

    def list_true_terms(self) -> list[TrueTerm]:
        return [
            TrueTerm("oscillation", self.amplitude, "ppm"),
            TrueTerm("oscillation_time", self.minutes, "min"),
            TrueTerm("oscillation_quality", self.quality, ""),
        ]


StellarNoise = MaternProcess | Oscillator


def _draw_unit_oscillator(
    days: np.ndarray, frequency: float, quality: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw a process of unit variance at `days` (time,), with ω₀ = `frequency` per day and Q = `quality`."""
    steps = np.diff(days, prepend=days[0])
    position, velocity = rng.standard_normal(2).tolist()
    values = np.empty(len(days))
    for start in range(0, len(days), _CHUNK_SIZE):
        transitions = _compute_transitions(frequency * steps[start : start + _CHUNK_SIZE], quality)
        variances, axes = np.linalg.eigh(np.eye(2) - transitions @ transitions.mT)
        # The symmetric square root does not depend on the signs that LAPACK gives the axes.
        roots = axes * np.sqrt(variances.clip(0))[:, None] @ axes.mT
        innovations = roots @ rng.standard_normal((len(roots), 2, 1))
        rows = np.concatenate([transitions, innovations], axis=2).tolist()
        for index, ((a11, a12, noise1), (a21, a22, noise2)) in enumerate(rows, start):
            position, velocity = (
                a11 * position + a12 * velocity + noise1,
                a21 * position + a22 * velocity + noise2,
            )
            values[index] = position
    return values


def _compute_transitions(angles: np.ndarray, quality: float) -> np.ndarray:
    """Return the matrices A (step, 2, 2) for `angles` (step,), which are ω₀Δt."""
    damping = 1 / (2 * quality)
    phase = angles * np.sqrt(1 - damping**2)
    decay = np.exp(-damping * angles)
    cosine = decay * np.cos(phase)
    sine = decay * angles * np.sinc(phase / np.pi)
    return np.array([[cosine + damping * sine, sine], [-sine, cosine - damping * sine]]).transpose(2, 0, 1)
