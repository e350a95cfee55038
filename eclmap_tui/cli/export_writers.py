"""The writer of each kind of export. Each takes an `ExportRequest` and returns the paths that it wrote."""

from dataclasses import replace
from pathlib import Path

from eclmap.errors import InputError
from eclmap.results.retrieval import RETRIEVAL_LAYOUTS
from eclmap.store.selection import PAIR_TABLES, TABLES, build_query
from eclmap_tui.cli.export_request import ExportRequest, get_provenance_name
from eclmap_tui.cli.terminal import print_diagnostic
from eclmap_tui.export_kind import ExportKind

FIGURE_FORMATS = ("pdf", "png")


def _export_tables(export: ExportRequest) -> list[Path]:
    names = [f"{name}.csv" for name in TABLES]
    with export.stage_files(names) as staging:
        for name in TABLES:
            view = f"_named_{name}" if name in PAIR_TABLES else name
            export.source.store.write_csv(build_query(export.selection, view), staging / f"{name}.csv")
    return export.get_paths(names)


def _export_figures(export: ExportRequest) -> list[Path]:
    if (export.output / get_provenance_name("paper")).exists() and not export.has_same_provenance("paper"):
        raise InputError(
            f"{export.output} holds a paper of another run or selection, whose text these figures would not "
            "match. Export paper to replace it too, or choose another directory."
        )
    with export.stage_files(_list_figure_names(export), _find_stale_figures(export)) as staging:
        figures = _draw_figures(export, staging)
    return export.get_paths(path.name for path in figures)


def _list_figure_names(export: ExportRequest) -> list[str]:
    from eclmap_tui.figures.paper import list_figure_names

    return [f"{name}.{export.args.format}" for name in list_figure_names()]


def _find_stale_figures(export: ExportRequest) -> list[Path]:
    """Return the figure files of an earlier export, except those in another format with equal provenance."""
    from eclmap_tui.figures.paper import find_figures

    is_current = export.has_same_provenance("figures") or export.has_same_provenance("paper")
    formats = [export.args.format] if is_current else FIGURE_FORMATS
    return [path for suffix in formats for path in find_figures(export.output, suffix)]


def _draw_figures(export: ExportRequest, directory: Path) -> dict[Path, bool]:
    from eclmap.parallel.resources import count_allocated_cores
    from eclmap.results.export import load_provenance
    from eclmap_tui.figures.paper import write_figures

    provenance = load_provenance(export.source.store, export.selection)
    worker_count = export.args.workers or count_allocated_cores()
    return write_figures(
        export.source, export.selection, directory, export.args.format, provenance, worker_count
    )


def _export_paper(export: ExportRequest) -> list[Path]:
    from eclmap_tui.manuscript import document, typeset
    from eclmap_tui.manuscript.data import load_manuscript_data

    manuscript_data = load_manuscript_data(export.source.store, export.selection)
    stale_names = [typeset.PDF_FILE_NAME, *typeset.AUXILIARY_FILE_NAMES]
    if not export.has_same_provenance("figures"):
        stale_names.append(get_provenance_name("figures"))
    stale_paths = [*export.get_paths(stale_names), *_find_stale_figures(export)]
    latex_error = None
    with export.stage_files(
        [*document.SOURCE_FILE_NAMES, *_list_figure_names(export)], stale_paths
    ) as staging:
        figures = _draw_figures(export, staging)
        # Omit empty figures, because their captions describe data.
        document.write_sources(
            manuscript_data, staging, [path for path, has_data in figures.items() if has_data]
        )
        try:
            pdf_path = typeset.compile_paper(staging)
        except InputError as error:
            # Defer the error so that the sources and the LaTeX log are still exported.
            latex_error = error
    if latex_error:
        raise latex_error
    names = [*(path.name for path in figures), *document.SOURCE_FILE_NAMES]
    if pdf_path:
        return export.get_paths([*names, pdf_path.name])
    print_diagnostic(
        "There is no PDF, since pdflatex or bibtex is not installed. "
        f"With them, run: {typeset.COMPILE_COMMAND}"
    )
    return export.get_paths(names)


def _export_map(export: ExportRequest) -> list[Path]:
    from eclmap.results.maps import load_fitted_map, write_maps

    model_name = str(export.selection.a)
    channels, scores = export.source.store.run_queries(
        build_query(export.selection, "channels"), build_query(export.selection, "scores", model=model_name)
    )
    fitted_channels = [row["channel"] for row in scores.to_rows() if row["elpd"] is not None]
    if unfitted_channels := [
        str(channel) for channel in channels["channel"] if channel not in fitted_channels
    ]:
        print_diagnostic(
            f"Channel {', '.join(unfitted_channels)} has no fit of {model_name}, and is left out."
        )
    is_multichannel = len(channels) > 1
    draw_file_names = {
        channel: f"harmonic-draws-{channel}.npy" if is_multichannel else "harmonic-draws.npy"
        for channel in fitted_channels
    }
    names = ["map.csv", "harmonics.csv", *draw_file_names.values()]
    with export.stage_files(names, export.find_files(r"harmonic-draws(-\d+)?\.npy")) as staging:
        maps = (
            (
                channel if is_multichannel else None,
                staging / draw_file_names[channel],
                load_fitted_map(export.source.store, replace(export.selection, channel=channel), model_name),
            )
            for channel in fitted_channels
        )
        write_maps(staging / "map.csv", staging / "harmonics.csv", maps)
    return export.get_paths(names)


def _export_zones(export: ExportRequest) -> list[Path]:
    from eclmap.results.zones import load_zone_spectra, write_zone_spectra

    if export.args.models or export.args.channel is not None:
        raise InputError(
            "The zones are the smooth map's, over all channels. Leave out --models and --channel."
        )
    spectra, description = load_zone_spectra(export.source.store, export.selection)
    codes = [export.args.retrieval] if export.args.retrieval else list(RETRIEVAL_LAYOUTS)
    names = ["zones.csv", *(f"zone-{zone}-{code}.txt" for code in codes for zone in range(len(spectra)))]
    # Version 0.2 wrote these files without the retrieval code in their names.
    stale_paths = export.find_files(rf"zone-\d+(-({'|'.join(RETRIEVAL_LAYOUTS)}))?\.txt")
    with export.stage_files(names, stale_paths) as staging:
        export.source.store.write_csv(build_query(export.selection, "zones"), staging / "zones.csv")
        write_zone_spectra(staging, spectra, description, codes)
    print_diagnostic(description)
    for code in codes:
        print_diagnostic(f"zone-N-{code}.txt holds Fp/Fs. {RETRIEVAL_LAYOUTS[code].usage}")
    return export.get_paths(names)


def _export_arviz(export: ExportRequest) -> list[Path]:
    from eclmap.results.export import write_arviz

    export.validate_targets([export.output])
    if refit_count := write_arviz(
        export.output, export.source.store, export.selection, str(export.selection.a)
    ):
        print_diagnostic(
            f"ArviZ will warn of {refit_count} point(s), which eclmap refitted. "
            "Their scores are in constant_data."
        )
    return [export.output]


EXPORT_KINDS = {
    "figures": ExportKind(_export_figures, "the figures, as PDF"),
    "paper": ExportKind(_export_paper, "methods, results and figures, in LaTeX and PDF"),
    "map": ExportKind(_export_map, "a map's grid, harmonics and draws", is_single_channel=False),
    "tables": ExportKind(_export_tables, "every table as CSV", is_single_channel=False),
    "zones": ExportKind(
        _export_zones,
        "the zones and their spectra",
        is_single_channel=False,
        takes_models=False,
        takes_retrieval=True,
    ),
    "arviz": ExportKind(_export_arviz, "a model's draws, for ArviZ", suffix=".nc"),
}
