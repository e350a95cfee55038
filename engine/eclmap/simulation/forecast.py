"""Forecasts of map detection and precision by visit count, from pilot fits to simulated eclipses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eclmap.checks.map_signal import is_map_significant
from eclmap.fitting.prepare import run_pilot
from eclmap.fitting.white_light import fit_white_light
from eclmap.io.limits import check_study_size
from eclmap.observation.observe import observe
from eclmap.parallel.process_pool import create_process_executor
from eclmap.parallel.progress import Progress
from eclmap.parallel.resources import count_allocated_cores, estimate_process_capacity
from eclmap.parallel.scheduler import Job, Scheduler
from eclmap.results.quantities import HEMISPHERE_OFFSET
from eclmap.simulation.simulate import Instrument, Simulation, simulate_visit
from eclmap.simulation.true_maps import PrecomputedMap, TrueMap
from eclmap.simulation.variability import Variability
from eclmap.study.schema import Study, Visit


@dataclass(frozen=True)
class VisitPlan:
    """One visit, which is repeated at later eclipses. `time` and `days_since_epoch` (time,) are in days."""

    visit: Visit  # supplies the settings of the fits
    time: np.ndarray
    days_since_epoch: np.ndarray
    true_map: TrueMap
    instrument: Instrument
    variability: Variability


@dataclass(frozen=True)
class Forecast:
    """The expected result of `visits` visits. Each σ is the median over trials of the 68% half-width."""

    channel: int
    visits: int
    trials: int
    detected: float  # the fraction of the trials in which `map-signal` passes
    depth_sigma: float  # ppm
    offset_sigma: float | None  # of the hemisphere offset, in degrees; None where most trials give no offset


def run_forecast(
    study: Study,
    plan: VisitPlan,
    visit_counts: Sequence[int],
    seeds: Sequence[int],
    worker_count: int | None,
    on_progress: Callable[[Progress], None],
) -> list[Forecast]:
    """Return a forecast for each channel and each of `visit_counts`, from one trial for each of `seeds`."""
    check_study_size(study.path, [(plan.instrument.channels, len(plan.time))] * max(visit_counts))
    plan = replace(plan, true_map=PrecomputedMap(simulate_planned_visit(study, plan).maps))
    results: dict[int, list[np.ndarray]] = {visit_count: [] for visit_count in visit_counts}

    def record_trial(visit_count: int, result: np.ndarray) -> int:
        results[visit_count].append(result)
        return 1

    # Interleave the visit counts, so that the estimate of the remaining time is stable.
    jobs = (
        Job(
            partial(run_trial, study, plan, visit_count, seed),
            partial(record_trial, visit_count),
        )
        for seed in seeds
        for visit_count in visit_counts
    )
    scheduler = Scheduler(commit=lambda: None, on_progress=on_progress)
    job_count = len(seeds) * len(visit_counts)
    scheduler.start_stage("trials", job_count)
    capacity = estimate_process_capacity(len(plan.time) * max(visit_counts), study.fit.draws)
    process_count = min(worker_count or count_allocated_cores(), capacity, job_count)
    with create_process_executor(process_count, __name__) as executor:
        scheduler.run_jobs(jobs, executor)
    return [
        _summarize_trials(channel, visit_count, np.array(results[visit_count])[:, channel])
        for channel in range(plan.instrument.channels)
        for visit_count in visit_counts
    ]


def simulate_planned_visit(study: Study, plan: VisitPlan, index: int = 0, seed: int = 0) -> Simulation:
    """Simulate the visit `index`. Each is at the first eclipse where it does not overlap the previous one."""
    step_days = (math.floor(np.ptp(plan.days_since_epoch) / study.orbit.period) + 1) * study.orbit.period
    return simulate_visit(
        study.orbit,
        plan.time + index * step_days,
        plan.days_since_epoch + index * step_days,
        plan.true_map,
        plan.instrument,
        seed,
        study.star.mass_ratio,
        plan.variability,
    )


def run_trial(study: Study, plan: VisitPlan, visit_count: int, seed: int) -> np.ndarray:
    """Simulate `visit_count` visits and run the pilot. Return (is detected, depth σ, offset σ) by channel."""
    # Only a file can carry a detector's housekeeping columns without making them regressors.
    with TemporaryDirectory() as directory:
        paths = [Path(directory, f"visit{index}.npz") for index in range(visit_count)]
        for index, path in enumerate(paths):
            simulate_planned_visit(study, plan, index, seed).write_file(path)
        visits = tuple(_build_visit(plan, path) for path in paths)
        study = replace(study, visits=visits, bins=None, star=replace(study.star, teff=None, spectrum=None))
        observation = observe(study)
    prior = fit_white_light(study, observation) if len(observation.bands) > 1 else None
    rows = []
    for channel in range(len(observation.bands)):
        pilot = run_pilot(study, observation.select_channel(channel), channel, prior, with_budget=False)
        assert pilot.fit.scores is not None
        is_detected = is_map_significant(
            study, observation, pilot.problem, pilot.basis, pilot.fit.scores.elpd
        )
        sigmas = {estimate.quantity: (estimate.high - estimate.low) / 2 for estimate in pilot.fit.estimates}
        rows.append([is_detected, sigmas["depth"], sigmas[HEMISPHERE_OFFSET.name]])
    return np.array(rows)


def _build_visit(plan: VisitPlan, path: Path) -> Visit:
    """Return the visit of the simulated file `path`, with those settings of `plan` that apply to it."""
    template = plan.visit
    return Visit(
        path,
        jumps=template.jumps and (),
        regressors=(),
        transients=None if isinstance(template.transients, tuple) else template.transients,
        detector="none" if template.detector == "none" else None,
        dilution=(plan.instrument.dilution,) if plan.instrument.dilution else None,
        **{name: getattr(template, name) for name in ("baseline", "ramp", "clip", "exposure")},
    )


def _summarize_trials(channel: int, visit_count: int, trials: np.ndarray) -> Forecast:
    # A trial with no offset has infinite σ, since dropping it would bias the median low.
    depth_sigma, offset_sigma = np.median(np.nan_to_num(trials[:, 1:], nan=np.inf), axis=0).tolist()
    return Forecast(
        channel=channel,
        visits=visit_count,
        trials=len(trials),
        detected=float(trials[:, 0].mean()),
        depth_sigma=depth_sigma,
        offset_sigma=offset_sigma if offset_sigma < np.inf else None,
    )
