"""The state that all views share: the loaded results and the user's selection."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import EigenmapModel, get_eigenmap_part
from eclmap.parallel.progress import Progress
from eclmap.results.comparison_model import choose_comparison_model
from eclmap.results.source import Source
from eclmap.store.selection import Row, Selection
from eclmap_tui.app.fit_processes import FitProcesses
from eclmap_tui.app.notices import Notices
from eclmap_tui.app.overview import Overview
from eclmap_tui.app.work_queue import WorkQueues
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.timeline import PlotOptions

_TYPING_TIMEOUT_SECONDS = 1.0


@dataclass(frozen=True)
class UserChoice:
    """The models, points and display options that the user selected, in all views."""

    a: str | None = None  # None selects the recommended model
    b: str | None = None  # None selects the best model
    region: str | None = None
    visit: int | None = None
    plot_options: PlotOptions = field(default_factory=PlotOptions)
    kelvin: bool = False


class Session:
    """The state from which every widget renders. A `StoreWatcher` keeps its results current."""

    def __init__(
        self, source: Source, queues: WorkQueues, notices: Notices, fitter: FitProcesses | None
    ) -> None:
        """Start with an empty overview. `fitter` is None if `source` is a store without its study."""
        self.source = source
        self.queues = queues
        self.notices = notices
        self.fitter = fitter
        self.results = CachedResults(source.store)
        self.overview = Overview(replace(source.selection, channel=0))
        self.revision: Hashable = None  # the store's revision when `overview` was read
        self.progress: Progress | None = None
        self.channel = 0  # the requested channel; `overview` holds the displayed one
        self.choice = UserChoice()
        self.needs_distinct_b = False  # whether the active view needs B to differ from A
        self.shows_all_channels = False  # whether the active view shows every channel
        self.last_key_time = -math.inf  # from `time.monotonic`
        self.on_change: Callable[[], object] = lambda: None
        self._check: tuple[Row, str | None, str | None] = ({}, None, None)  # the check, A and B

    @property
    def is_data_rejected(self) -> bool:
        """Whether the fit rejected the study's data, so that at most the raw data can be shown."""
        return "data" in self.notices.errors

    @property
    def is_typing(self) -> bool:
        """Whether a key was pressed within the last `_TYPING_TIMEOUT_SECONDS`."""
        return time.monotonic() < self.last_key_time + _TYPING_TIMEOUT_SECONDS

    @property
    def check(self) -> Row:
        """The check whose evidence is displayed. Empty once the channel, its results, A or B change."""
        row = self._check[0]
        current_row = self.overview.checks.get(row.get("name", ""))
        return row if self._check == (current_row, self.choice.a, self.choice.b) else {}

    @check.setter
    def check(self, row: Row) -> None:
        self._check = (row, self.choice.a, self.choice.b)

    @property
    def selection(self) -> Selection:
        """Models A and B, over every point of the displayed channel."""
        return self.resolve_selection(self.overview)

    @property
    def eigenmap_model_a(self) -> EigenmapModel:
        """Model A if it consists of eigenmaps, and otherwise the uniform map."""
        return get_eigenmap_part(parse_model(self.selection.a or "uniform", self.selection.map_names))

    def resolve_selection(self, overview: Overview) -> Selection:
        """Return the selection of `overview` with A and B set from `choice`, or else to their defaults."""
        a = self.choice.a or overview.get_flagged_model("recommended")
        if self.needs_distinct_b and self.choice.b in (None, a):
            return replace(overview.selection, a=a, b=choose_comparison_model(overview.scores.values(), a))
        return replace(overview.selection, a=a, b=self.choice.b or overview.get_flagged_model("best"))

    def update_choice(self, **changes: Any) -> None:
        """Replace the `UserChoice` fields in `changes`, and redraw."""
        self.choice = replace(self.choice, **changes)
        self.on_change()

    def update_plot_options(self, **changes: Any) -> None:
        """Replace the `PlotOptions` fields in `changes`, and redraw."""
        self.update_choice(plot_options=replace(self.choice.plot_options, **changes))

    def can_overview_change(self, progress: Progress) -> bool:
        """Return whether the fit with this `progress` can change what is displayed.

        It cannot while it fits other channels, if the displayed channel has all its default models.
        """
        if self.fitter and self.fitter.has_extra_fits:
            return True
        fitted_models = {name for name, row in self.overview.scores.items() if row["status"] != "failed"}
        is_complete = self.overview.default_model_names <= fitted_models
        return self.shows_all_channels or progress.stage != "fitting" or not is_complete
