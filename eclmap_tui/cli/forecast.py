"""The `eclmap forecast` command."""

import argparse
import csv
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from eclmap.errors import InputError
from eclmap_tui.cli.options import make_range_parser
from eclmap_tui.cli.simulation_options import (
    add_simulation_options,
    build_instrument,
    build_true_map,
    format_offsets,
    format_true_term,
    select_times,
    select_visit,
)
from eclmap_tui.cli.terminal import print_diagnostic, print_table, print_text
from eclmap_tui.cli.variability_options import build_variability

if TYPE_CHECKING:
    from eclmap.simulation.forecast import Forecast, VisitPlan
    from eclmap.simulation.simulate import Simulation

_MAX_VISITS = 100
_MAX_TRIALS = 10_000
_CHART_HEIGHT = 12
_MAX_CHART_WIDTH = 80
_COLUMN_NAMES = ("channel", "visits", "trials", "detected", "depth_sigma", "offset_sigma")


def _parse_visit_counts(text: str) -> list[int]:
    try:
        return sorted({int(make_range_parser(1, _MAX_VISITS, int)(item)) for item in text.split(",")})
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of integers, such as 1,2,4") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("study", metavar="STUDY", type=Path, help="a study file, which needs only the orbit")
    parser.add_argument(
        "--visits",
        metavar="N,N",
        type=_parse_visit_counts,
        default=[1, 2, 4],
        help="the counts to try (1,2,4)",
    )
    parser.add_argument(
        "--trials",
        type=make_range_parser(1, _MAX_TRIALS, int),
        default=100,
        help="for each count (%(default)d)",
    )
    parser.add_argument("--csv", metavar="PATH", help="write a CSV file; - is standard output")
    parser.add_argument(
        "--workers",
        metavar="N",
        type=make_range_parser(1, 4096, int),
        help="default: the cores that this job may use",
    )
    add_simulation_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the trials, print or write the forecast, and return the exit code."""
    from eclmap.files import write_atomically
    from eclmap.results.overwrite_guard import validate_output_path
    from eclmap.simulation.forecast import VisitPlan, run_forecast, simulate_planned_visit
    from eclmap.study.identity import list_input_files
    from eclmap.study.load import load_planned_study
    from eclmap_tui.cli.progress import open_progress_display

    study = load_planned_study(args.study)
    csv_path = Path(args.csv) if args.csv not in (None, "-") else None
    if csv_path:
        validate_output_path(csv_path, list_input_files(study))
        if not csv_path.parent.is_dir():
            raise InputError(
                f"Cannot write {csv_path}: there is no directory {csv_path.parent}. Create it first."
            )
    if not args.noise:
        raise InputError("--noise is 0, but a forecast needs noise. Give a positive value, in ppm per point.")
    instrument = build_instrument(args, study)
    time, days_since_epoch = select_times(args, study, as_fitted=True)
    plan = VisitPlan(
        select_visit(args, study),
        time,
        days_since_epoch,
        build_true_map(args, study),
        instrument,
        build_variability(args),
    )
    with open_progress_display() as report_progress:
        forecasts = run_forecast(
            study, plan, args.visits, range(args.seed, args.seed + args.trials), args.workers, report_progress
        )
    columns = {
        name: [getattr(forecast, name) for forecast in forecasts]
        for name in _COLUMN_NAMES
        if name != "channel" or args.channels > 1
    }
    assumptions = _describe_assumptions(plan, simulate_planned_visit(study, plan))
    if args.csv == "-":
        print_diagnostic(assumptions)
        _write_csv(columns, sys.stdout)
        return 0
    print_text(assumptions)
    for channel in range(args.channels):
        _print_chart(
            [forecast for forecast in forecasts if forecast.channel == channel],
            f" in channel {channel}" if args.channels > 1 else "",
        )
    print_table(columns)
    print_text(
        "Each σ is half the width of the 68% range, in the median trial: ppm for the depth, and degrees for "
        "the hemisphere offset."
    )
    if csv_path:
        with write_atomically(csv_path) as temporary_path, temporary_path.open("w", newline="") as file:
            _write_csv(columns, file)
    return 0


def _describe_assumptions(plan: VisitPlan, simulation: Simulation) -> str:
    """Describe the planet, noise and times of `plan`, including the values that are defaults."""
    import numpy as np

    from eclmap.geometry.orbit import SECONDS_PER_DAY
    from eclmap.results.quantities import HEMISPHERE_OFFSET
    from eclmap.simulation.true_maps import EquilibriumMap, Hotspot, StudyMap

    true_map = plan.true_map
    if isinstance(true_map, Hotspot):
        shape = (
            f"a hotspot with --offset {true_map.lon:g} --latitude {true_map.lat:g} "
            f"--width {true_map.width:g} --night {true_map.night:g}"
        )
    elif isinstance(true_map, EquilibriumMap):
        shape = f"a dark night side with --equilibrium {true_map.power:g}"
    else:
        assert isinstance(true_map, StudyMap)
        shape = f"the map {true_map.entry.name}"
    depths = ", ".join(f"{depth:.0f}" for depth in simulation.depths)
    offsets = format_offsets(simulation.offsets[HEMISPHERE_OFFSET.name])
    instrument = plan.instrument
    noise = f"{instrument.noise:g} ppm for each point, white"
    if instrument.band:
        low, high = instrument.band
        noise += f", in {instrument.channels} channel(s) over {low:g} to {high:g} µm"
    if instrument.ramp:
        noise += f"; a ramp of {instrument.ramp:g} ppm with a time scale of {instrument.ramp_days:g} days"
    noise += "".join(f"; {format_true_term(term)}" for term in simulation.terms)
    cadence = SECONDS_PER_DAY * np.median(np.diff(plan.days_since_epoch))
    return (
        f"Assumed planet: {shape}; depth {depths} ppm; hemisphere offset {offsets}.\n"
        f"Assumed noise: {noise}.\n"
        f"Assumed visit: {len(plan.days_since_epoch):,} points, {cadence:.4g} s apart, over "
        f"{24 * np.ptp(plan.days_since_epoch):.1f} hours."
    )


def _write_csv(columns: dict[str, list[object]], file: TextIO) -> None:
    csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


def _print_chart(forecasts: list[Forecast], title_suffix: str) -> None:
    from rich.console import Console
    from rich.segment import Segment, Segments

    from eclmap_tui.app.widgets.chart_renderer import draw_chart
    from eclmap_tui.app.widgets.palette import Palette
    from eclmap_tui.charts.forecast import build_forecast_chart

    chart = build_forecast_chart(
        [row.visits for row in forecasts], [row.detected for row in forecasts], forecasts[0].trials
    )
    width = min(shutil.get_terminal_size().columns - 1, _MAX_CHART_WIDTH)
    lines = draw_chart(chart, width, _CHART_HEIGHT, Palette(dark=True, no_color=True)).lines
    print_text(f"{chart.title}{title_suffix} (%), against the count of visits")
    Console().print(Segments(segment for line in lines for segment in (*line, Segment.line())))
