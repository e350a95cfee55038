"""The summary sentence of the zone tests, and the export of the zones' spectra for retrieval codes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.results.retrieval import Spectrum, write_spectrum
from eclmap.store.selection import Row, Selection, build_query
from eclmap.store.store import Store

SIGNIFICANCE_LEVEL = 0.05  # of the brightness and shape tests, both of which are conservative
NO_ZONES = "There are no zones yet. eclmap fit finds them, once two or more channels have a smooth map."
_HEADER_COMMENTS = (
    "planet_over_star is the eclipse depth of a planet that is as bright all over as this zone.",
    "error is half its 16-84% interval. Part of it is common to all channels, and does not average down.",
)


def describe_zone_tests(tests: list[Row]) -> str:
    """Describe whether the zones differ significantly. `tests` holds the row of `zone_tests`, if any."""
    if not tests:
        return NO_ZONES
    (row,) = tests
    if not row["zones"]:
        return "There are no zones, since fewer than two channels have numbers to quote, or none an eclipse."
    zones = f"dayside's {row['zones']} zones"
    if row["shape_p"] is not None and row["shape_p"] < SIGNIFICANCE_LEVEL:
        return f"The {zones} differ in the shape of their spectra ({_format_p_value(row['shape_p'])})."
    if row["brightness_p"] >= SIGNIFICANCE_LEVEL:
        return f"The data do not tell the {zones} apart: quote no difference between them."
    brightness_clause = f"The {zones} differ in brightness ({_format_p_value(row['brightness_p'])})"
    if row["shape_p"] is None:
        return f"{brightness_clause}; two channels are too few to compare the shapes of their spectra."
    return f"{brightness_clause}, but the data do not tell the shapes of their spectra apart."


def load_zone_spectra(store: Store, selection: Selection) -> tuple[list[Spectrum], str]:
    """Load each zone's spectrum, brightest zone first, and the sentence of `describe_zone_tests`."""
    spectra, bands, tests = store.run_queries(
        build_query(selection, "zone_spectra", order=("wavelength", "channel")),
        build_query(selection, "channels"),
        build_query(selection, "zone_tests"),
    )
    sentence = describe_zone_tests(tests.to_rows())
    if not len(spectra):
        raise InputError(sentence)
    if np.isnan(spectra["wavelength"]).any():
        raise InputError(
            "These channels have no wavelengths, which a retrieval needs. Give them in the data file, or "
            "see the table zone_spectra for the spectra by channel."
        )
    widths = dict(zip(bands["channel"], bands["wave_high"] - bands["wave_low"], strict=True))
    error = (spectra["brightness_high"] - spectra["brightness_low"]) / 2
    width = [widths[channel] for channel in spectra["channel"]]
    rows = np.column_stack([spectra["wavelength"], width, spectra["brightness"] / 1e6, error / 1e6])
    zones = np.unique(spectra["zone"])
    return [Spectrum(*rows[spectra["zone"] == zone].T) for zone in zones], sentence


def write_zone_spectra(directory: Path, spectra: list[Spectrum], sentence: str, codes: Sequence[str]) -> None:
    """Write the result of `load_zone_spectra` as `zone-N-CODE.txt`, for each of the retrieval `codes`."""
    for zone, spectrum in enumerate(spectra):
        title = f"Zone {zone} of the dayside; 0 is the brightest. {sentence}"
        write_spectrum(directory, f"zone-{zone}", spectrum, codes, (title, *_HEADER_COMMENTS))


def _format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
