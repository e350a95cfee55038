"""Error messages for an eclipse that contradicts the orbit: the measurement, likely causes and remedy.

Every `mask_hint` parameter is a result of `format_mask_hint`.
"""

import math

from eclmap.ephemeris.eclipse_search import Dip, wrap_to_period
from eclmap.ephemeris.eclipse_shape import ShapeMismatch
from eclmap.ephemeris.shape_bounds import ShapeBounds
from eclmap.geometry.contacts import compute_contacts
from eclmap.study.schema import Study

_LOG_RATIO_TOLERANCE = math.log(1.25)  # for naming the cause of a duration ratio
_CAUSE_BY_DURATION_RATIO = {
    24.0: "the times are in hours, not days",
    1 / 24: "the period is in hours, not days",
    0.5: "the period is doubled",
    2.0: "the period is halved",
}


def describe_unrelated_dip(study: Study, file_name: str, depth: float, evidence: str, mask_hint: str) -> str:
    """Return the message for a dip of `depth` in `file_name` that `evidence` shows is not the eclipse."""
    return (
        f"{study.path}: {file_name} shows a dip of {depth * 1e6:,.0f} ppm where the orbit has neither "
        f"transit nor eclipse. {evidence}, so the likely cause is another planet's transit, the star or the "
        "instrument. If it is this planet's, check period, the epoch, ecc and omega. "
        f"Otherwise mask it, {mask_hint}"
    )


def describe_shape_mismatch(
    study: Study, file_name: str, mismatch: ShapeMismatch, bounds: ShapeBounds, mask_hint: str
) -> str:
    """Return the message for an eclipse in `file_name` whose `mismatch.parameter` is outside `bounds`."""
    orbit = study.orbit
    squared_radius_cause = f"rp_rs is the transit's depth, not its square root ({math.sqrt(orbit.rp_rs):.4g})"
    if mismatch.parameter == "duration":
        ratio = mismatch.duration / bounds.nominal_duration
        measurement = (
            f"that lasts {format_duration(mismatch.duration)} at half depth, "
            f"where the orbit gives {format_duration(bounds.nominal_duration)}"
        )
        phase_cause = "the times are orbital phases, not days"
        factors = list(_CAUSE_BY_DURATION_RATIO.items())
        if abs(orbit.epoch + mismatch.centre) < 2:
            factors.append((1 / orbit.period, phase_cause))
        matching_causes = [
            cause for factor, cause in factors if abs(math.log(ratio / factor)) < _LOG_RATIO_TOLERANCE
        ]
        causes = (
            [phase_cause]
            if mismatch.times_are_phases
            else matching_causes or ["the times or the period are not in days"]
        )
        causes.append("a_rs, inc, ecc or omega is wrong")
    elif mismatch.parameter == "depth":
        depth = mismatch.depth * 1e6
        max_depth = orbit.rp_rs**2 * 1e6
        measurement = f"of {depth:,.0f} ppm, where a planet as bright as its star gives {max_depth:,.0f} ppm"
        causes = [squared_radius_cause, "the flux's unit is wrong"]
    else:
        ingress = compute_contacts(orbit).ingress_duration
        measurement = (
            f"whose ingress takes about {format_duration(mismatch.ingress)}, "
            f"where the orbit gives {format_duration(ingress)}"
        )
        causes = [
            squared_radius_cause,
            "the exposures are long, and the [[visit]] does not give exposure",
            "inc is wrong",
        ]
    if mismatch.times_are_phases:
        alternative = (
            "If they are days, add 10 to the times and the epoch, so that they do not look like phases."
        )
    else:
        alternative = (
            "If the orbit is that uncertain, give its σ under [orbit.sigma]; if the dip is the instrument's "
            f"or the star's, mask it, {mask_hint}"
        )
    return (
        f"{study.path}: {file_name} shows an eclipse {measurement}. Likely causes: {'; or '.join(causes)}. "
        f"Correct the cause. {alternative}"
    )


def describe_inverted_eclipse(study: Study, file_name: str) -> str:
    """Return the message for `file_name`, whose flux rises in eclipse."""
    return (
        f"{study.path}: the flux in {file_name} rises during the eclipse, where it should fall. "
        "Likely cause: it is in magnitudes. Call its column mag (or mmag) and give "
        'columns = { flux = "mag", error = … } in the [[visit]], '
        "which converts it. If it is a flux, check its sign."
    )


def describe_shifted_eclipse(
    study: Study, file_name: str, dip: Dip, all_eclipses: list[Dip], mask_hint: str, is_transit_aligned: bool
) -> str:
    """Return the message for the eclipse `dip` in `file_name`, which is not at the predicted time.

    `all_eclipses` are those detected in any visit. `is_transit_aligned` rules out a wrong epoch.
    """
    orbit = study.orbit.with_epoch(0.0)
    shift = wrap_to_period(orbit, dip.centre - orbit.mid_eclipse)
    measurement = (
        f"{study.path}: {file_name} shows an eclipse of {dip.depth * 1e6:,.0f} ppm, "
        f"{format_duration(shift)} {'later' if shift > 0 else 'earlier'} than the orbit puts it."
    )
    if any(
        abs(wrap_to_period(orbit, other.centre - dip.centre)) > compute_contacts(orbit).ingress_duration / 2
        for other in all_eclipses
    ):
        return (
            f"{measurement} It lies at {study.orbit.epoch + dip.centre:.6f}, and the other eclipses do "
            "not share that shift, so no single epoch fits. Check the period, and that all files use one "
            f"time system. If the dip is the instrument's or the star's, mask it, {mask_hint}"
        )
    if is_transit_aligned:
        return (
            f"{measurement} The transit is at the orbit's time, so either the orbit is eccentric, and "
            f"needs ecc and omega, or the dip is not this planet's. In that case mask it, {mask_hint}"
        )
    return f"{measurement} {_describe_cause_and_remedy(study, shift, dip.centre, mask_hint)}"


def describe_shifted_transit(study: Study, file_name: str, dip: Dip, mask_hint: str) -> str:
    """Return the message for a `dip` in `file_name` with the transit's depth but not its time."""
    orbit = study.orbit.with_epoch(0.0)
    shift = wrap_to_period(orbit, dip.centre - orbit.mid_transit)
    measurement = (
        f"{study.path}: {file_name} shows a dip as deep as the transit, "
        f"{dip.depth:.2%}, at {study.orbit.epoch + dip.centre:.6f}, "
        f"{format_duration(shift)} from the orbit's transit."
    )
    if abs(wrap_to_period(orbit, dip.centre - orbit.mid_eclipse)) < compute_contacts(orbit).fourth:
        measurement += (
            " If the epoch is correct, another planet's transit overlaps the eclipse and cannot be separated "
            "from it, so remove this visit."
        )
    centre = dip.centre + orbit.mid_eclipse - orbit.mid_transit
    return f"{measurement} {_describe_cause_and_remedy(study, shift, centre, mask_hint)}"


def _describe_cause_and_remedy(study: Study, shift: float, centre: float, mask_hint: str) -> str:
    """Return the input error that best explains `shift` (days), and the keys that adopt the measured time.

    `centre` is the measured mid-eclipse, in days since the epoch.
    """
    orbit = study.orbit
    transit_to_eclipse = orbit.mid_eclipse - orbit.mid_transit
    ingress = compute_contacts(orbit).ingress_duration
    swapped = "t_transit and t_eclipse are swapped"
    half_day = "a half-day offset: BMJD is BJD − 2400000.5, not BJD − 2400000"
    candidates = [
        (transit_to_eclipse, swapped),
        (-transit_to_eclipse, swapped),
        (0.5, half_day),
        (-0.5, half_day),
    ]
    residual, cause = min((abs(wrap_to_period(orbit, shift - offset)), cause) for offset, cause in candidates)
    if residual > min(ingress, abs(shift) / 2):
        cause = "a stale ephemeris" + (", or eccentricity (ecc, omega)" if orbit.t_eclipse is None else "")
    replaced_key = "t_transit" if orbit.t_eclipse is None else "the present time"
    return (
        f"Likely cause: {cause}. "
        f"Correct the cause, or use the measured time, in [orbit] in place of {replaced_key}:\n"
        f"    t_eclipse = {orbit.epoch + centre:.6f}\n"
        "with a wide σ, since a hotspot shifts it, under [orbit.sigma]:\n"
        f"    epoch = {ingress / 2:.2g}\n"
        f"If the dip is the instrument's or the star's, mask it instead, {mask_hint}"
    )


def format_duration(days: float) -> str:
    """Format the absolute value of `days` in minutes or hours."""
    return f"{abs(days) * 1440:.1f} minutes" if abs(days) < 1 / 12 else f"{abs(days) * 24:.2f} hours"
