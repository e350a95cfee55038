"""The flares, dips and runs of stray points among the rows of `systematics`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import digits

from eclmap.models.parameter import MINUTES_PER_DAY
from eclmap.models.registry import get_parameter
from eclmap.store.selection import Row

# From the registry, since the component's module imports its search, which the app must not depend on.
TRANSIENTS_GROUP = get_parameter("flare1").group
_MIN_PROBABILITY = 0.5
_MAX_LISTED_EXCLUDED = 6  # in a channel. A long series may have hundreds.
_NOUNS = {
    "flare": ("flare", "flares"),
    "dip": ("dip", "dips"),
    "stray": ("run of stray points", "runs of stray points"),
}


@dataclass(frozen=True)
class Transient:
    """The three rows of one transient. `start` and `duration` are medians, in the data file's days."""

    visit: int
    name: str
    probability: float
    start: float
    duration: float
    is_excluded: bool  # whether its points are left out, instead of fitted

    @property
    def kind(self) -> str:
        """One of "flare", "dip" and "stray"."""
        return self.name.rstrip(digits)

    @property
    def end(self) -> float:
        """The end of its duration, which for a fitted flare is one decay time after `start`."""
        return self.start + self.duration

    @property
    def is_probable(self) -> bool:
        """Whether it is more likely present than absent."""
        return self.probability >= _MIN_PROBABILITY

    @property
    def keys(self) -> list[tuple[int, str]]:
        """The (visit, term) of each of its rows."""
        return [(self.visit, self.name + suffix) for suffix in ("", "_time", "_duration")]


def list_transients(rows: Sequence[Row]) -> list[Transient]:
    """Return the transients in one channel's `rows` of `systematics`."""
    rows_by_key = {
        (row["visit"], row["term"]): row
        for row in rows
        if get_parameter(row["term"]).group == TRANSIENTS_GROUP and row["median"] is not None
    }
    return [
        Transient(
            visit=visit,
            name=name,
            probability=row["probability"],
            start=rows_by_key[visit, f"{name}_time"]["median"],
            duration=rows_by_key[visit, f"{name}_duration"]["median"] / MINUTES_PER_DAY,
            is_excluded=row["low"] == row["high"],
        )
        for (visit, name), row in rows_by_key.items()
        if name[-1].isdigit()
    ]


def condense_transients(rows: Sequence[Row]) -> list[Row]:
    """Return `rows`, but if many transients are excluded, with one row `transients` for each visit's.

    That row's median is their count.
    """
    excluded = [transient for transient in list_transients(rows) if transient.is_excluded]
    if len(excluded) <= _MAX_LISTED_EXCLUDED:
        return list(rows)
    counts = Counter(transient.visit for transient in excluded)
    excluded_keys = {key for transient in excluded for key in transient.keys}
    condensed = []
    for row in rows:
        if (row["visit"], row["term"]) not in excluded_keys:
            condensed.append(row)
        elif count := counts.pop(row["visit"], 0):
            values = dict.fromkeys(("median", "low", "high"), count)
            condensed.append(row | values | {"term": TRANSIENTS_GROUP, "unit": "left out"})
    return condensed


def format_transient_counts(transients: Iterable[Transient]) -> list[str]:
    """Return a phrase such as "3 flares" for each kind among `transients`."""
    counts = Counter(transient.kind for transient in transients)
    return [f"{counts[kind]:,} {nouns[counts[kind] > 1]}" for kind, nouns in _NOUNS.items() if counts[kind]]
