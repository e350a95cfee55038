"""A change that affects only temperatures reuses the stored draws, and matches a fresh fit."""

import numpy as np
import pytest

import eclmap
from eclmap.results.queries import build_table_query
from eclmap.results.source import open_source
from eclmap.runner import execute
from eclmap.store import restore
from eclmap.store.selection import TABLES
from tests.support import ORBIT, run_command, simulate_light_curve, write_study

# A whole orbit, so that the nightside has a temperature too.
CURVE = simulate_light_curve(point_count=500, half_span=0.55)
COMPARED_MODELS = ["L1N2", "L1N1"]
FIT = {"lmax": 1, "n": 2, "draws": 400}


def write_band_study(directory, band=(3, 4), **star):
    return write_study(
        directory, CURVE, visit={"band": list(band)} if band else {}, fit=FIT, star=star, infer=False
    )


def to_approx(value):
    return pytest.approx(value, rel=1e-12, nan_ok=True) if isinstance(value, float) else value


def load_temperature_scale(path):
    """Return the fields of the temperature scale that the app and the exports load for `path`."""
    source = open_source(path)
    scale = restore.load_channel_problem(source.store, source.build_selection(channel=0)).temperature_scale
    return scale and vars(scale)


def read_all_tables(store_path):
    """Return the rows of every table except `runs`, by name, for the latest run in `store_path`."""
    source = open_source(store_path)
    selection = source.build_selection(models=COMPARED_MODELS)
    names = sorted(set(TABLES) - {"runs"})
    tables = source.store.run_queries(
        *(build_table_query(selection, name, COMPARED_MODELS) for name in names)
    )
    return {name: table.to_rows() for name, table in zip(names, tables, strict=True)}


def assert_same_tables(actual_results, expected_results):
    actual = read_all_tables(actual_results.store)
    for name, rows in read_all_tables(expected_results.store).items():
        assert actual[name] == [{key: to_approx(value) for key, value in row.items()} for row in rows], name


@pytest.mark.slow
def test_star_and_band_changes_update_temperatures_without_sampling(tmp_path, monkeypatch):
    changes = [{"teff": 5000}, {"teff": 6000, "band": (1, 2)}, {"teff": 6000, "band": None}]
    fresh_results = [
        eclmap.fit(write_band_study(tmp_path / f"fresh{index}", **change), check=True)
        for index, change in enumerate(changes)
    ]
    night = fresh_results[0].sql("FROM summary WHERE quantity = 'nightside_temperature' AND median > 0")
    assert night.fetchall()
    directory = tmp_path / "kept"
    first = eclmap.fit(write_band_study(directory), check=True)
    before = first.table("summary").fetchall()
    monkeypatch.setattr(execute, "execute_request", lambda *_: pytest.fail("a stored fit was resampled"))
    for change, expected in zip(changes, fresh_results, strict=True):
        study = write_band_study(directory, **change)
        with pytest.raises(eclmap.InputError, match="Run eclmap fit"):
            eclmap.load(study)
        results = eclmap.fit(study, check=True)
        assert_same_tables(results, expected)
        assert results.verdict() == expected.verdict()
        np.testing.assert_equal(load_temperature_scale(study), load_temperature_scale(expected.store))
        if change is changes[0]:
            assert first.table("summary").fetchall() == before
            # After pruning, every reusable fit has temperatures.
            assert run_command("prune", study, "--yes").exit_code == 0
    assert run_command("prune", study, "--yes").exit_code == 0
    np.testing.assert_equal(results.draws("L1N2"), expected.draws("L1N2"))


@pytest.mark.slow
def test_invalid_spectrum_is_rejected_and_existing_fits_are_reused(tmp_path, monkeypatch):
    expected_scores = (
        eclmap.fit(write_band_study(tmp_path, teff=5000), models="L1N1").table("scores").fetchall()
    )
    (tmp_path / "star.txt").write_text("1 1\n2 1\n")
    with pytest.raises(eclmap.InputError, match="does not cover the band"):
        eclmap.fit(write_band_study(tmp_path, spectrum="star.txt"), models="L1N1")
    monkeypatch.setattr(execute, "execute_request", lambda *_: pytest.fail("a stored fit was resampled"))
    assert (
        eclmap.fit(write_band_study(tmp_path, teff=5100), models="L1N1").table("scores").fetchall()
        == expected_scores
    )


@pytest.mark.slow
def test_channel_is_fitted_after_invalid_spectrum_is_removed(tmp_path):
    (tmp_path / "star.txt").write_text("1 1\n2 1\n")
    with pytest.raises(eclmap.InputError, match="does not cover the band"):
        eclmap.fit(write_band_study(tmp_path, spectrum="star.txt"), models="L1N1")
    results = eclmap.fit(write_band_study(tmp_path, teff=5000), models="L1N1")
    assert results.sql("FROM summary WHERE quantity = 'dayside_temperature' AND median > 0").fetchall()


@pytest.mark.slow
def test_band_and_albedo_of_several_eclipses_change_without_sampling(tmp_path, monkeypatch):
    time, flux, error = simulate_light_curve(point_count=100)

    def fit_temperature(band, albedo):
        visits = [{"time": time + day, "flux": flux, "error": error, "band": band} for day in (0, 1)]
        study = {"orbit": ORBIT, "visit": visits, "star": {"teff": 5000}, "planet": {"albedo": albedo}}
        results = eclmap.fit(study | {"fit": FIT | {"infer": False}}, tmp_path / "store.duckdb", "smooth")
        return results.table("spectrum").select("dayside_temperature").fetchall()[0][0]

    first = fit_temperature([3, 4], albedo=0)
    monkeypatch.setattr(execute, "execute_request", lambda *_: pytest.fail("a stored fit was resampled"))
    assert fit_temperature([3, 4], albedo=0.5) < first < fit_temperature([1, 2], albedo=0)
