"""The linear problem of one channel, which every map model is fitted to."""

from dataclasses import dataclass
from itertools import starmap

import numpy as np

from eclmap.geometry.orbit import Orbit
from eclmap.inference.linear import LinearEquations, WhitenedProblem, solve_least_squares
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.basis import Basis, VisitDelays
from eclmap.models.block import Block, get_parameter_indices
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.noise.base import NoiseModel
from eclmap.models.noise.channel import ChannelNoise
from eclmap.models.parameter import Role


@dataclass(frozen=True)
class VisitCalibration:
    """The pilot's normalization of one visit in one channel."""

    visit: int
    level: float  # the star's flux, in the file's unit
    error_scale: float  # for a file without errors, the error itself over the level
    ramp_days: float | None  # the larger ramp's time scale


@dataclass(frozen=True)
class ChannelProblem:
    """One linearized channel, with the star at 1: flux = baseline × (1 + planet) + the blocks + noise."""

    channel: int
    pilot_model: str  # the name of the pilot's map model
    orbit: Orbit  # about which it is linearized
    calibrations: tuple[VisitCalibration, ...]
    points: np.ndarray  # (point,) the indices of the fitted points
    visit: np.ndarray  # (point,) each point's visit
    flux: np.ndarray  # (point,)
    noise: ChannelNoise
    baseline: np.ndarray  # (point,) the pilot's systematics
    blocks: tuple[Block, ...]  # that every model shares
    smooth_maps: np.ndarray  # (combination, harmonic) the smooth map's constrained directions
    smooth_prior: np.ndarray  # (row, combination)
    # The orbit block's prior before any eclipse was fitted, with its `prior_mean` as a last column.
    orbit_prior_rows: np.ndarray
    time_derivative: np.ndarray  # (point,) of the flux by the eclipse's time, in days
    visible_mask: np.ndarray  # for each longitude of the positivity grid
    is_nightside_visible: bool
    temperature_scale: TemperatureScale | None
    delays: VisitDelays = ()  # about which it is linearized

    @property
    def geometry(self) -> tuple[Orbit, VisitDelays]:
        """What its basis depends on, apart from the observation."""
        return self.orbit, self.delays

    def build_blocks(
        self, model: MapModel, basis: Basis, maps: np.ndarray | None = None
    ) -> tuple[Block, ...]:
        """Return the shared blocks, then that of `model`. A stored fit's `maps` reproduce that fit."""
        names = model.parameters
        prior = np.empty((0, 0))
        if model == SMOOTH:
            names = tuple(f"u{number}" for number in range(len(self.smooth_maps)))
            maps = self.smooth_maps
            prior = self.smooth_prior
        elif maps is None:
            maps = model.build_maps(basis)
        columns = model.compute_light_curves(basis, self.points, maps) * self.baseline[:, None]
        return (*self.blocks, Block("planet", Role.PLANET, names, columns, None, prior, np.zeros(len(prior))))

    def solve_blocks(self, blocks: tuple[Block, ...]) -> WhitenedProblem:
        """Fit `blocks` to the flux. Raises DegenerateModelError if the solution is not unique."""
        return solve_linear_problem(blocks, self.flux - self.baseline, self.visit, self.noise)


def solve_linear_problem(
    blocks: tuple[Block, ...], values: np.ndarray, visit: np.ndarray, noise: ChannelNoise
) -> WhitenedProblem:
    """Fit the sum of `blocks` to `values` (point,). `visit` (point,) is each point's, in ascending order."""
    indexed_blocks = list(zip(blocks, get_parameter_indices(blocks), strict=True))

    def build_equations(visit_noise: NoiseModel, rows: slice) -> LinearEquations:
        active = [pair for pair in indexed_blocks if pair[0].visit in (None, visit[rows.start])]
        columns = np.hstack(
            [block.columns[rows] if block.visit is None else block.columns for block, _ in active]
        )
        origin = np.concatenate([np.broadcast_to(block.origin, len(indices)) for block, indices in active])
        target = values[rows] + np.asfortranarray(columns) @ origin
        all_indices = np.concatenate([indices for _, indices in active])
        return LinearEquations(all_indices, visit_noise.whiten(columns), visit_noise.whiten(target))

    priors = (
        LinearEquations(indices, block.prior, block.prior_mean)
        for block, indices in indexed_blocks
        if len(block.prior)
    )
    parameter_count = sum(len(block.parameters) for block in blocks)
    return solve_least_squares(
        starmap(build_equations, noise.iter_visits()), priors, parameter_count, noise.log_norm
    )
