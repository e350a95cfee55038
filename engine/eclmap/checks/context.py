"""The types shared by the model checks, and their access to one channel's stored results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eclmap.fitting.problem import ChannelProblem
from eclmap.fitting.records import CheckResult
from eclmap.geometry.contacts import REGIONS
from eclmap.inference.linear import LEVERAGE_TOLERANCE
from eclmap.models.basis import Basis
from eclmap.models.maps import parse_model
from eclmap.models.maps.base import MapModel
from eclmap.observation.observation import Observation
from eclmap.results.source import build_run_selection
from eclmap.store import restore
from eclmap.store.selection import Row, build_query
from eclmap.store.store import Store
from eclmap.store.views import QueryResult
from eclmap.study.identity import Run

# One channel's completed fits, as (run key, model name). A name of None marks a run that cannot be fitted.
CompletedFits = set[tuple[str, str | None]]


@dataclass(frozen=True)
class RequiredFit:
    """An additional fit that a check requires."""

    model: MapModel
    variant: str | None = None  # a key of the run's variants, or None for the unmodified study


@dataclass(frozen=True)
class ModelCheck:
    """A check of the models: its name and its two functions."""

    name: str
    run_check: Callable[[CheckContext], CheckResult]
    list_required_fits: Callable[[CheckContext], list[RequiredFit]] = lambda context: []


@dataclass(frozen=True)
class ModelRanking:
    """One run's rows of `scores` by model, and of `summary` by (model, quantity)."""

    scores: dict[str, Row]
    summary: dict[tuple[str, str], Row]

    def get_flagged_model(self, flag: str) -> str:
        """Return the name of the model whose `flag` is set: "best", "recommended" or "bic_choice"."""
        return next(name for name, row in self.scores.items() if row[flag])


class CheckContext:
    """One channel's results, loaded from the store on first use.

    `runs` maps each variant's key to its run, and None to the run of the unmodified study.
    """

    def __init__(
        self,
        store: Store,
        runs: dict[str | None, Run],
        observation: Observation,
        channel: int,
        basis: Basis,
        completed_fits: CompletedFits,
    ) -> None:
        self.store = store
        self.runs = runs
        self.channel = channel
        self.study = runs[None].study
        self.selection = build_run_selection(runs[None], channel)
        self.observation = observation
        self.basis = basis
        self._completed_fits = completed_fits

    @cached_property
    def ranking(self) -> ModelRanking:
        """The scores and estimates of the unmodified study."""
        return self.load_ranking(None)

    @cached_property
    def steps(self) -> dict[str, Row]:
        """The rows of `steps`, by model."""
        return {row["model"]: row for row in self.store.read_table(self.selection, "steps").to_rows()}

    @cached_property
    def channel_problem(self) -> ChannelProblem:
        """The channel's stored linear problem."""
        return restore.load_channel_problem(self.store, self.selection)

    @property
    def recommended_model(self) -> str:
        """The recommended model's name."""
        return self.ranking.get_flagged_model("recommended")

    @property
    def leading_models(self) -> list[str]:
        """The leading models' names: the recommended model, then the others by lmax and N."""
        rows = [row for row in self.ranking.scores.values() if row["leading"]]
        rows.sort(key=lambda row: (not row["recommended"], row["lmax"], row["n"]))
        return [row["model"] for row in rows]

    def has_fit(self, required_fit: RequiredFit) -> bool:
        """Return whether `required_fit` is complete, or its run cannot be fitted in this channel."""
        run_key = self.runs[required_fit.variant].key
        return not self._completed_fits.isdisjoint({(run_key, required_fit.model.name), (run_key, None)})

    def get_fitted_values(self, name: str) -> np.ndarray:
        """Return the observation's array `name` ("time", "visit" or "region") at the fitted points."""
        values = getattr(self.observation, name)[self.channel_problem.points]
        return np.array(REGIONS)[values] if name == "region" else values

    def get_pointwise_elpd(self, model: str) -> np.ndarray:
        """Return the elpd (point,) of `model`, which must be the best model or a leading model."""
        return self._pointwise[model]["elpd"]

    def compute_loo_residuals(self, model: str) -> np.ndarray:
        """Compute the standardized leave-one-out residuals (point,) of the best or a leading `model`."""
        problem = self.channel_problem
        innovations = problem.noise.whiten(self._pointwise[model]["residual"])
        solution = problem.solve_blocks(problem.build_blocks(parse_model(model), self.basis))
        return innovations / np.sqrt(np.maximum(1 - solution.leverage, LEVERAGE_TOLERANCE))

    def load_ranking(self, kind: str | None) -> ModelRanking:
        """Load the scores and estimates of the variant `kind`, or of the unmodified study for None."""
        selection = build_run_selection(self.runs[kind], self.channel)
        scores, estimates = self.store.run_queries(
            build_query(selection, "_ranking"),
            build_query(
                selection, "estimates", order=("model", "position"), run=selection.run, channel=self.channel
            ),
        )
        return ModelRanking(
            scores={row["model"]: row | {"best": row["model"] == row["best"]} for row in scores.to_rows()},
            summary={(row["model"], row["quantity"]): row for row in estimates.to_rows()},
        )

    def load_pair_tables(self, pairs: list[tuple[str, str]]) -> list[dict[str, Row]]:
        """Load the `pair` table, keyed by region, for each (A, B) in the non-empty list `pairs`."""
        queries = [build_query(replace(self.selection, a=a, b=b), "pair") for a, b in pairs]
        return [{row["region"]: row for row in table.to_rows()} for table in self.store.run_queries(*queries)]

    @cached_property
    def _pointwise(self) -> dict[str, QueryResult]:
        """The elpd and residual (point,) of the leading models and the best model, by model."""
        models = [name for name, row in self.ranking.scores.items() if row["leading"] or row["best"]]
        queries = [
            build_query(self.selection, "_pointwise", "elpd", "residual", order=("point",), model=model)
            for model in models
        ]
        return dict(zip(models, self.store.run_queries(*queries), strict=True))
