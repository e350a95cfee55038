"""Exact Hamiltonian trajectories of a standard normal under linear constraints (Pakman & Paninski 2014).

The position is y(t) = y cos t + v sin t. The constraint n·y + g ≥ 0 is crossed where, with u = tan(t/2),

    (g − n·y) u² + 2 (n·v) u + (g + n·y) = 0

and there the velocity is reflected: v ← v − 2 (n·v) n. Times are kept as u, so there is no trigonometry:
cos t = (1 − u²)/(1 + u²), sin t = 2u/(1 + u²), and a trajectory ends at t = π/2, which is u = 1.

There is no time step, and so no integration error. A trajectory with too many reflections is rejected. Its
reverse has as many and would be rejected too, so detailed balance holds. Normals are (dimension, constraint).
"""

import numpy as np

from eclmap.inference.jit import jit_inline, jit_kernel

_MAX_REFLECTIONS_PER_DIMENSION = 50
_NO_CROSSING = 1e30  # the crossing time of a constraint that the trajectory never reaches


@jit_inline(assume_finite=True)
def _project_onto_normals(normals: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """Set `out = vector @ normals`, two dimensions at a time, which halves the passes over `out`."""
    is_odd = len(vector) % 2
    row = normals[0]
    component = vector[0] * is_odd
    for j in range(len(out)):
        out[j] = row[j] * component
    for k in range(is_odd, len(vector), 2):
        row, next_row = normals[k], normals[k + 1]
        component, next_component = vector[k], vector[k + 1]
        for j in range(len(out)):
            out[j] += row[j] * component + next_row[j] * next_component


@jit_inline()
def _compute_crossing_times(
    offsets: np.ndarray, normal_position: np.ndarray, normal_velocity: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the u at which each constraint's slack next decreases through 0.

    That is a root of (g − b)u² + 2au + (g + b), in the form that avoids cancellation.
    """
    for j in range(len(out)):
        g, b, a = offsets[j], normal_position[j], normal_velocity[j]
        slack = g + b if g + b > 0.0 else 0.0
        discriminant = a * a - (g - b) * slack
        root = np.sqrt(abs(discriminant)) + abs(a)
        numerator = slack if a < 0.0 else root
        denominator = root if a < 0.0 else b - g
        out[j] = numerator / denominator if (discriminant > 0.0) & (denominator > 0.0) else _NO_CROSSING


@jit_inline(assume_finite=True)
def _find_earliest(times: np.ndarray, limit: float) -> int:
    """Return the index of the smallest of `times` below `limit`, or −1 if there is none."""
    index = -1
    for j in range(len(times)):
        if times[j] < limit:
            index = j
            limit = times[j]
    return index


@jit_inline(assume_finite=True)
def _advance_state(position: np.ndarray, velocity: np.ndarray, u: float) -> None:
    """Advance `position` and `velocity` in place by the time t = 2 arctan `u`."""
    cos, sin = (1 - u * u) / (1 + u * u), 2 * u / (1 + u * u)
    for k in range(len(position)):
        y, v = position[k], velocity[k]
        position[k], velocity[k] = y * cos + v * sin, v * cos - y * sin


@jit_inline(assume_finite=True)
def _integrate_trajectory(
    normals: np.ndarray, offsets: np.ndarray, y: np.ndarray, v: np.ndarray, work: np.ndarray
) -> bool:
    """Advance `y` and `v` in place by a quarter period. Return False if that takes too many reflections."""
    normal_position, normal_velocity, times = work[0], work[1], work[2]
    _project_onto_normals(normals, y, normal_position)
    remaining_u = 1.0
    for _ in range(_MAX_REFLECTIONS_PER_DIMENSION * (len(y) + 4)):
        _project_onto_normals(normals, v, normal_velocity)
        _compute_crossing_times(offsets, normal_position, normal_velocity, times)
        crossed = _find_earliest(times, remaining_u)
        u = remaining_u if crossed < 0 else times[crossed]
        _advance_state(y, v, u)
        if crossed < 0:
            return True
        _advance_state(normal_position, normal_velocity, u)
        for k in range(len(v)):
            v[k] -= 2 * normal_velocity[crossed] * normals[k, crossed]
        remaining_u = (remaining_u - u) / (1 + remaining_u * u)
    return False


@jit_inline(assume_finite=True)
def _is_feasible(normals: np.ndarray, offsets: np.ndarray, y: np.ndarray, work: np.ndarray) -> bool:
    """Return whether `y @ normals + offsets >= 0`. `offsets` ascend, and those above |y| need no test."""
    radius = 0.0
    for k in range(len(y)):
        radius += y[k] * y[k]
    radius = np.sqrt(radius)
    count = 0
    while count < len(offsets) and offsets[count] <= radius:
        count += 32
    _project_onto_normals(normals, y, work[:count])
    violation_count = 0
    for j in range(min(count, len(work))):
        violation_count += work[j] + offsets[j] < 0.0
    return violation_count == 0


@jit_kernel
def run_chains(
    active_normals: np.ndarray,
    active_offsets: np.ndarray,
    inactive_normals: np.ndarray,
    inactive_offsets: np.ndarray,
    center: np.ndarray,
    widths: np.ndarray,
    excess_precision: np.ndarray,
    starts: np.ndarray,
    velocities: np.ndarray,
    log_uniform: np.ndarray,
) -> None:
    """Overwrite `velocities` (chain, step, dimension) with the positions of chains that begin at `starts`.

    Trajectories reflect at the active constraints. An endpoint y is rejected if it violates an inactive one;
    those are in the coordinates (y − `center`) / `widths`, with ascending offsets. Otherwise it is accepted
    if ½ Σ `excess_precision` · (y − `center`)² increases by at least `log_uniform` (chain, step).
    """
    dimension_count = starts.shape[1]
    active_work = np.empty((3, len(active_offsets)))
    inactive_work = np.empty(len(inactive_offsets))
    proposal = np.empty(dimension_count)
    normalized = np.empty(dimension_count)
    for chain in range(len(starts)):
        current = starts[chain]
        for step in range(velocities.shape[1]):
            row = velocities[chain, step]
            for k in range(dimension_count):
                proposal[k] = current[k]
            is_complete = _integrate_trajectory(active_normals, active_offsets, proposal, row, active_work)
            log_ratio = 0.0
            for k in range(dimension_count):
                log_ratio += (
                    0.5
                    * excess_precision[k]
                    * ((proposal[k] - center[k]) ** 2 - (current[k] - center[k]) ** 2)
                )
                normalized[k] = (proposal[k] - center[k]) / widths[k]
            accepted = is_complete and log_ratio >= log_uniform[chain, step]
            accepted = accepted and _is_feasible(
                inactive_normals, inactive_offsets, normalized, inactive_work
            )
            for k in range(dimension_count):
                row[k] = proposal[k] if accepted else current[k]
            current = row
