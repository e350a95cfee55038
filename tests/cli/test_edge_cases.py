"""Overwrite protection, failure reporting, and consistency between stored and displayed results."""

import shutil
import subprocess
from dataclasses import replace

import duckdb
import numpy as np
import pytest

import eclmap
import eclmap.fitting.model_fit
from eclmap import InputError, Orbit, design_matrix
from eclmap.results.source import open_source
from eclmap.store import restore
from tests.support import (
    COMMAND,
    HOTSPOT,
    ORBIT,
    fetch_records,
    index_by,
    run_command,
    simulate_light_curve,
    write_study,
)


@pytest.mark.parametrize("file_name", ["curve.csv", "study.toml"])
@pytest.mark.parametrize("change", ["store moved", "file edited"])
def test_inputs_are_protected_when_only_store_is_given(fitted, tmp_path, file_name, change):
    store = fitted.with_suffix(".duckdb")
    target = fitted.with_name(file_name)
    if change == "store moved":
        store = shutil.move(store, tmp_path / "elsewhere.duckdb")
    else:
        target.write_text(target.read_text() + "# appended comment\n")
    original_bytes = target.read_bytes()
    for arguments in (["table", store, "scores", "--csv"], ["export", store, "arviz", "--force", "-o"]):
        result = run_command(*arguments, target)
        assert result.exit_code == 2 and "own files" in result.stderr
    assert target.read_bytes() == original_bytes


def test_table_overwrites_output_but_simulate_requires_force(fitted):
    target = fitted.with_name("out.csv")
    target.write_text("old")
    assert "--force" in run_command("simulate", fitted, "-o", target).stderr
    assert run_command("table", fitted.with_suffix(".duckdb"), "scores", "--csv", target).exit_code == 0
    assert target.read_text().startswith("channel,model")


def test_simulated_noise_is_independent_between_orbits(fitted):
    fluxes = []
    for orbit in (-1, 0, 1, 2):
        path = fitted.with_name(f"{orbit}.npz")
        options = ("--hours", 6, "--depth", 0, f"--orbit={orbit}")
        assert run_command("simulate", fitted, "-o", path, *options).exit_code == 0
        fluxes.append(np.load(path)["flux"].ravel())
    assert np.abs(np.corrcoef(fluxes) - np.eye(4)).max() < 0.12


@pytest.mark.slow
def test_failed_fits_exit_1_and_store_traceback(tmp_path, monkeypatch):
    study = write_study(tmp_path, infer=False)
    with monkeypatch.context() as patch:
        patch.setattr(eclmap.fitting.model_fit, "compute_linear_loo", lambda *arguments: {}["no such key"])
        result = run_command("fit", study)
    assert result.exit_code == 1 and "10 fit(s) failed" in result.stderr and "Traceback" not in result.stdout
    failure = fetch_records(eclmap.load(study).table("failures"))[0]
    assert failure["reason"] == "KeyError: 'no such key'" and "in _sample_and_score" in failure["traceback"]
    assert run_command("fit", study).exit_code == 0 and not eclmap.load(study).table("failures").fetchall()


@pytest.fixture(scope="module")
def checked_study(fitted_once, tmp_path_factory):
    """A copy of `fitted_once` after `eclmap check`, and that command's result."""
    directory = shutil.copytree(fitted_once.parent, tmp_path_factory.mktemp("checked"), dirs_exist_ok=True)
    study = directory / fitted_once.name
    return study, run_command("check", study, "--workers", 1)


@pytest.mark.slow
def test_check_prints_all_13_checks(checked_study):
    _, result = checked_study
    assert sum(line.startswith(("pass  ", "look  ")) for line in result.stdout.splitlines()) == 13


@pytest.mark.slow
def test_failed_variant_preserves_ranges_and_is_retried(fitted_once, checked_study, tmp_path, monkeypatch):
    study = write_study(tmp_path)
    build_constraints = eclmap.fitting.model_fit.build_model_constraints

    def raise_without_positivity(*arguments):
        if not arguments[-1]:
            raise MemoryError("injected failure")
        return build_constraints(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(eclmap.fitting.model_fit, "build_model_constraints", raise_without_positivity)
        result = run_command("check", study)
    assert result.exit_code == 1 and "(free)" in result.stderr
    expected_summary = eclmap.load(fitted_once).table("summary").fetchall()
    assert eclmap.load(study).table("summary").fetchall() == expected_summary
    expected_checks = eclmap.load(checked_study[0]).table("checks").fetchall()
    assert eclmap.fit(study, check=True).table("checks").fetchall() == expected_checks


@pytest.mark.slow
def test_empty_first_channel_exports_and_ranges_contain_intervals(tmp_path):
    hotspots = [HOTSPOT, replace(HOTSPOT, lon=50, width=20, depth=8000), replace(HOTSPOT, depth=200, lon=-20)]
    flux = np.array(
        [simulate_light_curve(seed=seed, hotspot=hotspot)[1] for seed, hotspot in enumerate(hotspots)]
    ).T
    flux[:, 0] = np.nan
    study = write_study(tmp_path, visit={"file": "curves.npz"}, infer=False)
    np.savez(tmp_path / "curves.npz", time=simulate_light_curve()[0], flux=flux, wavelength=[3, 4, 5])
    for row in fetch_records(eclmap.fit(study, workers=1).table("spectrum"))[1:]:
        assert row["depth_range_low"] <= row["depth_low"] < row["depth_high"] <= row["depth_range_high"]
    assert run_command("export", study, "tables", "-o", tmp_path / "out").exit_code == 0


def test_displayed_eigenmaps_match_stored_maps(fitted):
    store = fitted.with_suffix(".duckdb")
    with duckdb.connect(store) as connection:
        connection.execute("UPDATE arrays SET value = -value WHERE name = 'maps' AND model = 'L2N4'")
    source = open_source(store)
    selection = source.build_selection(channel=0)
    (posterior,) = restore.load_posteriors(source.store, selection, "L2N4")
    displayed_maps = restore.load_basis(source.store, selection, 2).eigenmaps[2].maps
    np.testing.assert_array_equal(displayed_maps[:4], posterior.maps[1:])


@pytest.mark.slow
def test_full_disk_on_stdout_is_reported(fitted):
    for arguments in (
        ["table", fitted, "scores"],
        ["table", fitted, "points", "--csv", "-"],
        ["fit", fitted],
    ):
        with open("/dev/full", "w") as full_device:  # noqa: PTH123
            process = subprocess.run(
                [*COMMAND, *arguments], stdout=full_device, stderr=subprocess.PIPE, text=True
            )
        assert (
            process.returncode == 2
            and "No space left" in process.stderr
            and "Traceback" not in process.stderr
        )


def test_api_accepts_numpy_arguments(fitted):
    names = np.array(["L2N3", "L2N2"])
    zero = np.int64(0)
    results = eclmap.fit(fitted, models=names, workers=np.int32(1), check=np.False_)
    actual = results.table("pair", names, channel=zero, visit=zero, window=np.array([99.9, 100.1]))
    assert actual.fetchall() == results.table("pair", "L2N3,L2N2", window=(99.9, 100.1)).fetchall()
    assert results.verdict(zero) == results.verdict() and "c1" in results.draws(names[0], zero)
    assert index_by("model", results.table("scores", names)).keys() == set(names)
    orbit = Orbit(**ORBIT | {"period": np.float32(1), "a_rs": np.array(4.5), "t_eclipse": np.int64(100)})
    times = np.linspace(99.9, 100.1, 50)
    expected = design_matrix(Orbit(**ORBIT), times, 2)
    np.testing.assert_array_equal(design_matrix(orbit, times, np.uint8(2)), expected)
    for call in (
        lambda: results.table("scores", channel=np.array([0, 1])),
        lambda: results.table("scores", window=np.arange(3)),
        lambda: results.draws(["L2N2"]),
        lambda: results.map(["L2N2"]),
        lambda: eclmap.fit(eclmap.load_study(fitted)),
        lambda: eclmap.load({}),
        lambda: design_matrix(orbit, times, 2.5),
        lambda: Orbit(**ORBIT | {"inc": np.array([80, 81])}),
        lambda: eclmap.psis_loo(np.zeros((2, 100)), r_eff=np.ones(2)),
    ):
        with pytest.raises(InputError, match=r"must be (one|two)"):
            call()
