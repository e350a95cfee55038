"""The eigencurves and eigenmaps of A's lmax."""

from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.models.maps.eigenmaps import count_eigencurves, get_grid_model
from eclmap.store.selection import Selection, clear_filters
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.view import ROW_KEYS, View
from eclmap_tui.app.widgets.containers import Container, Horizontal
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import Cell, Column, RowTable, RowTablePanel
from eclmap_tui.charts.basis import (
    build_eigencurve_chart,
    build_eigenmap_image,
    format_percent,
    get_variance_fractions,
)
from eclmap_tui.charts.cached_results import CachedResults

_GALLERY_SIZE = 8


class BasisView(View):
    """Lists the components of one lmax, and draws each one's curve and map."""

    NAME = "Basis"
    KEY = "7"
    TABLE = "scores"
    QUESTION = "What are the eigencurves and eigenmaps?"
    HELP = """
    An eigenmap is a pattern on the planet, and its eigencurve is the light curve that it would give. They
    are ranked by their share of the variance over these times, which depends on the geometry and not on the
    fluxes. LxNy is a uniform map plus the first y of lmax x. ✓ marks those that A has. smooth
    is not made of eigenmaps, so with it as A the grid's highest lmax is shown.

    Orange is brighter and blue darker; the sign is a convention. A curve that is flat outside ingress and
    egress can be measured only from the eclipse's shape.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next component"),
        bind_key("k,up", "move_row(-1)", "The component before"),
        *ROW_KEYS,
        bind_key("l,right", "move_lmax(1)", "A higher lmax", "h,l lmax"),
        bind_key("h,left", "move_lmax(-1)", "A lower lmax"),
        bind_key("z", "zoom", "Zoom on the eclipse, ingress or egress", "z zoom"),
        bind_key("O", "omit_component", "Fit A without the component under the cursor", "O omit"),
    ]
    _component = 1

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        session = self.session
        pairs = [
            Container(
                Panel(session, f"curve{index}"),
                Panel(session, f"map{index}"),
                classes="pair" + (" large-screen-only" if index else ""),
            )
            for index in range(_GALLERY_SIZE)
        ]
        yield Horizontal(RowTablePanel(session, "components", "primary"), Container(*pairs, id="gallery"))

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        selection = clear_filters(self.session.selection)
        model = self.session.eigenmap_model_a
        lmax = model.lmax or selection.lmax
        self._component = min(self._component, count_eigencurves(lmax))
        self.get_table_panel("components").show_with_cursor(
            self._component, _build_components_table, selection, lmax, model.components
        )
        first = self._component - (
            (self._component - 1) % _GALLERY_SIZE if self.screen.has_class("large-screen") else 0
        )
        for index in range(_GALLERY_SIZE):
            self.get_panel(f"curve{index}").show_content(
                build_eigencurve_chart, selection, lmax, first + index, self.session.choice.plot_options
            )
            self.get_panel(f"map{index}").show_content(build_eigenmap_image, selection, lmax, first + index)

    def select_row(self, key: Any) -> None:
        """Show the component numbered `key`."""
        self._component = key
        self.update_panels()

    def action_move_lmax(self, step: int) -> None:
        """Move A by `step` in lmax."""
        model = self.session.eigenmap_model_a
        max_lmax = self.session.selection.lmax
        lmax = max(1, min((model.lmax or max_lmax) + step, max_lmax))
        self.session.update_choice(a=get_grid_model(lmax, model.n).name)

    def action_omit_component(self) -> None:
        """Fit A without the component under the cursor."""
        if self._component in self.session.eigenmap_model_a.components:
            self.model_actions.omit_component(self.session.eigenmap_model_a.name, self._component)
        else:
            self.session.notices.show_message(f"A has no E{self._component}.")


def _build_components_table(
    results: CachedResults, selection: Selection, lmax: int, model_components: tuple[int, ...]
) -> RowTable:
    fractions = get_variance_fractions(results, selection, lmax)
    rows: dict[int, list[Cell]] = {
        number: [
            f"E{number}",
            format_percent(fractions[number - 1]),
            ("✓" if number in model_components else "", "a"),
        ]
        for number in range(1, len(fractions) + 1)
    }
    return RowTable([f"lmax {lmax}"], [Column("", True), Column("variance"), Column("in A")], rows)
