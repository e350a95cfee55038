"""Assignment of a table's rows to channels, and the bands of bins."""

import numpy as np
import pytest

from eclmap.errors import InputError
from eclmap.observation.observe import observe
from tests.io.sample_data import TRUE_ORBIT, build_study, observe_file, simulate_eclipse, write_csv

POINT_COUNT = 60


def simulate_rows(centre, orbit_count=0.0, seconds=0.0):
    """Return time, flux, error and wavelength. The flux level equals `centre`, to identify the channel."""
    span = np.array([-0.17, 0.15]) + orbit_count * TRUE_ORBIT.period
    time, flux, error = simulate_eclipse(span=span, point_count=POINT_COUNT, seed=round(1e4 * centre))
    return np.array([time + seconds / 86400, centre * flux, centre * error, np.full(POINT_COUNT, centre)])


def write_long_table(path, *blocks, half_width=None):
    columns = np.hstack(blocks)
    if half_width is None:
        write_csv(path, *columns, header="time,flux,err,wavelength")
    else:
        write_csv(
            path, *columns, np.full(columns.shape[1], half_width), header="time,flux,err,wavelength,bin_width"
        )
    return f'file = "{path.name}"'


def write_white_light(path, orbit_count):
    return f'file = "{write_csv(path, *simulate_rows(1.0, orbit_count)[:3]).name}"'


def get_band_edges(observation):
    return [band and (round(band.low, 6), round(band.high, 6)) for band in observation.bands]


def list_channel_visits(observation):
    return [
        np.unique(observation.visit[observation.used(channel)]).tolist()
        for channel in range(len(observation.flux))
    ]


@pytest.mark.parametrize("half_width", [None, 0.0, np.nan])
def test_distinct_single_wavelengths_are_separate_channels(tmp_path, half_width):
    centres = [8.0, 5.8, 8.01]
    files = [
        write_long_table(tmp_path / f"{index}.csv", simulate_rows(centre, index), half_width=half_width)
        for index, centre in enumerate(centres)
    ]
    observation = observe(build_study(tmp_path, *files))
    assert (list_channel_visits(observation), get_band_edges(observation)) == ([[1], [0, 2]], [None, None])
    assert "1.csv: it gives 5.8 µm but no width" in " ".join(observation.remarks)


def test_scalar_wavelength_in_npz_identifies_channel(tmp_path):
    for orbit_count, centre in enumerate([5.8, 8.0]):
        time, flux, *_ = simulate_rows(centre, orbit_count)
        np.savez(tmp_path / f"{orbit_count}.npz", time=time, flux=flux, wavelength=centre)
    assert list_channel_visits(observe(build_study(tmp_path, 'file = "0.npz"', 'file = "1.npz"'))) == [
        [0],
        [1],
    ]


def test_single_wavelength_joins_only_a_containing_band(tmp_path):
    single_wavelength = write_long_table(tmp_path / "a.csv", simulate_rows(5.8))
    bands = ["[5, 6.5]", "[7, 9]", "[4, 12]"]
    near, far, wide = (
        f"{write_white_light(tmp_path / f'{index}.csv', index)}\nband = {band}"
        for index, band in enumerate(bands, 1)
    )
    assert list_channel_visits(observe(build_study(tmp_path, single_wavelength, far))) == [[0], [1]]
    assert list_channel_visits(observe(build_study(tmp_path, single_wavelength, far, near))) == [[0, 2], [1]]
    with pytest.raises(InputError, match=r"5\.8 µm and no width.*a band or filters"):
        observe(build_study(tmp_path, single_wavelength, near, wide))


@pytest.mark.parametrize(
    ("second_centres", "expected"),
    [
        ([6.0295, 6.0595], [[0], [0, 1], [0, 1]]),
        ([6.0005, 6.0605], [[0, 1], [0], [0, 1]]),
        ([6.09, 6.12], [[0], [0], [0], [1], [1]]),
    ],
)
def test_narrow_channels_match_only_the_nearest_wavelength(tmp_path, second_centres, expected):
    write_long_table(
        tmp_path / "a.csv",
        *map(simulate_rows, [6.0, 6.03, 6.06]),
        *(simulate_rows(centre, 2) for centre in second_centres),
    )
    assert list_channel_visits(observe_file(tmp_path / "a.csv")) == expected


def test_nearly_equal_detector_times_are_merged(tmp_path):
    blocks = [
        simulate_rows(1.0),
        simulate_rows(2.0, seconds=0.2),
        simulate_rows(3.0, seconds=0.2),
        simulate_rows(4.0, seconds=-0.1),
    ]
    write_long_table(tmp_path / "a.csv", *blocks, half_width=0.5)
    observation = observe_file(tmp_path / "a.csv", "[channels]\nbins = 1")
    np.testing.assert_allclose(observation.flux, [sum(block[1] for block in blocks)])
    assert "differ by up to 0.3 s" in " ".join(observation.remarks)


def test_detectors_with_separate_regressors_keep_separate_times(tmp_path):
    columns = np.hstack([simulate_rows(1.0), simulate_rows(2.0, seconds=0.2)])
    write_csv(tmp_path / "a.csv", *columns, np.arange(2 * POINT_COUNT), header="time,flux,err,wavelength,x")
    assert observe_file(tmp_path / "a.csv", 'regressors = ["x"]').flux.shape == (2, 2 * POINT_COUNT)


def test_bin_band_excludes_noncontributing_detector(tmp_path):
    write_long_table(
        tmp_path / "a.csv",
        simulate_rows(1.0, seconds=30),
        simulate_rows(2.0),
        simulate_rows(3.0),
        half_width=0.5,
    )
    observation = observe_file(tmp_path / "a.csv", "[channels]\nbins = 1")
    assert get_band_edges(observation) == [(1.5, 3.5)]
    assert "1 channel(s) in 0.5–1.5 µm are left out" in " ".join(observation.remarks)


def test_bin_has_zero_throughput_at_missing_channel(tmp_path):
    missing_channel = simulate_rows(2.0) * [[1], [np.nan], [1], [1]]
    write_long_table(
        tmp_path / "a.csv",
        simulate_rows(1.0),
        missing_channel,
        simulate_rows(3.0),
        simulate_rows(4.0),
        half_width=0.5,
    )
    (band,) = observe_file(tmp_path / "a.csv", "[channels]\nbins = 1").bands
    assert np.interp([1, 1.6, 2.4, 3, 3.5], band.wavelength, band.throughput).tolist() == [1, 0, 0, 1, 1]


def test_repeated_row_is_dropped_only_if_identical(tmp_path):
    blocks = [simulate_rows(1.0), simulate_rows(2.0)]
    blocks[1][1, 4] = np.nan
    write_long_table(tmp_path / "a.csv", *blocks, blocks[1][:, 3:5])
    observation = observe_file(tmp_path / "a.csv")
    np.testing.assert_array_equal(observation.flux, [block[1] for block in blocks])
    assert "2 row(s) that repeat another exactly" in " ".join(observation.remarks)
    for change in ([1, 1.1, 1, 1], [1, 1, 1.1, 1]):
        write_long_table(tmp_path / "a.csv", *blocks, blocks[1][:, 3:4] * np.c_[change])
        with pytest.raises(InputError, match="repeated at one wavelength with different values"):
            observe_file(tmp_path / "a.csv")


def test_bin_edges_assign_white_light_by_its_band(tmp_path):
    spectra = write_long_table(tmp_path / "a.csv", *map(simulate_rows, [1.0, 2.0, 3.0]), half_width=0.5)
    other = write_white_light(tmp_path / "b.csv", 1)
    observation = observe(
        build_study(tmp_path, spectra, f"{other}\nband = [6, 8]\n[channels]\nbins = [0.5, 3.5, 9]")
    )
    assert (get_band_edges(observation), list_channel_visits(observation)) == (
        [(0.5, 3.5), (6, 8)],
        [[0], [1]],
    )
    assert list_channel_visits(
        observe(build_study(tmp_path, spectra, f"{other}\n[channels]\nbins = [0.5, 3.5]"))
    ) == [[0, 1]]
    with pytest.raises(InputError, match="gives no wavelengths"):
        observe(build_study(tmp_path, f"{other}\n[channels]\nbins = [0.5, 3.5]"))


@pytest.mark.parametrize("kind", ["spectra", "band", "bare", "same file"])
def test_bin_edges_accept_transit_in_any_band(tmp_path, kind):
    eclipse = [simulate_rows(4.0), simulate_rows(5.0)]
    transit = [simulate_rows(1.0, 1.5), simulate_rows(2.0, 1.5)]
    files = [write_long_table(tmp_path / "a.csv", *eclipse, *transit * (kind == "same file"), half_width=0.5)]
    if kind == "spectra":
        files.append(write_long_table(tmp_path / "b.csv", *transit, half_width=0.5))
    elif kind != "same file":
        files.append(write_white_light(tmp_path / "b.csv", 1.5) + "\nband = [0.6, 1]" * (kind == "band"))
    files[-1] += "\n[channels]\nbins = [3.5, 4.5, 5.5]"
    observation = observe(build_study(tmp_path, *files))
    assert (get_band_edges(observation), list_channel_visits(observation)) == (
        [(3.5, 4.5), (4.5, 5.5)],
        [[0], [0]],
    )
    assert np.isfinite(observation.flux[0, observation.visit == 1]).all()


def test_wavelengths_in_metres_are_rejected(tmp_path):
    write_long_table(tmp_path / "a.csv", simulate_rows(4e-6), simulate_rows(5e-6))
    write_csv(tmp_path / "filter.csv", [4e-6, 5e-6], [1, 1], header="wavelength (m),throughput")
    other = write_white_light(tmp_path / "b.csv", 0)
    for visit in ('file = "a.csv"', f'{other}\nfilters = ["filter.csv"]', f"{other}\nband = [4e-6, 5e-6]"):
        with pytest.raises(InputError, match="Give them in microns"):
            observe(build_study(tmp_path, visit))


def test_width_in_another_unit_is_converted(tmp_path):
    write_csv(
        tmp_path / "a.csv",
        *simulate_rows(4.0),
        np.full(POINT_COUNT, 250),
        header="t,f,e,wave (um),bin_width (nm)",
    )
    assert get_band_edges(observe_file(tmp_path / "a.csv")) == [(3.75, 4.25)]
