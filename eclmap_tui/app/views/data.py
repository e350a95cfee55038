"""The raw data, and the inferred systematics, noise and orbit."""

from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from eclmap.geometry.contacts import Contacts
from eclmap.results.term_assignment import TermAction
from eclmap.store.selection import clear_filters
from eclmap.store.views import QueryResult
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.views.data_tables import build_budget_table, build_orbit_table, build_terms_table
from eclmap_tui.app.views.view import POINT_KEYS, ROW_KEYS, View, cycle_value
from eclmap_tui.app.widgets.containers import Horizontal, Vertical
from eclmap_tui.app.widgets.panel import Panel
from eclmap_tui.app.widgets.row_table import RowTablePanel
from eclmap_tui.charts.check_evidence import build_check_chart
from eclmap_tui.charts.noise import build_noise_chart
from eclmap_tui.charts.raw import build_raw_chart
from eclmap_tui.charts.timeline import Timeline, build_timeline

_PAGES = ("flux", "noise", "budget")  # on a small screen


class DataView(View):
    """Shows the raw flux and each visit's terms. A small screen has pages for the noise, orbit and budget."""

    NAME = "Data"
    KEY = "D"
    TABLE = "systematics"
    QUESTION = "What ramp, baseline, jumps, flares and noise were inferred?"
    HELP = """
    The flux is as it was read, over the star's level. The systematics are drawn alone, and with the smooth
    map as the whole model. ○ marks a clipped point, and × a masked one. Until there is a fit, or where the
    data are refused, a bar marks the eclipse that the orbit expects. Each flare, dip or run of stray points
    whose chance is at least 50% is marked at the top, and the one under the cursor is shaded.

    A term's chance is the probability that it is there, and its value holds if it is: the median
    and its 68% interval, or that interval alone where it is lopsided. The ranges already
    allow for every term that may be there, so state or forbid one only where you know better than the data.
    Either writes a key to the study and fits again. Terms that share a key, such as the slope and the
    curvature, are settled together: the others stay if their chance is at least 50%. Stating a transient
    ends the search for others. A detector's terms are stated or forbidden together. Stating a kind of
    correlated noise excludes the other kinds, and forbidding one leaves the noise white.

    The scatter of the binned residuals follows the dotted line if the noise is white. The budget gives half
    of each range, and what it would be if one kind of unknown were known.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("j,down", "move_row(1)", "The next term"),
        bind_key("k,up", "move_row(-1)", "The term before"),
        *ROW_KEYS,
        bind_key("+,s", "set_term('state')", "State this term in the study, and fit again", "+ state"),
        bind_key("-", "set_term('forbid')", "Forbid this term in the study, and fit again", "- forbid"),
        bind_key("=", "set_term('infer')", "Leave this term to be inferred, and fit again", "= infer"),
        bind_key(
            "v", "cycle_page", "Turn to the scatter against bin size, then the orbit and the budget", "v more"
        ),
        bind_key("V", "cycle_visit", "Show the next visit, or all"),
        bind_key("z", "zoom", "Zoom on the eclipse, ingress or egress", "z zoom"),
        *POINT_KEYS,
    ]
    _page = "flux"
    _term: tuple[int | None, str] | None = None

    def compose(self) -> ComposeResult:
        """Yield the child widgets."""
        lower = Horizontal(Panel(self.session, "noise"), RowTablePanel(self.session, "budget"), id="lower")
        sidebar = Vertical(
            RowTablePanel(self.session, "terms", "primary"),
            RowTablePanel(self.session, "orbit"),
            id="sidebar",
        )
        yield Horizontal(Vertical(Panel(self.session, "raw"), lower), sidebar, id="content")

    def update_panels(self) -> None:
        """Request each panel's content for the current selection."""
        session = self.session
        selection = clear_filters(session.selection)
        for page in (*_PAGES, "evidence"):
            self.set_class(
                page == ("evidence" if session.check else self._page) and not session.is_data_rejected, page
            )
        for container in self.query("#sidebar, #lower"):
            container.styles.display = "none" if session.is_data_rejected else None
        visit_selection = replace(session.selection, b=None, visit=self.get_selected_visit())
        options = replace(session.choice.plot_options, folded=False)
        if session.check:
            self.get_panel("raw").show_content(
                build_check_chart, visit_selection, options, session.check["name"]
            )
        else:
            self.get_panel("raw").show_content(build_raw_chart, visit_selection, options, self._term)
        self.get_panel("noise").show_content(build_noise_chart, selection)
        self.get_table_panel("terms").show_with_cursor(
            self._get_cursor_term(), build_terms_table, selection, self.get_selected_visit()
        )
        self.get_table_panel("orbit").show_content(build_orbit_table, selection)
        self.get_table_panel("budget").show_content(build_budget_table, selection)

    def select_row(self, key: Any) -> None:
        """Move the cursor to `key`, a (visit, term) pair."""
        self._term = key
        self.update_panels()

    def build_timeline(self, curve: QueryResult, contacts: Contacts) -> Timeline:
        """Return the unfolded time axis of `curve`, restricted to the selected visit."""
        return build_timeline(
            curve,
            contacts,
            replace(self.session.choice.plot_options, folded=False),
            visit=self.get_selected_visit(),
        )

    def action_cycle_page(self) -> None:
        """Close a check's evidence, or else show the next page on a small screen."""
        self._page = _PAGES[0] if self.session.check else cycle_value(_PAGES, self._page)
        self.session.check = {}
        self.session.on_change()

    async def action_set_term(self, action: TermAction) -> None:
        """Apply `action` (state, forbid or infer) to the term under the cursor."""
        terms = self.get_table_panel("terms")
        await terms.wait_until_current()
        if (self._page == "budget" or self.session.check) and not self.screen.has_class("large-screen"):
            self.session.notices.show_message("The terms are on the next page: v turns to it.")
        elif (term := terms.cursor) in terms.row_keys and not self.session.is_data_rejected:
            visit, name = term
            self.study_editor.set_term(visit, name, action)
        else:
            self.session.notices.show_message("The terms come with the fit. j and k then move among them.")

    def _get_cursor_term(self) -> tuple[int | None, str]:
        """Return the selected (visit, term) if its visit is shown. The default is the slope."""
        selected_visit = self.get_selected_visit()
        if self._term and (selected_visit is None or self._term[0] in (selected_visit, None)):
            return self._term
        first_visit = next((row["visit"] for row in self.session.overview.visits), None)
        return (first_visit if selected_visit is None else selected_visit), "slope"
