"""Comparison rules of the `agreement` and `robustness` checks, shared with the app's tables."""

from eclmap.results.quantities import DEPTH, HEMISPHERE_OFFSET, OFFSET, format_delta
from eclmap.store.selection import Row

AGREEMENT_QUANTITIES = (DEPTH, HEMISPHERE_OFFSET, OFFSET)
ROBUSTNESS_QUANTITIES = (DEPTH, HEMISPHERE_OFFSET)


def is_outside_95_interval(row: Row, reference: Row) -> bool:
    """Return whether the median of `row` lies outside the 95% interval of `reference`.

    Both are rows of `summary`. A missing median agrees only with another missing median.
    """
    if row["median"] is None or reference["median"] is None:
        return row["median"] != reference["median"]
    return not reference["low95"] <= row["median"] <= reference["high95"]


def format_delta_with_error(row: Row) -> str:
    """Format the `delta_elpd` and `delta_se` of `row`, such as "+3.1 ± 1.2"."""
    return f"{format_delta(row['delta_elpd'])} ± {format_delta(row['delta_se'], signed=False)}"
