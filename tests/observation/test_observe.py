"""Construction of an `Observation`: times, units, masks, binning and visits."""

import numpy as np
import pytest

from eclmap.errors import InputError
from eclmap.observation.observe import observe
from tests.io.sample_data import EPOCH, build_study, observe_file, simulate_eclipse, write_csv

TIME, FLUX, ERROR = simulate_eclipse()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("data_zero", "epoch_zero"), [(0, 0), (2400000.5, 0), (0, 2400000.5), (EPOCH, EPOCH)]
)
def test_data_and_epoch_zero_points_are_reconciled(path, data_zero, epoch_zero):
    observation = observe_file(write_csv(path, TIME - data_zero, FLUX, ERROR), t_eclipse=EPOCH - epoch_zero)
    np.testing.assert_allclose(observation.days_since_epoch, TIME - EPOCH, atol=1e-9, rtol=0)
    assert any("BMJD" in message for message in observation.remarks) == (data_zero != epoch_zero)


@pytest.mark.parametrize(("name", "zero", "seconds"), [("BJD_UTC", 0, 69.184), ("BJD-2400000", 2400000, 0)])
def test_labelled_time_systems_are_converted(path, name, zero, seconds):
    observation = observe_file(write_csv(path, TIME - zero, FLUX, header=f"{name},flux"))
    np.testing.assert_allclose((observation.days_since_epoch - (TIME - EPOCH)) * 86400, seconds, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "zero", "message"),
    [
        ("MJD_UTC", 2400000.5, "declares UTC"),
        ("time", EPOCH, "different time systems"),
        ("time (s)", 0, "to days"),
    ],
)
def test_unsupported_time_systems_are_rejected(path, name, zero, message):
    with pytest.raises(InputError, match=message):
        observe_file(write_csv(path, TIME - zero, FLUX, header=f"{name},flux"))


@pytest.mark.parametrize(("unit", "scale"), [("ppm", 1e6), ("percent", 100), ("fraction", 1)])
@pytest.mark.parametrize("star", [0, 1])
def test_relative_units_are_converted(path, unit, scale, star):
    observation = observe_file(
        write_csv(path, TIME, (FLUX - 1 + star) * scale, ERROR * scale), f'unit = "{unit}"'
    )
    np.testing.assert_allclose([observation.flux[0], observation.error[0]], [FLUX, ERROR], rtol=1e-12)


@pytest.mark.parametrize("noise", [1e-5, 1e-3, 3e-3])
@pytest.mark.parametrize("shift", [0, 0.4])
def test_flux_without_the_star_needs_a_unit(path, noise, shift):
    flux = simulate_eclipse(noise=noise)[1]
    for offset in (1, np.median(flux)):
        with pytest.raises(InputError, match='unit = "ppm"'):
            observe_file(write_csv(path, TIME + shift, (flux - offset) * 1e6, ERROR))


def test_wrong_unit_is_rejected_and_noisy_flux_is_accepted(path):
    with pytest.raises(InputError, match="includes the star"):
        observe_file(write_csv(path, TIME, FLUX, ERROR), 'unit = "ppm"')
    faint = simulate_eclipse(noise=0.7)
    np.testing.assert_array_equal(observe_file(write_csv(path, *faint)).flux[0], faint[1])


def test_masks_jumps_and_regressors(path):
    drift = np.where(np.arange(600) == 9, np.nan, np.arange(600.0))
    write_csv(path, TIME, FLUX, ERROR, drift, header="time,flux,err,x")
    observation = observe_file(path, f'mask = [[{TIME[2]}, {TIME[4]}], [1, 2]]\nregressors = ["x"]')
    assert list(np.flatnonzero(~observation.used(0))) == [2, 3, 4, 9]
    np.testing.assert_array_equal(observation.regressors[0][:, 0], drift)
    assert any("holds no point" in message for message in observation.remarks)
    with pytest.raises(InputError, match=r"jump at 5\.0 lies outside"):
        observe_file(path, "jumps = [5]")


def test_binning_sums_pixels_and_compensates_missing_values(tmp_path):
    shape = simulate_eclipse(noise=0)[1]
    flux = np.outer([10.0, 30.0, 60.0, np.nan, 5.0], shape)
    flux[1, 300:302] = flux[0, 7] = np.nan
    np.savez(path := tmp_path / "a.npz", time=TIME, flux=flux, err=flux * 0 + 2, wave=[1.0, 2, 3, 4, 5])
    observation = observe_file(path, "[channels]\nbins = [0.5, 3.5, 4.5, 5.5]")
    np.testing.assert_allclose(observation.flux[0], 100 * shape, rtol=1e-7)
    np.testing.assert_allclose(observation.error[0, [0, 300]], [np.sqrt(12), np.sqrt(8) / 0.7], rtol=1e-6)
    assert not observation.used(1).any()
    assert "No usable flux in channel 1" in observation.remarks[-1]
    white = observe_file(path, "[channels]\nbins = 1")
    np.testing.assert_allclose(white.flux, [105 * shape], rtol=1e-7)
    assert (white.bands[0].low, white.bands[0].high) == (0.5, 5.5)


def test_visits_share_matching_bands_and_duplicates_are_rejected(path):
    write_csv(path, TIME, FLUX, ERROR)
    write_csv(path.with_name("b.csv"), TIME + 13 - 2400000.5, FLUX, header="time,flux")
    first = 'file = "a.csv"\nband = [1, 2]'
    second = 'file = "b.csv"\nband = '
    observation = observe(build_study(path.parent, first, second + "[1, 2.01]"))
    np.testing.assert_array_equal(
        observation.region[observation.visit == 0], observation.region[observation.visit == 1]
    )
    assert np.isnan(observation.error[0, 600:]).all()
    assert observation.instrument == (0, 0)
    assert observe(build_study(path.parent, first, second + "[1, 3]")).instrument == (0, 1)
    with pytest.raises(InputError, match="visits 0 and 1 hold the same points"):
        observe(build_study(path.parent, first, first))


def test_suggested_mask_covers_dropout(tmp_path):
    time, flux, error = simulate_eclipse()
    flux[100:160] = 0.01
    path = write_csv(tmp_path / "a.csv", time, flux, error)
    with pytest.raises(InputError, match="dropout") as raised:
        observe_file(path)
    mask_line = str(raised.value).splitlines()[-1]
    assert np.flatnonzero(observe_file(path, mask_line).masked).tolist() == list(range(100, 160))
