"""Simulated eclipses, and the pilot's results for them."""

from dataclasses import dataclass

import numpy as np

import eclmap
from eclmap.checks import run_data_checks
from eclmap.checks.map_signal import is_map_significant
from eclmap.checks.residuals import Residuals
from eclmap.fitting.prepare import PilotResult, run_pilot
from eclmap.observation.observation import Observation
from eclmap.simulation.true_maps import Hotspot, compute_planet_flux
from eclmap.study.schema import Study

ORBIT = {"period": 1.0, "t_eclipse": 100.0, "a_rs": 4.5, "inc": 84.0, "rp_rs": 0.14}
DEPTH = 3000.0  # ppm
NOISE = 100e-6
DAYS = np.linspace(-0.13, 0.13, 900)  # days from mid-eclipse, 25 s apart
INGRESS = -0.0317  # days from mid-eclipse to the middle of ingress
EGRESS = 0.0317


def simulate_eclipse(days=DAYS, depth=DEPTH, delay_seconds=0.0, exposure=None, **orbit):
    """Return the noiseless flux at `days` from the predicted mid-eclipse."""
    truth = eclmap.Orbit(**ORBIT | orbit)
    coefficients = Hotspot(depth=DEPTH, lon=20, lat=10, width=45, night=0.4).compute_coefficients(truth)
    exposure = np.full(len(days), np.median(np.diff(days)) if exposure is None else exposure)
    return 1 + compute_planet_flux(
        truth, days - delay_seconds / 86400, exposure, coefficients * depth / DEPTH
    )


def make_visit(flux, days=DAYS, noise=NOISE, seed=0, **keys):
    """Return a study's visit: `flux` (time,) or (time, channel) with white noise added."""
    noisy = flux + noise * np.random.default_rng(seed).standard_normal(flux.shape)
    return {"time": days + ORBIT["t_eclipse"], "flux": noisy, "error": noise} | keys


def simulate_ramp(ppm, minutes):
    return 1e-6 * ppm * np.exp(-(DAYS - DAYS[0]) * 1440 / minutes)


def make_study(*visits, orbit=None, fit=None, **sections):
    study = {"orbit": ORBIT | (orbit or {}), "visit": list(visits), "fit": {"draws": 1000} | (fit or {})}
    return eclmap.load_study(study | sections)


@dataclass
class PilotCase:
    result: PilotResult
    observation: Observation
    study: Study

    @staticmethod
    def from_study(study, with_budget=False):
        observation = eclmap.observe(study)
        return PilotCase(run_pilot(study, observation, with_budget=with_budget), observation, study)

    def get_terms(self, visit=0):
        return {term.term: term for term in self.result.summary.terms if term.visit in (visit, None)}

    def get_jump_times(self, visit=0):
        terms = self.get_terms(visit).items()
        return [term.median for name, term in terms if name.startswith("jump") and name.endswith("time")]

    @property
    def orbit(self):
        return {value.name: value for value in self.result.summary.orbit}

    @property
    def estimates(self):
        return {estimate.quantity: estimate for estimate in self.result.fit.estimates}

    @property
    def depth(self):
        return self.estimates["depth"]

    @property
    def checks(self):
        return run_data_checks(
            Residuals.from_problem(self.result.problem, self.result.basis, self.observation, self.study.orbit)
        )

    @property
    def has_map(self):
        result = self.result
        return is_map_significant(
            self.study, self.observation, result.problem, result.basis, result.fit.scores.elpd
        )


def fit_visits(*visits, with_budget=False, **sections):
    return PilotCase.from_study(make_study(*visits, **sections), with_budget)


def get_half_width(estimate):
    return (estimate.high - estimate.low) / 2


def assert_near(estimate, truth, max_half_width):
    """Assert that `estimate` is narrower than ±`max_half_width`, and within three half widths of `truth`."""
    assert get_half_width(estimate) < max_half_width, estimate
    assert abs(estimate.median - truth) < 3 * get_half_width(estimate), estimate
