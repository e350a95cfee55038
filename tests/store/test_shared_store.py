"""Pruning a store that several studies share removes no study's latest run."""

import shutil

import pytest

import eclmap
from eclmap.store.connection import connect_store
from eclmap.study import identity
from tests.support import ORBIT, fetch_records, run_command, simulate_light_curve, write_study


def write_unnamed_study(directory, seed):
    """Write a study without a name, so that its name is the file stem "study"."""
    path = write_study(
        directory, simulate_light_curve(point_count=100), fit={"seed": seed, "draws": 400}, infer=False
    )
    path.write_text(path.read_text().replace('name = "Test b"', ""))
    return path


def fit_smooth(study, store):
    return eclmap.fit(study, store, "smooth", workers=1)


def get_states(results):
    return [row["state"] for row in fetch_records(results.table("runs"))]


@pytest.mark.slow
def test_prune_keeps_the_run_of_another_study_of_the_same_name(tmp_path):
    store = tmp_path / "shared.duckdb"
    first = write_unnamed_study(tmp_path / "first", seed=1)
    expected = fit_smooth(first, store).table("summary").fetchall()
    fit_smooth(write_unnamed_study(tmp_path / "second", seed=2), store)
    second = write_unnamed_study(tmp_path / "second", seed=3)
    assert get_states(fit_smooth(second, store)) == ["other study", "superseded", "current"]
    assert run_command("prune", second, "--store", store, "--yes").exit_code == 0
    assert run_command("prune", store, "--yes").exit_code == 0
    assert get_states(eclmap.load(second, store)) == ["other study", "current"]
    assert eclmap.load(first, store).table("summary").fetchall() == expected


def test_prune_keeps_a_run_that_an_identical_study_still_uses(tmp_path):
    store = tmp_path / "shared.duckdb"
    for name in ("first", "second"):
        fit_smooth(write_unnamed_study(tmp_path / name, seed=1), store)
    results = fit_smooth(write_unnamed_study(tmp_path / "first", seed=2), store)
    assert get_states(results) == ["other study", "current"]


def test_study_keeps_its_identity_when_moved_with_its_store(tmp_path):
    fit_smooth(write_unnamed_study(tmp_path / "before", seed=1), None)
    shutil.move(tmp_path / "before", tmp_path / "after")
    results = fit_smooth(write_unnamed_study(tmp_path / "after", seed=2), None)
    assert get_states(results) == ["superseded", "current"]


def test_dictionary_studies_are_distinguished_by_data_hash(tmp_path):
    for data_seed, fit_seed in [(0, 0), (1, 0), (1, 1)]:
        visit = dict(
            zip(("time", "flux", "error"), simulate_light_curve(point_count=100, seed=data_seed), strict=True)
        )
        study = {"orbit": ORBIT, "visit": [visit], "fit": {"infer": False, "draws": 400, "seed": fit_seed}}
        results = fit_smooth(study, tmp_path / "shared.duckdb")
    assert get_states(results) == ["other study", "superseded", "current"]


def test_run_without_a_recorded_file_is_superseded_only_by_the_same_text_and_data(tmp_path, monkeypatch):
    store = tmp_path / "shared.duckdb"
    studies = [write_unnamed_study(tmp_path / f"planet{seed}", seed) for seed in (1, 2)]
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(identity, "METHOD_VERSION", identity.METHOD_VERSION - 1)
        for study in studies:
            fit_smooth(study, store)
    with connect_store(store, write=True) as connection:
        connection.execute("DELETE FROM study_runs")
    assert get_states(fit_smooth(studies[1], store)) == ["other study", "superseded", "current"]


def test_prune_rejects_current_and_unknown_runs(fitted):
    (current,) = fetch_records(eclmap.load(fitted).table("runs"))
    for key, cause in [(current["run"], "is the current run"), ("abc", "is not in this store")]:
        result = run_command("prune", fitted, "--run", key, "--yes")
        assert result.exit_code == 2
        assert cause in result.stderr
    assert fetch_records(eclmap.load(fitted).table("runs")) == [current]
