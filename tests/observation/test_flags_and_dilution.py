"""Quality flags and dilution from a reader, and the study keys that override them."""

from dataclasses import replace

import numpy as np
import pytest

from eclmap.errors import InputError
from eclmap.io.light_curves import LightCurves
from eclmap.observation import segments
from eclmap.observation.observe import observe
from eclmap.results.source import open_unfitted_source
from eclmap.study.identity import identify_run
from tests.io.sample_data import build_study, simulate_eclipse

TIME, FLUX, ERROR = simulate_eclipse(noise=0)
HOST_COUNTS = 5e4
NO_REGRESSORS = np.empty((len(TIME), 0))
CURVES = LightCurves(TIME, HOST_COUNTS * FLUX[None], np.full((1, len(TIME)), 5.0), NO_REGRESSORS)
FLAGGED = np.arange(len(TIME)) % 7 == 3


@pytest.fixture
def observe_curves(tmp_path, monkeypatch):
    def run_observe(*detectors, keys=""):
        monkeypatch.setattr(segments, "read_visit", lambda visit: list(detectors))
        return observe(build_study(tmp_path, f'file = "a.fits"\n{keys}'))

    return run_observe


def make_spectra(ratios, first_edge=3.0):
    flux = HOST_COUNTS * (FLUX + np.array(ratios)[:, None])
    low = first_edge + np.arange(len(ratios))
    return LightCurves(TIME, flux, np.full(flux.shape, 5.0), NO_REGRESSORS, np.column_stack([low, low + 1]))


@pytest.mark.parametrize("invalid_value", [0.0, -1e30, np.nan, np.inf])
def test_values_in_flagged_rows_affect_nothing(observe_curves, invalid_value):
    spectra = make_spectra([0.1, 0.1])
    clean = replace(
        spectra, regressors=TIME[:, None], state_names=("x",), flagged=FLAGGED, dilution=0 * TIME + 0.1
    )
    corrupt = replace(
        clean,
        regressors=np.where(FLAGGED[:, None], invalid_value, clean.regressors),
        **{
            name: np.where(FLAGGED, invalid_value, getattr(clean, name))
            for name in ("flux", "error", "dilution")
        },
    )
    actual = observe_curves(corrupt, keys="[channels]\nbins = 1")
    expected = observe_curves(clean, keys="[channels]\nbins = 1")
    for name in ("flux", "error", "regressors", "has_data", "remarks"):
        np.testing.assert_equal(getattr(actual, name), getattr(expected, name))
    for mask in (actual.flagged, actual.masked, ~actual.used(0)):
        np.testing.assert_array_equal(mask, FLAGGED)


def test_flags_follow_their_rows_and_invalid_times_are_dropped(observe_curves):
    time = TIME.copy()
    time[[3, 10]] = [0.0, TIME[0]]
    order = np.random.default_rng(0).permutation(len(TIME))
    observation = observe_curves(replace(CURVES, time=time, flagged=FLAGGED).select_rows(order))
    np.testing.assert_array_equal(observation.flagged, np.delete(FLAGGED, [3, 10]))
    np.testing.assert_array_equal(observation.flux[0, observation.used(0)], CURVES.flux[0, ~FLAGGED])


def test_flags_false_keeps_flagged_rows(observe_curves):
    curves = replace(CURVES, flagged=np.ones(len(TIME), dtype=bool))
    with pytest.raises(InputError, match="flags = false"):
        observe_curves(curves)
    assert observe_curves(curves, keys="flags = false").used(0).all()


def test_file_dilution_is_subtracted_per_row(observe_curves):
    dilution = 0.2 + 0.05 * np.sin(200 * (TIME - TIME[0]))
    observation = observe_curves(
        replace(CURVES, flux=CURVES.flux + HOST_COUNTS * dilution, dilution=dilution)
    )
    np.testing.assert_allclose([observation.flux, observation.error], [CURVES.flux, CURVES.error], rtol=1e-12)
    assert "a dilution of 0.15 to 0.25" in " ".join(observation.remarks)


@pytest.mark.parametrize("ratio", [0, 0.15, 3])
def test_stated_dilution_overrides_file_dilution(observe_curves, ratio):
    curves = replace(make_spectra([ratio]), dilution=0 * TIME + 0.5)
    np.testing.assert_allclose(
        observe_curves(curves, keys=f"dilution = {ratio}").flux, CURVES.flux, rtol=1e-12
    )


def test_dilution_applies_to_relative_flux(observe_curves):
    curves = replace(CURVES, flux=1e6 * (FLUX[None] - 1) / 1.25)
    observation = observe_curves(curves, keys='unit = "ppm"\ndilution = 0.25')
    np.testing.assert_allclose(1.25 * observation.flux[0], FLUX, rtol=1e-12)


@pytest.mark.parametrize("ratios", ["[0.1, 0.2, 0.3, 0.4]", "[0.15, 0.35]"])
def test_dilution_list_matches_file_channels_or_bins(observe_curves, ratios):
    observation = observe_curves(
        make_spectra([0.1, 0.2, 0.3, 0.4]), keys=f"dilution = {ratios}\n[channels]\nbins = 2"
    )
    np.testing.assert_allclose(observation.flux, 2 * np.tile(CURVES.flux, (2, 1)), rtol=1e-12)


@pytest.mark.parametrize(
    ("keys", "message"), [("[0.1, 0.2, 0.3]", "3 values.* 2 channel"), ("-0.1", "from 0")]
)
def test_invalid_dilution_is_rejected(observe_curves, keys, message):
    with pytest.raises(InputError, match=message):
        observe_curves(make_spectra([0.1, 0.2]), keys=f"dilution = {keys}")


def test_list_keys_are_split_between_detectors(observe_curves):
    detectors = (make_spectra([0.1, 0.1]), make_spectra([0.3, 0.3], first_edge=6))
    observation = observe_curves(
        *detectors, keys="dilution = [0.1, 0.3]\nband = [3, 8]\n[channels]\nbins = 1"
    )
    assert [(band.low, band.high) for band in observation.bands] == [(3, 5), (6, 8)]
    for index in range(2):
        np.testing.assert_allclose(observation.flux[index, observation.visit == index], 2 * CURVES.flux[0])
    assert observe_curves(*detectors, keys="[channels]\nbins = [6, 8]").flux.shape == (1, len(TIME))


def test_data_table_lists_flagged_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "read_visit", lambda visit: [replace(CURVES, flagged=FLAGGED)])
    (tmp_path / "a.fits").touch()
    with open_unfitted_source(identify_run(build_study(tmp_path, 'file = "a.fits"'))) as (source, _):
        reasons = source.store.read_table(source.selection, "data")["reason"]
    assert reasons.tolist() == ["flagged" if is_flagged else None for is_flagged in FLAGGED]
