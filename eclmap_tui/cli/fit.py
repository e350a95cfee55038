"""The `eclmap fit` command."""

import argparse
import os
import signal
import sys
import threading

from eclmap.errors import InputError
from eclmap_tui.cli.options import add_models_option, add_study_arguments, add_worker_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser)
    add_models_option(parser, "fit these, such as L2N5,L5N5-E4, in place of the grid")
    add_worker_options(parser)
    add_attached_option(parser)


def add_attached_option(parser: argparse.ArgumentParser) -> None:
    """Add the hidden --attached option, which marks the command as a subprocess of the app."""
    # The app keeps this process's stdin open. EOF means that the app has exited, even by SIGKILL.
    parser.add_argument("--attached", action="store_true", help=argparse.SUPPRESS)


def run_command(args: argparse.Namespace) -> int:
    """Fit the requested models, print the verdict and return the exit code."""
    return fit_and_report(args, args.models, run_checks=False)


def fit_and_report(args: argparse.Namespace, model_names: list[str] | None, run_checks: bool) -> int:
    """Fit `model_names`, or the grid if None, and print the verdict. `run_checks` adds the checks' fits.

    Return exit code 1 if a fit failed or no requested model has a score, and 0 otherwise.
    """
    if args.attached:
        threading.Thread(target=_terminate_on_stdin_eof, daemon=True).start()

    from eclmap.models.maps import parse_model
    from eclmap.results.queries import build_table_query
    from eclmap.results.report import iter_report_lines
    from eclmap.results.source import load_study_source
    from eclmap.runner.request import FitRequest, RunListener
    from eclmap.runner.update import update_store
    from eclmap_tui.cli.progress import open_progress_display
    from eclmap_tui.cli.terminal import print_diagnostic, print_table, print_text

    try:
        source = load_study_source(args.study, args.store)
        models = [parse_model(name, source.selection.map_names) for name in model_names or ()]
        with open_progress_display() as report_progress:
            update_store(
                source,
                FitRequest(models or None, run_checks, args.workers, args.scheduler),
                RunListener(print_diagnostic, report_progress),
            )
    except InputError as error:
        if args.attached:
            # The app reads the error from stdout, because stderr also carries diagnostics.
            print_text(str(error))
        raise
    if args.attached:
        return 0
    (scores,) = source.store.run_queries(build_table_query(source.selection, "scores", model_names))
    if models:
        column_names = ("channel", "model", "status", "elpd", "delta_elpd", "delta_se", "chi2", "bic")
        print_table({name: scores.columns[name].tolist() for name in column_names})
        print_text()
    for line, indent in iter_report_lines(source, with_checks=run_checks):
        print_text(line, indent)
    failures = source.store.read_table(source.selection, "failures").to_rows()
    for row in failures[:1]:
        print_diagnostic(
            f"eclmap: {len(failures)} fit(s) failed, the first {row['model']} ({row['assumption']}): "
            f"{row['reason']}\nThe same command tries again. The table named failures has the tracebacks."
        )
    return 1 if failures or all(row["elpd"] is None for row in scores.to_rows()) else 0


def _terminate_on_stdin_eof() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
