"""Housekeeping columns as people type them give the same detector state, a remark or an error."""

import numpy as np
import pytest

from eclmap.errors import InputError
from eclmap.observation.observe import observe
from eclmap.simulation.detectors import DETECTOR_MODELS
from tests.io.sample_data import EPOCH, build_study, observe_file


def simulate_cells(detector):
    """Return the cells of a light curve by column name."""
    model = DETECTOR_MODELS[detector]
    rng = np.random.default_rng(0)
    days = np.arange(-0.13, 0.13, 2.3 / 1440)
    days = days[model.compute_visible_mask(days)]
    systematics, columns = model.draw_systematics(days, 1.0, rng)
    columns = {"time": EPOCH + days, "flux": 1 + systematics + rng.normal(0, 1e-4, len(days))} | columns
    return {name: [f"{value:.6f}" for value in values] for name, values in columns.items()}


def write_cells(path, cells, rows=slice(None)):
    lines = [cells, *list(zip(*cells.values(), strict=True))[rows]]
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    return path


def observe_cells(directory, cells, keys=""):
    return observe_file(write_cells(directory / "a.csv", cells), keys)


def assert_same_detector(actual, expected):
    assert actual.detectors[0].name == expected.detectors[0].name
    np.testing.assert_equal(actual.detectors[0].series, expected.detectors[0].series)


@pytest.mark.parametrize("labels", [("forward", "Reverse"), ("F", "R"), ("False", "True"), ("+", "-")])
def test_scan_labels_equal_numbers(tmp_path, labels):
    cells = simulate_cells("hst")
    # The fallback for a missing column is strict alternation, so these directions must differ from that.
    directions = np.arange(len(cells["time"])) // 3 % 2
    expected = observe_cells(tmp_path, cells | {"scan_direction": list(map(str, directions))})
    actual = observe_cells(tmp_path, cells | {"scan_direction": [labels[index] for index in directions]})
    assert_same_detector(actual, expected)


@pytest.mark.parametrize(
    ("detector", "name"),
    [
        ("hst", "scan_direction"),
        ("cheops", "roll_angle"),
        ("cheops", "background"),
        ("spitzer", "centroid_x"),
    ],
)
def test_invalid_cell_is_refused_with_its_line(tmp_path, detector, name):
    cells = simulate_cells(detector)
    cells[name][10] = "1 234.5"
    with pytest.raises(InputError, match=rf'line 12: "1 234.5" in column {name} .* detector = "none"'):
        observe_cells(tmp_path, cells)
    assert observe_cells(tmp_path, cells, 'detector = "none"').detectors == (None,)


def test_text_column_that_the_detector_does_not_use_is_ignored(tmp_path):
    cells = simulate_cells("hst")
    actual = observe_cells(tmp_path, cells | {"sky": ["dark"] * len(cells["time"])})
    assert_same_detector(actual, observe_cells(tmp_path, cells))


@pytest.mark.parametrize(("detector", "name"), [("cheops", "roll_angle"), ("spitzer", "centroid_y")])
def test_fill_value_equals_an_empty_cell(tmp_path, detector, name):
    cells = simulate_cells(detector)
    cells[name][10] = ""
    expected = observe_cells(tmp_path, cells)
    cells[name][10] = "-999"
    assert_same_detector(observe_cells(tmp_path, cells), expected)


def test_incomplete_column_is_named_in_a_remark(tmp_path):
    cells = simulate_cells("spitzer")
    cells["noise_pixels"][:40] = [""] * 40
    observation = observe_cells(tmp_path, cells)
    assert observation.detectors == (None,)
    assert any(
        "noise_pixels is not used" in remark and "123 of 163" in remark for remark in observation.remarks
    )


@pytest.mark.parametrize("pattern", ["{}_pix", "{} position", "Centroid {} (px)", "center_{}"])
def test_centroid_names_are_equivalent(tmp_path, pattern):
    cells = simulate_cells("spitzer")
    expected = observe_cells(tmp_path, cells)
    for axis in "xy":
        cells[pattern.format(axis)] = cells.pop(f"centroid_{axis}")
    assert_same_detector(observe_cells(tmp_path, cells), expected)


def test_joined_files_may_differ_in_header_case(tmp_path):
    cells = simulate_cells("spitzer")
    expected = observe_cells(tmp_path, cells)
    write_cells(tmp_path / "b.csv", cells, slice(80))
    write_cells(tmp_path / "c.csv", {name.upper(): values for name, values in cells.items()}, slice(80, None))
    assert_same_detector(observe(build_study(tmp_path, 'file = ["b.csv", "c.csv"]')), expected)
