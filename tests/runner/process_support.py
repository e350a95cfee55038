"""Helpers for tests that run the command as a subprocess."""

import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import eclmap
from eclmap.results.source import load_study_source
from eclmap.store.selection import Query
from tests.support import COMMAND

INTEGRITY_SQL = """
SELECT count(*) AS fits, count(DISTINCT (run, model)) AS models,
    count(*) * 400 = (SELECT count(*) FROM pointwise) AS points_complete,
    -- Every parameter but the stellar level has stored draws, and so has each of smooth's.
    coalesce(sum(4000 * (len(string_split(names, ',')) - (model <> 'smooth')::INTEGER)), 0) = (
        SELECT count(value) + count(value1) + count(value2) + count(value3) FROM draws
    ) AS draws_complete,
    count(*) = (SELECT count(*) FROM estimates WHERE quantity = 'depth') AS estimates_complete
FROM fits
"""


def count_complete_fits(study):
    """Return the number of stored fits of `study`, asserting that none is partially written."""
    source = load_study_source(study)
    if not source.store.path.exists():
        return 0
    (row,) = source.store.run_queries(Query(source.selection, INTEGRITY_SQL))[0].to_rows()
    assert (
        row["fits"] == row["models"]
        and row["points_complete"]
        and row["draws_complete"]
        and row["estimates_complete"]
    ), row
    return row["fits"]


def read_result_tables(study, names=("scores", "summary", "checks", "data", "visits")):
    return [eclmap.load(study).table(name).fetchall() for name in names]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def start_process(command, **options):
    """Yield a subprocess that is killed on leaving the block, so that a failing test does not hang."""
    # A shell sets SIGINT to ignored in background jobs, and children inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(list(map(str, command)), preexec_fn=restore_sigint, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def start_command(*arguments, **options):
    return start_process([*COMMAND, *arguments], **options)
