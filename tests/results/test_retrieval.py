"""Each retrieval code's file, parsed as that code's reader parses it."""

import re

import numpy as np
import pytest

from eclmap.results.retrieval import RETRIEVAL_LAYOUTS, Spectrum, write_spectrum

# Out of order, with a gap between two instruments and a negative depth.
LOWER_EDGES = np.array([5.0, 1.0, 1.2])
UPPER_EDGES = np.array([7.0, 1.2, 1.7])
DEPTHS = np.array([4.1234567e-3, -2e-5, 6e-4])
ERRORS = np.array([9e-5, 3e-5, 4e-5])


def read_as_poseidon(path):
    """Emulate `utility.read_data`, which parses every line as data and splits at white space."""
    fields = [re.split(r"\s+", line) for line in path.read_text().splitlines()]
    wavelength, half_width, depth, error = np.array(fields, dtype=float).T
    return wavelength - half_width, wavelength + half_width, depth, error


def read_as_taurex(path):
    """Emulate `ObservedSpectrum` of version 3.4, which calls `loadtxt` and sorts the rows."""
    rows = np.loadtxt(path)
    wavelength, depth, error, width = rows[rows[:, 0].argsort()].T
    return wavelength - width / 2, wavelength + width / 2, depth, error


def read_as_petitradtrans(path):
    """Emulate `Data.loadtxt` of version 3.4: comma-delimited, unsorted, and with full bin widths."""
    wavelength, width, depth, error = np.genfromtxt(path, delimiter=",", comments="#").T
    return wavelength - width / 2, wavelength + width / 2, depth, error


READERS = {"poseidon": read_as_poseidon, "taurex": read_as_taurex, "petitradtrans": read_as_petitradtrans}


@pytest.mark.parametrize("code", RETRIEVAL_LAYOUTS)
def test_reader_recovers_bin_edges_depths_and_errors(tmp_path, code):
    spectrum = Spectrum((LOWER_EDGES + UPPER_EDGES) / 2, UPPER_EDGES - LOWER_EDGES, DEPTHS, ERRORS)
    write_spectrum(tmp_path, "dayside", spectrum, [code], ["A comment, with 1 number."])
    expected = np.array([LOWER_EDGES, UPPER_EDGES, DEPTHS, ERRORS])[:, [1, 2, 0]]
    np.testing.assert_allclose(READERS[code](tmp_path / f"dayside-{code}.txt"), expected, rtol=1e-8)
