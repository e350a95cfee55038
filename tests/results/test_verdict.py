"""The verdict's cautions for a recommended map that a phase curve outscores, and for outdated results."""

import gzip

import pytest

import eclmap
from eclmap.results.verdict import build_verdict, summarize_verdict
from eclmap.store.selection import Selection
from tests.support import ROOT, run_command

SELECTION = Selection("run", "study", 1, 1, 0)


def make_score(model, elpd, is_map):
    flags = dict.fromkeys(("in_grid", "has_map", "recommended", "tied", "bic_choice"), is_map)
    return flags | {"model": model, "elpd": elpd, "status": "ok", "lmax": 1, "n": 1}


def describe_choice(fourier_elpd):
    """Return the verdict's `choice`, and the narrow and wide forms of the app's header."""
    ranking = [make_score("fourier2", fourier_elpd, False), make_score("L1N1", 100.0, True)]
    verdict = build_verdict(SELECTION, {"channel": 0, "pilot": "smooth"}, ranking, [], [], [], [])
    headers = [
        " ".join(summarize_verdict(verdict, SELECTION, ranking, [], [], is_wide)) for is_wide in (False, True)
    ]
    return [verdict.choice, *headers]


def test_recommendation_reports_a_deficit_against_a_model_with_no_map():
    assert all("loses to fourier2 (no map) by 18.0" in text for text in describe_choice(118.0))
    assert not any("fourier2" in text for text in describe_choice(103.0))


def extract_store(directory, store_format):
    store = directory / "old.duckdb"
    store.write_bytes(gzip.decompress((ROOT / f"tests/stores/format-{store_format}.duckdb.gz").read_bytes()))
    return store


@pytest.mark.parametrize("store_format", [1, 2])
def test_results_of_an_earlier_method_are_flagged_as_outdated(tmp_path, store_format):
    verdict = eclmap.load(extract_store(tmp_path, store_format)).verdict()
    assert "Outdated results: fit again." in verdict.brief_cautions


@pytest.mark.slow
def test_export_warns_of_outdated_results(tmp_path):
    store = extract_store(tmp_path, 2)
    assert "earlier eclmap" in run_command("export", store, "tables", "-o", tmp_path / "tables").stderr


def test_current_results_are_not_flagged_as_outdated(fitted_once):
    current = eclmap.load(fitted_once.with_suffix(".duckdb")).verdict()
    assert "Outdated results: fit again." not in current.brief_cautions
