"""Validation of a user's filters and table name, and their conversion to a selection and a query."""

from collections.abc import Iterable
from dataclasses import replace

from eclmap.errors import InputError, format_suggestion, require_integer
from eclmap.geometry.contacts import REGIONS
from eclmap.models.maps import parse_model
from eclmap.store.selection import PAIR_TABLES, TABLES, Query, Selection, build_query
from eclmap.store.store import Store

_PER_MODEL_TABLES = ("scores", "versus", "steps", "regions", "visit_regions", "points", "summary", "spread")


def narrow_selection(
    store: Store,
    selection: Selection,
    *,
    models: list[str] | None = None,
    channel: int | None = None,
    region: str | None = None,
    visit: int | None = None,
    window: tuple[float, float] | None = None,
) -> Selection:
    """Return `selection` with these filters. Exactly two `models` become A and B.

    Raise InputError if a filter is invalid or matches no point, or a model is not fitted.
    """
    if region is not None and region not in REGIONS:
        raise InputError(f"There is no region {region!r}. {format_suggestion(region, REGIONS)}")
    names = [parse_model(name, selection.map_names).name for name in models or ()]
    a, b = names if len(names) == 2 else (None, None)
    channel = require_integer("channel", channel)
    visit = require_integer("visit", visit)
    region = region and str(region)
    window = _parse_window(window)
    selection = replace(selection, channel=channel, a=a, b=b, region=region, visit=visit, window=window)
    extents, fits = store.run_queries(
        build_query(selection, "_extent"), build_query(selection, "_fits", "model")
    )
    (extent,) = extents.to_rows()
    if not extent["channels"]:
        raise InputError(
            f"{store.path} holds no results for this study's present data and settings. "
            "Run eclmap fit first, or give the store itself to see its latest results."
        )
    if channel is not None and not 0 <= channel < extent["channels"]:
        raise InputError(f"There is no channel {channel}. Channels run from 0 to {extent['channels'] - 1}.")
    if not extent["points"]:
        raise InputError(
            f"No point lies in that region, visit or window ({region=}, {visit=}, {window=}). Times run from "
            f"{extent['earliest']} to {extent['latest']}, and visits from 0 to {extent['last_visit']}."
        )
    if missing := [name for name in names if name not in fits["model"].tolist()]:
        raise InputError(f"Not fitted yet. Run eclmap fit with --models {','.join(missing)}.")
    return selection


def build_table_query(selection: Selection, table_name: str, models: list[str] | None = None) -> Query:
    """Build the query for `table_name`, filtered to `models` if the table has rows per model."""
    if table_name not in TABLES:
        raise InputError(f"There is no table {table_name!r}. {format_suggestion(table_name, TABLES)}")
    if table_name in PAIR_TABLES and not (selection.a and selection.b):
        raise InputError(f"The table {table_name} compares two models. Name them, as in --models L5N5,L2N5.")
    if models and table_name in _PER_MODEL_TABLES:
        names = tuple(parse_model(model, selection.map_names).name for model in models)
        return build_query(selection, table_name, model=names)
    return build_query(selection, table_name)


def _parse_window(window: Iterable[float] | None) -> tuple[float, float] | None:
    if window is None:
        return None
    try:
        start, end = map(float, window)
    except TypeError, ValueError:
        raise InputError(f"window must be two times, the earlier first, not {window!r}.") from None
    return start, end
