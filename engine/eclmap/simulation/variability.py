"""The simulated variability of the star, and of the planet between visits."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eclmap.errors import InputError
from eclmap.simulation.stellar_noise import StellarNoise
from eclmap.simulation.transients import Transient
from eclmap.simulation.true_term import TrueTerm


@dataclass(frozen=True)
class VisitTruth:
    """How one visit's planet differs from the mean."""

    eclipse_number: int  # in orbits from the epoch
    flux_scale: float
    delay: float  # seconds


@dataclass(frozen=True)
class Variability:
    """The star's transients and noise, which all channels share, and the planet's scatter between visits."""

    transients: tuple[Transient, ...] = ()
    noises: tuple[StellarNoise, ...] = ()
    depth_scatter: float = 0.0  # the σ of a log-normal factor on the planet's flux, whose mean is 1
    time_scatter: float = 0.0  # the σ of the eclipse's Gaussian delay, in seconds

    def draw_visit_truth(self, eclipse_number: int, rng: np.random.Generator) -> VisitTruth:
        log_sigma = np.sqrt(np.log1p(self.depth_scatter**2))
        flux_scale = rng.lognormal(-(log_sigma**2) / 2, log_sigma)
        return VisitTruth(eclipse_number, float(flux_scale), float(rng.normal(0, self.time_scatter)))

    def draw_stellar_flux(
        self, days_from_eclipse: np.ndarray, exposure_days: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the star's added flux at the ascending `days_from_eclipse` (time,).

        Raises InputError if a transient changes no point.
        """
        flux = np.zeros(len(days_from_eclipse))
        for transient in self.transients:
            transient_flux = transient.compute_flux(days_from_eclipse, exposure_days)
            if not transient_flux.any():
                first_hour, last_hour = 24 * days_from_eclipse[[0, -1]]
                raise InputError(
                    f"The {transient.NAME} of {transient.amplitude:g} ppm at {transient.hours:g} hours "
                    f"changes no point. The times run from {first_hour:.2f} to {last_hour:.2f} hours after "
                    "mid-eclipse. Give it a non-zero amplitude, and a time outside their gaps."
                )
            flux += transient_flux
        for noise in self.noises:
            flux += noise.draw_flux(days_from_eclipse, rng)
        return flux

    def list_true_terms(self) -> list[TrueTerm]:
        terms = []
        counts = Counter[str]()
        for transient in self.transients:
            counts[transient.NAME] += 1
            name = f"{transient.NAME}{counts[transient.NAME]}"
            terms += [
                TrueTerm(name, transient.amplitude, "ppm"),
                TrueTerm(f"{name}_time", transient.hours, "h after mid-eclipse"),
                TrueTerm(f"{name}_duration", transient.duration, transient.DURATION_UNIT),
            ]
        terms += [term for noise in self.noises for term in noise.list_true_terms()]
        scatters = [
            TrueTerm("depth_scatter", 100 * self.depth_scatter, "%"),
            TrueTerm("time_scatter", self.time_scatter, "s"),
        ]
        return terms + [term for term in scatters if term.value]
