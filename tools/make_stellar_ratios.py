"""Rebuild engine/eclmap/observation/stellar_ratios.csv: model atmospheres' flux over a black body's.

    python tools/make_stellar_ratios.py avg_bt_settl.fits avg_husser2013.fits

Both inputs are grids averaged over gravity and metallicity, as the PyTransit wheel distributes them.
"""

import sys
from pathlib import Path

import numpy as np
from astropy.io import fits

from eclmap.maps.temperature import compute_planck_intensity

OUTPUT_PATH = Path(__file__).parents[1] / "engine/eclmap/observation/stellar_ratios.csv"
EDGES = np.geomspace(0.15, 29.9, 530)  # microns, at a resolving power of 100
WAVELENGTHS = np.sqrt(EDGES[1:] * EDGES[:-1])
# This step also avoids the rows at 2700 and 2900 K, which lose a tenth of their flux in the mid-infrared.
BT_SETTL_TEFFS = range(1200, 7001, 200)
HOT_TEFFS = range(8000, 12001, 1000)
HEADER = """Stellar surface flux over that of a black body at the same effective temperature.
The first row has the temperatures in kelvin, and the first column the wavelengths in microns.
To 7000 K: the BT-Settl models of Allard, Homeier & Freytag (2012), averaged over gravity and metallicity.
Above: an extrapolation that follows the PHOENIX models of Husser et al. (2013).
Made by tools/make_stellar_ratios.py."""


def read_ratios(path: str, teff: int, normalize: bool) -> np.ndarray:
    """Return the ratio at `teff` for each bin of EDGES, or NaN outside the grid. `normalize` sets σT⁴."""
    with fits.open(path) as file:
        (flux,) = file[0].data[file[1].data["TEff"] == teff]
        wavelength = (file[0].header["CRVAL1"] + file[0].header["CDELT1"] * np.arange(len(flux))) / 1000
    black_body = np.pi * compute_planck_intensity(wavelength, teff)
    if normalize:
        flux = flux * black_body.sum() / flux.sum()
    model_sum, black_body_sum = (np.histogram(wavelength, EDGES, weights=f)[0] for f in (flux, black_body))
    return model_sum / np.where(black_body_sum > 0, black_body_sum, np.nan)


def extrapolate_ratios(hottest: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """Scale BT-Settl's `hottest` ratios by `trend`, PHOENIX's change from that temperature.

    PHOENIX ends at 2.5 µm. Beyond that, the ratio keeps its far-infrared limit, which the boundary
    temperature sets, and its excess over that limit shrinks as it does from 2.2 to 2.45 µm.
    """
    covered = np.isfinite(trend)
    ratios = hottest * np.interp(WAVELENGTHS, WAVELENGTHS[covered], trend[covered])
    limit = hottest[WAVELENGTHS > 22].mean()
    k_band = (WAVELENGTHS > 2.2) & (WAVELENGTHS < 2.45)
    shrinkage = (ratios[k_band].mean() - limit) / (hottest[k_band].mean() - limit)
    return np.where(WAVELENGTHS < 2.45, ratios, limit + shrinkage * (hottest - limit))


def main(bt_settl_path: str, phoenix_path: str) -> None:
    columns = [read_ratios(bt_settl_path, teff, normalize=True) for teff in BT_SETTL_TEFFS]
    hottest = columns[-1]
    reference = read_ratios(phoenix_path, BT_SETTL_TEFFS[-1], normalize=False)
    for teff in HOT_TEFFS:
        trend = read_ratios(phoenix_path, teff, normalize=False) / reference
        columns.append(extrapolate_ratios(hottest, trend))
    with OUTPUT_PATH.open("w", encoding="utf-8") as file:
        np.savetxt(file, [[0, *BT_SETTL_TEFFS, *HOT_TEFFS]], "%d", ",", header=HEADER)
        np.savetxt(file, np.column_stack([WAVELENGTHS, *columns]), ["%.5g"] + ["%.3g"] * len(columns), ",")


if __name__ == "__main__":
    main(*sys.argv[1:])
