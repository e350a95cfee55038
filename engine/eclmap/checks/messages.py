"""Verdicts and message fragments that several checks share."""

from eclmap.results.quantities import format_delta
from eclmap.store.selection import Row

REGION_PHRASES = {
    "pre": "before the eclipse",
    "ingress": "in ingress",
    "total": "in total eclipse",
    "egress": "in egress",
    "post": "after the eclipse",
}


def get_verdict(is_triggered: object) -> str:
    """Return "look" if `is_triggered` is truthy, and otherwise "pass"."""
    return "look" if is_triggered else "pass"


def find_dominant_region(pair: dict[str, Row]) -> Row:
    """Return the row of `pair`, keyed by region, that contributes most in the direction of the total."""
    sign = 1 if pair["all"]["delta_elpd"] >= 0 else -1
    rows = (row for region, row in pair.items() if region != "all")
    return max(rows, key=lambda row: sign * row["delta_elpd"])


def describe_dominant_region(pair: dict[str, Row]) -> str:
    """Describe the dominant region of `pair` and its Δelpd, such as "most in egress (−4.2)"."""
    row = find_dominant_region(pair)
    return f"most {REGION_PHRASES[row['region']]} ({format_delta(row['delta_elpd'])})"
