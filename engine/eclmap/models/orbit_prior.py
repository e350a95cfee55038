"""The orbit's prior: the study's σs, and a catalogue's typical errors where it states none."""

import math
from collections.abc import Sequence

import numpy as np

from eclmap.geometry.orbit import SECONDS_PER_DAY, Orbit
from eclmap.models.orbit import ECCENTRICITY, ORBIT_VALUES, TAIL_PROBABILITY, TAIL_WIDTH, UncertainOrbit

_TYPICAL_TIMING = 60 / SECONDS_PER_DAY
_TYPICAL_DRIFT = 0.1 / SECONDS_PER_DAY  # per period since the epoch, up to a total of _TYPICAL_TIMING
_TYPICAL_A_RS_FRACTION = 0.02
_TYPICAL_RP_RS_FRACTION = 0.01
_TYPICAL_IMPACT_PARAMETER = 0.03
_MIN_TILT_SIGMAS = 0.8  # the mean absolute value of a standard normal
_TRANSIT_TIMING_FACTOR = 10.0  # on _TYPICAL_TIMING, for a transit's time as predicted from the eclipse's


def build_uncertain_orbit(
    orbit: Orbit,
    sigmas: dict[str, float | None],
    a_rs_inc_correlation: float,
    days_since_epoch: np.ndarray,
    transit_times: Sequence[float] = (),
) -> UncertainOrbit:
    """Return `orbit` with the study's `sigmas`, in which None takes the typical σ.

    `transit_times` are the `days_since_epoch` of the transits to be fitted. Unless "ecc" has a σ they must
    not constrain the eclipse's time, so the eccentricity then gets the uncertainty of that time.
    """
    span_periods = float(np.ptp(days_since_epoch)) / orbit.period
    typical = {
        "epoch": _TYPICAL_TIMING,
        # Within one eclipse, a change of period equals a change of epoch.
        "period": _TYPICAL_TIMING / max(span_periods, 1.0) if span_periods > 0.5 else 0.0,
        "a_rs": _TYPICAL_A_RS_FRACTION * orbit.a_rs,
        "inc": np.degrees(_TYPICAL_IMPACT_PARAMETER / orbit.a_rs),
        "rp_rs": _TYPICAL_RP_RS_FRACTION * orbit.rp_rs,
    }
    sigmas = sigmas | dict.fromkeys(ECCENTRICITY, sigmas["ecc"])
    sources = {name: "typical" if sigma is None else "stated" for name, sigma in sigmas.items()}
    stds = {name: typical[name] if sigmas[name] is None else sigmas[name] for name in ORBIT_VALUES}
    stds |= dict.fromkeys(ECCENTRICITY, sigmas["ecc"] or 0.0)
    elapsed_periods = np.abs(days_since_epoch).min() // orbit.period
    if sigmas["period"] is None and sigmas["epoch"] is not None:
        # The epoch then applies at the data, where the period's unstated error has accumulated.
        drift = min(elapsed_periods * _TYPICAL_DRIFT, _TYPICAL_TIMING)
        stds["epoch"] = math.hypot(sigmas["epoch"], drift)
        if drift > sigmas["epoch"]:
            sources["epoch"] = "typical"

    timing_name = None
    if transit_times and sigmas["ecc"] is None:
        timing_std = math.hypot(stds["epoch"] or 0.0, elapsed_periods * (sigmas["period"] or 0.0))
        e_cos_per_day = np.pi / 2 / orbit.period  # of the eclipse's delay
        stds |= dict.fromkeys(ECCENTRICITY, e_cos_per_day * timing_std)
        if orbit.t_eclipse is not None:
            stds["e_cos"] = e_cos_per_day * _TRANSIT_TIMING_FACTOR * _TYPICAL_TIMING
            stds["e_sin"] = e_cos_per_day * _TYPICAL_TIMING
        if sigmas["epoch"] is None:
            timing_name = "e_cos" if orbit.t_eclipse is None else "epoch"

    names = tuple(name for name, std in stds.items() if std)
    correlation = np.eye(len(names))
    if "a_rs" in names and "inc" in names:
        i = names.index("a_rs")
        j = names.index("inc")
        correlation[i, j] = correlation[j, i] = a_rs_inc_correlation
    mixture = [(1.0, stds)]
    if sigmas["epoch"] is None and timing_name != "epoch":
        tail_stds = stds | {"epoch": TAIL_WIDTH * _TYPICAL_TIMING}
        mixture = [(1 - TAIL_PROBABILITY, stds), (TAIL_PROBABILITY, tail_stds)]
    scales = np.array([[values[name] for name in names] for _, values in mixture], dtype=float)

    center = np.zeros(len(names))
    if transit_times and "inc" in names:
        # At 90° a transit's derivative by the inclination is 0, so a fit that started there would not move.
        tilt = 90 - orbit.inc
        min_tilt = _MIN_TILT_SIGMAS * scales[0, names.index("inc")]
        center[names.index("inc")] = tilt - math.copysign(max(abs(tilt), min_tilt), tilt)
    mid_days = float(np.mean(transit_times or [days_since_epoch.min(), days_since_epoch.max()]))
    return UncertainOrbit(
        stated=orbit,
        names=names,
        sources=tuple(sources[name] for name in names),
        pivot=mid_days / orbit.period if sigmas["period"] is None else 0.0,
        weights=np.array([weight for weight, _ in mixture]),
        covariances=correlation * scales[:, None] * scales[:, :, None],
        mean=np.zeros(len(names)),
        center=center,
        timing_name=timing_name,
    )
