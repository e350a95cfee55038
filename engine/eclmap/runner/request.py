"""The runner's inputs: a request and its callbacks."""

from collections.abc import Callable
from dataclasses import dataclass

from eclmap.models.maps import list_default_models
from eclmap.models.maps.base import MapModel
from eclmap.parallel.progress import Progress
from eclmap.store.inventory import Inventory
from eclmap.study.identity import Run


@dataclass(frozen=True)
class FitRequest:
    """Which models and checks to run, and on which workers."""

    models: list[MapModel] | None = None  # None for the grid and the reference models
    slow_checks: bool = False  # whether to run the checks that need further fits
    worker_count: int | None = None
    scheduler_address: str | None = None


@dataclass(frozen=True)
class RunListener:
    """Callbacks for messages and progress. The engine itself never prints."""

    on_message: Callable[[str], None] = lambda message: None
    on_progress: Callable[[Progress], None] = lambda progress: None


def list_run_models(run: Run) -> list[MapModel]:
    """Return the default models of `run`, for a request without `models`."""
    return list_default_models(run.study.fit.lmax, run.study.fit.n, run.study.map_names)


def has_pending_work(run: Run, request: FitRequest, inventory: Inventory, channel: int) -> bool:
    """Return whether `inventory` lacks a fit or check of `channel` that `request` asks for."""
    models = request.models or list_run_models(run)
    if any(inventory.needs_fit(run.key, channel, model.name) for model in models):
        return True
    should_check = inventory.pilots.get((run.key, channel)) and (request.slow_checks or not request.models)
    return bool(should_check and inventory.needs_checks(channel, request.slow_checks))
