"""The verdict's sentence about what the pilot inferred."""

from collections.abc import Iterator

from eclmap.models.parameter import Role
from eclmap.models.registry import CLIPPED, get_parameter
from eclmap.results.quantities import format_count, format_number
from eclmap.results.transients import TRANSIENTS_GROUP, format_transient_counts, list_transients
from eclmap.store.selection import Row

_MIN_PROBABILITY = 0.75  # of a term that is mentioned
_MIN_SIGMAS = 2.0  # from 0, for a term that is always fitted
_MAX_CLAUSES = 3
_MAX_DESCRIBED_TRANSIENTS = 2  # in a visit. More are counted.


def describe_inferred(terms: list[Row], orbit: list[Row]) -> str:
    """Describe one channel's rows `terms` of `systematics` and `orbit`. Empty if the study stated all."""
    rows_by_visit: dict[int | None, list[Row]] = {}
    for row in terms:
        rows_by_visit.setdefault(row["visit"], []).append(row)
    has_several_visits = len(rows_by_visit.keys() - {None}) > 1
    clauses = []
    for visit, rows in rows_by_visit.items():
        if phrases := ", ".join(_describe_terms(rows)):
            prefix = f"in visit {visit}, " if has_several_visits and visit is not None else ""
            clauses.append(prefix + phrases)
    if (excess := len(clauses) - _MAX_CLAUSES) > 0:
        clauses[_MAX_CLAUSES:] = [f"more in {excess} others, in the table named systematics"]
    if any(row["source"] == "transit" for row in orbit):
        clauses.append("the orbit, from the transit")
    elif any(row["source"] == "typical" for row in orbit):
        clauses.append(f"{_describe_typical_values(orbit)}, within a catalogue's typical errors")
    return f"Inferred: {'; '.join(clauses)}." if clauses else ""


def _describe_typical_values(orbit: list[Row]) -> str:
    """Name the values of `orbit` for which the study gives no σ, or the whole orbit if it gives none."""
    # One eclipse leaves the period unfitted, which the table lists as stated.
    rows = [row for row in orbit if row["name"] != "period" or row["low"] != row["high"]]
    *first, last = names = [row["name"] for row in orbit if row["source"] == "typical"]
    if len(names) >= len(rows):
        return "the orbit"
    return f"the orbit's {', '.join(first)} and {last}" if first else f"the orbit's {last}"


def _describe_terms(rows: list[Row]) -> Iterator[str]:
    parameters = [get_parameter(row["term"]) for row in rows]
    time_rows = {parameter.time_of: row for parameter, row in zip(parameters, rows, strict=True)}
    transients = [
        transient for transient in list_transients(rows) if transient.probability >= _MIN_PROBABILITY
    ]
    is_counting = len(transients) > _MAX_DESCRIBED_TRANSIENTS
    counts = format_transient_counts(transients)
    for parameter, row in zip(parameters, rows, strict=True):
        is_inferred = not row["stated"] or parameter.role is Role.BOOKKEEPING
        if not (parameter.phrase and is_inferred and row["probability"] >= _MIN_PROBABILITY):
            continue
        if is_counting and parameter.group == TRANSIENTS_GROUP:
            yield from counts
            counts = []
        elif parameter == CLIPPED and any(transient.is_excluded for transient in transients):
            yield f"{format_count(round(row['median']), 'point')} of transients and any outliers, left out"
        elif parameter.is_optional or abs(row["median"]) > _MIN_SIGMAS * (row["high"] - row["low"]) / 2:
            time_row = time_rows.get(parameter.name)
            time = _format_median(time_row) if time_row else ""
            yield parameter.phrase.format(
                label=parameter.label, value=_format_median(row), median=row["median"], time=time
            )


def _format_median(row: Row) -> str:
    median = row["median"]
    if row["unit"] == "d":  # a time as in the data file
        return f"{median:.5f}"
    return f"{format_number(median, '.0f' if abs(median) >= 10 else '.1f')} {row['unit']}"
