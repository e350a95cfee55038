"""A study given as a dictionary with arrays is equivalent to one in files."""

import gc
import tempfile

import numpy as np
import pytest

import eclmap
from eclmap.study.identity import identify_run
from tests.support import ORBIT, SMALL_GRID, simulate_light_curve, write_light_curve, write_study

TIME, FLUX, ERROR = simulate_light_curve(point_count=200)


def build_study(**visit):
    return {
        "orbit": ORBIT,
        "visit": [{"time": TIME, "flux": FLUX, "error": ERROR} | visit],
        "fit": SMALL_GRID | {"infer": False},
    }


def assert_same_observation(study, path):
    actual, expected = (vars(eclmap.observe(eclmap.load_study(source))) for source in (study, path))
    for fields in (actual, expected):
        fields["remarks"] = [message.partition(": ")[2] for message in fields["remarks"]]
    np.testing.assert_equal(actual, expected)


def test_unsorted_and_masked_arrays_match_the_equivalent_file(tmp_path):
    rows = np.r_[np.random.default_rng(0).permutation(200), 7]
    time = TIME[rows]
    flux = 1e6 * (FLUX[rows] - 1)
    error = 1e6 * ERROR[rows]
    x = np.sin(rows)
    flux[3] = np.nan
    error[5] = 0
    time[9] = np.nan
    keys = {"unit": "ppm", "mask": [(99.9, 99.91)], "exposure": 30}
    path = write_study(tmp_path, visit=keys | {"regressors": ["x"]}, infer=False)
    write_light_curve(tmp_path / "curve.csv", time, flux, error, x=x)
    masked = np.ma.masked_array(np.nan_to_num(flux), np.isnan(flux))
    original_error = error.copy()
    assert_same_observation(
        build_study(time=time, flux=masked, error=error, regressors={"x": x}, **keys), path
    )
    np.testing.assert_array_equal(error, original_error)


def test_second_flux_axis_is_the_channel(tmp_path):
    flux = np.column_stack([simulate_light_curve(point_count=200, seed=seed)[1] for seed in range(3)])
    path = write_study(tmp_path, visit={"file": "curves.npz"}, infer=False)
    np.savez(tmp_path / "curves.npz", time=TIME, flux=flux, error=np.full(flux.shape, 1e-4))
    assert_same_observation(build_study(flux=flux, error=1e-4), path)


def test_numpy_values_and_paths_give_the_same_run_key_as_toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_study(tmp_path, visit={"jumps": [100.05]}, infer=False)
    visit = {"file": tmp_path / "curve.csv", "jumps": np.array([100.05]), "band": None}
    study = {
        "orbit": ORBIT | {"period": np.float32(1)},
        "visit": (visit,),
        "fit": {"seed": np.int64(0), "infer": False},
    }
    assert identify_run(eclmap.load_study(study)).key == identify_run(eclmap.load_study(path)).key


def test_array_values_change_the_run_key():
    changes = [{}, {"flux": FLUX + 1e-9}, {"error": None}, *({"regressors": {"x": x}} for x in (TIME, FLUX))]
    assert len({identify_run(eclmap.load_study(build_study(**change))).key for change in changes}) == len(
        changes
    )


@pytest.mark.parametrize(
    ("visit", "message"),
    [
        ({"flux": np.ones((3, 200))}, r"\(time, channel\)"),
        ({"flux": None}, "both time and flux"),
        ({"error": ERROR[1:]}, "error is shaped"),
        ({"time": "bjd"}, "real numbers"),
        ({"flux": [[1.0], [1.0, 2.0]]}, "real numbers"),
        ({"file": "a.csv"}, "both arrays and file"),
        ({"regressors": ["x"]}, "give each name its 200 values"),
        ({"regressors": {"x": TIME[1:]}}, "give each name its 200 values"),
        ({"basline": "linear"}, "Did you mean baseline"),
        ({"flux": FLUX * np.nan}, "visit 0 has no usable flux"),
    ],
)
def test_invalid_arrays_are_rejected(visit, message):
    with pytest.raises(eclmap.InputError, match=message):
        eclmap.observe(eclmap.load_study(build_study(**visit)))


def test_array_with_unit_is_rejected():
    from astropy import units

    with pytest.raises(eclmap.InputError, match="carries the unit h"):
        eclmap.load_study(build_study(time=TIME * units.hour))


@pytest.mark.slow
def test_fit_matches_file_study_and_removes_temporary_store(tmp_path, monkeypatch):
    expected = eclmap.fit(write_study(tmp_path / "files", (TIME, FLUX, ERROR), infer=False), models="L2N3")
    empty = tmp_path / "empty"
    empty.mkdir()
    monkeypatch.chdir(empty)
    monkeypatch.setattr(tempfile, "tempdir", str(empty))
    results = eclmap.fit(build_study(), models="L2N3")
    summary = results.table("summary")
    del results
    gc.collect()
    with pytest.raises(eclmap.InputError, match="too few points"):
        eclmap.fit(build_study(mask=[[0, 100.125]]))
    assert not list(empty.iterdir())
    assert summary.fetchall() == expected.table("summary").fetchall() != []


def test_explicit_store_persists(tmp_path):
    store = tmp_path / "kept.duckdb"
    scores = eclmap.fit(build_study(), store, "L1N1").table("scores").fetchall()
    gc.collect()
    assert eclmap.load(store).table("scores").fetchall() == scores != []
