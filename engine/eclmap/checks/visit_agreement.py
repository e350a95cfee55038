"""The `visit-agreement` check: whether the visits' own depths, and their eclipse times, are the same."""

import math
from statistics import median

from scipy.special import chdtrc, ndtri_exp

from eclmap.checks.messages import get_verdict
from eclmap.fitting.records import AgreementTest, CheckResult, NuisanceSummary, TermEstimate, VisitSummary
from eclmap.models.components.variation import DEPTH_SCATTER, TIME_SCATTER
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import format_number

MAX_SIGMAS = 2.6  # exceeded with 1% probability by each of the two tests
_MIN_SCATTER_PROBABILITY = 0.9


def run_check(summary: NuisanceSummary) -> CheckResult | None:
    """Return "look" if the depth or the time varies, or None unless two visits have an eclipse."""
    visits = summary.visits
    if visits.depth_test is None:
        return None
    terms = {term.term: term for term in summary.terms}
    sentences = []
    sigmas = {}
    for name, quantity, unit, test, scatter in (
        ("depth", "depth", "ppm", visits.depth_test, DEPTH_SCATTER),
        ("time", "eclipse_delay", "s", visits.time_test, TIME_SCATTER),
    ):
        if test is None:
            sentences.append("Fewer than two eclipses can be timed.")
            continue
        sigmas[name] = compute_significance(test)
        statistic = f"{sigmas[name]:.1f}σ; χ² = {test.chi2:.1f} for {test.degrees_of_freedom + 1} visits"
        if sigmas[name] <= MAX_SIGMAS:
            sentences.append(f"The eclipse's {name} does not vary significantly ({statistic}).")
            continue
        values = [row.median for row in visits.estimates if row.quantity == quantity]
        low, high = (format_number(value, ".0f") for value in (min(values), max(values)))
        outlier = f", and visit {test.outlier} differs most" if test.degrees_of_freedom > 1 else ""
        sentences += [
            f"The eclipse's {name} varies ({statistic}): from {low} to {high} {unit}{outlier}.",
            _describe_scatter(name, terms.get(scatter.name)),
        ]
    is_variable = max(sigmas.values()) > MAX_SIGMAS
    if is_variable:
        sentences.append(
            "Rule out each visit's systematics and clock. The table visit_summary has its values."
        )
    has_offset = False
    if sigmas.get("time", math.inf) <= MAX_SIGMAS and (
        offset := _describe_common_delay(visits, terms.get(TIME_SCATTER.name))
    ):
        has_offset = True
        sentences.append(offset)
    evidence = {"view": "data", "a": SMOOTH.name, "visits": sigmas}
    return CheckResult(
        get_verdict(is_variable or has_offset), max(sigmas.values()), " ".join(sentences), evidence
    )


def compute_significance(test: AgreementTest) -> float:
    """Return the number of σ at which a normal's two tails have the p-value of `test`."""
    p_value = chdtrc(test.degrees_of_freedom, test.chi2)
    if p_value > 0:
        return abs(float(ndtri_exp(math.log(p_value) - math.log(2))))
    # Where it underflows, the upper incomplete gamma function equals its first asymptotic term.
    shape = test.degrees_of_freedom / 2
    x = test.chi2 / 2
    log_p = shape * math.log(x) - x - math.lgamma(shape) - math.log(x + 1 - shape)
    return abs(float(ndtri_exp(log_p - math.log(2))))


def _describe_common_delay(visits: VisitSummary, scatter: TermEstimate | None) -> str:
    """Describe a delay of all visits that `scatter` has absorbed, and so hidden from `timing`, if any."""
    delays = [row for row in visits.estimates if row.quantity == "eclipse_delay"]
    delay = median(row.median for row in delays)
    std = median((row.high - row.low) / 2 for row in delays)
    if scatter is None or scatter.probability < _MIN_SCATTER_PROBABILITY or abs(delay) < MAX_SIGMAS * std:
        return ""
    return (
        f"But all come about {format_number(delay, '+.0f')} s from the orbit's time, which the fit has taken "
        "for a scatter. Check the ephemeris and the clock, and give a realistic σ as orbit.sigma.epoch."
    )


def _describe_scatter(name: str, scatter: TermEstimate | None) -> str:
    if scatter is None:
        return f"The shared ranges ignore this: set fit.variable_{name} = true to include it."
    if scatter.probability < 0.5:
        return f"The shared ranges include little of this: set fit.variable_{name} = true to include it."
    return f"The shared ranges include a scatter of {scatter.median:.3g} {scatter.unit}.".replace(" %", "%")
