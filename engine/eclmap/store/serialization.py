"""The stored form of each result type. The keys here are the store's format; field names are not."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from eclmap.geometry.orbit import Orbit
from eclmap.inference.linear import compute_standard_error
from eclmap.maps.temperature import TemperatureScale
from eclmap.observation.observation import Observation
from eclmap.store.selection import Row

if TYPE_CHECKING:
    from eclmap.fitting.problem import ChannelProblem, VisitCalibration
    from eclmap.fitting.records import CheckResult, NuisanceSummary, Scores
    from eclmap.maps.summary import Estimate

Arrays = dict[str, np.ndarray]

_ORBIT_KEYWORDS = ("period", "a_rs", "inc", "rp_rs", "ecc", "omega")


def serialize_times(observation: Observation) -> Arrays:
    """Return the columns of `times` that do not depend on the fitted orbit."""
    return {
        "visit": observation.visit,
        "time": observation.time,
        "clock": observation.days_since_epoch,
        "exposure": observation.exposure,
        "masked": observation.masked,
        "observed": observation.has_data_outside_transit,
    }


def serialize_channel(problem: ChannelProblem) -> Arrays:
    """Return the named arrays of a channel's `problem`, apart from its blocks and noise."""
    orbit = problem.orbit
    return {
        "points": problem.points,
        "flux": problem.flux,
        "baseline": problem.baseline,
        "smooth_maps": problem.smooth_maps,
        "smooth_prior": problem.smooth_prior,
        "ephemeris": problem.orbit_prior_rows,
        "time_slope": problem.time_derivative,
        "delays": np.array(problem.delays),
        "seen": problem.visible_mask,
        "orbit": np.array([orbit.epoch, *(getattr(orbit, keyword) for keyword in _ORBIT_KEYWORDS)]),
    }


def deserialize_fitted_orbit(stated_orbit: Orbit, values: np.ndarray) -> Orbit:
    """Return the orbit of the array "orbit". Format 1 has no `values`, and used `stated_orbit`."""
    if not len(values):
        return stated_orbit
    epoch, *others = values.tolist()
    return replace(stated_orbit.with_epoch(epoch), **dict(zip(_ORBIT_KEYWORDS, others, strict=True)))


def serialize_scale(scale: TemperatureScale) -> Arrays:
    """Return the named arrays of a channel's temperature `scale`."""
    terms = np.array([scale.star_sigma, scale.unit_reflection, scale.albedo, scale.albedo_width])
    return {"log_flux": scale.log_flux, "temperature_terms": terms}


def deserialize_scale(arrays: Arrays, star: str, orbit: Orbit) -> TemperatureScale:
    """Invert `serialize_scale`. Formats 1 and 2 have no "temperature_terms"."""
    star_sigma, unit_reflection, albedo, albedo_width = arrays.get("temperature_terms", [0.0] * 4)
    return TemperatureScale(
        arrays["log_flux"],
        star,
        orbit.rp_rs,
        orbit.a_rs,
        star_sigma=star_sigma,
        unit_reflection=unit_reflection,
        albedo=albedo,
        albedo_width=albedo_width,
    )


def serialize_calibration(calibration: VisitCalibration) -> Row:
    """Return a row of `calibrations`."""
    return {
        "visit": calibration.visit,
        "level": calibration.level,
        "error_scale": calibration.error_scale,
        "ramp": calibration.ramp_days,
    }


def serialize_summary(summary: NuisanceSummary) -> dict[str, list[Row]]:
    """Return the rows of the pilot's `summary`, by table."""
    return {
        "terms": [
            {"visit": term.visit, "term": term.term, "stated": term.is_stated, "unit": term.unit}
            | {"probability": term.probability, "median": term.median, "low": term.low, "high": term.high}
            for term in summary.terms
        ],
        "orbit_values": [
            {"name": row.name, "source": row.source, "median": row.median, "low": row.low, "high": row.high}
            for row in summary.orbit
        ],
        "budget_lines": [
            {"quantity": row.quantity, "known": row.fixed_group, "half_width": row.half_width}
            for row in summary.budget
        ],
        "visit_values": [
            {"visit": row.visit, "quantity": row.quantity}
            | {"median": row.median, "low": row.low, "high": row.high}
            for row in summary.visits.estimates
        ],
    }


def serialize_total_scores(scores: Scores) -> Row:
    """Return the columns of `fits` that summarize `scores`."""
    return {
        "p_loo": scores.p_loo,
        "chi2": scores.chi2,
        "free_chi2": scores.free_chi2,
        "bic": scores.bic,
        "ess": scores.ess,
        "rhat": scores.rhat,
        "elpd": scores.elpd.sum(),
        "elpd_se": compute_standard_error(scores.elpd),
        "max_k": scores.pareto_k.max(),
        "refits": int(scores.refit_mask.sum()),
        "points": len(scores.elpd),
    }


def serialize_pointwise_scores(scores: Scores) -> Arrays:
    """Return the columns of `pointwise`."""
    return {
        "point": scores.points,
        "elpd": scores.elpd,
        "pareto_k": scores.pareto_k,
        "refit": scores.refit_mask,
        "planet": scores.planet_flux,
        "residual": scores.residual,
    }


def serialize_estimates(estimates: Sequence[Estimate]) -> Arrays:
    """Return the columns of `estimates`."""
    rows = [(row.quantity, row.median, row.low, row.high, row.low95, row.high95) for row in estimates]
    names = ("quantity", "median", "low", "high", "low95", "high95")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def serialize_check_result(name: str, position: int, result: CheckResult) -> Row:
    """Return a row of `data_findings`, or one of `findings` without its column `final`."""
    return {
        "name": name,
        "position": position,
        "verdict": result.verdict,
        "value": result.value,
        "message": result.message,
        "evidence": json.dumps(result.evidence),
    }
