"""The results of the fitting stages, which the store holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eclmap.fitting.posterior import Posterior
from eclmap.maps.summary import Estimate, compute_quantiles
from eclmap.models.maps.base import MapModel
from eclmap.models.parameter import Parameter


@dataclass(frozen=True)
class Scores:
    """How well a model fits and predicts. Flux is over the star's."""

    chi2: float
    free_chi2: float  # without positivity
    bic: float
    p_loo: float
    ess: float
    rhat: float
    # One value for each fitted point:
    points: np.ndarray
    elpd: np.ndarray
    pareto_k: np.ndarray
    refit_mask: np.ndarray
    planet_flux: np.ndarray  # the best fit's flux
    residual: np.ndarray


@dataclass(frozen=True)
class ModelFit:
    """One model in one channel."""

    channel: int
    model: MapModel
    status: str  # ok, unreliable, degenerate or failed; the last two have a reason and nothing else
    reason: str | None = None
    scores: Scores | None = None
    posterior: Posterior | None = None
    estimates: tuple[Estimate, ...] = ()


@dataclass(frozen=True)
class TermEstimate:
    """A row of the `systematics` table. `visit` is None for a shared component."""

    visit: int | None
    term: str
    is_stated: bool
    probability: float
    median: float
    low: float
    high: float
    unit: str


def summarize_term(
    visit: int | None, parameter: Parameter, draws: np.ndarray, is_stated: bool
) -> TermEstimate:
    """Return the row of `parameter`. Its `draws` are NaN where it is absent, and the interval omits those."""
    present = draws[np.isfinite(draws)]
    median, low, high = compute_quantiles(present)[:3] if len(present) > 1 else [np.nan] * 3
    probability = len(present) / len(draws)
    return TermEstimate(visit, parameter.name, is_stated, probability, median, low, high, parameter.unit)


@dataclass(frozen=True)
class OrbitEstimate:
    """A row of the `orbit` table."""

    name: str
    source: str
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class BudgetEntry:
    """A row of the `budget` table."""

    quantity: str
    fixed_group: str
    half_width: float


@dataclass(frozen=True)
class VisitEstimate:
    """A row of the `visit_summary` table."""

    visit: int
    quantity: str
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class AgreementTest:
    """The χ² of the visits' own values about a common one."""

    chi2: float
    degrees_of_freedom: int
    outlier: int  # the visit that contributes most


@dataclass(frozen=True)
class VisitSummary:
    """The visits' own values. A test is None if fewer than two visits have its value."""

    estimates: tuple[VisitEstimate, ...] = ()
    depth_test: AgreementTest | None = None
    time_test: AgreementTest | None = None


@dataclass(frozen=True)
class TransitDepth:
    """The depth of one instrument's transits, against the study's radius."""

    instrument: int
    visit: int  # the first with a transit
    stated_radius: float
    stated_std: float
    apparent_radius: float  # the radius that has this depth without dilution
    apparent_std: float
    infers_dilution: bool
    # Joint draws, in random order:
    dilutions: np.ndarray  # (draw,) 0 where there is none
    radius_changes: np.ndarray  # (draw,) from `stated_radius`

    @property
    def dilution_probability(self) -> float:
        """The posterior probability of a dilution."""
        return float(np.mean(self.dilutions != 0))


@dataclass(frozen=True)
class NuisanceSummary:
    """The pilot's estimates in one channel, apart from the map."""

    terms: tuple[TermEstimate, ...]
    orbit: tuple[OrbitEstimate, ...]
    clipped_points: np.ndarray  # the indices of the outliers
    budget: tuple[BudgetEntry, ...] = ()
    visits: VisitSummary = VisitSummary()
    transits: tuple[TransitDepth, ...] = ()  # of every instrument, since they share the orbit


@dataclass(frozen=True)
class CheckResult:
    """A check's result. `evidence` is plain JSON for the app; docs/checks.md lists its keys."""

    verdict: str  # pass, look, fail, or not run
    value: float | None
    message: str
    evidence: dict[str, Any] = field(default_factory=dict)
    is_final: bool = True  # False while `eclmap check` has further fits to add
