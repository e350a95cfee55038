"""The fits of one simulated study, and their metrics."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import eclmap
from benchmarks.calibration.cases import SimulatedStudy, Visit, simulate_study
from benchmarks.calibration.maps import CELL_AREAS, CELL_MATRIX, TrueMap
from benchmarks.calibration.records import QUANTITIES, Metrics, Record, Task
from eclmap.checks import run_data_checks, run_summary_checks
from eclmap.checks.map_signal import is_map_significant
from eclmap.checks.residuals import Residuals
from eclmap.fitting.model_fit import build_model_constraints, fit_model
from eclmap.fitting.prepare import PilotResult, run_pilot
from eclmap.fitting.records import ModelFit
from eclmap.models.maps.eigenmaps import list_grid_models
from eclmap.observation.observation import Observation
from eclmap.study.schema import FitSettings, Study

# Sampling then moves a 68% range's edge by under a tenth of σ, which does not change its coverage.
DRAW_COUNT = 1000
_TRANSIENT_NAME = re.compile(r"(flare|dip|stray)\d+")
_MIN_TRANSIENT_PROBABILITY = 0.5


class WithheldResultError(Exception):
    """The fit finished, but eclmap would report no number from it."""


@dataclass(frozen=True)
class PilotRun:
    study: Study
    observation: Observation
    result: PilotResult


def _to_study_visit(visit: Visit, path: Path) -> dict:
    """Return the study's entry for `visit`. One with auxiliary columns is written to the CSV file `path`."""
    if visit.keys() == {"time", "flux", "error"}:
        return visit
    header = ",".join("flux_err" if name == "error" else name for name in visit)
    rows = np.column_stack(np.broadcast_arrays(*visit.values()))
    np.savetxt(path, rows, fmt="%.15g", delimiter=",", header=header, comments="")
    return {"file": str(path)}


def run_study_pilot(simulated: SimulatedStudy, **settings: object) -> PilotRun:
    """Run the pilot on `simulated`, with only its catalogue orbit and the `[fit]` keys `settings` stated."""
    with TemporaryDirectory() as directory:
        visits = [
            _to_study_visit(visit, Path(directory, f"visit{index}.csv"))
            for index, visit in enumerate(simulated.visits)
        ]
        study = eclmap.load_study(
            {"orbit": simulated.orbit, "visit": visits, "fit": {"draws": DRAW_COUNT} | settings}
        )
        observation = eclmap.observe(study)
        return PilotRun(study, observation, run_pilot(study, observation, with_budget=False))


def measure_coverage(fit: ModelFit, true_map: TrueMap) -> Metrics:
    """Return the coverage of `true_map` by the intervals of `fit`, with widths and errors.

    The simulation and the fit share the orbit's convention for north, so latitudes keep their sign.
    """
    metrics = {}
    truth = true_map.compute_quantities()
    for estimate in fit.estimates:
        name = estimate.quantity
        if name in QUANTITIES and np.isfinite(estimate.median) and np.isfinite(truth[name]):
            metrics |= {
                f"{name} 68": estimate.low <= truth[name] <= estimate.high,
                f"{name} 95": estimate.low95 <= truth[name] <= estimate.high95,
                f"{name} width": (estimate.high - estimate.low) / 2,
                f"{name} error": abs(estimate.median - truth[name]),
                f"{name} bias": (estimate.median - truth[name]) / ((estimate.high - estimate.low) / 2),
            }
    posterior = fit.posterior
    cell_draws = posterior.get_planet_parameters(posterior.draws) @ (
        posterior.maps @ CELL_MATRIX[:, : posterior.maps.shape[1]].T
    )
    distance = np.abs((cell_draws < true_map.cells).mean(axis=0) - 0.5)
    depth = 1e-6 * truth["depth"]
    return metrics | {
        "cells 68": (distance <= 0.34) @ CELL_AREAS,
        "cells 95": (distance <= 0.475) @ CELL_AREAS,
        "cells width": cell_draws.std(axis=0) @ CELL_AREAS / depth,
        "cells error": np.sqrt((cell_draws.mean(axis=0) - true_map.cells) ** 2 @ CELL_AREAS) / depth,
    }


def _measure_alarms(run: PilotRun) -> Metrics:
    """Return whether `run` finds a map or a transient, and whether each of its checks raises an alarm.

    Raises WithheldResultError if the pilot is unreliable or `goodness` fails.
    """
    pilot = run.result
    if pilot.fit.status != "ok":
        raise WithheldResultError(f"{pilot.fit.status}: {pilot.fit.reason}")
    checks = run_data_checks(
        Residuals.from_problem(pilot.problem, pilot.basis, run.observation, run.study.orbit)
    )
    checks |= run_summary_checks(pilot.summary)
    if checks["goodness"].verdict == "fail":
        raise WithheldResultError(f"goodness: {checks['goodness'].message}")
    return {f"check {name}": check.verdict in ("look", "fail") for name, check in checks.items()} | {
        "map": is_map_significant(
            run.study, run.observation, pilot.problem, pilot.basis, pilot.fit.scores.elpd
        ),
        "transient": any(
            _TRANSIENT_NAME.fullmatch(term.term) and term.probability >= _MIN_TRANSIENT_PROBABILITY
            for term in pilot.summary.terms
        ),
    }


def _measure_pilot(simulated: SimulatedStudy) -> Metrics:
    run = run_study_pilot(simulated)
    return _measure_alarms(run) | measure_coverage(run.result.fit, simulated.true_map)


def _measure_null_twin(simulated: SimulatedStudy) -> Metrics:
    return _measure_alarms(run_study_pilot(simulated))


def _measure_lowest_bic(simulated: SimulatedStudy) -> Metrics:
    """Fit as the paper does: with `infer = false`, and the eigenmap model with the lowest BIC."""
    run = run_study_pilot(simulated, infer=False)
    channel_problem = run.result.problem
    basis = run.result.basis.with_eigenmaps(6)

    def compute_bic(model) -> float:
        problem = channel_problem.solve_blocks(channel_problem.build_blocks(model, basis))
        mode = build_model_constraints(
            channel_problem, model.build_maps(basis), model, problem, True
        ).find_mode()
        return problem.chi2 + mode @ mode + len(problem.mean) * np.log(len(channel_problem.points))

    fit = fit_model(channel_problem, basis, run.study.fit, min(list_grid_models(6, 8), key=compute_bic))
    return measure_coverage(fit, simulated.true_map)


def _measure_seed_shift(simulated: SimulatedStudy) -> Metrics:
    """Return the largest shift of a range's edge between two seeds, over its width, at the default draws."""
    default_draws = FitSettings().draws
    first, second = (
        {estimate.quantity: estimate for estimate in run.result.fit.estimates}
        for run in (run_study_pilot(simulated, seed=seed, draws=default_draws) for seed in (0, 1))
    )
    shifts = [
        max(abs(a.low - b.low), abs(a.high - b.high)) / (a.high - a.low)
        for a, b in ((first[name], second[name]) for name in QUANTITIES)
    ]
    return {"edge shift": np.nanmax(shifts)}


_MEASUREMENTS = {
    "pilot": _measure_pilot,
    "null": _measure_null_twin,
    "bic": _measure_lowest_bic,
    "seeds": _measure_seed_shift,
}


def run_task(task: Task) -> Record:
    """Simulate and fit `task`. A fit that gives no number is recorded with its cause, and not raised."""
    start = time.process_time()
    simulated = simulate_study(task.case, task.seed, with_map=task.part != "null")
    metrics = {}
    failure = None
    try:
        metrics = {name: float(value) for name, value in _MEASUREMENTS[task.part](simulated).items()}
    except WithheldResultError as error:
        failure = str(error)
    except eclmap.InputError as error:
        failure = f"refused: {error}"
    except Exception as error:
        failure = f"exception: {error!r}"
    return Record(task, metrics, failure, time.process_time() - start)
