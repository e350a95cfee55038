"""The `eclmap demo` command."""

import argparse
from pathlib import Path

from eclmap.errors import InputError
from eclmap_tui.cli import fit
from eclmap_tui.cli import open as open_command
from eclmap_tui.cli.options import add_worker_options
from eclmap_tui.cli.terminal import print_diagnostic

SAMPLE_FILES = {
    "eclipse": ("demo.toml", "eclipse.csv"),
    "spectrum": ("spectrum.toml", "visit1.npz", "visit2.npz", "hotspot.csv"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument(
        "directory",
        metavar="DIR",
        type=Path,
        nargs="?",
        default=Path("eclmap-demo"),
        help="default: %(default)s",
    )
    parser.add_argument(
        "--sample",
        choices=SAMPLE_FILES,
        default="eclipse",
        help="spectrum has two instruments, six channels and a map to score",
    )
    parser.add_argument("--store", metavar="PATH", type=Path, help="default: in DIR")
    add_worker_options(parser)
    parser.set_defaults(models=None, attached=False)


def run_command(args: argparse.Namespace) -> int:
    """Copy a sample study to DIR, then open it, or fit it if there is no terminal. Return the exit code."""
    from importlib.resources import files

    from eclmap.files import write_atomically

    try:
        args.directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create directory {args.directory}: {error.strerror}. Choose another DIR."
        ) from error
    for name in SAMPLE_FILES[args.sample]:
        # The user may have edited an earlier copy.
        if not (args.directory / name).exists():
            with write_atomically(args.directory / name) as temporary_path:
                temporary_path.write_bytes(files("eclmap_tui.sample_data").joinpath(name).read_bytes())
    args.study = args.directory / SAMPLE_FILES[args.sample][0]
    print_diagnostic(f"The simulated study is {args.study}.")
    return open_command.run_command(args) if open_command.has_terminal() else fit.run_command(args)
