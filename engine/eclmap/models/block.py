"""Blocks of columns, from which every linear model is assembled."""

from dataclasses import dataclass, field

import numpy as np

from eclmap.models.parameter import Role


@dataclass(frozen=True)
class Block:
    """Parameters that each add one column to the model's flux.

    `columns` (point, parameter) is the change in flux, in units of the star's, per unit of each parameter.
    A block with a `visit` has rows for that visit's points only. The prior is Gaussian, with
    `prior @ parameters = prior_mean ± 1` in each row, and is flat if `prior` has no rows.
    """

    name: str
    role: Role
    parameters: tuple[str, ...]
    columns: np.ndarray
    visit: int | None = None
    prior: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    prior_mean: np.ndarray = field(default_factory=lambda: np.empty(0))
    origin: np.ndarray | float = 0.0  # the parameter values at which the block adds no flux

    def compute_flux(self, values: np.ndarray) -> np.ndarray:
        """Return the flux (point,) that the block adds for the parameter `values`."""
        return self.columns @ (values - self.origin)


def get_parameter_indices(blocks: tuple[Block, ...]) -> list[np.ndarray]:
    """Return the indices of each block's parameters among those of all `blocks`."""
    ends = np.cumsum([len(block.parameters) for block in blocks])
    return [np.arange(end - len(block.parameters), end) for block, end in zip(blocks, ends, strict=True)]


def get_parameter_roles(blocks: tuple[Block, ...]) -> tuple[Role, ...]:
    """Return the role of every parameter of `blocks`, in order."""
    return tuple(block.role for block in blocks for _ in block.parameters)


def get_parameter_names(blocks: tuple[Block, ...]) -> tuple[str, ...]:
    """Return the name of every parameter of `blocks`, in order."""
    return tuple(name for block in blocks for name in block.parameters)
