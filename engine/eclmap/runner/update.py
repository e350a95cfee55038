"""The runner's entry point, which brings a store up to date with its study."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from eclmap.errors import InputError
from eclmap.io.limits import require_min_points
from eclmap.parallel.progress import Progress
from eclmap.results.source import Source
from eclmap.runner.request import FitRequest, RunListener, has_pending_work
from eclmap.store.inventory import Inventory, read_inventory
from eclmap.store.lease import LeaseOwner
from eclmap.study.identity import Run, identify_run

if TYPE_CHECKING:
    from eclmap.observation.observation import Observation


def update_store(source: Source, request: FitRequest, listener: RunListener) -> None:
    """Run the fits and checks of `request` that the store lacks, and make `source.run` its default run."""
    run = source.run
    assert run is not None
    if request.worker_count is not None and request.worker_count < 1:
        raise InputError(f"The number of workers, {request.worker_count}, must be at least 1.")
    run_keys = (run.key, *(variant.key for variant in run.build_variants().values()))
    inventory = read_inventory(source.store, source.selection, run_keys)
    has_work = _has_work(run, request, inventory)
    if not has_work and inventory.opened_run == _describe_opened_run(run):
        return

    from eclmap.fitting.user_maps import read_user_maps
    from eclmap.runner.reuse import reuse_fits
    from eclmap.store.run_copier import RunCopier
    from eclmap.store.writer import acquire_lease

    listener.on_progress(Progress("reading"))
    validate_spectrum = _build_spectrum_validator(run)
    observation = _read_observation(run, listener) if has_work else None
    user_maps = read_user_maps(run.study, observation.bands) if observation else {}
    if has_work and identify_run(run.study).key != run.key:
        raise InputError(f"The data of {run.study.path} changed while they were being read. Try again.")
    is_waiting = False

    def report_waiting(owner: LeaseOwner) -> None:
        nonlocal is_waiting
        if not is_waiting:
            listener.on_message(f"Waiting for {owner}, which is fitting this store.")
        is_waiting = True
        listener.on_progress(replace(owner.progress, stage="waiting"))

    with acquire_lease(source.store.path, report_waiting) as lease:
        inventory = read_inventory(source.store, source.selection, run_keys)
        writer = RunCopier(source.store.path, lease, validate_spectrum)
        if (
            observation
            and run.key not in inventory.runs
            and reuse_fits(source.store, writer, run, observation, user_maps)
        ):
            listener.on_message(
                "Only the star, the bands or a [[map]] have changed, so the stored fits are kept."
            )
            inventory = read_inventory(source.store, source.selection, run_keys)
        if observation and run.key not in inventory.runs:
            writer.add_run(run, observation)
            inventory.runs.add(run.key)
            inventory.channel_count = len(observation.bands)
        writer.open_run(run, source.selection.study_file)
        # Commit the data before importing the heavy libraries, so that a running app can plot them.
        writer.commit()
        if observation and _has_work(run, request, inventory):
            from eclmap.runner.execute import execute_request

            def report_progress(progress: Progress) -> None:
                lease.progress = progress
                listener.on_progress(progress)

            lease_listener = RunListener(listener.on_message, report_progress)
            execute_request(source, observation, user_maps, request, inventory, writer, lease_listener)


def _build_spectrum_validator(run: Run) -> Callable[[], None]:
    """Return a function that raises InputError if the stellar spectrum has been modified since this call.

    Each channel reads that file during its fit, so it must remain the file that `run.key` hashes.
    """
    spectrum = run.study.star.spectrum

    def get_mtime() -> int | None:
        return spectrum.stat().st_mtime_ns if spectrum and spectrum.exists() else None

    def validate_spectrum() -> None:
        if get_mtime() != initial_mtime:
            raise InputError(f"{spectrum} changed during the fit. Finished results are safe: run it again.")

    initial_mtime = get_mtime()
    return validate_spectrum


def _describe_opened_run(run: Run) -> tuple[object, ...]:
    """Return the value that `Inventory.opened_run` has after `run` is opened."""
    return run.key, run.study.name, run.study.text, run.study.fit.lmax, run.study.fit.n


def _has_work(run: Run, request: FitRequest, inventory: Inventory) -> bool:
    # If no channel has a pilot, running again reports the reason again.
    if not inventory.count_pilots(run.key) or inventory.needs_zones(run.key):
        return True
    return any(
        has_pending_work(run, request, inventory, channel) for channel in range(inventory.channel_count)
    )


def _read_observation(run: Run, listener: RunListener) -> Observation:
    """Return the observation of `run`, after validating its point count and its alignment with the orbit."""
    from eclmap.ephemeris.alignment import validate_alignment
    from eclmap.observation.observe import observe

    observation = observe(run.study)
    for message in observation.remarks:
        listener.on_message(message)
    require_min_points(
        run.study, max(observation.used(channel).sum() for channel in range(len(observation.bands)))
    )
    validate_alignment(run.study, observation)
    return observation
