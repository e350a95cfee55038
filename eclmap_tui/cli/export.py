"""The `eclmap export` command."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from eclmap.errors import InputError
from eclmap.results.retrieval import RETRIEVAL_LAYOUTS
from eclmap.store.selection import Selection, build_query
from eclmap_tui.cli.export_request import ExportRequest
from eclmap_tui.cli.export_writers import EXPORT_KINDS, FIGURE_FORMATS
from eclmap_tui.cli.options import add_models_option, add_study_arguments, make_range_parser
from eclmap_tui.cli.terminal import print_diagnostic, print_text

if TYPE_CHECKING:
    from eclmap.results.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add_study_arguments(parser, accept_store=True)
    parser.add_argument("what", metavar="WHAT", choices=EXPORT_KINDS, help=", ".join(EXPORT_KINDS))
    parser.add_argument(
        "-o", "--output", metavar="PATH", type=Path, required=True, help="a directory; for arviz, a .nc file"
    )
    add_models_option(
        parser,
        "the model to export and the one to compare it with; default: smooth for map, "
        "and otherwise the recommended model and its most informative alternative",
    )
    parser.add_argument(
        "--channel",
        metavar="N",
        type=int,
        help="default: for figures, paper and arviz the one whose depth is best measured, and otherwise all",
    )
    parser.add_argument(
        "--format", choices=FIGURE_FORMATS, default="pdf", help="of the figures (%(default)s)"
    )
    parser.add_argument(
        "--workers",
        metavar="N",
        type=make_range_parser(1, 4096, int),
        help="that draw the figures; default: up to 4",
    )
    parser.add_argument(
        "--retrieval",
        metavar="CODE",
        type=str.lower,
        choices=RETRIEVAL_LAYOUTS,
        help=f"the code to write zones' spectra for: {', '.join(RETRIEVAL_LAYOUTS)}; default: each of them",
    )
    parser.add_argument("--force", action="store_true", help="replace an earlier export")


def run_command(args: argparse.Namespace) -> int:
    """Write the export, print the paths of its files and return the exit code."""
    from eclmap.results.source import open_source

    kind = EXPORT_KINDS[args.what]
    if args.retrieval and not kind.takes_retrieval:
        raise InputError(f"export {args.what} writes no spectra for a retrieval. Leave out --retrieval.")
    source = open_source(args.study, args.store)
    selection = source.build_selection(models=args.models, channel=args.channel)
    if kind.takes_models:
        selection = _select_models(source, selection, args)
    _print_warnings(source, selection)
    for path in kind.write(ExportRequest(source, selection, args.output, args)):
        print_text(str(path))
    return 0


def _print_warnings(source: Source, selection: Selection) -> None:
    from eclmap.results.verdict import NO_NUMBERS, OUTDATED

    if selection.is_outdated:
        print_diagnostic(OUTDATED)
    if channels := source.store.read_table(selection, "_undetected")["channel"].tolist():
        print_diagnostic(
            f"Channel {', '.join(map(str, sorted(channels)))}: no eclipse is detected, so maps are noise."
        )
    if channels := source.store.read_table(selection, "_undescribed")["channel"].tolist():
        print_diagnostic(
            f"Channel {', '.join(map(str, channels))}: {NO_NUMBERS} eclmap check gives the likely cause."
        )


def _select_models(source: Source, selection: Selection, args: argparse.Namespace) -> Selection:
    """Return `selection` with models A and B set, and the channel too for a single-channel export."""
    from eclmap.models.maps import parse_model
    from eclmap.results.comparison_model import choose_comparison_model
    from eclmap.results.maps import resolve_map_model

    if len(args.models or ()) > 2:
        raise InputError(f"--models has {len(args.models)} names. Give one model, or two to compare.")
    if EXPORT_KINDS[args.what].is_single_channel:
        selection = replace(selection, channel=_select_channel(source, selection))
    # A and B are those of the first channel that has scores.
    order = ("channel", "-recommended", "-leading", "-in_grid", "-elpd")
    (scores,) = source.store.run_queries(build_query(selection, "scores", order=order))
    rows = [row for row in scores.to_rows() if row["elpd"] is not None]
    requested_models = [parse_model(name, selection.map_names).name for name in args.models or ()]
    if args.what == "map":
        requested_models = [
            resolve_map_model(source.store, selection, requested_models[0] if requested_models else None)
        ]
    scored_models = [row["model"] for row in rows if row["channel"] == rows[0]["channel"]]
    unscored = ", ".join(name for name in requested_models if name not in scored_models)
    if unscored or not scored_models:
        raise InputError(
            f"There is no score for {unscored or 'any model'}. The scores table gives the reasons."
        )
    a = (requested_models or scored_models)[0]
    b = (
        requested_models[1]
        if len(requested_models) > 1
        else choose_comparison_model(rows[: len(scored_models)], a)
    )
    print_diagnostic(
        f"Exporting {a}" + (f", compared with {b}." if args.what in ("tables", "figures", "paper") else ".")
    )
    return replace(selection, a=a, b=b)


def _select_channel(source: Source, selection: Selection) -> int:
    """Return the channel whose depth has the highest signal-to-noise ratio.

    Selecting by the map's signal instead would bias the map's significance upward.
    """
    channels, spectrum = source.store.run_queries(
        build_query(selection, "channels"), build_query(selection, "spectrum")
    )
    if len(channels) == 1:
        return int(channels["channel"][0])
    measured = [row for row in spectrum.to_rows() if row["depth"] is not None]
    if not measured:
        raise InputError("No channel has a measured depth. Choose one with --channel.")
    best = max(measured, key=lambda row: row["depth"] / (row["depth_high"] - row["depth_low"]))
    band = f" ({best['wavelength']:.4g} µm)" if best["wavelength"] else ""
    print_diagnostic(
        f"Taking channel {best['channel']}{band}, whose depth is best measured. --channel takes another."
    )
    return int(best["channel"])
