"""Progress reporting for long-running commands."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from eclmap.parallel.progress import Progress
from eclmap_tui.cli.terminal import print_diagnostic


def open_progress_display() -> AbstractContextManager[Callable[[Progress], None]]:
    """Return a context manager that yields a progress callback: a bar on a terminal, else log lines."""
    return _open_progress_bar() if sys.stderr.isatty() else _open_progress_log()


@contextmanager
def _open_progress_bar() -> Iterator[Callable[[Progress], None]]:
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TextColumn("{task.fields[counter]}"),
        rich.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )
    task = bar.add_task("starting", total=None, counter="")
    with ExitStack() as stack:

        def report_progress(progress: Progress) -> None:
            if not bar.live.is_started:
                stack.enter_context(bar)
            bar.update(
                task,
                description=progress.stage,
                completed=progress.done,
                total=progress.total or None,
                counter=_format_counter(progress),
            )

        yield report_progress


@contextmanager
def _open_progress_log() -> Iterator[Callable[[Progress], None]]:
    """Yield a callback that logs one line per quarter of each stage, for batch jobs."""
    logged_steps = set()

    def report_progress(progress: Progress) -> None:
        if (
            progress.done
            and (step := (progress.stage, progress.total, 4 * progress.done // progress.total))
            not in logged_steps
        ):
            logged_steps.add(step)
            print_diagnostic(f"{progress.stage} {_format_counter(progress)}")

    yield report_progress


def _format_counter(progress: Progress) -> str:
    remaining = f", {progress.seconds_left:.0f} s left" if (progress.seconds_left or 0) >= 1 else ""
    return f"{progress.done}/{progress.total}{remaining}" if progress.total else ""
