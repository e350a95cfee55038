"""The detector that a visit's rows of `systematics` belong to. The store does not hold its name."""

from collections.abc import Sequence

from eclmap.models.components.cheops import Cheops
from eclmap.models.components.column_groups import DETECTOR_GROUP
from eclmap.models.components.hst import Hst
from eclmap.models.components.spitzer import Spitzer
from eclmap.models.registry import get_parameter
from eclmap.store.selection import Row

# `pointing` alone is Spitzer's, since CHEOPS always has `roll`.
_COMPONENTS = {"spitzer": Spitzer, "cheops": Cheops, "hst": Hst}


def identify_detector(rows: Sequence[Row], visit: int | None) -> str | None:
    """Return the value of the key `detector` that gives `visit` its terms in `rows`, if it has any."""
    terms = [
        row["term"]
        for row in rows
        if row["visit"] == visit and get_parameter(row["term"]).group == DETECTOR_GROUP
    ]
    matches = (name for name, component in _COMPONENTS.items() if all(map(component.find_parameter, terms)))
    return next(matches, None) if terms else None
