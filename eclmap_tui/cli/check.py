"""The `eclmap check` command."""

import argparse

from eclmap_tui.cli.fit import add_attached_option, fit_and_report
from eclmap_tui.cli.options import add_study_arguments, add_worker_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser)
    add_worker_options(parser)
    add_attached_option(parser)


def run_command(args: argparse.Namespace) -> int:
    """Fit the grid, run every check, print the report and return the exit code."""
    return fit_and_report(args, None, run_checks=True)
