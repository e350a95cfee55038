"""Files that are segments of one exposure, compared with the same rows in one file."""

from itertools import pairwise

import numpy as np
import pytest

import eclmap
from eclmap.errors import InputError
from eclmap.geometry.design import design_matrix
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from eclmap.io import limits
from eclmap.observation.observe import observe
from eclmap.results.term_assignment import VisitSource, build_term_assignments
from eclmap.study.identity import identify_run, list_input_files
from eclmap.study.load import load_study
from tests.io.sample_data import (
    EPOCH,
    ORBIT_ELEMENTS,
    TRUE_ORBIT,
    build_study,
    format_study_toml,
    observe_file,
    simulate_eclipse,
    write_csv,
)
from tests.support import index_by, run_command

COLUMNS = np.array(simulate_eclipse())
TIME = COLUMNS[0]
BOUNDS = (0, 150, 270, 380, 600)
NAMES = [f"seg{index}.csv" for index in range(4)]
SEPARATE = [f'file = "{name}"' for name in NAMES]
LISTED = f"file = {NAMES}"


def save_segments(directory, get_scale=lambda flux: 1.0, columns=COLUMNS):
    for name, (start, end) in zip(NAMES, pairwise(BOUNDS), strict=True):
        time, flux, error = columns[:, start:end]
        write_csv(directory / name, time, flux / get_scale(flux), error / get_scale(flux))


def assert_same_points(actual, expected):
    for name in (
        "visit",
        "time",
        "days_since_epoch",
        "exposure",
        "region",
        "masked",
        "flux",
        "error",
        "regressor_names",
    ):
        np.testing.assert_equal(getattr(actual, name), getattr(expected, name))


@pytest.mark.parametrize(
    "visits", [SEPARATE, SEPARATE[::-1], [LISTED], [f"file = {NAMES[:2]}", *SEPARATE[2:]]]
)
def test_segments_equal_the_whole_file(tmp_path, visits):
    save_segments(tmp_path)
    assert_same_points(
        observe(build_study(tmp_path, *visits)), observe_file(write_csv(tmp_path / "all.csv", *COLUMNS))
    )


def test_segments_past_the_memory_budget_are_read_again(tmp_path, monkeypatch):
    for index, rows in enumerate(np.split(np.arange(600), 3)):
        np.savez(tmp_path / f"{index}.npz", time=TIME[rows], flux=np.outer(COLUMNS[1, rows], [1, 2, 3]))
    monkeypatch.setattr(limits, "MAX_FITTED_VALUES", 600)
    observation = observe(build_study(tmp_path, 'file = ["0.npz", "1.npz", "2.npz"]\n[channels]\nbins = 1'))
    np.testing.assert_allclose(observation.flux, [6 * COLUMNS[1]])


def test_gap_separates_files_unless_they_are_listed(tmp_path):
    save_segments(tmp_path)
    later = write_csv(tmp_path / "later.csv", TIME + 3 * TRUE_ORBIT.period, *COLUMNS[1:])
    assert observe(build_study(tmp_path, SEPARATE[0], SEPARATE[2])).sections == (0, 1)
    assert observe(build_study(tmp_path, f"file = {[NAMES[0], NAMES[2], later.name]}")).sections == (0, 0)


def test_segments_are_joined_per_detector(tmp_path):
    visits = []
    for start, end in pairwise(BOUNDS):
        for low in (3.0, 4.0):
            flux = np.outer(COLUMNS[1, start:end], [low, 2 * low])
            np.savez(tmp_path / f"{start}-{low}.npz", time=TIME[start:end], flux=flux, wave=[low, low + 0.1])
            visits.append(f'file = "{start}-{low}.npz"')
    observation = observe(build_study(tmp_path, *visits))
    assert observation.joined_sections == ((0, 2, 4, 6), (1, 3, 5, 7))
    np.testing.assert_allclose(observation.flux[2, observation.visit == 1], 4 * COLUMNS[1])


def test_keys_of_one_segment_apply_to_the_joined_visit(tmp_path):
    save_segments(tmp_path)
    mask = f"\nmask = [[{TIME[140]}, {TIME[160]}]]"
    jumps = f"\njumps = [{TIME[500]}]\nramp = true"
    observation = observe(
        build_study(tmp_path, SEPARATE[0] + mask, SEPARATE[1], SEPARATE[2] + jumps, SEPARATE[3])
    )
    assert observation.sections == (2,)
    assert np.flatnonzero(observation.masked).tolist() == list(range(140, 161))


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("ramp = true", "ramp = false", "differ in ramp"),
        ("transients = true", "transients = false", "differ in transients"),
        ('columns = { error = "" }', "", "error columns differ"),
    ],
)
def test_conflicting_segments_stay_separate_with_the_reason(tmp_path, first, second, reason):
    save_segments(tmp_path)
    observation = observe(build_study(tmp_path, f"{SEPARATE[0]}\n{first}", f"{SEPARATE[1]}\n{second}"))
    assert observation.sections == (0, 1)
    assert reason in " ".join(observation.remarks)


@pytest.mark.parametrize("get_scale", [np.median, np.mean, len])
def test_separately_scaled_segments_get_a_step_at_each_boundary(tmp_path, get_scale):
    save_segments(tmp_path, get_scale)
    observation = observe(build_study(tmp_path, LISTED))
    np.testing.assert_array_equal(observation.regressors[0], np.arange(600)[:, None] >= BOUNDS[1:-1])
    assert np.ptp(observation.flux) < 0.01 * observation.flux.mean()


def test_separately_normalized_segments_give_the_true_depth(tmp_path):
    save_segments(tmp_path, np.median)
    (path := tmp_path / "study.toml").write_text(format_study_toml(LISTED + "\n[fit]\ninfer = false"))
    depth = index_by("quantity", eclmap.fit(path, models="smooth", workers=1).table("summary"))["depth"]
    expected = 2000 * (1 + np.sin(np.radians(TRUE_ORBIT.inc)) / np.sqrt(3)) / 1.6
    sigma = (depth["high"] - depth["low"]) / 2
    assert abs(depth["median"] - expected) < 3 * sigma < 100


def test_every_listed_file_is_in_the_runs_hash(tmp_path):
    save_segments(tmp_path)
    study = build_study(tmp_path, LISTED)
    before = identify_run(study)
    write_csv(tmp_path / NAMES[-1], *COLUMNS[:, 380:599])
    after = identify_run(study)
    assert before.key != after.key
    assert before.data_hash != after.data_hash
    assert {path.name for path in list_input_files(study)} >= set(NAMES)
    assert (
        identify_run(build_study(tmp_path, f"file = {NAMES[:1]}")).key
        == identify_run(build_study(tmp_path, SEPARATE[0])).key
    )


@pytest.mark.parametrize("keys", ["file = []", 'file = ["a", "a"]', 'file = ["a", "b"]\ntime_file = "t"'])
def test_invalid_file_list_is_rejected(tmp_path, keys):
    with pytest.raises(InputError, match=r"file in \[\[visit\]\]"):
        build_study(tmp_path, keys)


def test_init_lists_the_segments_in_one_visit(tmp_path):
    save_segments(tmp_path)
    write_csv(tmp_path / "later.csv", TIME + 3 * TRUE_ORBIT.period, *COLUMNS[1:])
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in ORBIT_ELEMENTS.items()]
    paths = [tmp_path / name for name in (*NAMES[::-1], "later.csv")]
    result = run_command(
        "init", *paths, *flags, "--dilution", 0.1, "--no-flags", "-o", tmp_path / "study.toml"
    )
    assert "Next:" in result.stdout
    visits = load_study(tmp_path / "study.toml").visits
    assert [[path.name for path in visit.files] for visit in visits] == [NAMES, ["later.csv"]]
    assert {(visit.dilution, visit.flags) for visit in visits} == {((0.1,), False)}


def test_segment_step_is_never_written_as_a_regressor(tmp_path):
    study = build_study(tmp_path, LISTED)
    terms = ("by_x", "by_step_at_segment2")
    rows = [{"visit": 0, "term": term, "probability": 1.0, "median": 5.0, "unit": "ppm"} for term in terms]
    sources = [VisitSource(0, (0,), 0, (0.0, 1.0))]
    assert build_term_assignments(study, sources, rows, 0, terms[0], "state")[0].value == ["x"]
    with pytest.raises(InputError, match="has no key"):
        build_term_assignments(study, sources, rows, 0, terms[1], "state")


@pytest.mark.slow
def test_normalized_segments_keep_a_transit_that_fills_one_of_them(tmp_path):
    time = EPOCH + np.linspace(-0.15, 0.85, 1000)
    transit = compute_occulted_starlight(TRUE_ORBIT, time, np.zeros(len(time))) @ compute_flux_fractions(
        0.3, 0.2
    )
    planet = 1e-3 * design_matrix(TRUE_ORBIT, time, 0)[:, 0]
    flux = 1 + planet - transit + np.random.default_rng(0).normal(0, 1e-4, len(time))
    names = ["a.csv", "b.csv", "c.csv"]
    for name, rows in zip(names, np.split(np.arange(len(time)), [770, 830]), strict=True):
        level = np.median(flux[rows])
        write_csv(tmp_path / name, time[rows], flux[rows] / level, np.full(len(rows), 1e-4 / level))
    (path := tmp_path / "study.toml").write_text(format_study_toml(f"file = {names}\nregressors = []"))
    radius = index_by("name", eclmap.fit(path, models="smooth", workers=1).table("orbit"))["rp_rs"]
    assert radius["source"] == "transit"
    assert radius["median"] == pytest.approx(TRUE_ORBIT.rp_rs, rel=0.01)
