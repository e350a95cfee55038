"""Multi-channel dayside charts: the zones, their spectra, and a grid of every channel's map."""

from dataclasses import dataclass

import numpy as np

from eclmap.geometry import MAX_LMAX
from eclmap.maps.brightness import compute_cell_centers, compute_surface_matrix
from eclmap.maps.cells import LATITUDES, LONGITUDES
from eclmap.results.quantities import format_number
from eclmap.results.zones import describe_zone_tests
from eclmap.store.selection import Selection, build_query, clear_filters
from eclmap.store.views import QueryResult
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Intervals, Layer, NoDataError
from eclmap_tui.charts.spectrum import build_spectral_axis, select_all_channels

MIN_SOLID_AGREEMENT = 2 / 3  # cells with at least this agreement are drawn solid


@dataclass(frozen=True)
class ZoneMap:
    """Arrays (latitude from south, longitude from west) over ±90°, with NaN where a cell is in no zone."""

    zone: np.ndarray
    agreement: np.ndarray


@dataclass(frozen=True)
class MapGrid:
    """The dayside of the smooth map in each channel that has reportable results."""

    names: list[str]  # each map's wavelength, or else its channel
    peaks: np.ndarray  # (map,) ppm
    # (map, latitude from south, longitude from west) over ±90°: brightness divided by the map's peak
    relative_brightness: np.ndarray
    selected_index: int | None  # of the selected channel's map
    note: str


def describe_zones(results: CachedResults, selection: Selection) -> str:
    """Return a sentence that states whether the zones differ significantly."""
    return describe_zone_tests(results.get_rows(clear_filters(selection), "zone_tests"))


def build_zone_map(results: CachedResults, selection: Selection) -> ZoneMap:
    """Return the zone of each well-observed cell, and the fraction of draws that agree with it."""
    cells = _require_zone_table(results, selection, "zones")
    dayside_longitudes = LONGITUDES[np.abs(LONGITUDES) < 90]
    grids = np.full((2, len(LATITUDES), len(dayside_longitudes)), np.nan)
    rows = np.searchsorted(LATITUDES, cells["lat"])
    columns = np.searchsorted(dayside_longitudes, cells["lon"])
    grids[:, rows, columns] = cells["zone"], cells["agreement"]
    return ZoneMap(*grids)


def build_zone_chart(results: CachedResults, selection: Selection, kelvin: bool) -> Chart:
    """Return each zone's spectrum: brightness in ppm, or temperature if `kelvin` is set."""
    table = _require_zone_table(results, selection, "zone_spectra")
    name, unit = ("temperature", "K") if kelvin else ("brightness", "ppm")
    if np.isnan(table[name]).all():
        raise NoDataError(
            "A temperature needs the star's teff or spectrum, the visit's band, and detected heat."
        )
    x, axis = build_spectral_axis(table)
    bars: list[Layer] = []
    dots: list[Layer] = []
    for zone in np.unique(table["zone"])[::-1]:
        zone_mask = table["zone"] == zone
        color_role = f"zone{zone}"
        bars.append(
            Intervals(
                x[zone_mask], table[f"{name}_low"][zone_mask], table[f"{name}_high"][zone_mask], color_role
            )
        )
        dots.append(Dots(x[zone_mask], table[name][zone_mask], color_role, str(zone), f"zone {zone}"))
    return Chart("Spectra by zone", axis, Axis(f"{name} ({unit})", unit), [*bars, *dots], "median, 16–84%")


def build_map_grid(results: CachedResults, selection: Selection) -> MapGrid:
    """Return the posterior mean of the smooth map in every channel."""
    all_channels = select_all_channels(selection)
    means, channels = results.run_queries(
        build_query(all_channels, "_smooth_means"), build_query(all_channels, "channels")
    )
    if not len(means):
        raise NoDataError("No channel has a smooth map to show.")
    maps = np.array([mean[-((MAX_LMAX + 1) ** 2) :] for mean in means["mean"]])
    is_dayside = np.abs(compute_cell_centers(1)[1]) < 90
    daysides = 1e6 * compute_surface_matrix(maps, 1)[:, is_dayside].transpose(2, 0, 1)
    peaks = daysides.max(axis=(1, 2))
    mapped_channels = means["channel"].tolist()
    names = [
        f"#{channel}" if np.isnan(wavelength) else f"{format_number(wavelength, '#.4g')} µm"
        for channel, wavelength in zip(mapped_channels, means["wavelength"], strict=True)
    ]
    missing_count = len(channels) - len(mapped_channels)
    return MapGrid(
        names,
        peaks,
        (daysides / np.abs(peaks)[:, None, None]).clip(0, 1),
        mapped_channels.index(selection.channel) if selection.channel in mapped_channels else None,
        f"no map in {missing_count} of {len(channels)} channels" if missing_count else "",
    )


def _require_zone_table(results: CachedResults, selection: Selection, name: str) -> QueryResult:
    (table,) = results.run_queries(build_query(select_all_channels(selection), name))
    if not len(table):
        raise NoDataError("There are no zones.")
    return table
