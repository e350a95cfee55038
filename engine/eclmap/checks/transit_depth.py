"""The `transit-depth` check: the transit's depth against the study's `rp_rs` and its σ."""

import math

from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import CheckResult, NuisanceSummary, TransitDepth
from eclmap.models.maps.smooth import SMOOTH

MAX_SIGMAS = 2.6  # exceeded with 1% probability if the radius is correct


def run_check(summary: NuisanceSummary) -> CheckResult | None:
    """Return "look" if some instrument's transit is too shallow or too deep, or None without a transit."""
    if not summary.transits:
        return None
    transit = max(summary.transits, key=_compute_significance)
    sigmas = _compute_significance(transit)
    depth_ratio = (transit.apparent_radius / transit.stated_radius) ** 2
    message = (
        f"The transit in visit {transit.visit} has the depth of rp_rs = {transit.apparent_radius:.4f} ± "
        f"{transit.apparent_std:.4f}, and the study has {transit.stated_radius:.4f} ± "
        f"{transit.stated_std:.4f}. It is {abs(depth_ratio - 1):.1%} "
        f"{'shallower' if depth_ratio < 1 else 'deeper'}, or {sigmas:.1f}σ."
    )
    if sigmas > MAX_SIGMAS:
        message += f" {_describe_explanations(transit, depth_ratio)}"
    radii = {
        "stated": [transit.stated_radius, transit.stated_std],
        "apparent": [transit.apparent_radius, transit.apparent_std],
    }
    evidence = {"view": "data", "a": SMOOTH.name, "radii": radii}
    return CheckResult(get_verdict(sigmas > MAX_SIGMAS), sigmas, message, evidence)


def _compute_significance(transit: TransitDepth) -> float:
    std = math.hypot(transit.apparent_std, transit.stated_std)
    return abs(transit.apparent_radius - transit.stated_radius) / std


def _describe_explanations(transit: TransitDepth, depth_ratio: float) -> str:
    radius = (
        f"Or the radius is wrong, or differs in this band: state orbit.rp_rs = {transit.apparent_radius:.4f}."
    )
    # A radius without a σ is exact, so the fit has only the dilution as an explanation.
    assumption = "assume the second" if transit.stated_std else "assume neither"
    factor = 1 / depth_ratio
    if factor < 1:
        light = (
            f"too much dilution or background was subtracted, and the eclipse is {1 - factor:.0%} shallower "
            f"than given: multiply 1 + dilution by {factor:.3f}, or correct the light curve"
        )
    elif transit.infers_dilution:
        light = (
            f"other stars dilute it, and the eclipse is {factor - 1:.0%} deeper than it looks: state "
            f"dilution = {factor - 1:.3f} in [[visit]]"
        )
        assumption = f"allow for dilution, with a probability of {transit.dilution_probability:.0%}"
    else:
        light = (
            f"the given dilution is too low, and the eclipse is {factor - 1:.0%} deeper than given: multiply "
            f"1 + dilution by {factor:.3f}"
        )
    return f"Either {light}. {radius} The ranges {assumption}."
