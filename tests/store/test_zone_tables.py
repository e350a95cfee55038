"""The stored zones: when they are recomputed, and how they are exported."""

import numpy as np
import pytest

import eclmap
from tests.support import fetch_records, run_command, simulate_light_curve, write_study


def write_spectral_study(directory, misfit=(), wavelength=(3.0, 4.0, 5.0), teff=5500, **channels):
    study = write_study(
        directory,
        visit={"file": "curves.npz"},
        fit={"draws": 400, "errors": "given"},
        star={"teff": teff},
        channels=channels,
        infer=False,
    )
    if not (data_path := study.with_name("curves.npz")).exists():
        time, _, error = simulate_light_curve(point_count=200)
        flux = np.array([simulate_light_curve(point_count=200, seed=seed)[1] for seed in range(3)]).T
        flux[:, list(misfit)] += 1e-3 * np.sin(150 * time)[:, None]
        bands = (
            {"wave_low": np.subtract(wavelength, 0.25), "wave_high": np.add(wavelength, 0.25)}
            if wavelength
            else {}
        )
        np.savez(data_path, time=time, flux=flux, flux_err=np.tile(error[:, None], 3), **bands)
    return study


def fit_zone_spectra(study):
    return fetch_records(eclmap.fit(study, models="smooth").table("zone_spectra"))


@pytest.fixture
def zoned_directory(shared_directory):
    """A directory with the default spectral study and its store, which has the zones."""
    return shared_directory(
        "zone-tables", lambda directory: fit_zone_spectra(write_spectral_study(directory))
    )


@pytest.mark.slow
def test_changed_zone_count_or_star_recomputes_zones_without_sampling(zoned_directory, monkeypatch):
    first = fit_zone_spectra(write_spectral_study(zoned_directory))
    assert len(first) == 9 and first[0]["brightness"] > first[1]["brightness"] > first[2]["brightness"]
    monkeypatch.delattr("eclmap.runner.execute.run_pilot_job")
    hotter = fit_zone_spectra(write_spectral_study(zoned_directory, teff=6500))
    assert [row["brightness"] for row in hotter] == [row["brightness"] for row in first]
    assert all(new["temperature"] > old["temperature"] + 50 for new, old in zip(hotter, first, strict=True))
    study = write_spectral_study(zoned_directory, teff=6500, zones=2)
    assert not run_command("table", study, "zones", "--csv", "-").parse_csv()
    assert [row["zone"] for row in fit_zone_spectra(study)] == [0, 1] * 3
    assert {
        row["zone"]
        for row in run_command("table", study.with_suffix(".duckdb"), "zones", "--csv", "-").parse_csv()
    } == {"0", "1"}
    monkeypatch.delattr("eclmap.runner.update._read_observation")
    assert len(fit_zone_spectra(study)) == 6


@pytest.mark.slow
def test_fit_interrupted_during_zoning_resumes(tmp_path, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    study = write_spectral_study(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("eclmap.runner.zones.find_zones", raise_interrupt)
        fit_zone_spectra(study)
    assert "no zones yet" in run_command("export", study, "zones", "-o", tmp_path / "out").stderr
    monkeypatch.delattr("eclmap.runner.execute.run_pilot_job")
    assert "3 zones differ in brightness" in run_command("fit", study, "--models", "smooth").stdout


@pytest.mark.slow
def test_channel_that_fails_goodness_is_excluded_from_zones(tmp_path):
    assert {
        row["channel"] for row in fit_zone_spectra(write_spectral_study(tmp_path / "one", misfit=[1]))
    } == {0, 2}
    study = write_spectral_study(tmp_path / "two", misfit=[0, 1])
    assert not fit_zone_spectra(study)
    assert "fewer than two channels" in run_command("fit", study, "--models", "smooth").stdout


def test_export_writes_fractions_and_removes_stale_zone_files(zoned_directory):
    study = write_spectral_study(zoned_directory)
    output_directory = zoned_directory / "out"
    last = fit_zone_spectra(study)[-1]
    assert run_command("export", study, "zones", "-o", output_directory).exit_code == 0
    error = (last["brightness_high"] - last["brightness_low"]) / 2e6
    brightness = last["brightness"] / 1e6
    assert np.loadtxt(output_directory / "zone-2-taurex.txt")[-1] == pytest.approx(
        [5, brightness, error, 0.5]
    )
    assert np.loadtxt(output_directory / "zone-2-poseidon.txt")[-1] == pytest.approx(
        [5, 0.25, brightness, error]
    )
    petitradtrans_rows = np.loadtxt(output_directory / "zone-2-petitradtrans.txt", delimiter=",")
    assert petitradtrans_rows[-1] == pytest.approx([5, 0.5, brightness, error])
    assert len(list(output_directory.glob("*.txt"))) == 9
    (output_directory / "zone-0.txt").write_text("release 0.2's layout")
    fit_zone_spectra(write_spectral_study(zoned_directory, zones=2))
    assert "--force" in run_command("export", study, "zones", "-o", output_directory).stderr
    assert (
        run_command(
            "export", study, "zones", "-o", output_directory, "--force", "--retrieval", "TauREx"
        ).exit_code
        == 0
    )
    assert sorted(path.name for path in output_directory.glob("*.txt")) == [
        "zone-0-taurex.txt",
        "zone-1-taurex.txt",
    ]
    assert (
        "Leave out --retrieval"
        in run_command("export", study, "map", "-o", output_directory, "--retrieval", "taurex").stderr
    )


def test_channels_without_wavelengths_have_zones_but_no_export(tmp_path):
    study = write_spectral_study(tmp_path, wavelength=None)
    assert {row["temperature"] for row in fit_zone_spectra(study)} == {None}
    assert "no wavelengths" in run_command("export", study, "zones", "-o", tmp_path / "out").stderr
