"""The captioned map panels of the Models and Grid views."""

from dataclasses import replace

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import QUANTITIES, QUOTED_QUANTITY_NAMES
from eclmap.results.statements import (
    NOT_MEASURED,
    describe_estimate,
    format_range,
)
from eclmap.store.selection import Row, Selection, clear_filters
from eclmap_tui.app.overview import Overview
from eclmap_tui.app.session import Session
from eclmap_tui.app.views.view import View
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.maps import build_map_image, list_displayed_models
from eclmap_tui.charts.primitives import MapImage

Captions = tuple[tuple[str, ...], ...]  # alternative captions, longest first


def create_map_panels(session: Session) -> list[Panel]:
    """Create the two panels that `show_maps` fills."""
    return [Panel(session, name, "map-panel") for name in ("smooth", "map")]


def show_maps(view: View) -> None:
    """Show the smooth map with its ranges, and A's map on the same scale, in the panels of `view`.

    A small screen shows only one: the smooth map, until the user selects an A.
    """
    session = view.session
    overview = session.overview
    a = session.selection.a
    models = list_displayed_models(overview.has_smooth, a)
    visible_models = (
        models if view.screen.has_class("large-screen") else models[-1:] if session.choice.a else models[:1]
    )
    view.get_panel("smooth").display = SMOOTH.name in visible_models
    view.get_panel("map").display = a != SMOOTH.name and a in visible_models
    for name, model in (("smooth", SMOOTH.name), ("map", a)):
        view.get_panel(name).show_content(
            _build_captioned_map,
            clear_filters(session.selection),
            model,
            session.choice.kelvin,
            models,
            _build_captions(overview, model),
        )


def _build_captions(overview: Overview, model: str | None) -> Captions:
    if overview.verdict and overview.verdict.failure:
        return (("no numbers to quote",),)
    rows = [row for row in overview.summary.get(model or "", ()) if row["quantity"] in QUOTED_QUANTITY_NAMES]
    if model != SMOOTH.name:
        # Other models' intervals are too narrow, and their medians are meaningless without a range.
        rows = [row for row in rows if row["range_low"] is not None and row["median"] is not None]
        medians = [(QUANTITIES[row["quantity"]], row["median"]) for row in rows]
        values = {
            quantity.label: quantity.append_unit(quantity.format_value(value)) for quantity, value in medians
        }
        return tuple(f"own {label} {text}" for label, text in values.items()), tuple(
            f"own {text}" for text in values.values()
        )
    lines = tuple(", ".join(filter(None, describe_estimate(row))) for row in rows)
    split_lines = tuple(part for row in rows for part in describe_estimate(row) if part)
    return lines, split_lines, tuple(map(_format_short_range, rows))


def _format_short_range(row: Row) -> str:
    quantity = QUANTITIES[row["quantity"]]
    range_text = format_range(row)
    return quantity.append_unit(range_text) if range_text else f"{quantity.label.split()[-1]} {NOT_MEASURED}"


def _build_captioned_map(
    results: CachedResults,
    selection: Selection,
    model: str | None,
    kelvin: bool,
    shared_scale_models: tuple[str | None, ...],
    captions: Captions,
) -> MapImage:
    return replace(
        build_map_image(results, selection, model, kelvin, shared_scale_models=shared_scale_models),
        captions=captions,
    )
