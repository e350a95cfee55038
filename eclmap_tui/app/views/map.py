"""The maps of `smooth`, A and B, their uncertainties, and the derived quantities."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.models.maps.smooth import SMOOTH
from eclmap.store.selection import clear_filters
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.map_tables import (
    build_agreement_table,
    build_robustness_table,
    build_spread_table,
    build_summary_table,
)
from eclmap_tui.app.views.view import View, cycle_value
from eclmap_tui.app.widgets.containers import Container, Horizontal, Vertical
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import RowTablePanel
from eclmap_tui.charts.maps import build_map_image, build_profile_chart, list_displayed_models

_MAP_PANELS = ("smooth", "a", "b")
_PAGES = ("fits", "uncertainties", "spread")
# These replace the summary table while their check's evidence is displayed.
_CHECK_TABLES = {"agreement": build_agreement_table, "robustness": build_robustness_table}


class MapView(View):
    """Draws the smooth map, A's and B's above their depths, offsets and temperatures."""

    NAME = "Map"
    KEY = "6"
    TABLE = "summary"
    NEEDS_DISTINCT_B = True
    QUESTION = "What does the planet look like, and how sure is that?"
    HELP = """
    The first map is the smooth one: the mean of all the maps that the data allow. The best fits of A and B
    are beside it. They share one colour scale, as do their uncertainties: half the width of the 16–84%
    interval. Only the smooth map's includes what the data cannot see.

    Brightness is π × intensity, the depth that a planet this bright all over would have. Longitudes that were
    never seen are left out, and a negative brightness has no temperature. Temperatures are of the light that
    is not reflected. North and south cannot be told apart. The profile is the mean along each meridian,
    weighted by cos(latitude).

    The hemisphere offset is the longitude from over which the planet looks brightest, and is the steadiest.
    The offset is the peak of the profile, and the hotspot the brightest point within 60° of the substellar
    one.

    Quote the smooth map's median and its range, which is its 16–84% interval. Where the 95% interval is much
    more than twice as wide, as a latitude's often is, quote that too. A flux under 3σ has only an upper
    limit. A peak that its draws cannot place is not measured, and no model's value for it is shown. The
    intervals of A and B, and those of the leading models in the spread, each hold only if that model does.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "screen.move_rank(1)", "The next model"),
        bind_key("k,up", "screen.move_rank(-1)", "The model before"),
        bind_key(
            "l,right,v",
            "cycle_page(1)",
            "On a small screen: the uncertainty, then the spread",
            "v uncertainty, spread",
        ),
        bind_key("h,left", "cycle_page(-1)", "On a small screen: the page before"),
        bind_key("t", "toggle_kelvin", "Show brightness or temperature", "t kelvin"),
    ]
    _page = _PAGES[0]

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        session = self.session
        with Container(id="upper"):
            with Vertical(id="maps"):
                for page, suffix in (("fits", ""), ("uncertainties", "-uncertainty")):
                    yield Horizontal(*(Panel(session, name + suffix) for name in _MAP_PANELS), id=page)
            yield Panel(session, "profile")
        yield Horizontal(RowTablePanel(session, "summary"), RowTablePanel(session, "spread"), id="lower")

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = self.session.selection
        kelvin = self.session.choice.kelvin
        quantities = {row["quantity"] for rows in self.session.overview.summary.values() for row in rows}
        self.query_one("#lower").set_class("dayside_temperature" in quantities, "has-dayside")
        self.query_one("#lower").set_class("nightside_temperature" in quantities, "has-nightside")
        self.get_table_panel("summary").show_content(
            _CHECK_TABLES.get(self.session.check.get("name", ""), build_summary_table), selection
        )
        self.get_table_panel("spread").show_content(build_spread_table, clear_filters(selection))
        has_smooth = self.session.overview.has_smooth
        # If B is a phase curve without a map, its panel is hidden.
        b = (
            selection.b
            if self.session.overview.scores.get(selection.b or "", {}).get("has_map", True)
            else selection.a
        )
        models = [SMOOTH.name if has_smooth else None, selection.a, b]
        shared_scale_models = list_displayed_models(has_smooth, selection.a, b)
        for index, (name, model) in enumerate(zip(_MAP_PANELS, models, strict=True)):
            for suffix, show_uncertainty in (("", False), ("-uncertainty", True)):
                panel = self.get_panel(name + suffix)
                panel.display = model not in models[:index] if model else name == "a"
                panel.show_content(
                    build_map_image,
                    clear_filters(selection),
                    model,
                    kelvin,
                    show_uncertainty,
                    shared_scale_models,
                )
        self.get_panel("profile").show_content(build_profile_chart, selection, kelvin)

    def action_cycle_page(self, step: int) -> None:
        """Move `step` pages among the fits, their uncertainties and the spread, on a small screen."""
        self._show_page(cycle_value(_PAGES, self._page, step))

    def show_evidence(self, evidence: dict[str, Any]) -> None:
        """Show the first page, which has the check's table."""
        self._show_page(_PAGES[0])

    def _show_page(self, page: str) -> None:
        self.remove_class(self._page)
        self._page = page
        self.add_class(page)
