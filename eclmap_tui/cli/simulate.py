"""The `eclmap simulate` command."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from eclmap.errors import InputError
from eclmap_tui.cli.options import add_study_arguments
from eclmap_tui.cli.simulation_options import (
    add_simulation_options,
    build_instrument,
    build_true_map,
    format_offsets,
    format_true_term,
    select_times,
)
from eclmap_tui.cli.terminal import print_text
from eclmap_tui.cli.variability_options import build_variability


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="PATH", type=Path, required=True, help="a CSV file, or .npz"
    )
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    add_simulation_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Write the simulated light curve, print its true values, and return the exit code."""
    from eclmap.results.overwrite_guard import validate_output_path
    from eclmap.simulation.simulate import simulate_visit
    from eclmap.study.identity import list_input_files
    from eclmap.study.load import load_planned_study

    study = load_planned_study(args.study)
    validate_output_path(args.output, list_input_files(study))
    if args.output.exists() and not args.force:
        raise InputError(
            f"{args.output} exists, and was not changed. Choose another --output, or add --force."
        )
    instrument = build_instrument(args, study)
    time, days_since_epoch = select_times(args, study)
    true_map = build_true_map(args, study)
    variability = build_variability(args)
    simulation = simulate_visit(
        study.orbit,
        time,
        days_since_epoch,
        true_map,
        instrument,
        args.seed,
        study.star.mass_ratio,
        variability,
    )
    simulation.write_file(args.output)
    print_text(f"Wrote {len(time):,} simulated times to {args.output}. The truth:")
    print_text(f"depth {_format_depths(simulation.depths)}")
    for name, values in simulation.offsets.items():
        print_text(f"{name} {format_offsets(values)}")
    for term in simulation.terms:
        print_text(format_true_term(term))
    if variability.depth_scatter or variability.time_scatter:
        for visit in simulation.visits:
            depths = _format_depths(visit.flux_scale * simulation.depths)
            print_text(f"orbit {visit.eclipse_number}: depth {depths}, delay {visit.delay:+.1f} s")
    return 0


def _format_depths(depths: Iterable[float]) -> str:
    return f"{', '.join(f'{depth:.1f}' for depth in depths)} ppm"
