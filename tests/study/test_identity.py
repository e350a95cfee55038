"""Which changes to a study change its run key and its fits key."""

import gzip
import json

import duckdb
import pytest

from eclmap.study import identity
from eclmap.study.identity import compute_fits_key, compute_run_key, identify_run
from eclmap.study.load import load_study
from tests.support import ROOT, write_study


def compute_keys(directory, **changes):
    for name in ("a.txt", "b.txt"):
        (directory / name).write_text(name)
    run = identify_run(load_study(write_study(directory, infer=False, **changes)))
    return run.key, compute_fits_key(run.settings, has_transit_visit=True)


@pytest.mark.parametrize(
    ("changes", "same_run", "same_fits"),
    [
        ({"fit": {"lmax": 5, "seed": 0}, "visit": {"baseline": "constant"}, "name": "Other"}, True, True),
        ({"star": {"teff": 5000}}, False, True),
        ({"star": {"spectrum": "a.txt"}}, False, True),
        ({"visit": {"band": [1, 2]}}, False, True),
        ({"visit": {"filters": ["a.txt"]}}, False, True),
        ({"star": {"radius": 1.1}}, False, False),
        ({"fit": {"seed": 1}}, False, False),
        ({"orbit": {"sigma": {"epoch": 1e-4}}}, False, False),
        ({"visit": {"columns": {"error": ""}}}, False, False),
    ],
)
def test_setting_changes_run_key_and_fits_key_as_expected(tmp_path, changes, same_run, same_fits):
    original = compute_keys(tmp_path)
    changed = compute_keys(tmp_path, **changes)
    assert (original[0] == changed[0], original[1] == changed[1]) == (same_run, same_fits)


def test_ramp_true_and_ramp_one_have_different_keys(tmp_path):
    assert compute_keys(tmp_path, visit={"ramp": True})[1] != compute_keys(tmp_path, visit={"ramp": 1.0})[1]


def test_filters_change_fits_key_when_binning(tmp_path):
    first, second = (
        compute_keys(tmp_path, visit={"filters": [name]}, channels={"bins": [1, 2]})
        for name in ("a.txt", "b.txt")
    )
    assert first[1] != second[1]


def test_new_study_key_changes_no_hash_at_its_default(tmp_path, monkeypatch):
    run = identify_run(load_study(write_study(tmp_path, infer=False)))
    monkeypatch.setitem(identity._DEFAULTS["visits"], "novel", None)

    def compute_keys_with(value):
        values = json.loads(run.settings)
        values["visits"][0]["novel"] = value
        settings = json.dumps(values)
        return compute_run_key(settings), compute_fits_key(settings, has_transit_visit=True)

    assert compute_keys_with(None) == (run.key, compute_fits_key(run.settings, has_transit_visit=True))
    assert not set(compute_keys_with(0)) & set(compute_keys_with(None))


def test_run_key_matches_format_4_store(tmp_path, monkeypatch):
    monkeypatch.setattr("eclmap.study.identity.METHOD_VERSION", 5)  # with which that store was written
    path = tmp_path / "kept.duckdb"
    path.write_bytes(gzip.decompress((ROOT / "tests/stores/format-4.duckdb.gz").read_bytes()))
    with duckdb.connect(path, read_only=True) as store:
        query = "SELECT run, study_text, data_hash FROM run_settings WHERE opened IS NOT NULL"
        ((key, text, digest),) = store.execute(query).fetchall()
    (tmp_path / "study.toml").write_text(text)
    study = load_study(tmp_path / "study.toml")
    assert identify_run(study, {study.visits[0].file: digest}).key == key
