"""A planet-to-star spectrum as text, in the layout that each retrieval code reads by default."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Spectrum:
    """Arrays shaped (channel,). `wavelength` and `full_width` are in µm, and the rest are Fp/Fs fractions."""

    wavelength: np.ndarray
    full_width: np.ndarray
    planet_over_star: np.ndarray
    error: np.ndarray

    @property
    def half_width(self) -> np.ndarray:
        """Half of `full_width`, in µm."""
        return self.full_width / 2


@dataclass(frozen=True)
class RetrievalLayout:
    """A retrieval code's file format. `columns` are attributes of `Spectrum`; `usage` goes in the header."""

    columns: tuple[str, ...]
    delimiter: str
    allows_comments: bool
    usage: str


RETRIEVAL_LAYOUTS = {
    "poseidon": RetrievalLayout(
        ("wavelength", "half_width", "planet_over_star", "error"),
        delimiter=" ",
        allows_comments=False,
        usage="POSEIDON reads it with the default wl_unit, bin_width and skiprows.",
    ),
    "taurex": RetrievalLayout(
        ("wavelength", "planet_over_star", "error", "full_width"),
        delimiter=" ",
        allows_comments=True,
        usage="TauREx reads it as observed_spectrum, for an emission model.",
    ),
    "petitradtrans": RetrievalLayout(
        ("wavelength", "full_width", "planet_over_star", "error"),
        delimiter=",",
        allows_comments=True,
        usage="petitRADTRANS converts no units, and its own emission models return W/m2/micron: your model "
        "function must divide that by the star's flux.",
    ),
}


def write_spectrum(
    directory: Path, stem: str, spectrum: Spectrum, codes: Iterable[str], comments: Sequence[str]
) -> None:
    """Write `STEM-CODE.txt` for each of `codes`, sorted by wavelength, with `comments` where allowed.

    Each code accepts any four columns without validation, so the file name always identifies the layout.
    """
    import numpy as np

    order = np.argsort(spectrum.wavelength, kind="stable")
    for code in codes:
        layout = RETRIEVAL_LAYOUTS[code]
        rows = np.column_stack([getattr(spectrum, column)[order] for column in layout.columns])
        header_lines = [
            *comments,
            "Wavelengths and widths are in microns. planet_over_star and error are fractions.",
            layout.usage,
            layout.delimiter.join(layout.columns),
        ]
        header = "\n".join(header_lines) if layout.allows_comments else ""
        path = directory / f"{stem}-{code}.txt"
        np.savetxt(path, rows, fmt="%.8e", delimiter=layout.delimiter, header=header, encoding="utf-8")
