"""Labels of the alternative assumptions under which the `robustness` check refits the grid."""

from typing import NamedTuple


class AssumptionLabel(NamedTuple):
    """An assumption's wording in a table, and at the start of a sentence."""

    label: str
    sentence_prefix: str


# Keyed by variant kind. The "sampler" variant changes no assumption, so it is omitted.
ASSUMPTIONS = {
    "free": AssumptionLabel("no positivity", "Without positivity"),
    "baseline": AssumptionLabel("next baseline", "With the next baseline order"),
}
