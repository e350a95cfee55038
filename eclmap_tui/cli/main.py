"""The entry point of the `eclmap` command: argument parsing, signal handling and exit codes."""

import argparse
import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from types import FrameType

from eclmap import __version__
from eclmap.errors import InputError
from eclmap_tui.cli.terminal import print_diagnostic

# Each key names a module of this package that defines `add_arguments` and `run_command`.
COMMANDS = {
    "demo": "fit a simulated eclipse, in the app",
    "init": "write a study for your files",
    "open": "open the app, and fit whatever is missing",
    "fit": "fit without the app, and give the verdict",
    "check": "run every check, with the further fits that they need",
    "table": "print a table",
    "sql": "run a read-only query over the tables",
    "export": "write tables, figures, a map or a file for ArviZ",
    "simulate": "write the light curve of a known map",
    "forecast": "find how many eclipses a map needs",
    "prune": "list the results of superseded settings, or remove them",
}
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_received_signals: list[int] = []


class SignalInterrupt(BaseException):
    """Raised in the main thread on SIGINT, SIGTERM or SIGHUP."""


def build_parser() -> argparse.ArgumentParser:
    """Return the argument parser, with a subparser for each of `COMMANDS`."""
    parser = argparse.ArgumentParser(
        prog="eclmap",
        description="Fit eclipse maps, and choose among them by leave-one-out cross-validation.",
        epilog="New here? Try: eclmap demo",
    )
    parser.add_argument("--version", action="version", version=f"eclmap {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        module = import_module(f"eclmap_tui.cli.{name}")
        subparser = subparsers.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        module.add_arguments(subparser)
        subparser.set_defaults(run_command=module.run_command)
    return parser


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv` and return its exit code, which is 2 for invalid input."""
    args = build_parser().parse_args(argv)
    try:
        return int(args.run_command(args))
    except InputError as error:
        print_diagnostic(f"eclmap: {error}")
        return 2


def console() -> None:
    """Configure the process (threads, GC, signals), run `main` and exit. Installed scripts call this."""
    # Each worker uses one core. Setting these before NumPy loads also avoids creating its thread pool.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[variable] = "1"
    # Importing SciPy and numba allocates enough objects to trigger many collections at the default threshold.
    gc.set_threshold(200_000)
    # Block ArviZ's optional import of xarray, which would load pandas and matplotlib for no command's use.
    sys.modules["xarray"] = None  # type: ignore[assignment]
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Preserve an inherited SIG_IGN, such as nohup's for SIGHUP.
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, _handle_signal)
    try:
        exit_code = main()
        sys.stdout.flush()
    except BrokenPipeError:
        exit_code = 128 + signal.SIGPIPE
    except BaseException as error:
        # A library may have wrapped the signal's exception in one of its own.
        if _received_signals:
            exit_code = 128 + _received_signals[0]
            message = "stopped. The same command does the rest."
        elif isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS:
            exit_code = 2
            message = f"the output is incomplete: {error.strerror}. Free disk space, or redirect it."
        else:
            raise
        with suppress(OSError):
            print_diagnostic(f"eclmap: {message} Finished results are in the store.")
    # All files are closed. Unlike sys.exit, os._exit does not join workers that are compiling or sampling.
    os._exit(exit_code)


def _handle_signal(signal_number: int, frame: FrameType | None) -> None:
    _received_signals.append(signal_number)
    raise SignalInterrupt
