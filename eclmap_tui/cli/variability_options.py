"""The options of `simulate` and `forecast` for the variability of the star and of the planet."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from eclmap_tui.cli.options import make_range_parser

if TYPE_CHECKING:
    from eclmap.simulation.variability import Variability

_HOURS = {"HOURS": make_range_parser(-1e5, 1e5)}
_PPM = {"PPM": make_range_parser(0, 1e6)}
_MINUTES = {"MINUTES": make_range_parser(0.01, 1e6)}
# {option: (parsers of the fields by name, example, help)}. The example omits the optional fields.
_STAR_OPTIONS = {
    "flare": (_HOURS | _PPM | _MINUTES, "-0.5:300:10", "its start after mid-eclipse, its peak and its FWHM"),
    "dip": (_HOURS | _PPM | _MINUTES, "0.5:200:90", "a trapezoid's start, depth and whole duration"),
    "stray": (
        _HOURS | {"PPM": make_range_parser(-1e6, 1e6), "POINTS": make_range_parser(1, 1000, int)},
        "1:-800:6",
        "a run of points that are all offset",
    ),
    "matern": (_PPM | _MINUTES, "80:20", "Matérn-3/2 noise, like granulation: its σ and time scale"),
    "oscillator": (
        _PPM | _MINUTES | {"Q": make_range_parser(0.5, 1e6)},
        "150:60",
        "a damped pulsation: its σ, period and quality factor (5)",
    ),
}


def add_variability_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for transients, stellar noise and the scatter between visits to `parser`."""
    add = parser.add_argument_group("the star: each option may be repeated").add_argument
    for name, (parsers, example, help_text) in _STAR_OPTIONS.items():
        required_count = example.count(":") + 1
        fields = list(parsers)
        metavar = ":".join(fields[:required_count]) + "".join(
            f"[:{field}]" for field in fields[required_count:]
        )
        add(
            f"--{name}",
            metavar=metavar,
            type=_make_fields_parser(parsers, required_count, f"{metavar}, as in {example}"),
            action="append",
            default=[],
            help=help_text,
        )
    add = parser.add_argument_group("the planet: each --orbit draws its own depth and time").add_argument
    add(
        "--depth-scatter",
        metavar="FRACTION",
        type=make_range_parser(0, 1),
        default=0.0,
        help="the σ of its flux between visits, over the mean",
    )
    add(
        "--time-scatter",
        metavar="SEC",
        type=make_range_parser(0, 3600),
        default=0.0,
        help="the σ of the eclipse's time between visits",
    )


def build_variability(args: argparse.Namespace) -> Variability:
    """Return the transients, stellar noise and scatter between visits that `args` specifies."""
    from eclmap.simulation.stellar_noise import MaternProcess, Oscillator
    from eclmap.simulation.transients import Dip, Flare, StrayPoints
    from eclmap.simulation.variability import Variability

    return Variability(
        transients=(
            *(Flare(*fields) for fields in args.flare),
            *(Dip(*fields) for fields in args.dip),
            *(StrayPoints(*fields) for fields in args.stray),
        ),
        noises=(
            *(MaternProcess(*fields) for fields in args.matern),
            *(Oscillator(*fields) for fields in args.oscillator),
        ),
        depth_scatter=args.depth_scatter,
        time_scatter=args.time_scatter,
    )


def _make_fields_parser(
    parsers: dict[str, Callable[[str], float]], required_count: int, usage: str
) -> Callable[[str], list[float]]:
    """Return an argparse type for colon-separated fields: `required_count` or more of those in `parsers`."""

    def parse_fields(text: str) -> list[float]:
        fields = text.split(":")
        usage_error = argparse.ArgumentTypeError(f"{text!r} is not {usage}")
        if not required_count <= len(fields) <= len(parsers):
            raise usage_error
        values = []
        for (name, parse_number), field in zip(parsers.items(), fields, strict=False):
            try:
                values.append(parse_number(field))
            except ValueError:
                raise usage_error from None
            except argparse.ArgumentTypeError as error:
                raise argparse.ArgumentTypeError(f"{name} = {error}") from None
        return values

    return parse_fields
