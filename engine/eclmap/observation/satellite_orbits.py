"""The orbits of a telescope in low Earth orbit, from the gaps that Earth occultations leave in its times."""

from dataclasses import dataclass

import numpy as np

_MINUTE = 1 / 1440
HST_PERIOD = 95.5 * _MINUTE
CHEOPS_PERIOD = 98.77 * _MINUTE
_TRIAL_PERIODS = np.arange(91.0, 103.0, 0.04) * _MINUTE
_PERIOD_RANGE = (93.5 * _MINUTE, 100.5 * _MINUTE)
_MIN_GAP = 8 * _MINUTE
_MIN_GAP_CADENCES = 2.5
_MIN_HST_OCCULTATION = 20 * _MINUTE  # longer than a buffer dump
_START_JITTER = 1.5 * _MINUTE  # of HST's first exposures about a strict period


@dataclass(frozen=True)
class HstOrbits:
    """The position of each row in HST's orbits. All arrays are (row,)."""

    index: np.ndarray  # of the orbit, from 0
    days_since_start: np.ndarray  # since the orbit's first exposure, even if the file lacks it
    days_since_nominal_start: np.ndarray  # since the start of a strictly periodic orbit
    # The orbit's first row is late: either exposures are missing, or the observation did start late.
    is_late: np.ndarray


def find_gap_period(time: np.ndarray) -> float | None:
    """Return the period in days of the gaps in `time` (ascending), if it is that of a low Earth orbit."""
    intervals = np.diff(time)
    if not len(intervals):
        return None
    min_gap = max(_MIN_GAP, _MIN_GAP_CADENCES * float(np.median(intervals)))
    gaps = intervals[intervals > min_gap]
    if len(gaps) < max(2, 0.4 * np.ptp(time) / HST_PERIOD):
        return None
    is_edge = np.r_[True, intervals > min_gap] | np.r_[intervals > min_gap, True]
    is_new_minute = np.diff((time - time[0]) // _MINUTE, prepend=-1) > 0
    elapsed = time[is_edge | is_new_minute] - time[0]
    # At the true period, the gaps of all orbits coincide in phase.
    common_gaps = np.array(
        [np.diff(np.sort(elapsed % period), append=period).max() for period in _TRIAL_PERIODS]
    )
    weights = np.exp((common_gaps - common_gaps.max()) / (0.5 * _MINUTE))
    period = float(np.average(_TRIAL_PERIODS, weights=weights))
    is_periodic = common_gaps.max() > max(min_gap, 0.4 * np.median(gaps))
    return period if is_periodic and _PERIOD_RANGE[0] < period < _PERIOD_RANGE[1] else None


def find_hst_orbits(time: np.ndarray, exposure_times: np.ndarray, period: float) -> HstOrbits:
    """Return the orbits at `time`, from the ascending `exposure_times` and the approximate `period`."""
    intervals = np.diff(exposure_times)
    first_times = exposure_times[np.r_[True, intervals > _MIN_HST_OCCULTATION]]
    spacings = np.diff(first_times)
    cycle_counts = np.maximum(np.round(spacings / period), 1)
    is_regular = np.abs(spacings - cycle_counts * period) < _START_JITTER
    if is_regular.any():
        period = float(np.median((spacings / cycle_counts)[is_regular]))
    # The acquisition of the target delays the first orbit, so the others define the phase.
    later_times = first_times[1:] if len(first_times) > 1 else first_times
    phases = _wrap_delays(later_times - later_times[0], period, 0.5)
    zero = later_times[0] + np.quantile(phases, 0.5, method="lower")
    delays = _wrap_delays(first_times - zero, period, 0.25)
    cadence = float(np.median(intervals)) if len(intervals) else 0.0
    cycles = np.round((first_times - delays - zero) / period).astype(int)
    cycles -= cycles[0]
    is_late = (delays > max(_START_JITTER, 0.7 * cadence)) & (cycles > 0)
    starts = np.where(is_late, first_times - delays, first_times)
    starts[cycles == 0] = first_times[0]
    runs = np.maximum(np.searchsorted(first_times, time, side="right") - 1, 0)
    return HstOrbits(
        index=cycles[runs],
        days_since_start=np.maximum(time - starts[runs], 0.0),
        days_since_nominal_start=np.fmod(time - (first_times - delays)[runs], period),
        is_late=is_late[runs],
    )


def _wrap_delays(delays: np.ndarray, period: float, max_lead: float) -> np.ndarray:
    """Return `delays` modulo `period`, from the fraction `max_lead` of a period before 0."""
    return (delays + max_lead * period) % period - max_lead * period
