"""The `eclmap sql` command."""

import argparse

from eclmap.store.selection import TABLES, Query
from eclmap_tui.cli.options import add_models_option, add_selection_options, add_study_arguments
from eclmap_tui.cli.table import build_selection, validate_csv_target, write_query_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser, accept_store=True)
    parser.add_argument("query", metavar="QUERY", help=f"one SELECT over: {', '.join(TABLES)}")
    add_models_option(parser, "the two models that pair and drivers compare")
    add_selection_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the query, print or write its result, and return the exit code."""
    from eclmap.results.source import open_source

    source = open_source(args.study, args.store)
    validate_csv_target(source, args.csv)
    write_query_result(source, Query(build_selection(source, args), args.query), args.csv, [])
    return 0
