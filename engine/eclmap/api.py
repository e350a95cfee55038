"""The public Python API."""

import weakref
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from eclmap.errors import InputError, require_integer
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.models.maps import parse_model
from eclmap.results.maps import load_fitted_map, resolve_map_model
from eclmap.results.queries import build_table_query
from eclmap.results.source import Source, build_run_selection, load_study_source, open_source
from eclmap.results.verdict import Verdict, load_verdicts
from eclmap.runner.request import FitRequest, RunListener
from eclmap.runner.update import update_store
from eclmap.store.restore import load_posteriors, load_run_record
from eclmap.store.selection import Query
from eclmap.store.store import Relation, Store
from eclmap.study.identity import identify_run
from eclmap.study.load import load_study

FileName = str | PathLike[str]


class Results:
    """The results of a run. Neither this object nor any value that it returns holds a lock on the store."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def store(self) -> Path:
        """The path of the store file."""
        return self._source.store.path

    @property
    def remarks(self) -> list[str]:
        """Messages about changes to the data on reading, such as dropped rows and converted time systems."""
        return load_run_record(self._source.store, self._source.build_selection()).remarks

    def table(
        self,
        name: str,
        models: Iterable[str] | str | None = None,
        *,
        channel: int | None = None,
        region: str | None = None,
        visit: int | None = None,
        window: tuple[float, float] | None = None,
    ) -> Relation:
        """Return the table `name` as a DuckDB relation over an in-memory copy.

        `models` restricts the rows; for `pair` and `drivers` it names A and B. `channel`, `region`, `visit`
        and `window` (start and end, in the files' times) select the points.
        """
        names = _parse_model_names(models)
        selection = self._source.build_selection(
            models=names, channel=channel, region=region, visit=visit, window=window
        )
        return self._source.store.copy_to_memory(build_table_query(selection, name, names))

    def sql(self, query: str, models: Iterable[str] | str | None = None) -> Relation:
        """Run one read-only `query` over the tables and return an in-memory relation. `models` is A and B."""
        selection = self._source.build_selection(models=_parse_model_names(models))
        return self._source.store.copy_to_memory(Query(selection, query))

    def verdict(self, channel: int = 0) -> Verdict:
        """Return the recommended model of `channel`, and the sentences that `eclmap fit` prints about it."""
        return load_verdicts(self._source.store, self._source.build_selection(channel=channel))[0]

    def map(self, model: str | None = None, channel: int = 0) -> dict[str, np.ndarray]:
        """Return the columns (cell,) of `export map`'s map.csv for `model`, by default the smooth map.

        `lon` and `lat` are in degrees, intensities in units of the stellar flux, and temperatures in kelvin.
        A cell that was never visible holds NaN.
        """
        store = self._source.store
        selection = self._source.build_selection(models=_parse_single_model(model), channel=channel)
        return load_fitted_map(store, selection, resolve_map_model(store, selection, model)).cells

    def draws(self, model: str, channel: int = 0) -> dict[str, np.ndarray]:
        """Return the draws (chain, draw) of each parameter of `model` in `channel`."""
        selection = self._source.build_selection(models=_parse_single_model(model or ""), channel=channel)
        model_name = parse_model(model, selection.map_names).name
        (posterior,) = load_posteriors(self._source.store, selection, model_name)
        chains = posterior.draws.T.reshape(len(posterior.names), CHAIN_COUNT, -1)
        return dict(zip(posterior.names, chains, strict=True))


def fit(
    study: FileName | Mapping[str, Any],
    store: FileName | None = None,
    models: Iterable[str] | str | None = None,
    *,
    check: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Fit those of `models` (by default the grid) that `store` lacks, and return the results.

    `study` is a path, or a dictionary as for `load_study`. A dictionary without a `store` uses a temporary
    one, which is deleted with the `Results`. `check` adds the slow checks. `workers` is the number of local
    workers, and `scheduler` the address of a Dask scheduler.
    """
    with ExitStack() as stack:
        if isinstance(study, Mapping):
            run = identify_run(load_study(study))
            path = store or Path(stack.enter_context(TemporaryDirectory(prefix="eclmap-")), "study.duckdb")
            # A dictionary has no file, so its data hash distinguishes it from others of the same name.
            selection = replace(build_run_selection(run), study_file=run.data_hash)
            source = Source(Store(_parse_path("store", path)), selection, run)
        else:
            source = load_study_source(
                _parse_path("study", study), None if store is None else _parse_path("store", store)
            )
        parsed_models = [
            parse_model(name, source.selection.map_names) for name in _parse_model_names(models) or ()
        ]
        request = FitRequest(
            parsed_models or None, bool(check), require_integer("workers", workers), scheduler
        )
        update_store(source, request, RunListener())
        results = _build_results(source)
        weakref.finalize(results, stack.pop_all().close)
    return results


def load(path: FileName, store: FileName | None = None) -> Results:
    """Return the results of the study or store at `path`, without fitting. `store` overrides a study's."""
    source = open_source(_parse_path("path", path), None if store is None else _parse_path("store", store))
    return _build_results(source)


def _build_results(source: Source) -> Results:
    source.build_selection()  # raises InputError if the store has no results for the run
    # The path is made absolute, since a notebook may change its working directory.
    return Results(replace(source, store=Store(source.store.path.absolute())))


def _parse_path(parameter_name: str, value: Any) -> Path:
    if not isinstance(value, str | PathLike):
        raise InputError(f"{parameter_name} must be one path, not a {type(value).__name__}.")
    return Path(value)


def _parse_single_model(model: Any) -> list[str] | None:
    if not isinstance(model, str | None):
        raise InputError(f'model must be one name, such as "L2N2", not {model!r}.')
    return None if model is None else [model]


def _parse_model_names(models: Iterable[str] | str | None) -> list[str] | None:
    if models is None:
        return None
    return models.split(",") if isinstance(models, str) else [str(name) for name in models]
