"""Export of the paper's figures, with the provenance in each file's metadata."""

import io
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from eclmap import __version__
from eclmap.parallel.executors import create_thread_executor
from eclmap.parallel.process_pool import create_process_executor
from eclmap.results.source import Source
from eclmap.store.selection import Selection, clear_filters
from eclmap.store.store import Store
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.figures import dayside, evidence, layouts

FIGURES = {
    "figure1-basis": layouts.plot_basis,
    "figure2-maps": layouts.plot_maps,
    "figure3-grid": layouts.plot_grid,
    "figure4-steps": layouts.plot_steps,
    "figure5-posterior": layouts.plot_posterior,
    "figure6-regions": layouts.plot_regions,
    "figure7-ladder": layouts.plot_component_gains,
    "figure8-compare": layouts.plot_comparison,
    "raw": evidence.plot_raw_flux,
    "noise": evidence.plot_noise,
    "detection": evidence.plot_detection,
    "temperature": evidence.plot_temperature,
}
# Additional figures for a study with several channels.
OVERVIEWS = {
    "channels": layouts.plot_spectra,
    "channel-maps": dayside.plot_channel_maps,
    "zones": dayside.plot_zones,
}
# The additional figure for a channel in which several visits have an eclipse.
VISIT_FIGURES = {"visits": evidence.plot_visits}
_SLOWEST_FIGURE = "figure7-ladder"
_MAX_WORKERS = 4  # _SLOWEST_FIGURE takes over a quarter of the time, so further workers would be idle
_CREATOR_PATTERN = re.compile(rb"(/Creator \(|Software\0)eclmap ")  # in PDF and in PNG
_STYLE = {
    "text.parse_math": False,
    # STIX comes with matplotlib, suits a journal's text, and is embedded far faster than the default font.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # otherwise matplotlib measures every label again to position each title
    "figure.labelsize": 9,
    "figure.titlesize": 9,
    "axes.linewidth": 0.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals reject Type 3 fonts
    "savefig.dpi": 300,
}


def write_figures(
    source: Source,
    selection: Selection,
    output_directory: Path,
    suffix: str,
    provenance: dict[str, str],
    max_workers: int = 1,
) -> dict[Path, bool]:
    """Write the figures of `selection` to `output_directory` as `suffix` files, in parallel.

    Return, for each path, whether the figure contains data. A panel without a fit shows a placeholder.
    """
    is_multichannel = len(source.store.read_table(clear_filters(source.selection), "channels")) > 1
    is_multivisit = (
        len(source.store.read_table(clear_filters(selection), "visit_summary", quantity="depth")) > 1
    )
    figures = FIGURES | (VISIT_FIGURES if is_multivisit else {}) | (OVERVIEWS if is_multichannel else {})
    paths = {name: output_directory / f"{name}.{suffix}" for name in figures}
    worker_count = min(max_workers, len(figures), _MAX_WORKERS)
    has_data = {}
    with (
        create_process_executor(worker_count, __name__)
        if worker_count > 1
        else create_thread_executor(1) as executor
    ):
        futures = {
            name: executor.submit(
                partial(_render_figure, name, figures[name], source.store, selection, suffix, provenance)
            )
            for name in sorted(figures, key=lambda name: name != _SLOWEST_FIGURE)
        }
        for name, path in paths.items():
            content, has_data[path] = executor.get_result(futures[name])
            path.write_bytes(content)
    return has_data


def list_figure_names() -> list[str]:
    """Return the name of every figure that `write_figures` may write."""
    return [*FIGURES, *VISIT_FIGURES, *OVERVIEWS]


def find_figures(directory: Path, suffix: str) -> list[Path]:
    """Return the `suffix` files in `directory` whose metadata show that `write_figures` wrote them."""
    paths = (directory / f"{name}.{suffix}" for name in list_figure_names())
    return [path for path in paths if path.is_file() and _CREATOR_PATTERN.search(path.read_bytes())]


def _render_figure(
    name: str,
    layout: Callable[[CachedResults, Selection], Figure],
    store: Store,
    selection: Selection,
    suffix: str,
    provenance: dict[str, str],
) -> tuple[bytes, bool]:
    """Return the file contents of the figure `layout`, and whether it contains data."""
    # "default" overrides the user's matplotlibrc.
    with style.context(["default", _STYLE]), io.BytesIO() as file:
        figure = layout(CachedResults(store), selection)
        _freeze_layout(figure)
        figure.savefig(file, format=suffix, metadata=_build_metadata(name, selection, suffix, provenance))
        return file.getvalue(), any(axes.has_data() for axes in figure.axes)


def _freeze_layout(figure: Figure) -> None:
    """Compute the layout of `figure` once. Leaving it to `savefig` costs an extra full draw."""
    if figure.axes and (engine := figure.get_layout_engine()):
        engine.execute(figure)
    figure.set_layout_engine(None)


def _build_metadata(
    name: str, selection: Selection, suffix: str, provenance: dict[str, str]
) -> dict[str, str]:
    title = f"{selection.study}: {name}, channel {selection.channel}, A {selection.a}, B {selection.b}"
    creator_key, description_key = ("Creator", "Subject") if suffix == "pdf" else ("Software", "Description")
    return {"Title": title, creator_key: f"eclmap {__version__}", description_key: json.dumps(provenance)}
