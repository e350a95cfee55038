"""Options and argument parsers that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path


def add_study_arguments(parser: argparse.ArgumentParser, accept_store: bool = False) -> None:
    """Add STUDY and --store to `parser`. With `accept_store`, STUDY may be the path of a store."""
    parser.add_argument(
        "study", metavar="STUDY", type=Path, help="a study file" + (", or a store" if accept_store else "")
    )
    parser.add_argument(
        "--store", metavar="PATH", type=Path, help="default: beside the study, ending in .duckdb"
    )


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    """Add --workers and --scheduler to `parser`."""
    parser.add_argument("--workers", metavar="N", type=int, help="default: the cores that this job may use")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the fits on this Dask scheduler")


def add_models_option(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add --models to `parser`, documented by `help_text`."""
    parser.add_argument("--models", metavar="A,B", type=_parse_model_names, help=help_text)


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    """Add the row filters (--channel, --visit, --region, --window) and --csv to `parser`."""
    parser.add_argument("--channel", metavar="N", type=int, help="only this channel, counted from 0")
    parser.add_argument("--visit", metavar="N", type=int, help="only this visit's points, counted from 0")
    parser.add_argument("--region", help="only these points: pre, ingress, total, egress or post")
    parser.add_argument(
        "--window", metavar="T0:T1", type=parse_interval, help="only these points, in the file's times"
    )
    parser.add_argument("--csv", metavar="PATH", help="write a CSV file; - is standard output")


def make_range_parser(low: float, high: float, number_type: type = float) -> Callable[[str], float]:
    """Return an argparse type that parses a `number_type` from `low` to `high`, inclusive."""

    # argparse prints this function's name, in "invalid number value".
    def number(text: str) -> float:
        if not low <= number_type(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} must lie between {low:g} and {high:g}")
        return number_type(text)  # type: ignore[no-any-return, unused-ignore]

    return number


def parse_interval(text: str) -> tuple[float, float]:
    """Parse `text` of the form "START:END", where START <= END."""
    try:
        start, end = map(float, text.split(":"))
    except ValueError:
        start = end = math.nan
    if not start <= end:
        raise argparse.ArgumentTypeError(f"{text!r} is not two numbers, the smaller first, as in 0.42:0.44")
    return start, end


def _parse_model_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError("name at least one model, as in L2N5,L5N5-E4")
    return names
