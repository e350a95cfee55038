"""The record of a simulated term's true value."""

from typing import NamedTuple


class TrueTerm(NamedTuple):
    """One true value. Where a fit has the same term, `name` is that of its row in `systematics`."""

    name: str
    value: float
    unit: str
