"""Random astrophysical signals, in units of the stellar flux. Their shapes and kernels are not eclmap's."""

import numpy as np
from scipy.stats import exponnorm

from eclmap import Orbit, design_matrix
from eclmap.geometry.contacts import compute_contacts

# The flare template of Tovar Mendoza et al. (2022), with time in units of the FWHM.
_HEATING_CENTER = -0.2513
_HEATING_SIGMA = 0.2268 / np.sqrt(2)
_COOLING_TERMS = ((0.127, 0.1555), (0.873, 1.2151))  # (weight, decay rate)


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _evaluate_flare_template(scaled_time: np.ndarray) -> np.ndarray:
    """Return a Gaussian convolved with two exponentials, at `scaled_time` FWHMs from the peak."""
    return sum(
        weight
        / rate
        * exponnorm.pdf(scaled_time, 1 / (rate * _HEATING_SIGMA), _HEATING_CENTER, _HEATING_SIGMA)
        for weight, rate in _COOLING_TERMS
    )


def draw_flare(hours: np.ndarray, rng: np.random.Generator, white_sigma: float, orbit: Orbit) -> np.ndarray:
    """Draw a flare at `hours` from mid-eclipse, which peaks in the eclipse or within 30 minutes of it.

    Its peak is 2 to 8 times `white_sigma`, and its FWHM 3 to 20 minutes. Three in ten have a second peak.
    """
    contacts = compute_contacts(orbit)
    peak_hour = rng.uniform(24 * contacts.first - 0.5, 24 * contacts.fourth + 0.5)
    scaled_time = (hours - peak_hour) * 60 / draw_log_uniform(rng, 3, 20)
    flare = _evaluate_flare_template(scaled_time)
    if rng.random() < 0.3:
        second_time = (scaled_time - rng.uniform(1, 3)) / rng.uniform(0.5, 1.5)
        flare += rng.uniform(0.3, 0.8) * _evaluate_flare_template(second_time)
    return flare / flare.max() * white_sigma * rng.uniform(2, 8)


def draw_second_eclipse(
    hours: np.ndarray, rng: np.random.Generator, depth: float, orbit: Orbit
) -> np.ndarray:
    """Draw the eclipse of an outer planet of the same star, 10% to 50% of `depth` deep.

    Its center is within one duration of the first planet's eclipse, from which `hours` are counted.
    """
    contacts = compute_contacts(orbit)
    period_ratio = rng.uniform(1.5, 4)
    a_rs = orbit.a_rs * period_ratio ** (2 / 3)
    outer_orbit = Orbit(
        period=orbit.period * period_ratio,
        t_eclipse=rng.uniform(-1, 1) * (contacts.fourth - contacts.first),
        a_rs=a_rs,
        inc=np.degrees(np.arccos(rng.uniform(0, 0.95) / a_rs)),
        rp_rs=orbit.rp_rs * rng.uniform(0.6, 1.1),
    )
    visible_fraction = design_matrix(outer_orbit, hours / 24, 1)[:, 0]
    return depth * draw_log_uniform(rng, 0.1, 0.5) * (visible_fraction - 1)


def draw_granulation(
    hours: np.ndarray, rng: np.random.Generator, white_sigma: float, minutes: tuple[float, float]
) -> np.ndarray:
    """Draw noise of 0.5 to 1.5 times `white_sigma` at the evenly spaced `hours`.

    Its spectrum is two Harvey profiles 1 / (1 + (ωτ)^slope) of equal variance, with a slope of 2 to 5. The
    shorter τ is in the range `minutes`, and the other 3.3 times that.
    """
    count = 8 * len(hours)
    frequency = 2 * np.pi * np.fft.rfftfreq(count, hours[1] - hours[0])
    slope = rng.uniform(2, 5)
    time_scale = draw_log_uniform(rng, *minutes) / 60
    power = sum(tau / (1 + (frequency * tau) ** slope) for tau in (time_scale, 3.3 * time_scale))
    values = np.fft.irfft(np.fft.rfft(rng.standard_normal(count)) * np.sqrt(power / power.mean()), count)
    return values[: len(hours)] * white_sigma * rng.uniform(0.5, 1.5)


def draw_pulsations(hours: np.ndarray, rng: np.random.Generator, white_sigma: float) -> np.ndarray:
    """Draw 1 to 5 coherent modes of 8 minutes to 3 hours, each of 0.5 to 4 times `white_sigma`."""
    flux = np.zeros(len(hours))
    for _ in range(rng.integers(1, 6)):
        phase = 2 * np.pi * (hours * 60 / draw_log_uniform(rng, 8, 180) + rng.random())
        flux += white_sigma * draw_log_uniform(rng, 0.5, 4) * np.sin(phase)
    return flux


def draw_flux_scales(visit_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw each visit's factor on the planet's flux: skewed, with a mean of 1 and a σ of 5% to 30%."""
    return 1 + rng.uniform(0.05, 0.3) * (rng.gamma(4, size=visit_count) - 4) / 2


def draw_eclipse_delays(eclipse_numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the delays in days of `eclipse_numbers`: a sinusoid of 30 to 180 s, over 10 to 60 orbits."""
    phase = 2 * np.pi * (eclipse_numbers / rng.uniform(10, 60) + rng.random())
    return rng.uniform(30, 180) / 86400 * np.sin(phase)
