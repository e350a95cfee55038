"""A block of columns with its prior: the unit that the pilot samples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eclmap.models.block import Block
from eclmap.models.parameter import Role
from eclmap.models.prior import FlatPrior, MixturePrior, Prior


@dataclass(frozen=True)
class LinearTerm:
    """`block` holds every column that `prior` may include, before multiplication by the rest of the model."""

    block: Block
    prior: Prior
    is_stated: bool = False  # by the study, as opposed to inferred
    # Whether it shares its mixture index with the term of the same block name, which every visit must have.
    is_tied: bool = False

    def __post_init__(self) -> None:
        has_offset = np.any(self.mixture.mean) or (np.any(self.block.origin) and not self.is_visit_signal)
        if self.block.visit is not None and (has_offset or self.mixture.full_covariances is not None):
            raise ValueError(
                f"Block {self.block.name!r} of visit {self.block.visit} has a nonzero origin or prior mean, "
                "or full_covariances. The sampler supports those only for shared blocks."
            )

    @property
    def is_flat(self) -> bool:
        """Whether only the data constrain its coefficients."""
        return isinstance(self.prior, FlatPrior)

    @property
    def is_visit_signal(self) -> bool:
        """Whether it is a visit's term that adds to the signal, and not to the systematics."""
        return self.block.role is Role.VARIATION

    @cached_property
    def mixture(self) -> MixturePrior:
        """The prior as the sampler takes it."""
        return self.prior.to_mixture(self.block.columns.shape[1])

    def build_block(self, mixture_index: int) -> Block:
        """Return the block under the Gaussian `mixture_index`.

        Its active columns take the parameter names in order, so an absent term has no parameters.
        """
        mixture = self.mixture
        active = mixture.get_active_columns(mixture_index)
        prior_rows = np.linalg.inv(mixture.compute_cholesky_factor(mixture_index)[active])
        if self.is_flat:
            prior_rows = prior_rows[:0]
        mean = np.broadcast_to(mixture.mean, mixture.variances.shape)[mixture_index, active]
        return replace(
            self.block,
            parameters=self.block.parameters[: len(active)],
            columns=self.block.columns[:, active],
            prior=prior_rows,
            prior_mean=prior_rows @ mean,
        )


@dataclass(frozen=True)
class TermDraws:
    """The posterior draws of one term."""

    coefficients: np.ndarray  # (draw, column), with 0 where a draw omits the column
    mixture_indices: np.ndarray  # (draw,)

    @property
    def present_coefficients(self) -> np.ndarray:
        """The coefficients, with NaN where a draw omits the column."""
        return np.where(self.coefficients == 0, np.nan, self.coefficients)

    @property
    def probability(self) -> float:
        """The posterior probability that a column is included, averaged over the columns."""
        return float(np.mean(self.coefficients != 0))
