"""The manuscript's input data, read from one snapshot of the store."""

from dataclasses import dataclass, replace
from typing import Any

from eclmap.errors import InputError
from eclmap.maps.temperature import TemperatureScale
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.parameter import Parameter, Role
from eclmap.models.registry import get_parameter
from eclmap.results.quantities import DEPTH, QUANTITIES
from eclmap.results.statements import has_upper_limit
from eclmap.results.verdict import drop_inapplicable_checks
from eclmap.store.restore import RunRecord, load_run_record, load_temperature_scales
from eclmap.store.selection import Row, Selection, build_query, clear_filters
from eclmap.store.store import Store
from eclmap_tui.manuscript.latex import escape_latex

_CHANNEL_TABLES = ("data", "scores", "summary", "systematics", "orbit")
_STUDY_TABLES = ("channels", "checks", "spectrum", "zone_tests", "zone_spectra")


@dataclass(frozen=True)
class ManuscriptData:
    """The rows of `_CHANNEL_TABLES` for the selected channel, then of `_STUDY_TABLES` for all channels."""

    selection: Selection
    record: RunRecord
    temperature_scale: TemperatureScale | None  # of the selected channel
    points: list[Row]  # the `data` table
    scores: list[Row]
    summary: list[Row]
    systematics: list[Row]
    orbit: list[Row]
    channels: list[Row]
    checks: list[Row]
    spectrum: list[Row]
    zone_tests: list[Row]
    zone_spectra: list[Row]

    @property
    def channel(self) -> Row:
        """The selected channel's row of `channels`."""
        return next(row for row in self.channels if row["channel"] == self.selection.channel)

    @property
    def fit_settings(self) -> dict[str, Any]:
        """The study's [fit] settings."""
        return self.record.settings["fit"]

    @property
    def channel_checks(self) -> dict[str, Row]:
        """The selected channel's applicable checks, by name."""
        rows = [row for row in self.checks if row["channel"] == self.selection.channel]
        return {row["name"]: row for row in drop_inapplicable_checks(rows, self.is_undetected)}

    @property
    def is_described(self) -> bool:
        """False if the `goodness` check fails, in which case no values are quoted."""
        return "goodness" not in self.list_checks("fail")

    @property
    def is_undetected(self) -> bool:
        """Whether the depth has only an upper limit."""
        return has_upper_limit(self.summary, DEPTH)

    @property
    def has_upper_limits(self) -> bool:
        """Whether any of the smooth map's quantities has only an upper limit."""
        return any(has_upper_limit(self.summary, quantity) for quantity in QUANTITIES.values())

    @property
    def visit_settings(self) -> list[dict[str, Any]]:
        """The settings of each [[visit]]. A run of an earlier method lacks the newer keys."""
        return self.record.settings["visits"]

    @property
    def grid_scores(self) -> list[Row]:
        """The rows of `scores` for the eigenmap models that have a score."""
        return [row for row in self.scores if row["in_grid"] and row["elpd"] is not None]

    def get_quantities(self, model: str) -> dict[str, Row]:
        """Return the rows of `summary` for `model`, by quantity."""
        return {row["quantity"]: row for row in self.summary if row["model"] == model}

    def list_checks(self, verdict: str) -> list[str]:
        """List the names of the selected channel's checks that have this `verdict`."""
        return [name for name, row in self.channel_checks.items() if row["verdict"] == verdict]

    def select_terms(self, name: str) -> list[Row]:
        """Select the rows of `systematics` whose term is `name`."""
        return [row for row in self.systematics if row["term"] == name]

    def select_amplitudes(self, role: Role) -> list[Row]:
        """Select the rows of `systematics` that have `role` and are not another term's time."""
        pairs = ((row, get_parameter(row["term"])) for row in self.systematics)
        return [row for row, parameter in pairs if parameter.role is role and not parameter.time_of]


def format_label(parameter: Parameter) -> str:
    """Return the name of `parameter` in words, as LaTeX."""
    return parameter.latex_label or escape_latex(parameter.label)


def load_manuscript_data(store: Store, selection: Selection) -> ManuscriptData:
    """Load the data for the channel of `selection`. Raise InputError if that channel has no smooth map."""
    selection = clear_filters(selection)
    tables = store.run_queries(
        *(build_query(selection, name) for name in _CHANNEL_TABLES),
        *(build_query(replace(selection, channel=None), name) for name in _STUDY_TABLES),
    )
    scale = load_temperature_scales(store, selection).get(selection.channel or 0)
    record = load_run_record(store, selection)
    data = ManuscriptData(selection, record, scale, *(table.to_rows() for table in tables))
    if data.channel["pilot"] != SMOOTH.name:
        raise InputError(
            f"A paper quotes the smooth map's ranges, and channel {selection.channel} of these results has "
            "none. Run eclmap fit."
        )
    return data
