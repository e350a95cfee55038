"""Several visits in one file."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from eclmap.fitting.prepare import run_pilot
from eclmap.io.limits import MAX_VISITS_PER_FILE
from eclmap.models.block import get_parameter_names
from eclmap.observation.observe import observe
from tests.io.sample_data import EPOCH, TRUE_ORBIT, build_study, observe_file, simulate_eclipse, write_csv

PERIOD = TRUE_ORBIT.period


def simulate_visit(orbit_count, level=1.0, noise=1e-4, point_count=300):
    """Return time, flux and error. The error is 100 ppm regardless of `noise`."""
    span = np.array([-0.17, 0.15]) + orbit_count * PERIOD
    time, flux, _ = simulate_eclipse(noise=noise, span=span, point_count=point_count, seed=orbit_count)
    return np.array([time, level * flux, np.full(point_count, level * 1e-4)])


def build_problem(study):
    study = replace(study, fit=replace(study.fit, infer=False))
    return run_pilot(study, observe(study)).problem


@pytest.mark.slow
def test_visits_in_one_file_equal_visits_in_separate_files(tmp_path):
    visits = [simulate_visit(0, 1e6), simulate_visit(1, 3e5, noise=2e-4), simulate_visit(17, 2e6)]
    drifts = np.random.default_rng(99).normal(size=(2, 300))
    for index, visit in enumerate(visits):
        write_csv(tmp_path / f"{index}.csv", *visit, drifts[index % 2], header="time,flux,err,x")
    write_csv(tmp_path / "both.csv", *np.hstack(visits[:2]), drifts.ravel(), header="time,flux,err,x")
    keys = 'baseline = "linear"\nregressors = ["x"]\n'
    second_keys = f"jumps = [{visits[1][0, 40]}]\nmask = [[{visits[1][0, 5]}, {visits[1][0, 9]}]]"
    last_keys = 'file = "2.csv"\nbaseline = "quadratic"'
    stacked = build_study(tmp_path, f'file = "both.csv"\n{keys}{second_keys}', last_keys)
    separate = build_study(
        tmp_path, f'file = "0.csv"\n{keys}', f'file = "1.csv"\n{keys}{second_keys}', last_keys
    )
    assert observe(stacked).sections == (0, 0, 1)
    actual = build_problem(stacked)
    expected = build_problem(separate)
    assert get_parameter_names(actual.blocks) == get_parameter_names(expected.blocks)
    assert {"visit1_jump1", "visit2_poly2"} <= set(get_parameter_names(actual.blocks))
    actual_arrays, expected_arrays = (
        [problem.points, problem.flux, problem.noise.error, *(block.columns for block in problem.blocks)]
        for problem in (actual, expected)
    )
    for actual_array, expected_array in zip(actual_arrays, expected_arrays, strict=True):
        np.testing.assert_allclose(actual_array, expected_array, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose([visit.error_scale for visit in actual.calibrations], [1, 2, 1], rtol=0.12)


def test_regressor_constant_within_each_visit_is_dropped(tmp_path):
    write_csv(
        tmp_path / "a.csv",
        *np.hstack([simulate_visit(0), simulate_visit(5)]),
        np.repeat([0, 1], 300),
        header="t,f,e,x",
    )
    problem = build_problem(build_study(tmp_path, 'file = "a.csv"\nregressors = ["x"]'))
    names = get_parameter_names(problem.blocks)
    assert "visit1_level" in names
    assert not [name for name in names if name.endswith("_x")]


@pytest.mark.parametrize("has_widths", [True, False])
@pytest.mark.parametrize(("shift", "channel_count"), [(0, 2), (0.004, 2), (-0.004, 2), (0.4, 4)])
def test_wavelengths_that_shift_between_visits_stay_one_channel(tmp_path, has_widths, shift, channel_count):
    blocks = [
        [*simulate_visit(orbit_count, level=centre), np.full(300, centre + offset), np.full(300, 0.5)]
        for orbit_count, offset in [(0, 0), (17, shift)]
        for centre in (3.5, 4.5)
    ]
    table = Table(list(np.hstack(blocks)), names=["time", "lcdata", "lcerr", "wavelength", "bin_width"])
    table[table.colnames if has_widths else table.colnames[:4]].write(tmp_path / "a.ecsv")
    observation = observe_file(tmp_path / "a.ecsv")
    assert (len(observation.flux), observation.sections) == (channel_count, (0, 0))
    np.testing.assert_array_equal(observation.flux[0, :300], blocks[0][1])
    np.testing.assert_array_equal(observation.flux[-1, 300:], blocks[3][1])


@pytest.mark.parametrize(
    ("days", "is_kept", "visits"),
    [
        (1.7, lambda day: np.abs(day - PERIOD / 2) > 0.1, 1),  # a phase curve without its transit
        (3, lambda day: day % 0.067 < 0.035, 1),  # a low orbit
        (27, lambda day: np.abs(day - 13.5) > 0.6, 2),  # a sector with its downlink
        (3, lambda day: (day < 1) | (day > 2.995), 1),  # a few stray points
    ],
)
def test_only_long_gaps_start_a_visit(tmp_path, days, is_kept, visits):
    time, flux, error = simulate_eclipse(span=(0, days), point_count=3000)
    flux[~is_kept(time - EPOCH)] = np.nan
    assert observe_file(write_csv(tmp_path / "a.csv", time, flux, error)).sections == (0,) * visits


def test_excess_gaps_are_split_at_largest_level_steps(tmp_path):
    levels = np.repeat(1 + 0.05 * (np.arange(25) % 3), 4)
    columns = np.hstack(
        [simulate_visit(orbit_count, level, point_count=30) for orbit_count, level in enumerate(levels)]
    )
    observation = observe_file(write_csv(tmp_path / "a.csv", *columns))
    assert len(observation.sections) == MAX_VISITS_PER_FILE
    assert all(
        np.ptp(levels.repeat(30)[observation.visit == visit]) == 0 for visit in range(MAX_VISITS_PER_FILE)
    )


def test_mask_does_not_renumber_visits(tmp_path):
    path = write_csv(
        tmp_path / "a.csv", *np.hstack([simulate_visit(0), simulate_visit(3), simulate_visit(9)])
    )
    study = build_study(tmp_path, f'file = "a.csv"\nmask = [[{EPOCH + 2}, {EPOCH + 6}]]')
    np.testing.assert_array_equal(observe(study).visit, observe_file(path).visit)
    assert [visit.visit for visit in build_problem(study).calibrations] == [0, 2]


def test_exposure_is_inferred_per_visit(tmp_path):
    visits = [simulate_visit(0, point_count=2000), simulate_visit(2, point_count=50)]
    observation = observe_file(write_csv(tmp_path / "both.csv", *np.hstack(visits)))
    separate = [observe_file(write_csv(tmp_path / "one.csv", *visit)) for visit in visits]
    assert separate[0].exposure[0] == 0 < separate[1].exposure[0]
    for name in ("exposure", "region"):
        np.testing.assert_array_equal(
            getattr(observation, name), np.hstack([getattr(single, name) for single in separate])
        )
