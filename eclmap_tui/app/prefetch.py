"""Prefetching the results that the next key press is likely to need."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.comparison_model import choose_comparison_model
from eclmap_tui.app.overview import Overview, read_overview
from eclmap_tui.app.session import Session

Read = Callable[[], object]
# Slow tables of other views, which do not depend on the user's choice.
_PREFETCHED_TABLES = ("_grid_scores", "steps", "_region_gaps", "spread")


class Prefetcher:
    """Fills the session's result cache in the background, after the plots are rendered."""

    def __init__(self, session: Session, call_after_refresh: Callable[[Read], object]) -> None:
        """Prefetch for `session`. `call_after_refresh` schedules a callback after the next repaint."""
        self._session = session
        self._call_after_refresh = call_after_refresh
        self._pending_reads: dict[str, Iterator[Read]] = {}

    def prefetch_models(self, next_models: Iterable[str | None]) -> None:
        """Prefetch the posteriors of A, `next_models`, B and A's comparison model.

        Then prefetch the other views' tables, unless a running fit is likely to invalidate them first.
        """
        session = self._session
        overview = session.overview
        selection = session.selection
        scored_models = {name for name, row in overview.scores.items() if row["points"]}
        comparison_model = choose_comparison_model(overview.scores.values(), selection.a)
        reads: list[Read] = [
            partial(session.results.get_posterior, overview.selection, model)
            for model in (selection.a, *next_models, selection.b, comparison_model)
            if model in scored_models
        ]
        if session.is_typing or not (session.progress and session.can_overview_change(session.progress)):
            reads += [
                partial(session.results.get_rows, overview.selection, name) for name in _PREFETCHED_TABLES
            ]
        if scored_models:
            self._schedule_reads("view", iter(reads))

    def prefetch_channel(self, previous_channel: int) -> None:
        """Prefetch the next channel in the direction of the move from `previous_channel`."""
        overview = self._session.overview
        channel = overview.selection.channel or 0
        next_channel = channel - 1 if channel < previous_channel else channel + 1
        if 0 <= next_channel < len(overview.channels) and not self._session.progress:
            self._schedule_reads("channel", self._iter_channel_reads(next_channel))

    def _iter_channel_reads(self, channel: int) -> Iterator[Read]:
        """Yield the reads that displaying `channel` needs. Each is short, so that none delays a key press."""
        results = self._session.results
        selection = replace(self._session.overview.selection, channel=channel)
        overviews: list[Overview] = []  # stays empty if the read fails
        yield partial(results.get_curve, selection)
        yield lambda: overviews.append(read_overview(results, selection))
        for pair in map(self._session.resolve_selection, overviews):
            yield partial(results.get_rows, replace(pair, a=None), "versus")
            yield partial(results.get_clipped_points, selection)
            for model in (pair.a, SMOOTH.name):
                yield partial(results.get_posterior, selection, model)

    def _schedule_reads(self, key: str, reads: Iterator[Read]) -> None:
        """Run `reads` in order after the plots are rendered, replacing any pending reads under `key`."""
        self._pending_reads[key] = reads
        queues = self._session.queues

        def submit_next(_: object = None) -> None:
            if self._pending_reads[key] is reads and (read := next(reads, None)):
                queues.reading.submit(read, submit_next, submit_next, key=key)

        def start_reads(_: object) -> None:
            self._call_after_refresh(submit_next)

        queues.drawing.submit(lambda: None, start_reads, start_reads, key=key)
