"""The commands' output, exit codes and exported files."""

import csv
import hashlib
import json
import runpy
import shlex
import shutil
import subprocess
import sys

import arviz_stats
import numpy as np
import pytest
import xarray

import eclmap
from eclmap import Orbit, design_matrix
from eclmap.geometry.harmonics import build_intensity_matrix
from tests.support import (
    ORBIT,
    ROOT,
    index_by,
    run_command,
    simulate_light_curve,
    write_study,
)

DOCUMENTED_COLUMNS = {
    "data": "visit point time flux flux_err region used reason",
    "scores": "model lmax n status recommended tied elpd elpd_se delta_elpd delta_se p_loo chi2 "
    "free_chi2 bic delta_bic max_k refits ess rhat mark note",
    "steps": "model previous delta_elpd delta_se ratio weak",
    "regions": "model region points elpd",
    "points": "model point time region elpd pareto_k refit model_flux residual",
    "pair": "region points delta_elpd delta_se ratio weak",
    "drivers": "point time region delta_elpd",
    "summary": "model quantity median low high",
    "checks": "name verdict value message",
}


@pytest.mark.parametrize("name", DOCUMENTED_COLUMNS)
def test_table_has_documented_columns(fitted_once, name):
    expected = ["channel", *DOCUMENTED_COLUMNS[name].split()]
    arguments = ("table", fitted_once, name, "--models", "L2N3,L2N2")
    assert list(run_command(*arguments, "--csv", "-").parse_csv()[0])[: len(expected)] == expected
    assert run_command(*arguments).stdout.split()[: len(expected)] == expected


def test_fit_prints_verdict_to_stdout_and_progress_to_stderr(tmp_path):
    study = write_study(tmp_path, infer=False)
    result = run_command("fit", study)
    verdict = eclmap.load(study).verdict()
    assert result.exit_code == 0 and "fitting 11/11" in result.stderr and "fitting" not in result.stdout
    assert f"Recommended {verdict.recommended}" in result.stdout and "BIC chooses" in result.stdout
    assert "Hemisphere offset +" in result.stdout and result.stdout.count(", range ") == 2
    assert "orbit was taken as exact" in result.stdout


def test_partial_grid_verdict_is_marked_provisional(tmp_path):
    stdout = run_command("fit", write_study(tmp_path, infer=False), "--models", "L2N2,l2n4-e3").stdout
    assert "The checks of the models come once" in stdout and "Every check passes" not in stdout
    assert "Recommended L2N2 so far (1 of 7 fitted)" in stdout and "L2N4-E3" in stdout


def test_data_table_requires_no_fit_and_creates_no_store(tmp_path):
    time, flux, error = simulate_light_curve(point_count=5)
    rows = run_command(
        "table", write_study(tmp_path, (time, 7 * flux, error), infer=False), "data", "--csv", "-"
    ).parse_csv()
    assert [float(row["flux"]) for row in rows] == (7 * flux).tolist()
    assert [row["region"] for row in rows] == ["pre", "pre", "total", "post", "post"]
    assert not list(tmp_path.glob("*.duckdb*"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"visit": {"file": "gone.csv"}}, "gone.csv"),
        ({"orbit": {"peroid": 1}}, "period"),
        ({"fit": {"lmax": "six"}}, "lmax"),
        ({"orbit": {"a_rs": 0.02}}, "AU"),
        ({"curve": simulate_light_curve(point_count=8)}, "too few points"),
        ({"visit": {"mask": [[0, 200]]}}, "too few points"),
    ],
)
def test_invalid_study_exits_2_and_creates_no_store(tmp_path, change, message):
    result = run_command("fit", write_study(tmp_path, infer=False, **change))
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr
    assert not list(tmp_path.glob("*.duckdb*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --models L2N99", "N from 1 to 8"),
        ("fit --workers 0", "at least 1"),
        ("table score", "Did you mean scores"),
        ("table pair", "--models"),
        ("table pair --models L2N3,L6N6", "--models L6N6"),
        ("table scores --channel 3", "no channel 3"),
        ("table scores --region ingres", "Did you mean ingress"),
        ("table scores --window 1:2", "Times run from 99.87"),
        ("table scores --window 2:1", "smaller first"),
        ("table scores --csv {directory}/curve.csv", "own files"),
        ("table scores --csv {directory}/study.duckdb", "own files"),
        ("table scores --csv {directory}/no/such.csv", "Cannot write"),
        ("table scores --store {directory}/other.duckdb", "no store"),
        ("sql 'SELECT nothing FROM scores'", "nothing"),
        ("export map -o {directory}/map --models fourier2", "no map"),
        ("simulate -o {directory}/curve.csv --force", "own files"),
        ("simulate -o {directory}/study.toml --force", "own files"),
        ("simulate -o {directory}/study.duckdb --force", "is a store"),
        ("export map -o {directory}/map --models L2N2,L2N3,L2N4", "--models has 3 names"),
        ("export tables -o {directory}/out --models L2N2,L6N6", "--models L6N6"),
        ("export arviz -o {directory}/curve.csv --force", "own files"),
        ("open", "needs a terminal"),
    ],
)
def test_invalid_arguments_exit_2_and_modify_no_file(fitted, arguments, message):
    command, *rest = shlex.split(arguments.format(directory=fitted.parent))
    original_files = {path: path.read_bytes() for path in fitted.parent.iterdir()}
    result = run_command(command, fitted, *rest)
    assert result.exit_code == 2 and message in result.stderr
    assert {path: path.read_bytes() for path in fitted.parent.iterdir()} == original_files


def test_sql_matches_table_command(fitted_once):
    rows = run_command(
        "sql", fitted_once, 'SELECT model, -elpd AS "=x" FROM Scores WHERE recommended;', "--csv", "-"
    ).parse_csv()
    (best,) = [
        row
        for row in run_command("table", fitted_once, "scores", "--csv", "-").parse_csv()
        if row["recommended"] == "true"
    ]
    assert rows == [{"model": best["model"], "'=x": f"-{best['elpd']}"}]
    assert {"scores", "pair"} <= set(run_command("sql", fitted_once, "SHOW TABLES").stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "excluded_modules"),
    [(["--help"], "numpy duckdb textual"), (["fit", "{study}"], "numba scipy textual")],
)
def test_commands_without_fitting_skip_heavy_imports(fitted, arguments, excluded_modules):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "eclmap_tui",
        *(argument.format(study=fitted) for argument in arguments),
    ]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "eclmap" in loaded and not loaded & set(excluded_modules.split())


def test_sample_data_matches_generator_script(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for path in (*tmp_path.glob("*.npz"), *tmp_path.glob("*.csv")):
        path.unlink()
    runpy.run_path("make.py", run_name="__main__")
    for read, name in [
        (lambda path: np.loadtxt(path, delimiter=",", skiprows=1), "eclipse.csv"),
        (lambda path: np.loadtxt(path, delimiter=",", skiprows=2), "hotspot.csv"),
        (lambda path: np.loadtxt(path, delimiter=",", skiprows=2) / [1, 1e9, 1e9], "raw.csv"),
        (lambda path: np.load(path)["flux"], "visit1.npz"),
        (lambda path: np.load(path)["flux"], "visit2.npz"),
    ]:
        np.testing.assert_allclose(
            read(tmp_path / name), read(ROOT / "sample_data" / name), rtol=0, atol=2e-9
        )


def test_simulate_uses_times_of_data_file(fitted):
    options = ("--depth", 2000, "--night", 1, "--noise", 0)
    assert (
        "depth 2000.0" in run_command("simulate", fitted, "-o", fitted.with_name("new.csv"), *options).stdout
    )
    time, flux = np.loadtxt(fitted.with_name("new.csv"), delimiter=",", skiprows=1).T
    np.testing.assert_allclose(time, simulate_light_curve()[0], rtol=0, atol=1e-9)
    assert (flux.min(), flux.max()) == pytest.approx((1, 1.002), abs=1e-11)


@pytest.mark.slow
def test_demo_recovers_true_map(tmp_path):
    result = run_command("demo", tmp_path / "demo", "--workers", 1)
    assert result.exit_code == 0 and "Recommended" in result.stdout
    results = eclmap.load(tmp_path / "demo/demo.toml")
    summary = index_by("quantity", results.table("summary", ["smooth"]))
    for quantity, true_value in (("depth", 3000), ("hemisphere_offset", 25)):
        assert summary[quantity]["low95"] < true_value < summary[quantity]["high95"]
    assert index_by("name", results.table("checks"))["map-signal"]["verdict"] == "pass"


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_exported_tables_include_provenance(fitted):
    directory = fitted.with_name("out")
    assert run_command("export", fitted, "tables", "-o", directory, "--models", "L2N3,L1N2").exit_code == 0
    assert (
        read_csv(directory / "scores.csv") == run_command("table", fitted, "scores", "--csv", "-").parse_csv()
    )
    assert {(row["a"], row["b"]) for row in read_csv(directory / "pair.csv")} == {("L2N3", "L1N2")}
    provenance = json.loads((directory / "tables-provenance.json").read_text())
    assert provenance["data_hash"] == hashlib.sha256(fitted.with_name("curve.csv").read_bytes()).hexdigest()
    assert (provenance["version"], provenance["settings"]["orbit"]["inc"]) == (eclmap.__version__, 82.5)
    assert "--force" in run_command("export", fitted, "tables", "-o", directory).stderr


def test_exported_harmonics_reproduce_light_curve_and_map(fitted_without_inference):
    directory = fitted_without_inference.with_name("out")
    store = fitted_without_inference.with_suffix(".duckdb")
    assert run_command("export", store, "map", "-o", directory, "--models", "L2N4").exit_code == 0
    coefficients = np.array([float(row["coefficient"]) for row in read_csv(directory / "harmonics.csv")])
    points = eclmap.load(fitted_without_inference).table("points", ["L2N4"]).fetchnumpy()
    np.testing.assert_allclose(
        design_matrix(Orbit(**ORBIT), points["time"], 2) @ coefficients, points["planet"], atol=1e-9
    )
    cells = read_csv(directory / "map.csv")
    draws = np.load(directory / "harmonic-draws.npy")
    visible_cells = [row for row in cells if row["intensity"]]
    assert len(cells) == 24 * 48 and max(abs(float(row["lon"])) for row in visible_cells) == 138.75
    for row in visible_cells[::97]:
        harmonics = build_intensity_matrix(float(row["lat"]), float(row["lon"]), 2)
        assert float(row["intensity"]) == pytest.approx(harmonics @ coefficients)
        assert float(row["intensity_high"]) == pytest.approx(np.quantile(draws @ harmonics, 0.84))


@pytest.mark.slow
def test_arviz_reproduces_elpd_from_exported_file(tmp_path):
    visit = {"baseline": "linear", "mask": [[99.9, 99.91]]}
    study = write_study(tmp_path, orbit={"sigma": {"epoch": 1e-4}}, visit=visit, infer=False)
    models = ["L2N4", "fourier2"]
    results = eclmap.fit(study, models=models, workers=1)
    for model in models:
        expected = results.table("points", [model]).fetchnumpy()["elpd"]
        path = tmp_path / f"{model}.nc"
        assert run_command("export", study, "arviz", "-o", path, "--models", model).exit_code == 0
        with xarray.open_datatree(path) as tree:
            actual = arviz_stats.loo(tree, pointwise=True, reff=1.0).elpd_i
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-8)
            assert arviz_stats.loo(tree).elpd == pytest.approx(expected.sum(), abs=0.01)
            assert tree.attrs["version"] == eclmap.__version__ and tree.posterior["c0"].shape == (4, 1000)
