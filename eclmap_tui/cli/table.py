"""The `eclmap table` command."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from eclmap.store.selection import TABLES, Query, Selection
from eclmap_tui.cli.options import add_models_option, add_selection_options, add_study_arguments
from eclmap_tui.cli.terminal import print_diagnostic, print_table

if TYPE_CHECKING:
    from eclmap.results.source import Source

# Columns that are dropped, in this order, until a table fits the terminal.
_OPTIONAL_COLUMNS = """
    traceback evidence has_map reason leading bic_choice best in_grid systematics planet elapsed hours lmax n
    low95 high95 data_hash free_chi2 refits elpd_se rhat ess note mark p_loo chi2 bic max_k flux_err flux
    visit refit
""".split()  # noqa: SIM905


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser, accept_store=True)
    parser.add_argument("name", metavar="NAME", help=", ".join(TABLES))
    add_models_option(parser, "only these models; for pair and drivers, A − B")
    add_selection_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Print or write the table, and return the exit code."""
    from eclmap.results.queries import build_table_query
    from eclmap.results.source import open_source, open_unfitted_source

    source = open_source(args.study, args.store)
    validate_csv_target(source, args.csv)
    with ExitStack() as stack:
        if args.name == "data" and source.run and not source.has_data():
            args.models = None
            source, notes = stack.enter_context(open_unfitted_source(source.run))
            for note in notes:
                print_diagnostic(note)
        query = build_table_query(build_selection(source, args), args.name, args.models)
        if args.name == "scores" and (args.region or args.window or args.visit is not None):
            print_diagnostic(
                "Only the elpd columns are sums over the chosen points. The rest are the whole fit's."
            )
        write_query_result(source, query, args.csv, _list_optional_columns(args.name))
    return 0


def _list_optional_columns(table: str) -> list[str]:
    if table == "visit_summary":
        return [name for name in _OPTIONAL_COLUMNS if name != "visit"]
    return ["points", *_OPTIONAL_COLUMNS] if table == "scores" else _OPTIONAL_COLUMNS


def build_selection(source: Source, args: argparse.Namespace) -> Selection:
    """Return the selection of `source` that the filter options in `args` specify."""
    return source.build_selection(
        models=args.models, channel=args.channel, region=args.region, visit=args.visit, window=args.window
    )


def validate_csv_target(source: Source, csv: str | None) -> None:
    """Raise InputError if the path `csv` would overwrite the study, its data or a store."""
    if csv not in (None, "-"):
        source.require_writable_target(Path(csv))


def write_query_result(source: Source, query: Query, csv: str | None, optional_columns: list[str]) -> None:
    """Write the result of `query` to the path `csv` ("-" for stdout), or print a table if `csv` is None.

    A printed table drops `optional_columns`, in order, to fit the terminal.
    """
    if csv is None:
        columns = {
            name: column.tolist() for name, column in source.store.run_user_query(query).columns.items()
        }
        is_single_channel = optional_columns and len(set(columns.get("channel", ()))) == 1
        print_table(columns, ["channel", *optional_columns] if is_single_channel else optional_columns)
    elif csv == "-":
        from shutil import copyfileobj

        with source.store.create_temporary_csv(query) as path, path.open("rb") as file:
            copyfileobj(file, sys.stdout.buffer)
    else:
        source.store.write_csv(query, Path(csv))
