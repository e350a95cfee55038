"""The temperature scale of a band, and validation of a stellar spectrum."""

import numpy as np
import pytest

import eclmap
from eclmap.errors import InputError
from eclmap.observation.bands import make_flat_band
from eclmap.observation.starlight import build_temperature_scale
from eclmap.study.load import load_study
from tests.support import write_study

MICRONS = np.geomspace(0.25, 20, 3000)
WRONG_UNITS = {"cgs per angstrom": 0.1, "intensity": 1 / np.pi, "per nm": 1e-3, "tenfold": 10, "per cm": 1e7}


def build_scale(directory, temperature, factor, band, has_teff):
    """Return the scale for `factor` times a black body with absorption lines that deepen to the blue."""
    star = {"spectrum": "star.txt"} | ({"teff": temperature} if has_teff else {})
    study = load_study(write_study(directory, star=star, infer=False))
    surface = 3.741771852e8 / MICRONS**5 / np.expm1(14387.76877 / (MICRONS * temperature))
    lines = 1.1 - np.random.default_rng(0).uniform(0, 0.25, len(MICRONS)) / MICRONS
    np.savetxt(study.star.spectrum, np.column_stack([MICRONS, factor * surface * lines]))
    return build_temperature_scale(study, make_flat_band(*band))


@pytest.mark.parametrize("has_teff", [True, False])
@pytest.mark.parametrize("band", [(0.35, 0.5), (0.6, 1.0), (5, 12)])
@pytest.mark.parametrize("temperature", [3200, 5800, 9500])
def test_spectrum_in_wrong_unit_is_rejected(tmp_path, temperature, band, has_teff):
    scale = build_scale(tmp_path, temperature, 1, band, has_teff)
    assert scale.to_temperature(np.array(0.14**2)) == pytest.approx(temperature, rel=0.1)
    for name, factor in WRONG_UNITS.items():
        with pytest.raises(InputError, match="unit is probably another"):
            build_scale(tmp_path / name, temperature, factor, band, has_teff)


def test_spectrum_changed_during_fit_aborts_the_fit(tmp_path, monkeypatch):
    build_scale(tmp_path, 5800, 1, (5, 12), has_teff=False)
    study = write_study(tmp_path, visit={"band": [5, 12]}, star={"spectrum": "star.txt"}, infer=False)

    def build_after_spectrum_change(study, band):
        np.savetxt(study.star.spectrum, np.loadtxt(study.star.spectrum) * [1, 1.2])
        return build_temperature_scale(study, band)

    monkeypatch.setattr("eclmap.fitting.prepare.build_temperature_scale", build_after_spectrum_change)
    with pytest.raises(InputError, match="changed during the fit"):
        eclmap.fit(study, models="smooth")
    assert not eclmap.load(study.with_suffix(".duckdb")).table("summary").fetchall()


@pytest.mark.parametrize("normalised", [False, True])
def test_bin_temperature_is_independent_of_channel_scaling(tmp_path, normalised):
    edges = np.linspace(5, 12, 15)
    microns = np.linspace(edges[:-1], edges[1:], 400)
    star, planet = (
        (microns**-4 / np.expm1(14387.77 / microns / temperature)).mean(0) for temperature in (5500, 1200)
    )
    time = np.linspace(99.87, 100.13, 60)
    ratio = 0.14**2 * planet / star
    levels = np.ones(14) if normalised else 1e6 * star * np.linspace(1, 0.3, 14)
    flux = levels * np.random.default_rng(0).normal(1, 1e-5, (60, 14))
    np.savez(tmp_path / "pixels.npz", time=time, flux=flux, wave_low=edges[:-1], wave_high=edges[1:])
    black_body = {"teff": 5500, "model": "blackbody"}
    study = load_study(
        write_study(
            tmp_path, visit={"file": "pixels.npz"}, star=black_body, channels={"bins": 1}, infer=False
        )
    )
    scale = build_temperature_scale(study, eclmap.observe(study).bands[0])
    assert scale.to_temperature(np.average(ratio, weights=levels)) == pytest.approx(1200, abs=0.5)
