"""The default sampler: exact Hamiltonian Monte Carlo, at a cost independent of the feasible region's shape.

The target is exp(−½ |z|²) where the constraints hold, and 0 elsewhere. A Gaussian's trajectories have a
closed form (see `trajectory`), but each has about 1/w reflections if the posterior is confined to a width w.

So trajectories follow a narrower proposal Gaussian. Along each of the posterior's principal axes, z = origin
+ s y, where s = min(1, _PROPOSAL_WIDTH_RATIO × w) and y is a standard normal. The origin gives both Gaussians
the same gradient at the posterior's center, y = c. The linear terms of their ratio then cancel, leaving

    target / proposal ∝ exp(½ Σ (1 − s²) (y − c)²)

A trajectory is reversible under the proposal Gaussian, so accepting its endpoint by the Metropolis rule with
this ratio samples the target exactly. Trajectories reflect only at the active constraints: those that draws
often approach. An endpoint that violates another has a target density of 0, and the same rule rejects it.

A warm-up estimates the center, the widths and the active constraints. They are fixed before any draw is kept,
so a poor estimate costs time but causes no bias. Unconstrained dimensions are drawn directly.
"""

from dataclasses import dataclass

import numpy as np

from eclmap.inference.constraints import LinearConstraints
from eclmap.inference.samplers import CHAIN_COUNT
from eclmap.inference.samplers.trajectory import run_chains

# These affect how fast the chains mix, but not the distribution that they sample.
_PROPOSAL_WIDTH_RATIO = 4.0  # to the posterior's width; larger costs reflections, and smaller rejections
_CHEAP_CONSTRAINT_COUNT = 40  # reflecting at this many constraints has a negligible cost
_CONSTRAINT_STRIDE = 11  # coprime with the grid's 24 latitudes, so every 11th cell covers the planet
_MIN_WARMUP_STEPS = 50  # per chain and iteration, which is enough for an approximate shape
_WARMUP_STEPS_PER_DIMENSION = 4  # a covariance in more dimensions needs more draws
_MAX_WARMUP_ITERATIONS = 12  # bounds the cost; a shape that is still poor only requires more thinning
_BURN_IN_STEPS = 8  # excluded from an iteration's estimate, since they are correlated with the start
_PREVIOUS_SHAPE_WEIGHT = 0.1  # so that an iteration shrinks no width more than tenfold
_MIN_ACCEPTANCE_RATE = 0.3  # below this, every constraint becomes active
_TARGET_ACCEPTANCE_RATE = 0.5  # above this, the warm-up may end
# A smaller change of log width ends the warm-up. A factor of 1.5 is within the proposal's width.
_LOG_WIDTH_TOLERANCE = 0.4


@dataclass(frozen=True)
class _PosteriorShape:
    """An estimate of the posterior's center, principal axes (as columns) and widths along them."""

    center: np.ndarray
    axes: np.ndarray
    widths: np.ndarray

    @staticmethod
    def from_factor(center: np.ndarray, factor: np.ndarray) -> _PosteriorShape:
        """Return the shape whose covariance is `factor @ factor.T`, for `factor` (dimension, any)."""
        axes, widths, _ = np.linalg.svd(factor, full_matrices=False)
        return _PosteriorShape(center, axes, widths)

    def normalize_constraints(self, constraints: LinearConstraints) -> LinearConstraints:
        """Return `constraints` in the coordinates in which the posterior has center 0 and widths 1."""
        return constraints.change_coordinates(self.center, self.axes * self.widths)


def sample_exact(
    constraints: LinearConstraints,
    mode: np.ndarray,
    dimension_count: int,
    draw_count: int,
    thinning: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Sample a standard normal in `dimension_count` dimensions, with `constraints` on the last of them.

    `mode` is `constraints.find_mode()`. Return (CHAIN_COUNT, `draw_count` / CHAIN_COUNT, dimension) draws,
    with at least `thinning` trajectories between consecutive ones.
    """
    z = rng.standard_normal((CHAIN_COUNT, draw_count // CHAIN_COUNT, dimension_count))
    constraints = constraints.drop_distant(mode)
    if len(constraints.offsets):
        shape, is_active, starts = _run_warmup(constraints, mode, rng)
        # With few constraints, extra steps cost less than the diagnostics that would show the need for them.
        thinning *= 2 if is_active.sum() < _CHEAP_CONSTRAINT_COUNT else 1
        chains = _advance_chains(constraints, is_active, shape, starts, thinning * z.shape[1], rng)
        z[..., -len(mode) :] = chains[:, thinning - 1 :: thinning]
    return z


def _run_warmup(
    constraints: LinearConstraints, mode: np.ndarray, rng: np.random.Generator
) -> tuple[_PosteriorShape, np.ndarray, np.ndarray]:
    """Return the posterior's shape, a mask of the active `constraints`, and each chain's last position."""
    shape = _PosteriorShape.from_factor(*constraints.fit_ellipsoid(mode))
    starts = np.tile(shape.center, (CHAIN_COUNT, 1))
    was_nearest = np.zeros(len(constraints.offsets), dtype=bool)
    # The first iteration uses the nearest constraints and a sparse subset of the others.
    is_active = np.arange(len(was_nearest)) % _CONSTRAINT_STRIDE == 0
    is_active[np.argsort(shape.normalize_constraints(constraints).offsets)[:_CHEAP_CONSTRAINT_COUNT]] = True
    step_count = max(_MIN_WARMUP_STEPS, _WARMUP_STEPS_PER_DIMENSION * len(mode))
    for iteration in range(_MAX_WARMUP_ITERATIONS):
        chains = _advance_chains(
            constraints, is_active, shape, starts, step_count * (2 if iteration else 1), rng
        )
        acceptance_rate = np.mean(chains[:, 1:, 0] != chains[:, :-1, 0])
        starts = chains[:, -1]
        draws = chains[:, _BURN_IN_STEPS:].reshape(-1, len(mode))
        sample_factor = (draws - draws.mean(axis=0)).T / np.sqrt(len(draws))
        # The previous shape regularizes the estimate, which is singular if few steps were accepted.
        previous = shape
        factor = np.hstack([sample_factor, _PREVIOUS_SHAPE_WEIGHT * previous.axes * previous.widths])
        shape = _PosteriorShape.from_factor(draws.mean(axis=0), factor)
        # Most constraints are nearly redundant. Activate only those that are the nearest to some draw.
        normalized = shape.normalize_constraints(constraints)
        points = np.column_stack([(draws - shape.center) @ shape.axes / shape.widths, np.ones(len(draws))])
        planes = np.vstack([normalized.normals.T, normalized.offsets])
        was_nearest[(points.astype(np.float32) @ planes.astype(np.float32)).argmin(axis=1)] = True
        is_active = was_nearest
        # In many dimensions few constraints are redundant, and omitting any causes most steps to be rejected.
        if iteration and acceptance_rate < _MIN_ACCEPTANCE_RATE:
            is_active[:] = True
        if (
            iteration
            and acceptance_rate > _TARGET_ACCEPTANCE_RATE
            and np.abs(np.log(shape.widths / previous.widths)).max() < _LOG_WIDTH_TOLERANCE
        ):
            break
    return shape, is_active, starts


def _advance_chains(
    constraints: LinearConstraints,
    is_active: np.ndarray,
    shape: _PosteriorShape,
    starts: np.ndarray,
    step_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return positions (chain, step, dimension) from `starts` (chain, dimension), for `step_count` steps."""
    scale = np.minimum(1.0, _PROPOSAL_WIDTH_RATIO * shape.widths)
    transform = shape.axes * scale
    # The proposal Gaussian has the target's gradient at the posterior's center.
    center = shape.center @ transform
    origin = shape.center - transform @ center
    active = constraints.select(is_active).change_coordinates(origin, transform)
    inactive = shape.normalize_constraints(constraints.select(~is_active))
    inactive = inactive.select(np.argsort(inactive.offsets))
    chains = rng.standard_normal((CHAIN_COUNT, step_count, len(scale)))
    run_chains(
        np.ascontiguousarray(active.normals.T),
        active.offsets,
        np.ascontiguousarray(inactive.normals.T),
        inactive.offsets,
        center,
        shape.widths / scale,
        1 - scale**2,
        (starts - origin) @ shape.axes / scale,
        chains,
        -rng.standard_exponential((CHAIN_COUNT, step_count)),
    )
    return origin + chains @ transform.T
