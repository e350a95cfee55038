"""Execution of a request: the pilots, the other models, the zones, and the checks with their extra fits."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import cache, lru_cache, partial

from threadpoolctl import threadpool_limits

from eclmap import __version__
from eclmap.checks import list_required_fits
from eclmap.checks.context import CheckContext, CompletedFits, RequiredFit
from eclmap.errors import InputError
from eclmap.fitting.pilot import WhiteLightPrior, build_observed_basis
from eclmap.fitting.problem import ChannelProblem
from eclmap.fitting.records import CheckResult, ModelFit
from eclmap.fitting.user_maps import UserMaps
from eclmap.fitting.white_light import fit_white_light
from eclmap.geometry.orbit import Orbit
from eclmap.inference.jit import watch_compilation
from eclmap.models.basis import Basis, VisitDelays
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.eigenmaps import get_eigenmap_part
from eclmap.models.maps.smooth import SMOOTH
from eclmap.observation.observation import Observation
from eclmap.parallel.executors import Executor, create_dask_executor, create_thread_executor
from eclmap.parallel.progress import Progress
from eclmap.parallel.resources import count_allocated_cores, estimate_process_capacity
from eclmap.parallel.scheduler import Job, Scheduler
from eclmap.results.source import Source, build_run_selection
from eclmap.runner.jobs import PilotJobResult, run_check_job, run_model_job, run_pilot_job
from eclmap.runner.request import FitRequest, RunListener, has_pending_work, list_run_models
from eclmap.store import restore
from eclmap.store.inventory import Inventory
from eclmap.store.selection import Selection
from eclmap.store.views import QueryResult
from eclmap.store.writer import StoreWriter
from eclmap.study.identity import Run

MIN_CHANNELS_FOR_PROCESSES = 8  # a process takes about as long to start as half a channel takes to fit
_MAX_WRITER_THREADS = 16  # DuckDB parallelizes over row groups, and a batch has few
_JOBS_PER_SLOT = 16  # per concurrent channel: enough to balance the load, at a low transfer cost
ChannelKey = tuple[str | None, int]  # (variant kind, or None for the study's run; channel)


def execute_request(
    source: Source,
    observation: Observation,
    user_maps: UserMaps,
    request: FitRequest,
    inventory: Inventory,
    writer: StoreWriter,
    listener: RunListener,
) -> None:
    """Run the fits and checks of `request` that `inventory` lacks.

    Raise InputError if no channel can be fitted.
    """
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        local_executor = stack.enter_context(
            _create_local_executor(source, observation, request, inventory, listener)
        )
        address = request.scheduler_address
        executor = stack.enter_context(create_dask_executor(address)) if address else local_executor
        writer.thread_count = min(request.worker_count or count_allocated_cores(), _MAX_WRITER_THREADS)
        execution = _Execution(source, observation, inventory, writer, listener)
        stack.enter_context(watch_compilation(execution.report_compilation))
        models = request.models or list_run_models(execution.run)
        required_fits = {
            channel: _list_channel_fits(models, user_maps, channel) for channel in execution.channels
        }
        execution.run_fits("fitting", required_fits, executor)
        if all(inventory.pilots.get((execution.run.key, channel)) is False for channel in execution.channels):
            raise InputError(source.store.read_table(source.selection, "channels")["reason"][0])
        if inventory.needs_zones(execution.run.key):
            from eclmap.runner.zones import update_zones

            listener.on_progress(Progress("finding zones"))
            update_zones(
                source.store,
                source.selection,
                writer,
                inventory.count_pilots(execution.run.key),
                local_executor.map,
            )
            writer.commit()
        execution.run_checks(request.slow_checks, executor, local_executor)


def _create_local_executor(
    source: Source, observation: Observation, request: FitRequest, inventory: Inventory, listener: RunListener
) -> AbstractContextManager[Executor]:
    """Return a process pool if enough channels are pending to amortize its startup, otherwise threads."""
    assert source.run is not None
    worker_count = request.worker_count or count_allocated_cores()
    pending_count = sum(
        has_pending_work(source.run, request, inventory, channel) for channel in range(len(observation.bands))
    )
    if worker_count == 1 or pending_count < MIN_CHANNELS_FOR_PROCESSES:
        return create_thread_executor(worker_count)

    from eclmap.parallel.process_pool import create_process_executor

    capacity = estimate_process_capacity(len(observation.time), source.run.study.fit.draws)
    if capacity < worker_count:
        listener.on_message(
            f"The memory allows {capacity} of {worker_count} workers. Give the job more to use them all."
        )
    if capacity == 1:
        return create_thread_executor(1)
    return create_process_executor(min(worker_count, capacity), run_pilot_job.__module__)


def _list_channel_fits(models: list[MapModel], user_maps: UserMaps, channel: int) -> list[RequiredFit]:
    """Return the fits of `models`, with each user map replaced by its version for `channel`."""
    return [
        RequiredFit(user_maps[model.name][channel] if model.name in user_maps else model) for model in models
    ]


def _strip_arrays(run: Run) -> Run:
    """Return `run` without its in-memory light curves, which would otherwise be pickled with every job."""
    visits = tuple(replace(visit, arrays=None) for visit in run.study.visits)
    return replace(run, study=replace(run.study, visits=visits))


class _Execution:
    """The state of one request. Builds the jobs, and records their results in the writer and inventory."""

    def __init__(
        self,
        source: Source,
        observation: Observation,
        inventory: Inventory,
        writer: StoreWriter,
        listener: RunListener,
    ) -> None:
        assert source.run is not None
        self.run = source.run
        self.channels = range(len(observation.bands))
        self._store = source.store
        self._observation = observation
        self._inventory = inventory
        self._writer = writer
        self._listener = listener
        runs = [(None, self.run), *self.run.build_variants().items()]
        self._runs: dict[str | None, Run] = {kind: _strip_arrays(run) for kind, run in runs}
        self._get_white_light_prior = cache(self._fit_white_light)
        self._get_basis = lru_cache(2)(self._build_basis)
        self._problem_cache: dict[ChannelKey, ChannelProblem] = {}
        self._geometries: dict[ChannelKey, tuple[Orbit, VisitDelays]] = {}
        self._attempted_fits: set[tuple[str, int, str]] = set()
        self._scheduler = Scheduler(writer.commit, listener.on_progress)
        self._has_reported_compilation = False

    def report_compilation(self) -> None:
        if not self._has_reported_compilation:
            self._has_reported_compilation = True
            self._listener.on_message(
                "Compiling the engine for this processor. This happens once and takes seconds."
            )
            self._listener.on_progress(replace(self._scheduler.progress, stage="compiling"))

    def run_fits(self, stage: str, required_fits: dict[int, list[RequiredFit]], executor: Executor) -> None:
        """Run the missing pilots, then the missing fits of `required_fits`, which is keyed by channel.

        A job fits a whole channel if there are enough channels to occupy `executor`, otherwise a few models.
        """
        missing: dict[ChannelKey, list[MapModel]] = {}
        for channel, channel_fits in required_fits.items():
            for required_fit in dict.fromkeys(channel_fits):
                self._register_run(required_fit.variant)
                if not self._is_done(self._runs[required_fit.variant].key, channel, required_fit.model.name):
                    missing.setdefault((required_fit.variant, channel), []).append(required_fit.model)
        is_whole_channel = len(missing) >= executor.whole_channel_threshold
        without_pilot = [channel_key for channel_key in missing if self._is_fittable(channel_key) is None]
        for channel_key in without_pilot:
            missing[channel_key] = [model for model in missing[channel_key] if model != SMOOTH]
        self._scheduler.start_stage(stage, len(without_pilot) + sum(map(len, missing.values())))
        pilot_jobs = (
            self._build_pilot_job(
                channel_key, missing.pop(channel_key) if is_whole_channel else [], not is_whole_channel
            )
            for channel_key in without_pilot
        )
        self._scheduler.run_jobs(pilot_jobs, executor)
        model_count = sum(map(len, missing.values()))
        batch_size = (
            None
            if is_whole_channel
            else 1 + model_count // (_JOBS_PER_SLOT * executor.whole_channel_threshold)
        )
        model_jobs = (
            job
            for channel_key, models in missing.items()
            for job in self._iter_model_jobs(channel_key, models, batch_size)
        )
        self._scheduler.run_jobs(model_jobs, executor)

    def run_checks(self, slow_checks: bool, executor: Executor, local_executor: Executor) -> None:
        """Run pending checks on `local_executor`. With `slow_checks`, first run their fits on `executor`."""
        channels = [channel for channel in self.channels if self._needs_checks(channel, slow_checks)]
        if not channels:
            return
        if slow_checks:
            required_fits = {
                context.channel: list_required_fits(context)
                for context in self._iter_check_contexts(channels)
            }
            self.run_fits("checking", required_fits, executor)
        jobs = (
            Job(partial(run_check_job, context), partial(self._record_checks, context.selection))
            for context in self._iter_check_contexts(channels)
        )
        self._scheduler.start_stage("checking", len(channels))
        self._scheduler.run_jobs(jobs, local_executor)

    def _needs_checks(self, channel: int, slow_checks: bool) -> bool:
        is_grid_complete = all(
            (self.run.key, channel, model.name) in self._inventory.statuses
            for model in list_run_models(self.run)
        )
        return is_grid_complete and self._inventory.needs_checks(channel, slow_checks)

    def _iter_check_contexts(self, channels: list[int]) -> Iterator[CheckContext]:
        completed_fits: dict[int, CompletedFits] = defaultdict(set)
        for key, channel, model in self._inventory.statuses:
            if self._is_done(key, channel, model):
                completed_fits[channel].add((key, model))
        for (key, channel), is_fittable in self._inventory.pilots.items():
            if not is_fittable:
                completed_fits[channel].add((key, None))
        for channel in channels:
            orbit, delays = (
                self._geometries.get((None, channel)) or self._load_problem((None, channel)).geometry
            )
            basis = self._get_basis(orbit, delays, self.run.study.fit.lmax)
            observation = self._observation.select_channel(channel).with_fitted_orbit(
                self.run.study.orbit, orbit
            )
            yield CheckContext(self._store, self._runs, observation, channel, basis, completed_fits[channel])

    def _is_done(self, run: str, channel: int, model: str) -> bool:
        return (run, channel, model) in self._attempted_fits or not self._inventory.needs_fit(
            run, channel, model
        )

    def _is_fittable(self, channel_key: ChannelKey) -> bool | None:
        """Return whether the channel can be fitted, or None if its pilot has not run."""
        kind, channel = channel_key
        return self._inventory.pilots.get((self._runs[kind].key, channel))

    def _register_run(self, kind: str | None) -> None:
        """Add the run of the variant `kind` to the store, unless the store has it."""
        run = self._runs[kind]
        if run.key not in self._inventory.runs:
            self._inventory.runs.add(run.key)
            self._writer.add_run(run, self._observation)
        if kind and kind not in self._inventory.variant_kinds:
            self._inventory.variant_kinds.add(kind)
            self._writer.add_variant(self.run, kind, run)

    def _fit_white_light(self, kind: str | None) -> WhiteLightPrior | None:
        """Return the channels' shared prior, or None if there is one channel or the white-light fit fails."""
        if len(self.channels) > 1:
            with suppress(InputError):
                return fit_white_light(self._runs[kind].study, self._observation)
        return None

    def _build_basis(self, orbit: Orbit, delays: VisitDelays, lmax: int) -> Basis:
        return build_observed_basis(self.run.study, self._observation, orbit, delays).with_eigenmaps(lmax)

    def _get_basis_lmax(self, models: list[MapModel]) -> int:
        # At least the grid's lmax, so that the eigenmaps' rounding is independent of the requested models.
        return max([self.run.study.fit.lmax, *(get_eigenmap_part(model).lmax for model in models)])

    def _load_problem(self, channel_key: ChannelKey) -> ChannelProblem:
        kind, channel = channel_key
        selection = build_run_selection(self._runs[kind], channel)
        return self._problem_cache.get(channel_key) or restore.load_channel_problem(self._store, selection)

    def _build_pilot_job(self, channel_key: ChannelKey, models: list[MapModel], should_cache: bool) -> Job:
        """Return a job that runs the pilot and fits `models`. `should_cache` keeps its problem in memory."""
        kind, channel = channel_key
        prior = self._get_white_light_prior(kind)
        basis = None
        if prior:
            basis = self._get_basis(
                prior.orbit.apply_changes(prior.orbit.center), prior.delays, self._get_basis_lmax(models)
            )
        observation = self._observation.select_channel(channel)
        function = partial(
            run_pilot_job, __version__, self._runs[kind].study, observation, channel, prior, basis, models
        )
        return Job(function, partial(self._record_pilot, channel_key, len(models), should_cache))

    def _iter_model_jobs(
        self, channel_key: ChannelKey, models: list[MapModel], batch_size: int | None
    ) -> Iterator[Job]:
        """Yield jobs of `batch_size` models each, or one job for all `models` if `batch_size` is None."""
        if not (models and self._is_fittable(channel_key)):
            self._scheduler.reduce_total(len(models))
            return
        run = self._runs[channel_key[0]]
        problem = self._load_problem(channel_key)
        basis = self._get_basis(*problem.geometry, self._get_basis_lmax(models))
        function = partial(run_model_job, __version__, problem, basis, run.study.fit)
        batch_size = batch_size or len(models)
        for start in range(0, len(models), batch_size):
            yield Job(partial(function, models[start : start + batch_size]), partial(self._record_fits, run))

    def _record_pilot(
        self, channel_key: ChannelKey, model_count: int, should_cache: bool, result: PilotJobResult
    ) -> int:
        kind, channel = channel_key
        pilots = self._inventory.pilots
        run = self._runs[kind]
        if result.skip_reason:
            pilots[run.key, channel] = False
            self._writer.add_skipped_channel(run, channel, result.skip_reason)
            if kind is None and len(self.channels) > 1:
                self._listener.on_message(f"Channel {channel} is left out. {result.skip_reason}")
        if result.problem and result.nuisance_summary:
            if not any(pilots.get((run.key, other)) for other in self.channels):
                self._writer.replace_times(run, self._observation, result.problem.orbit)
            pilots[run.key, channel] = True
            self._geometries[channel_key] = result.problem.geometry
            self._writer.add_channel_problem(run, result.problem)
            self._writer.add_nuisance_summary(run, channel, result.nuisance_summary, result.check_results)
            if should_cache:
                self._problem_cache[channel_key] = result.problem
        self._record_fits(run, result.fits)
        return 1 + model_count

    def _record_fits(self, run: Run, fits: list[ModelFit]) -> int:
        for fit in fits:
            key = (run.key, fit.channel, fit.model.name)
            is_retry = key in self._inventory.statuses
            self._writer.add_fit(run, fit, replaces_failure=is_retry)
            self._inventory.statuses[key] = fit.status
            self._attempted_fits.add(key)
            if is_retry and fit.scores and run.key == self.run.key:
                self._inventory.checks_final.pop(fit.channel, None)
        return len(fits)

    def _record_checks(self, selection: Selection, result: tuple[dict[str, CheckResult], QueryResult]) -> int:
        check_results, gaps = result
        self._writer.add_check_results(selection, check_results)
        self._writer.add_gaps(gaps)
        return 1
