"""`eclmap forecast` and `eclmap simulate`, including their agreement with `eclmap fit`."""

import csv

import numpy as np
import pytest

import eclmap
from tests.support import index_by, run_command

ORBIT = "[orbit]\nperiod = 1.0\nt_eclipse = 60000.0\na_rs = 4.5\ninc = 82.5\nrp_rs = 0.14\n"
SMALL_GRID = "[fit]\nlmax = 1\nn = 1\ndraws = 1000\n"
PLANET = ("--hours", 4, "--cadence", 40, "--depth", 3000, "--offset", 30, "--width", 30)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "planet.toml").write_text(ORBIT + SMALL_GRID)
    return tmp_path / "planet.toml"


def simulate_and_fit(study, visit_count, seed, options):
    """Return whether map-signal passes, and the half-widths of the depth and hemisphere offset intervals."""
    files = [study.with_name(f"{seed}-{visit_count}-{orbit}.npz") for orbit in range(visit_count)]
    for orbit, file in enumerate(files):
        assert (
            run_command("simulate", study, "-o", file, "--orbit", orbit, "--seed", seed, *options).exit_code
            == 0
        )
    simulated_study = files[0].with_suffix(".toml")
    simulated_study.write_text(
        ORBIT + SMALL_GRID + "".join(f'[[visit]]\nfile = "{file.name}"\n' for file in files)
    )
    results = eclmap.fit(simulated_study, workers=1)
    summary = index_by("quantity", results.table("summary", "smooth"))
    half_widths = [
        (summary[name]["high"] - summary[name]["low"]) / 2 for name in ("depth", "hemisphere_offset")
    ]
    return index_by("name", results.table("checks"))["map-signal"]["verdict"] == "pass", *half_widths


@pytest.mark.slow
def test_forecast_matches_simulate_then_fit(study):
    """The fit's Δelpd has a Monte Carlo error of about 0.3, so no seed may lie on map-signal's threshold."""
    options = (*PLANET, "--noise", 220)
    result = run_command(
        "forecast", study, "--visits", "2,1", "--trials", 3, "--seed", 7, "--csv", "-", *options
    )
    rows = result.parse_csv()
    assert list(rows[0]) == ["visits", "trials", "detected", "depth_sigma", "offset_sigma"]
    for visit_count, row in zip((1, 2), rows, strict=True):
        passes, *half_widths = np.transpose(
            [simulate_and_fit(study, visit_count, seed, options) for seed in (7, 8, 9)]
        )
        expected = [visit_count, 3, passes.mean(), *np.median(half_widths, axis=1)]
        assert [float(value) for value in row.values()] == pytest.approx(expected, rel=1e-3)
    assert "--offset 30 --latitude 0 --width 30 --night 0.2; depth 3000 ppm" in result.stderr
    assert "220 ppm for each point" in result.stderr
    assert 0 < sum(float(row["detected"]) for row in rows) < 2


@pytest.mark.slow
def test_long_exposures_give_no_false_detection(study):
    """The fit integrates over the cadence, so the simulation must too."""
    uniform = ("--hours", 6, "--cadence", 400, "--noise", 10, "--depth", 4000, "--night", 1)
    result = run_command(
        "forecast", study, "--visits", 1, "--trials", 4, "--workers", 1, "--csv", "-", *uniform
    )
    assert float(result.parse_csv()[0]["detected"]) == 0


def test_mass_ratio_adds_ellipsoidal_variation(study):
    """The ellipsoidal amplitude is 1.1 q / a_rs³, with minima at conjunction."""
    options = ("--hours", 20, "--cadence", 300, "--noise", 0)
    assert run_command("simulate", study, "-o", study.with_name("steady.npz"), *options).exit_code == 0
    study.write_text(study.read_text() + "[star]\nmass_ratio = 0.01\n")
    assert run_command("simulate", study, "-o", study.with_name("varying.npz"), *options).exit_code == 0
    steady, varying = (np.load(study.with_name(f"{name}.npz")) for name in ("steady", "varying"))
    difference = (varying["flux"] - steady["flux"]).ravel()
    phase = 2 * np.pi * steady["time"]
    expected = 1.1 * 0.01 / 4.5**3 * (1 - 2 * (np.sin(np.radians(82.5)) * np.cos(phase)) ** 2)
    # Beaming is odd about the eclipse, and the times are symmetric.
    np.testing.assert_allclose((difference + difference[::-1]) / 2, expected, atol=1e-7)


@pytest.mark.slow
def test_forecast_generates_times_plots_channels_and_writes_csv(study):
    options = ("--visits", 1, "--trials", 1, "--cadence", 60, "--band", "3:5", "--channels", 2)
    options += ("--depth", 1600)
    result = run_command("forecast", study, *options, "--csv", study.with_name("out.csv"))
    assert "a visit lasts 5.1 hours" in result.stderr and "trials 1/1" in result.stderr
    assert "in channel 1" in result.stdout and result.stdout.count("●") == 2
    assert (
        "a hotspot with --offset 20 --latitude 0 --width 40 --night 0.2; depth 1400, 1800 ppm"
        in result.stdout
    )
    assert "100 ppm for each point, white, in 2 channel(s) over 3 to 5 µm" in result.stdout
    assert "306 points, 60 s apart, over 5.1 hours" in result.stdout
    with study.with_name("out.csv").open() as file:
        assert [row["channel"] for row in csv.DictReader(file)] == ["0", "1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--noise", 0), "needs noise"),
        (("--csv", "planet.toml"), "planet.toml"),
        (("--csv", "none/out.csv"), "no directory"),
        (("--hours", 3000, "--cadence", 1, "--visits", 100), "limit"),
    ],
)
def test_invalid_options_fail_before_any_trial(study, monkeypatch, options, message):
    monkeypatch.chdir(study.parent)
    result = run_command("forecast", study, *options)
    assert result.exit_code == 2 and message in result.stderr and "trials" not in result.stderr
    assert study.read_text() == ORBIT + SMALL_GRID


def write_visit(study, header, times, keys=""):
    flux = 1 + 1e-4 * np.random.default_rng(0).standard_normal(len(times))
    rows = np.column_stack([times, flux])
    np.savetxt(study.with_name("real.csv"), rows, delimiter=",", header=f"{header},flux", comments="")
    study.write_text(ORBIT + SMALL_GRID + f'[[visit]]\nfile = "real.csv"\n{keys}')
    return eclmap.observe(eclmap.load_study(study))


def test_forecast_repeats_unmasked_points_of_first_visit(study, monkeypatch):
    plans = []
    visit_times = 60000 + np.linspace(-0.1, 0.1, 101)

    def record_plan(study, plan, *rest):
        plans.append(plan)
        raise eclmap.InputError("Stopped by the test.")

    monkeypatch.setattr("eclmap.simulation.forecast.run_forecast", record_plan)
    write_visit(study, "time", np.r_[visit_times, visit_times + 3], "mask = [[59999.8, 59999.921]]")
    assert "repeats the first" in run_command("forecast", study).stderr
    np.testing.assert_array_equal(plans[0].time, visit_times[11:])


@pytest.mark.parametrize(
    ("header", "mid_eclipse"), [("BMJD_UTC", 60000), ("BJD-2450000", 10000.5), ("BJD", 2460000.5)]
)
def test_simulated_times_round_trip(study, header, mid_eclipse):
    original = write_visit(study, header, mid_eclipse + np.linspace(-0.1, 0.1, 101))
    for options, orbits in (((), 0), (("--orbit", 7), 7)):
        assert (
            run_command(
                "simulate", study, "-o", study.with_name("simulated.csv"), "--force", *options
            ).exit_code
            == 0
        )
        study.with_name("simulated.toml").write_text(ORBIT + '[[visit]]\nfile = "simulated.csv"')
        simulated = eclmap.observe(eclmap.load_study(study.with_name("simulated.toml")))
        np.testing.assert_allclose(
            simulated.days_since_epoch, original.days_since_epoch + orbits, rtol=0, atol=1e-8
        )
        assert np.allclose(simulated.time, original.time + orbits, rtol=0, atol=1e-8) == (header == "BJD")
