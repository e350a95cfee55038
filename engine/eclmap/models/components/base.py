"""The interface of a component: it builds terms, may search the residuals, and summarizes its draws."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from eclmap.models.components.visit_data import VisitData
from eclmap.models.noise.base import NoiseModel
from eclmap.models.parameter import PPM, Parameter
from eclmap.models.term import LinearTerm, TermDraws
from eclmap.study.schema import Study

type DrawsByBlock = Mapping[str, TermDraws]


class ParameterDraws(NamedTuple):
    """The draws behind one row of the `systematics` table."""

    parameter: Parameter
    draws: np.ndarray  # (draw,) in the parameter's unit, with NaN where it is absent
    is_stated: bool


class VisitResiduals(Protocol):
    """One visit's residuals after an iteration, at the points that are not outliers."""

    time: np.ndarray  # (point,) days, as in the file
    values: np.ndarray  # (point,) in units of the star's flux
    all_values: np.ndarray  # the same at all of the visit's points, with the outliers
    error: np.ndarray  # (point,) their white σ
    response: np.ndarray  # (point, direction) the model's largest possible changes, at their prior σ
    contact_mask: np.ndarray  # (point,) True where a step could be an error in ingress or egress
    signal: np.ndarray  # (point,) the fitted flux of the shared terms
    jump_log_odds: dict[str, float]  # the prior odds of each inferred jump that is present, by block name

    def center_on_prior(self, omitted_blocks: Collection[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the residuals from the prior's mean, and all of the model's directions at their prior σ.

        Unlike `values`, these hold what the fit has absorbed, and the flux of the visit's `omitted_blocks`.
        If the map's prior is wide, as if to absorb a feature, a second set of directions has a narrower one.
        """

    def list_noises(self) -> list[tuple[NoiseModel, float]]:
        """Return the most probable noise, then less correlated ones down to white, with log probabilities."""

    def compute_log_evidence(self, response: np.ndarray) -> float:
        """Return the log evidence with the directions of `response` and the noise marginalized."""

    def accept_noise(self) -> None:
        """Start the next iteration from the noise that the last `compute_log_evidence` fitted."""


class Component(ABC):
    """One kind of signal that is linear in its coefficients. Implementations are frozen dataclasses."""

    PARAMETERS: ClassVar[tuple[Parameter, ...]] = ()
    # The sort key of the components. It sets the order of their columns, and so the random draws, and the
    # order in which they search the residuals.
    ORDER: ClassVar[int] = 100

    @abstractmethod
    def build_terms(self) -> Iterator[LinearTerm]:
        """Yield its blocks with their priors. A block's name is unique in its visit."""

    @cached_property
    def terms(self) -> list[LinearTerm]:
        """The result of `build_terms`."""
        return list(self.build_terms())

    @classmethod
    def find_parameter(cls, name: str) -> Parameter | None:
        """Return its parameter called `name`, if it has one."""
        return next((parameter for parameter in cls.PARAMETERS if parameter.name == name), None)

    def summarize_draws(self, draws: DrawsByBlock) -> Iterator[ParameterDraws]:
        """Yield its rows of `systematics`. By default, each coefficient that is a parameter, in ppm."""
        for term in self.terms:
            coefficients = draws[term.block.name].present_coefficients
            for name, draws_ppm in zip(term.block.parameters, coefficients.T / PPM, strict=False):
                if parameter := self.find_parameter(name):
                    yield ParameterDraws(parameter, draws_ppm, term.is_stated)


class SharedComponent(Component):
    """A component whose coefficients are common to all visits. It adds to the planet's signal."""

    @classmethod
    @abstractmethod
    def from_visits(cls, study: Study, visits: Sequence[VisitData]) -> Self | None:
        """Return the component at the points of `visits`, or None if the pilot should not fit it."""


@dataclass(frozen=True)
class VisitComponent(Component):
    """A component of one visit's systematics, which multiply the light of the star and planet."""

    # Whether its search waits for a stable orbit and noise, because its candidates would absorb their errors.
    WAITS_FOR_STABLE_FIT: ClassVar[bool] = False

    visit: VisitData

    @classmethod
    def from_visit(cls, visit: VisitData) -> Self | None:
        """Return the component for `visit`, or None if the pilot should not fit it."""
        return cls(visit)

    def search_residuals(self, residuals: VisitResiduals) -> Self | None:
        """Return the component as `residuals` update it, or None if they do not.

        In each iteration, the first component whose `candidate_count` changes ends its visit's search.
        """
        return None

    @property
    def candidate_count(self) -> int:
        """How many results of `search_residuals` it holds. Only then is `prune_candidates` called."""
        return 0

    def find_excluded_points(self) -> np.ndarray:
        """Return the mask (point,) of the points that it leaves out of the fit."""
        return np.zeros(len(self.visit.time), dtype=bool)

    def prune_candidates(self, draws: DrawsByBlock) -> Self | None:
        """Return the component without the candidates that `draws` reject, or None if all remain."""
        return None

    def recenter_grid(self, draws: DrawsByBlock) -> Self:
        """Return the component with any grid of hyperparameters centered on the last iteration's `draws`.

        If the iterations did not converge, `draws` lacks the block of a candidate that the last one found.
        """
        return self

    def summarize_white_light(self, draws: DrawsByBlock) -> Any:
        """Return what each channel should inherit from the `draws` of the white-light fit."""
        return None

    def apply_white_light(self, summary: Any) -> Self:
        """Return the component of one channel. `summary` is None if white light could not be fitted."""
        return self
