"""Depth, hemisphere offset and temperature against wavelength, for the smooth map and model A."""

from dataclasses import replace

import numpy as np

from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.quantities import DAYSIDE_TEMPERATURE, DEPTH, HEMISPHERE_OFFSET, Quantity
from eclmap.results.statements import LIMIT_LEVEL, NOT_DETECTED, NOT_MEASURED
from eclmap.results.verdict import OUTDATED
from eclmap.store.selection import Selection, build_query, clear_filters
from eclmap.store.views import QueryResult
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.maps import SMOOTH_COLOR_ROLE
from eclmap_tui.charts.primitives import LIMIT_GLYPH, Axis, Chart, Dots, Intervals, Layer, NoDataError

NOT_FITTED = "not fitted"
# The quantities that are drawn against wavelength, and their charts' titles.
SPECTRUM_TITLES = {
    DEPTH: DEPTH.label,
    HEMISPHERE_OFFSET: HEMISPHERE_OFFSET.label,
    DAYSIDE_TEMPERATURE: "temperature",
}


def select_all_channels(selection: Selection) -> Selection:
    """Return `selection` without its channel and its filters."""
    return replace(clear_filters(selection), channel=None)


def get_spectrum_table(results: CachedResults, selection: Selection) -> QueryResult:
    """Return the `spectrum` table for all channels. Raise NoDataError if no model is fitted."""
    (table,) = results.run_queries(build_query(select_all_channels(selection), "spectrum"))
    if not len(table) or table["model"][0] is None:
        raise NoDataError("No model is fitted yet.")
    return table


def find_unfitted_channels(results: CachedResults, selection: Selection) -> np.ndarray:
    """Return a mask (channel,) of the channels with no fit, as opposed to an unconstrained value."""
    rows = results.get_rows(select_all_channels(selection), "channels")
    return np.array([row["pilot"] is None for row in rows])


def get_upper_limits(table: QueryResult, quantity: Quantity) -> np.ndarray:
    """Return the upper limits (channel,) on `quantity` in the spectrum `table`, NaN where it is detected."""
    column = f"{quantity.name}_upper_limit"
    return table[column] if column in table.columns else np.full(len(table), np.nan)


def describe_missing_values(results: CachedResults, selection: Selection, quantity: Quantity) -> str:
    """Return the number of channels without a value of `quantity`, by reason. Empty if there are none."""
    table = get_spectrum_table(results, selection)
    is_unfitted = find_unfitted_channels(results, selection)
    is_upper_limit = np.isfinite(get_upper_limits(table, quantity))
    is_unmeasured = np.isnan(table[quantity.name]) & ~is_unfitted & ~is_upper_limit
    counts = {
        NOT_DETECTED: np.sum(is_upper_limit),
        NOT_MEASURED: np.sum(is_unmeasured),
        NOT_FITTED: np.sum(is_unfitted),
    }
    return ", ".join(
        f"{reason} in {count} of {len(is_unfitted)}" for reason, count in counts.items() if count
    )


def get_model_a_medians(results: CachedResults, selection: Selection, quantity: Quantity) -> np.ndarray:
    """Return model A's median (channel,) of `quantity`, NaN where there is no range or only a limit."""
    rows = results.get_rows(
        select_all_channels(selection), "summary", model=selection.a or "", quantity=quantity.name
    )
    medians_by_channel = {row["channel"]: row["median"] for row in rows if row["range_low"] is not None}
    table = get_spectrum_table(results, selection)
    medians = np.array([medians_by_channel.get(channel) for channel in table["channel"]], float)
    return np.where(np.isnan(get_upper_limits(table, quantity)), medians, np.nan)


def build_spectral_axis(table: QueryResult) -> tuple[np.ndarray, Axis]:
    """Return the x values of `table` and their axis: wavelengths in µm if all are known, else channels."""
    if np.isfinite(table["wavelength"]).all():
        return table["wavelength"], Axis("wavelength (µm)", "µm")
    return table["channel"], Axis("channel", "channel")


def build_spectrum_chart(results: CachedResults, selection: Selection, quantity: Quantity) -> Chart:
    """Return `quantity`, a key of `SPECTRUM_TITLES`, against wavelength in µm or against channel."""
    table = get_spectrum_table(results, selection)
    if table["model"][0] != SMOOTH.name:
        raise NoDataError(OUTDATED)
    x, axis = build_spectral_axis(table)
    upper_limits = get_upper_limits(table, quantity)
    y, low, high = (
        np.where(np.isnan(upper_limits), table[quantity.name + suffix], np.nan)
        for suffix in ("", "_low", "_high")
    )
    if not np.isfinite([y, upper_limits]).any():
        raise NoDataError(f"The {quantity.label} is {NOT_MEASURED} in any channel.")
    layers: list[Layer] = [Intervals(x, low, high, SMOOTH_COLOR_ROLE, "range")]
    if np.isfinite(upper_limits).any():
        layers.append(Dots(x, upper_limits, SMOOTH_COLOR_ROLE, LIMIT_GLYPH, LIMIT_LEVEL))
    if (
        selection.a != SMOOTH.name
        and np.isfinite(medians_a := get_model_a_medians(results, selection, quantity)).any()
    ):
        layers.append(Dots(x, medians_a, "a", "×", str(selection.a)))
    cursor_mask = table["channel"] == selection.channel
    layers += [
        Dots(x, y, SMOOTH_COLOR_ROLE, "●", SMOOTH.name),
        Dots(x[cursor_mask], np.fmax(y, upper_limits)[cursor_mask], "cursor", "◆"),
    ]
    note = describe_missing_values(results, selection, quantity)
    return Chart(
        SPECTRUM_TITLES[quantity],
        axis,
        Axis(f"{quantity.label} ({quantity.unit})", quantity.unit),
        layers,
        note,
    )
