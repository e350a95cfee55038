"""The options of `eclmap simulate` and `eclmap forecast` for variability, dilution and detectors."""

import re

import numpy as np
import pytest

import eclmap
from tests.cli.test_forecast import ORBIT, SMALL_GRID, simulate_and_fit
from tests.fitting.simulated import PilotCase, assert_near
from tests.support import run_command

TIMES = ("--hours", 8, "--cadence", 90)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "planet.toml").write_text(ORBIT + SMALL_GRID)
    return tmp_path / "planet.toml"


def simulate_columns(study, *options, times=TIMES):
    """Return the columns of a noiseless simulation, with `ppm` and `hours` added, and its output."""
    path = study.with_name("simulated.npz")
    result = run_command("simulate", study, "-o", path, "--force", "--noise", 0, *times, *options)
    assert result.exit_code == 0, result.stderr
    with np.load(path) as archive:
        columns = dict(archive)
    derived = {"ppm": 1e6 * (columns["flux"][:, 0] - 1), "hours": 24 * (columns["time"] - 60000)}
    return columns | derived, result.stdout


def load_simulated_study(study, file_name, *options):
    assert run_command("simulate", study, "-o", study.with_name(file_name), *TIMES, *options).exit_code == 0
    study.write_text(ORBIT + SMALL_GRID + f'[[visit]]\nfile = "{file_name}"\n')
    return eclmap.load_study(study)


def test_transients_are_added_at_stated_times(study):
    plain, _ = simulate_columns(study)
    options = ("--dip", "-3:200:60", "--stray", "-1:-800:6", "--flare", "2:300:30", "--flare", "3.9:50:1")
    actual, output = simulate_columns(study, *options)
    hours = actual["hours"]
    added = actual["ppm"] - plain["ppm"]
    np.testing.assert_allclose(added[np.abs(hours + 2.5) < 0.3], -200, atol=1e-6)
    np.testing.assert_allclose(added[hours >= -1][:7], [-800] * 6 + [0], atol=1e-6)
    assert hours[added.argmax()] == pytest.approx(2.5, abs=0.03)
    assert added.max() == pytest.approx(300, rel=0.04)
    assert not added[(hours < -3.02) | (np.abs(hours - 0.6) < 1.3)].any()
    assert "flare2 50 ppm\nflare2_time 3.9 h after mid-eclipse\nflare2_duration 1 min" in output


def test_stellar_noise_is_shared_by_channels_and_keeps_white_noise(study):
    options = ("--band", "3:5", "--channels", 2, "--matern", "80:3", "--oscillator", "60:7:1")
    noisy_options = ("--noise", 500, "--seed", 3)
    noiseless_change, noisy_change = (
        simulate_columns(study, *options, *other)[0]["flux"]
        - simulate_columns(study, *options[:4], *other)[0]["flux"]
        for other in (("--seed", 3), noisy_options)
    )
    np.testing.assert_allclose(noisy_change, noiseless_change[:, ::-1], atol=1e-14)
    assert 1e6 * noisy_change.std() == pytest.approx(100, rel=0.2)


def test_white_noise_depends_only_on_seed_and_orbit(study):
    actual, _ = simulate_columns(study, "--depth", 0, "--noise", 100, "--seed", 4, "--orbit", 7)
    np.testing.assert_allclose(actual["ppm"], np.random.default_rng([4, 7]).normal(0, 100, 320), atol=1e-6)


def test_each_visit_has_its_printed_depth_and_delay(study):
    days = np.linspace(-0.1, 0.1, 1001)
    rows = np.column_stack([60000 + np.r_[days, days + 3], np.random.default_rng(0).normal(1, 1e-4, 2002)])
    np.savetxt(study.with_name("real.csv"), rows, delimiter=",", header="time,flux", comments="")
    study.write_text(ORBIT + '[[visit]]\nfile = "real.csv"\n')
    options = ("--night", 1, "--depth-scatter", 0.3, "--time-scatter", 200)
    actual, output = simulate_columns(study, *options, times=())
    truths = np.array(re.findall(r"orbit (\d): depth (\S+) ppm, delay (\S+) s", output), float)
    assert truths[:, 0].tolist() == [0, 3] and (np.ptp(truths[:, 1:], axis=0) > 10).all()
    for ppm, (_, depth, delay) in zip(actual["ppm"].reshape(2, -1), truths, strict=True):
        assert ppm[0] == pytest.approx(depth, abs=0.1)
        assert 86400 * np.average(days, weights=ppm[0] - ppm) == pytest.approx(delay, abs=0.5)


def test_dilution_reduces_eclipse_and_transit(study):
    times = ("--hours", 30, "--cadence", 400)
    plain, _ = simulate_columns(study, times=times)
    diluted, output = simulate_columns(study, "--dilution", 0.25, times=times)
    assert plain["ppm"].min() < -15_000
    np.testing.assert_allclose(diluted["ppm"], plain["ppm"] / 1.25, atol=1e-6)
    assert "depth 1500.0 ppm" in output and "dilution 0.25" in output


def test_equilibrium_map_has_lambert_phase_curve(study):
    actual, output = simulate_columns(study, "--equilibrium", 1, times=("--hours", 21, "--cadence", 600))

    def compute_lambert_phase(hours):
        angle = np.arccos(np.sin(np.radians(82.5)) * np.cos(2 * np.pi * hours / 24))
        return np.sin(angle) + (np.pi - angle) * np.cos(angle)

    expected = 1500 * compute_lambert_phase(actual["hours"]) / compute_lambert_phase(0)
    is_visible = np.abs(actual["hours"]) > 1.1
    np.testing.assert_allclose(actual["ppm"][is_visible], expected[is_visible], atol=0.5)
    assert "hemisphere_offset +0.00°" in output


def test_hst_has_gaps_scans_and_hooks(study):
    actual, output = simulate_columns(study, "--depth", 0, "--detector", "hst", "--detector-scale", 2)
    minutes = 60 * (actual["hours"] - actual["hours"][0])
    orbit_index = (minutes // 95.5).astype(int)
    assert np.bincount(orbit_index)[:5] == pytest.approx([50 / 1.5] * 5, abs=1)
    hook = np.exp(-(minutes - minutes[np.searchsorted(orbit_index, orbit_index)]) / 8)
    angle = 2 * np.pi * minutes / 95.5
    columns = [actual["scan_direction"], hook, hook * (orbit_index == 0), np.sin(angle), np.cos(angle)]
    coefficients = np.linalg.lstsq(np.column_stack([*columns, np.ones(len(hook))]), actual["ppm"])[0]
    assert coefficients[:3] == pytest.approx([4000, -2000, -2000], rel=1e-4)
    assert "scan_offset 4000 ppm\nhook -2000 ppm" in output


@pytest.mark.parametrize("detector", ["hst", "cheops", "spitzer"])
@pytest.mark.parametrize("file_name", ["curves.csv", "curves.npz"])
def test_detector_is_recognized_from_simulated_file(study, detector, file_name):
    loaded = load_simulated_study(study, file_name, "--detector", detector, "--band", "3:5", "--channels", 2)
    observation = eclmap.observe(loaded)
    assert [state.name for state in observation.detectors] == [detector]
    assert len(observation.bands) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("detector", "term", "expected"),
    [("hst", "scan_offset", 2000), ("cheops", "roll", 250), ("spitzer", "pointing", 1500)],
)
def test_fit_recovers_simulated_detector(study, detector, term, expected):
    case = PilotCase.from_study(load_simulated_study(study, "curves.csv", "--detector", detector))
    assert_near(case.depth, 1500, max_half_width=90)
    assert case.get_terms()[term].median == pytest.approx(expected, rel=0.25)


@pytest.mark.slow
def test_forecast_matches_simulate_then_fit_with_random_terms(study):
    options = (*TIMES, "--detector", "cheops", "--matern", "40:10", "--depth-scatter", 0.02)
    result = run_command(
        "forecast", study, "--visits", 2, "--trials", 1, "--seed", 5, "--workers", 1, "--csv", "-", *options
    )
    (row,) = result.parse_csv()
    assert float(row["depth_sigma"]) == pytest.approx(simulate_and_fit(study, 2, 5, options)[1], rel=1e-3)
    assert "matern_noise 40 ppm" in result.stderr and "roll 250 ppm" in result.stderr


@pytest.mark.parametrize("command", ["simulate", "forecast"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--flare 1:300", "'1:300' is not HOURS:PPM:MINUTES, as in -0.5:300:10"),
        ("--flare 1:-300:10", "PPM = -300 must lie between 0 and"),
        ("--dip nan:300:10", "HOURS = nan must lie between"),
        ("--stray 1:300:2.5", "is not HOURS:PPM:POINTS"),
        ("--matern 80:0", "MINUTES = 0 must lie between"),
        ("--oscillator 80:20:0.1", "Q = 0.1 must lie between 0.5 and"),
        ("--oscillator 80:20:5:1", "is not PPM:MINUTES[:Q]"),
        ("--flare 60000:300:10", "The times run from -3.99 to 3.99 hours"),
        ("--stray 9:300:3", "The stray of 300 ppm at 9 hours changes no point"),
        ("--depth-scatter 20", "must lie between 0 and 1"),
        ("--dilution -0.1", "must lie between 0 and"),
        ("--detector jwst", "invalid choice"),
        ("--detector-scale 2", "needs --detector"),
        ("--equilibrium 1 --offset 10", "which --equilibrium replaces"),
        ("--equilibrium 1 --map gcm", "Give only one"),
    ],
)
def test_invalid_term_is_rejected(study, command, options, message):
    path = study.with_name("out.csv")
    output_option = "-o" if command == "simulate" else "--csv"
    result = run_command(command, study, output_option, path, *TIMES, *options.split())
    assert result.exit_code == 2 and message in " ".join(result.stderr.split())
    assert not path.exists()
