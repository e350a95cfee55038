"""The results that a store already contains for a run and its variants."""

from dataclasses import dataclass, field

from eclmap.store.selection import Query, Selection, build_query
from eclmap.store.store import Store

_PILOTS_SQL = "SELECT run, channel, pilot IS NOT NULL FROM pilots WHERE list_contains(?, run)"


@dataclass
class Inventory:
    """The stored runs, pilots, fits and check results, which need not be computed again."""

    runs: set[str] = field(default_factory=set)
    variant_kinds: set[str] = field(default_factory=set)
    channel_count: int = 0
    # By (run, channel). False for a channel that cannot be fitted.
    pilots: dict[tuple[str, int], bool] = field(default_factory=dict)
    statuses: dict[tuple[str, int, str], str] = field(default_factory=dict)  # by (run, channel, model)
    failed_channels: set[int] = field(default_factory=set)  # with a stored failure, in any variant
    checks_final: dict[int, bool] = field(default_factory=dict)  # by channel: whether all results are final
    # The key, study name, study text, lmax and n of the last opened run, if this study opened it.
    opened_run: tuple[object, ...] = ()
    zoned_pilot_count: int | None = None  # the pilot count when the requested zones were computed

    def needs_fit(self, run: str, channel: int, model: str) -> bool:
        """Return whether the fit of `model` is missing or failed. A failure may be transient."""
        is_fittable = self.pilots.get((run, channel), True)
        return is_fittable and self.statuses.get((run, channel, model), "failed") == "failed"

    def count_pilots(self, run: str) -> int:
        """Return the number of channels of `run` that have a pilot."""
        return sum(self.pilots.get((run, channel), False) for channel in range(self.channel_count))

    def needs_zones(self, run: str) -> bool:
        """Return whether `run` has several channels, and zones that are missing or predate a pilot."""
        return self.channel_count > 1 and self.zoned_pilot_count != self.count_pilots(run)

    def needs_checks(self, channel: int, slow_checks: bool) -> bool:
        """Return whether the checks of `channel` are missing, outdated or, with `slow_checks`, not final."""
        is_final = self.checks_final.get(channel)
        return channel in self.failed_channels or is_final is None or (slow_checks and not is_final)


def read_inventory(store: Store, selection: Selection, run_keys: tuple[str, ...]) -> Inventory:
    """Return the inventory of `run_keys`, which are the keys of the selected run and its variants."""
    if not store.path.exists():
        return Inventory()
    tables = store.run_queries(
        build_query(selection, "run_settings", "run", run=run_keys),
        build_query(selection, "variants", "kind", run=selection.run),
        build_query(selection, "bands", "channel", run=selection.run),
        Query(selection, _PILOTS_SQL, (list(run_keys),)),
        build_query(selection, "fits", "run", "channel", "model", "status", run=run_keys),
        Query(selection, "SELECT channel, bool_and(final) FROM _findings GROUP BY channel"),
        Query(selection, "FROM _latest_run SEMI JOIN _study_run USING (run)"),
        build_query(selection, "_zoning", "pilots"),
    )
    runs, variants, bands, pilots, fits, checks_final, opened_runs, zonings = (
        [tuple(row.values()) for row in table.to_rows()] for table in tables
    )
    return Inventory(
        runs={run for (run,) in runs},
        variant_kinds={kind for (kind,) in variants},
        channel_count=len(bands),
        pilots={(run, channel): is_fittable for run, channel, is_fittable in pilots},
        statuses={(run, channel, model): status for run, channel, model, status in fits},
        failed_channels={channel for _, channel, _, status in fits if status == "failed"},
        checks_final=dict(checks_final),
        opened_run=opened_runs[0] if opened_runs else (),
        zoned_pilot_count=zonings[0][0] if zonings else None,
    )
