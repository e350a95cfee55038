"""Recognition of HST, CHEOPS and Spitzer, and the series that their models are built from."""

import h5py
import numpy as np
import pytest
from astropy.table import Table

import eclmap
from eclmap.errors import InputError
from eclmap.observation.satellite_orbits import HST_PERIOD, find_gap_period, find_hst_orbits
from eclmap.observation.scan_directions import infer_scan_directions
from tests.fitting.detector_simulations import MINUTE, make_orbit_days
from tests.fitting.simulated import make_study
from tests.io.sample_data import EPOCH, observe_file, write_csv

HST_DAYS = make_orbit_days()
EXPOSURE_INDEX = np.arange(len(HST_DAYS)) % 21
CHEOPS_DAYS = make_orbit_days(98.77, 60, 1.0)
ROLL = -360 * CHEOPS_DAYS / (98.77 * MINUTE) % 360
CONTINUOUS_DAYS = np.linspace(-0.15, 0.15, 300)
NOISE = np.random.default_rng(0).standard_normal((12, 300))


def make_flux(days):
    return 1 + 1e-4 * np.random.default_rng(1).standard_normal(len(days))


def observe_columns(directory, days, keys="", **columns):
    header = ",".join(["time", "flux", *columns])
    path = write_csv(directory / "a.csv", EPOCH + days, make_flux(days), *columns.values(), header=header)
    return observe_file(path, keys)


@pytest.mark.parametrize("period", [94.6, 96.4, 98.77])
@pytest.mark.parametrize("orbit_count", [3, 15])
def test_gap_period_is_found_with_missing_exposures(period, orbit_count):
    days = make_orbit_days(period, cadence=1.0, orbit_count=orbit_count)[6:]
    days = days[np.random.default_rng(0).random(len(days)) > 0.1]
    assert find_gap_period(days) / MINUTE == pytest.approx(period, abs=0.8)


@pytest.mark.parametrize("cadence_minutes", [0.3, 2, 10, 29.4, 48])
def test_gaps_of_other_telescopes_have_no_period(cadence_minutes):
    rng = np.random.default_rng(0)
    for span in (0.3, 1.0, 5.0) * 5:
        days = np.arange(0, span, cadence_minutes * MINUTE)
        for start in rng.uniform(0, span, 3):
            days = days[(days < start) | (days > start + rng.uniform(5, 40) * MINUTE)]
        assert find_gap_period(days) is None


@pytest.mark.parametrize("period", [60, 90, 105, 140])
def test_gaps_at_other_periods_are_not_recognized(period):
    assert find_gap_period(make_orbit_days(period, visible=period / 2)) is None


def test_orbit_starts_survive_missing_exposures_and_orbits():
    days = make_orbit_days(orbit_count=7)
    orbit_index, exposure_index = np.divmod(np.arange(len(days)), 21)
    lacks_start = (orbit_index == 2) & (exposure_index < 4)
    lacks_middle = (orbit_index == 5) & (exposure_index > 3) & (exposure_index < 16)
    is_kept = ~lacks_start & ~lacks_middle & (orbit_index != 3)
    orbits = find_hst_orbits(days[is_kept], days[is_kept], HST_PERIOD)
    np.testing.assert_array_equal(orbits.index, orbit_index[is_kept])
    np.testing.assert_allclose(orbits.days_since_start / MINUTE, 2.3 * exposure_index[is_kept], atol=1e-6)
    assert set(orbits.index[orbits.is_late]) == {2, 5}


def test_first_hook_starts_at_the_first_exposure():
    orbits = find_hst_orbits(HST_DAYS[3:], HST_DAYS[3:], HST_PERIOD)
    assert orbits.days_since_start[0] == 0 and not orbits.is_late.any()
    assert orbits.days_since_nominal_start[0] == pytest.approx(3 * 2.3 * MINUTE)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("alternates_across_orbits", [False, True])
def test_scan_directions_survive_missing_exposures(seed, alternates_across_orbits):
    rng = np.random.default_rng(seed)
    expected = (np.arange(len(HST_DAYS)) if alternates_across_orbits else EXPOSURE_INDEX) % 2
    # A buffer dump delays the rest of each orbit by a time that predicts the wrong direction.
    days = HST_DAYS + 2.7 * MINUTE * (EXPOSURE_INDEX > 10)
    flux = make_flux(days) + 1.5e-3 * expected - 2e-3 * np.exp(-EXPOSURE_INDEX / 4)
    is_kept = rng.random(len(days)) > 0.12
    days = days[is_kept]
    actual = infer_scan_directions(days, flux[is_kept], find_hst_orbits(days, days, HST_PERIOD))
    assert len(set(actual == expected[is_kept])) == 1  # the labels 0 and 1 are arbitrary


def test_scan_directions_do_not_follow_noise():
    orbits = find_hst_orbits(HST_DAYS, HST_DAYS, HST_PERIOD)
    actual = infer_scan_directions(HST_DAYS, make_flux(HST_DAYS), orbits)
    np.testing.assert_array_equal(actual, EXPOSURE_INDEX % 2)


@pytest.mark.parametrize(
    ("days", "columns", "expected"),
    [
        (HST_DAYS, {}, "hst"),
        (CONTINUOUS_DAYS, {"scan_direction": np.arange(300) % 2}, "hst"),
        (CHEOPS_DAYS, {}, "cheops"),
        (CHEOPS_DAYS[:100], {"roll": ROLL[:100]}, "cheops"),
        (CONTINUOUS_DAYS, {"xc": NOISE[0], "yc": NOISE[1], "noise_pixels": NOISE[2]}, "spitzer"),
        (CONTINUOUS_DAYS, {f"pix{index}": 9 + NOISE[index] for index in range(9)}, "spitzer"),
        (CONTINUOUS_DAYS, {"x": NOISE[0], "y": NOISE[1], "fwhm_x": NOISE[2], "bg": NOISE[3]}, None),
        (CONTINUOUS_DAYS, {"roll_angle": 3 + CONTINUOUS_DAYS, "scan": np.arange(300) % 2}, None),
        (HST_DAYS, {"sap_quality": 0 * HST_DAYS}, None),
    ],
)
def test_detector_is_recognized_and_can_be_forbidden(tmp_path, days, columns, expected):
    observation = observe_columns(tmp_path, days, **columns)
    (detector,) = observation.detectors
    assert (detector and detector.name) == expected
    assert any('detector = "none"' in remark for remark in observation.remarks) == bool(expected)
    assert observe_columns(tmp_path, days, 'detector = "none"', **columns).detectors == (None,)


@pytest.mark.parametrize(("telescope", "expected"), [("Spitzer", "spitzer"), ("HST", "hst"), ("JWST", None)])
def test_header_overrides_the_times(tmp_path, telescope, expected):
    columns = {
        "time": EPOCH + CHEOPS_DAYS,
        "flux": make_flux(CHEOPS_DAYS),
        "xpos": NOISE[0],
        "bg": ["a"] * 300,
    }
    Table(columns, meta={"TELESCOP": telescope}).write(tmp_path / "a.fits")
    (detector,) = observe_file(tmp_path / "a.fits").detectors
    assert (detector and detector.name) == expected


def test_eureka_scandir_gives_the_directions(tmp_path):
    directions = np.arange(300) // 3 % 2
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(time=EPOCH + CONTINUOUS_DAYS, data=[make_flux(directions)], err=[np.full(300, 1e-4)])
        file.update(scandir=directions)
    (detector,) = observe_file(tmp_path / "a.h5").detectors
    np.testing.assert_array_equal(detector.series["scan_direction"], directions)


def test_model_columns_are_never_used(tmp_path):
    columns = {"model": NOISE[0], "residuals": NOISE[1], "roll_model": NOISE[2], "bg": NOISE[3]}
    assert set(observe_columns(tmp_path, CHEOPS_DAYS, **columns).detectors[0].series) == {
        "roll_angle",
        "background",
    }
    path = write_csv(
        tmp_path / "b.csv", EPOCH + CHEOPS_DAYS, make_flux(ROLL), NOISE[0], header="time,lcdata,xpos"
    )
    with pytest.raises(InputError, match="Spitzer's terms need the centroids"):
        observe_file(path, 'detector = "spitzer"')


@pytest.mark.parametrize("convert", [np.asarray, np.radians])
def test_roll_angle_follows_its_rows(tmp_path, convert):
    roll = convert(np.where(np.arange(300) == 20, np.nan, ROLL))
    order = np.random.default_rng(0).permutation(600)
    wavelength = np.repeat([1.0, 2.0], 300)[order]
    observation = observe_columns(
        tmp_path, CHEOPS_DAYS[order % 300], wavelength=wavelength, roll=roll[order % 300]
    )
    assert np.isfinite(observation.flux).all()
    angle = observation.detectors[0].series["roll_angle"]
    np.testing.assert_allclose(np.exp(1j * angle), np.exp(1j * np.radians(ROLL)), atol=1e-5)


def test_array_regressors_are_recognized_and_not_repeated():
    regressors = {"roll_angle": ROLL, "background": NOISE[0]}
    study = make_study({"time": 100 + CHEOPS_DAYS, "flux": make_flux(ROLL), "regressors": regressors})
    (detector,) = eclmap.observe(study).detectors
    assert detector.name == "cheops" and set(detector.series) == {"roll_angle"}
