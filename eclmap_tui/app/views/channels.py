"""The spectra of depth, hemisphere offset and temperature, the dayside zones, and every channel's map."""

from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.results.quantities import DAYSIDE_TEMPERATURE, DEPTH, HEMISPHERE_OFFSET, Quantity, format_number
from eclmap.results.statements import NOT_DETECTED, NOT_MEASURED
from eclmap.store.selection import Query, Row, Selection, build_query, clear_filters
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.view import ROW_KEYS, View, cycle_value
from eclmap_tui.app.widgets.containers import Horizontal, Vertical
from eclmap_tui.app.widgets.dayside import MapGridPanel, TextPanel, ZonePanel
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Cell, Column, RowTable, RowTablePanel
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.dayside import build_map_grid, build_zone_chart, build_zone_map, describe_zones
from eclmap_tui.charts.spectrum import (
    NOT_FITTED,
    SPECTRUM_TITLES,
    build_spectrum_chart,
    find_unfitted_channels,
    get_model_a_medians,
    get_spectrum_table,
)

_PAGES = ("spectra", "zones", "maps")


class ChannelsView(View):
    """Lists and plots the spectra of the smooth map and of A."""

    NAME = "Channels"
    KEY = "0"
    TABLE = "spectrum"
    SHOWS_ALL_CHANNELS = True
    QUESTION = "How does the planet change with wavelength?"
    HELP = """
    The dots are the smooth map's medians in each channel, and the bars its ranges: quote these. × is A's own
    median. ▼ and < mark a 99.7% upper limit, where the flux is not detected. A quantity that a channel does
    not measure is not drawn, and neither is a channel that no model describes. The list ends with each
    channel's recommended model. The cursor chooses the channel for every other view.

    The second page divides the dayside into zones of like spectra, 0 the brightest. A cell is solid where it
    stays in its zone in at least two thirds of the draws. A zone's brightness is the depth of a planet as
    bright all over, and its bar is the 16–84% interval. Any map can be divided, so read the sentence above it
    first. The third page has each channel's smooth dayside, from zero to its own peak.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down,l,right", "move_row(1)", "The next channel"),
        bind_key("k,up,h,left", "move_row(-1)", "The channel before"),
        bind_key("v", "cycle_page", "The zones and their spectra, then every channel's map", "v zones, maps"),
        bind_key("t", "toggle_kelvin", "Show the zones' brightness or temperature", "t kelvin"),
        *ROW_KEYS,
    ]
    _page = _PAGES[0]

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        session = self.session
        with Vertical(id="spectra"):
            yield RowTablePanel(session, "list", "primary")
            yield Horizontal(*(Panel(session, quantity.name) for quantity in SPECTRUM_TITLES))
        with Vertical(id="zones"):
            yield TextPanel(session, "zone-summary")
            yield Horizontal(ZonePanel(session, "cells"), Panel(session, "zone-spectra"))
        yield MapGridPanel(session, "maps")

    def get_table_selection(self) -> Selection:
        """Return the selection over all channels."""
        return replace(self.session.selection, channel=None)

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        self.get_table_panel("list").show_with_cursor(
            self.session.channel, _build_spectrum_table, replace(self.get_table_selection(), b=None)
        )
        for quantity in SPECTRUM_TITLES:
            self.get_panel(quantity.name).show_content(
                build_spectrum_chart, replace(self.session.selection, b=None), quantity
            )
        all_channels = clear_filters(self.get_table_selection())
        self.get_panel("zone-summary").show_content(describe_zones, all_channels)
        self.get_panel("cells").show_content(build_zone_map, all_channels)
        self.get_panel("zone-spectra").show_content(
            build_zone_chart, all_channels, self.session.choice.kelvin
        )
        self.get_panel("maps").show_content(build_map_grid, clear_filters(self.session.selection))

    def get_export_query(self) -> tuple[str, Query]:
        """Return the query for `zone_spectra` on the zones page, and otherwise for `spectrum`."""
        name = "zone_spectra" if self._page == "zones" else self.TABLE
        return name, build_query(self.get_table_selection(), name)

    def action_cycle_page(self) -> None:
        """Show the next page: the spectra, the zones or the maps."""
        self._page = cycle_value(_PAGES, self._page)
        for page in _PAGES:
            self.query_one(f"#{page}").display = page == self._page

    def select_row(self, key: Any) -> None:
        """Select the channel `key` in all views."""
        self.watcher.select_channel(key)
        self.update_panels()


def _build_spectrum_table(results: CachedResults, selection: Selection) -> RowTable:
    spectrum_rows = get_spectrum_table(results, selection).to_rows()
    unfitted_mask = find_unfitted_channels(results, selection)
    depths, offsets = (
        get_model_a_medians(results, selection, quantity) for quantity in (DEPTH, HEMISPHERE_OFFSET)
    )
    rows: dict[int, list[Cell]] = {
        row["channel"]: [
            str(row["channel"]),
            format_number(row["wavelength"], "#.4g"),
            DEPTH.format_value(row["depth"]) if row["depth_upper_limit"] is None else NOT_DETECTED,
            NOT_FITTED if is_unfitted else _format_interval(row, DEPTH) or NOT_MEASURED,
            (DEPTH.format_value(depth), "a"),
            "" if is_unfitted else _format_offset(row),
            (HEMISPHERE_OFFSET.format_value(offset), "a"),
            DAYSIDE_TEMPERATURE.format_value(row["dayside_temperature"]),
            _format_interval(row, DAYSIDE_TEMPERATURE),
            row["recommended"] or "",
        ]
        for row, depth, offset, is_unfitted in zip(spectrum_rows, depths, offsets, unfitted_mask, strict=True)
    }
    model = spectrum_rows[0]["model"]

    columns = [
        Column("#"),
        Column("µm"),
        Column("depth"),
        Column("range"),
        Column("A", drop_priority=1),
        Column("hemisphere offset; range"),
        Column("A", drop_priority=1),
        Column("dayside", drop_priority=2),
        Column("range", drop_priority=4),
        Column("recommended", True, drop_priority=3),
    ]
    title = [f"{model} in every channel", f"A {selection.a}"]
    return RowTable(title, columns, rows, "ppm, degrees east and kelvin")


def _format_interval(row: Row, quantity: Quantity, infix: str = "") -> str:
    limit = quantity.format_limit(row.get(f"{quantity.name}_upper_limit"))
    return limit or quantity.format_interval(
        row[f"{quantity.name}{infix}_low"], row[f"{quantity.name}{infix}_high"]
    )


def _format_offset(row: Row) -> str:
    """Format the offset and its range in one cell, so that a narrow screen cannot drop the range."""
    offset = HEMISPHERE_OFFSET.format_value(row["hemisphere_offset"])
    return f"{offset}; {_format_interval(row, HEMISPHERE_OFFSET, '_range')}" if offset else NOT_MEASURED
