"""The `eclmap open` command."""

import argparse
import sys

from eclmap.errors import InputError
from eclmap_tui.cli.export_writers import EXPORT_KINDS
from eclmap_tui.cli.options import add_study_arguments, add_worker_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser, accept_store=True)
    add_worker_options(parser)


def has_terminal() -> bool:
    """Return whether both stdin and stdout are terminals, which the app requires."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def run_command(args: argparse.Namespace) -> int:
    """Run the app and return its exit code."""
    if not has_terminal():
        raise InputError("The app needs a terminal. Use ssh -t, or eclmap fit and eclmap table in a script.")

    from eclmap_tui.app.application import run_app

    return run_app(args.study, args.store, args.workers, args.scheduler, EXPORT_KINDS)
