"""The in-memory tables of one channel, reloaded whenever the store changes."""

from dataclasses import dataclass, field

from eclmap.geometry.contacts import Contacts, compute_contacts
from eclmap.models.maps import list_default_models
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.verdict import Verdict, build_verdict, describe_error_scales
from eclmap.store.restore import RunRecord
from eclmap.store.selection import Row, Selection
from eclmap.store.views import QueryResult
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import NoDataError


@dataclass(frozen=True)
class Overview:
    """One channel's small tables, held in memory so that the UI thread never waits for the store."""

    selection: Selection  # the run and the channel
    channels: list[Row] = field(default_factory=list)
    visits: list[Row] = field(default_factory=list)
    calibration: list[str] = field(default_factory=list)  # descriptions of the error scales
    scores: dict[str, Row] = field(default_factory=dict)  # best first
    checks: dict[str, Row] = field(default_factory=dict)
    summary: dict[str, list[Row]] = field(default_factory=dict)  # by model
    curve: QueryResult | None = None
    record: RunRecord | None = None
    verdict: Verdict | None = None
    contacts: Contacts | None = None  # the eclipse's four contacts, once the orbit is known

    @property
    def has_smooth(self) -> bool:
        """Whether the pilot fit, which fits the smooth map, has finished or failed."""
        return SMOOTH.name in self.scores

    @property
    def default_model_names(self) -> set[str]:
        """The names of the models that `eclmap fit` fits by default."""
        selection = self.selection
        return {model.name for model in list_default_models(selection.lmax, selection.n, selection.map_names)}

    def get_flagged_model(self, flag: str) -> str | None:
        """Return the model whose column `flag`, such as `best`, is true; else `smooth` or None."""
        fallback = SMOOTH.name if self.has_smooth else None
        return next((name for name, row in self.scores.items() if row[flag]), fallback)


def read_overview(results: CachedResults, selection: Selection) -> Overview:
    """Read the channel of `selection` from `results`. Fields that the store lacks are left empty."""
    try:
        curve = results.get_curve(selection)
    except NoDataError:
        curve = None
    if results.store.get_revision() is None:
        return Overview(selection)
    channels, visits, scores, checks, quantities, terms, orbit, _ = results.get_small_tables(
        selection
    ).values()
    summary: dict[str, list[Row]] = {}
    for row in quantities:
        summary.setdefault(row["model"], []).append(row)
    record = results.get_run_record(selection) if channels else None
    channel_row = next((row for row in channels if row["channel"] == selection.channel), None)
    return Overview(
        selection=selection,
        channels=channels,
        visits=visits,
        calibration=describe_error_scales(visits),
        scores={row["model"]: row for row in scores},
        checks={row["name"]: row for row in checks},
        summary=summary,
        curve=curve,
        record=record,
        contacts=compute_contacts(results.get_orbit(selection)) if record else None,
        verdict=build_verdict(selection, channel_row, scores, quantities, checks, terms, orbit)
        if record and channel_row
        else None,
    )
