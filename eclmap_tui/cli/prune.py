"""The `eclmap prune` command."""

import argparse

from eclmap_tui.cli.options import add_study_arguments
from eclmap_tui.cli.terminal import print_table, print_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser, accept_store=True)
    parser.add_argument(
        "--yes", action="store_true", help="remove the superseded runs; without it, only list them"
    )
    parser.add_argument(
        "--run",
        dest="run_keys",
        metavar="RUN",
        nargs="+",
        default=(),
        help="these runs, instead of the superseded ones",
    )


def run_command(args: argparse.Namespace) -> int:
    """List the runs, remove the selected ones if --yes is given, and return the exit code."""
    from eclmap.results.source import open_source
    from eclmap.store.prune import prune_runs, select_runs

    source = open_source(args.study, args.store)
    runs = source.store.read_table(source.build_selection(), "runs")
    print_table({name: column.tolist() for name, column in runs.columns.items() if name != "data_hash"})
    keys = select_runs(runs, args.run_keys)
    if not keys:
        print_text("Nothing is superseded. --run removes another study's run.")
    elif args.yes:
        megabytes_before = source.store.path.stat().st_size / 1e6
        removed_keys = prune_runs(source.store.path, source.selection, args.run_keys)
        megabytes_after = source.store.path.stat().st_size / 1e6
        print_text(
            f"Removed {', '.join(removed_keys)}. "
            f"The store went from {megabytes_before:.1f} to {megabytes_after:.1f} MB."
        )
    else:
        print_text(f"Nothing was removed: add --yes to remove {', '.join(keys)} permanently.")
    return 0
