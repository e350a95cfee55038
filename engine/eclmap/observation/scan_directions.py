"""The directions of HST's round-trip spatial scans, from the alternation of the flux."""

import numpy as np

from eclmap.observation.satellite_orbits import HstOrbits

_MIN_ORBIT_PAIRS = 3  # of adjacent exposures, to measure an orbit's offset
# The log odds against a direction other than the one that the times predict, after a gap.
_LOG_ODDS = 3.0
_MAX_ADJACENT_CADENCES = 1.5


def infer_scan_directions(time: np.ndarray, flux: np.ndarray, orbits: HstOrbits) -> np.ndarray:
    """Return (row,) 0 or 1. Adjacent exposures alternate, and after a gap `flux` decides if it clearly can.

    Without an offset in `flux`, the result is the alternation that the times predict, and so fits no noise.
    """
    directions = np.zeros(len(time))
    rows = np.flatnonzero(np.isfinite(flux))
    if len(rows) < 2 * _MIN_ORBIT_PAIRS:
        return directions
    # The two directions may have different overheads, so the cadence is that of a round trip.
    cadence = np.median(time[2:] - time[:-2]) / 2
    steps = np.diff(time[rows]) / cadence
    in_orbit = np.diff(orbits.index[rows]) == 0
    is_adjacent = in_orbit & (steps < _MAX_ADJACENT_CADENCES)
    expected_changes = is_adjacent | (np.round(steps) % 2 == 1)
    expected = np.round(orbits.days_since_start[rows] / cadence).astype(int) % 2
    for index in np.flatnonzero(in_orbit):
        expected[index + 1] = expected[index] ^ expected_changes[index]
    differences = np.diff(flux[rows])
    offset, scatter = _measure_offset(differences * np.diff(expected), is_adjacent)
    # Each cost (step, previous direction, direction) is −log probability. Hooks give the differences tails.
    # Successive differences share a point. The factor 2 keeps their sum from overstating the evidence.
    changes = np.array([[0, 1], [-1, 0]])
    flux_costs = np.log1p(((differences[:, None, None] - offset * changes) / (2 * scatter)) ** 2)
    is_unexpected = np.abs(changes) != expected_changes[:, None, None]
    costs = flux_costs + np.where(is_unexpected, np.where(is_adjacent, np.inf, _LOG_ODDS)[:, None, None], 0)
    start_costs = _LOG_ODDS * (np.arange(2) != expected[:, None])
    costs[~in_orbit] = start_costs[1:][~in_orbit, None]
    directions[rows] = _find_viterbi_path(start_costs[0], costs)
    return directions


def _measure_offset(signed_differences: np.ndarray, is_adjacent: np.ndarray) -> tuple[float, float]:
    """Return the flux of direction 1 minus that of direction 0, and the scatter of one difference."""
    runs = np.split(signed_differences, np.flatnonzero(~is_adjacent))
    runs = [run[bool(index) :] for index, run in enumerate(runs)]
    runs = [run for run in runs if len(run) >= _MIN_ORBIT_PAIRS]
    if not runs:
        return 0.0, 1.0
    # The mean of two successive differences is free of the slope.
    offsets = np.array([np.median(run[1:] + run[:-1]) / 2 for run in runs])
    deviations = np.concatenate([run - offset for run, offset in zip(runs, offsets, strict=True)])
    offset = float(np.copysign(np.median(np.abs(offsets)), offsets.sum()))
    return offset, max(1.48 * float(np.median(np.abs(deviations))), 1e-3 * abs(offset)) or 1.0


def _find_viterbi_path(initial_costs: np.ndarray, costs: np.ndarray) -> list[int]:
    """Return the states of least total cost, for the transition `costs` (step, previous state, state)."""
    totals = initial_costs
    predecessors = []
    for step_costs in costs:
        candidates = totals[:, None] + step_costs
        predecessors.append(candidates.argmin(axis=0))
        totals = candidates.min(axis=0)
    path = [int(totals.argmin())]
    for previous in reversed(predecessors):
        path.append(int(previous[path[-1]]))
    return path[::-1]
