"""Selections, queries and the names of the user tables. This module imports no heavy library."""

from dataclasses import dataclass, replace
from typing import Any

TABLES = {
    "data": "a row of the input, as it was read",
    "curve": "a point as it is fitted: the star at 1, the error scaled",
    "scores": "a model, best first",
    "versus": "a model against B",
    "steps": "N against N − 1",
    "regions": "a model in a region",
    "visit_regions": "a model in a region of one visit",
    "points": "a model at a point",
    "pair": "A − B in a region, and in all",
    "drivers": "A − B at a point, largest first",
    "summary": "a coefficient or a map quantity",
    "visit_summary": "a visit's own depth, offset or eclipse time",
    "spread": "a leading model's own interval",
    "systematics": "a term of a visit, the noise included",
    "orbit": "a value of the orbit, after the fit",
    "budget": "a range, were one kind of unknown known",
    "checks": "a check",
    "spectrum": "a channel, under the smooth map",
    "zones": "a dayside cell, and its zone of like spectra",
    "zone_spectra": "a zone in a channel",
    "zone_tests": "whether the data tell the zones apart",
    "channels": "a channel's band and pilot",
    "visits": "a visit's level, error scale and ramp",
    "failures": "a fit that failed, with its traceback",
    "runs": "a set of data and settings in the store",
}
PAIR_TABLES = ("pair", "drivers")
# A smaller |Δelpd| is weak: Monte Carlo noise alone can then give a large Δ/SE.
WEAK_ELPD = 4

type Row = dict[str, Any]  # of a table, by column name


@dataclass(frozen=True)
class Selection:
    """The run, channel, pair of models (`a`, `b`) and points to which the tables are restricted."""

    run: str = ""  # empty for a query that spans all runs
    study: str = ""  # the study's name, which is the key of its marks
    lmax: int = 0  # with n, the grid's extent
    n: int = 0
    channel: int | None = None  # None for all
    a: str | None = None
    b: str | None = None
    region: str | None = None
    visit: int | None = None
    window: tuple[float, float] | None = None  # in the files' times, ends included
    map_names: tuple[str, ...] = ()  # of the run's user maps, for `parse_model`
    zones: int | None = None  # the requested zone count; None for the last computed count
    study_file: str = ""  # distinguishes studies of one name; empty if the store is opened directly
    is_outdated: bool = False  # the run is of an earlier METHOD_VERSION


@dataclass(frozen=True)
class Query:
    """SQL with a `?` for each of `parameters`. Outside `store/`, only a user's query is given as SQL text."""

    selection: Selection
    sql: str
    parameters: tuple[object, ...] = ()


def build_query(
    selection: Selection,
    table: str,
    *columns: str,
    order: tuple[str, ...] = (),
    limit: int | None = None,
    **equal: object,
) -> Query:
    """Return a query for `columns` (by default all) of `table`, a table or view in the .sql files.

    Each keyword in `equal` keeps the rows whose column has that value, or one of a tuple of values. `order`
    names the sort columns, with the prefix "-" for descending order. NULLs sort last.
    """
    filters = {name: value if isinstance(value, tuple) else (value,) for name, value in equal.items()}
    sql = f"SELECT {', '.join(map(_quote_identifier, columns)) or '*'} FROM {_quote_identifier(table)}"
    if conditions := [
        f"{_quote_identifier(name)} IN ({', '.join('?' * len(values))})" for name, values in filters.items()
    ]:
        sql += f" WHERE {' AND '.join(conditions)}"
    if sort_keys := [
        f"{_quote_identifier(name[1:])} DESC" if name[0] == "-" else _quote_identifier(name) for name in order
    ]:
        sql += f" ORDER BY {', '.join(sort_keys)}"
    if limit is not None:
        sql += f" LIMIT {limit:d}"
    return Query(selection, sql, tuple(value for values in filters.values() for value in values))


def clear_filters(selection: Selection) -> Selection:
    """Return `selection` without its pair of models and its region, visit and window filters."""
    return replace(selection, a=None, b=None, region=None, visit=None, window=None)


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
