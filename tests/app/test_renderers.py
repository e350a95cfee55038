"""Terminal renderers position values according to their axes, and the work queue drops superseded tasks."""

import threading

import numpy as np
import pytest

from eclmap.results.quantities import format_delta, format_number
from eclmap_tui.app.widgets.chart_renderer import draw_chart
from eclmap_tui.app.widgets.map_renderer import draw_map
from eclmap_tui.app.widgets.palette import Palette
from eclmap_tui.app.work_queue import WorkQueue
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Line, MapImage
from eclmap_tui.charts.scales import align_ticks_to_rows, choose_ticks, compute_padded_limits

MONOCHROME = Palette(dark=True, no_color=True)


def get_text_lines(frame):
    return [line.text for line in frame.lines]


@pytest.mark.parametrize("scale", ["linear", "log", "asinh"])
def test_marker_aligns_with_ticks(scale):
    x, y = Axis("x", "x", (0.0, 9.7), ticks=[2, 7]), Axis("y", "y", (0.5, 130.0), scale, ticks=[10, 100])
    lines = get_text_lines(
        draw_chart(Chart("", x, y, [Dots(np.array([7.0]), np.array([100.0]), "a", "◆")]), 60, 14, MONOCHROME)
    )
    (row,) = [line for line in lines if "◆" in line]
    assert row.startswith("100┤") and row.index("◆") == lines[-1].index("7")


def test_line_breaks_at_nan_and_outside_limits():
    x = np.linspace(0, 10, 400)
    y = np.where((x > 3) & (x < 5), np.nan, np.where(x > 8, np.inf, 1.0))
    chart = Chart(
        "", Axis("x", "x", (0, 10), ticks=()), Axis("y", "y", (0, 2.1), ticks=[1]), [Line(x, y, "a")]
    )
    lines = get_text_lines(draw_chart(chart, 52, 5, MONOCHROME))
    (row,) = [line[2:] for line in lines if line[2:].strip()]
    assert [len(run) for run in row.split()] == [15, 15] and row.index(" ") == 15


def test_map_has_north_up_and_east_right():
    values = np.zeros((24, 48))
    values[18:22, 34:38] = 1.0  # about 60° north, 90° east
    values[:, :6] = np.nan
    lines = get_text_lines(
        draw_map(MapImage("", values, (-180, 180), (0, 1), "", "ppm", "brightness"), 52, 14, MONOCHROME)
    )
    row = next(line for line in lines if line.startswith(" 60°"))
    assert row[lines[-2].index(" 90°") + 2] == "█" and row[4:10].isspace()
    assert "█" not in "".join(lines[6:-1])


@pytest.mark.parametrize(
    "limits", [(0.0, 1e-7), (-3.2, 1400.0), (2459802.71, 2459802.99), compute_padded_limits(np.ones(3))]
)
def test_ticks_are_round_and_within_the_limits(limits):
    ticks = choose_ticks(limits, "linear", 5)
    assert 2 <= len(ticks) <= 5 and limits[0] <= ticks[0] and ticks[-1] <= limits[1]
    assert f"{ticks[1] - ticks[0]:.3e}"[:5] in ("1.000", "2.000", "5.000")


@pytest.mark.parametrize("row_count", [3, 4, 5, 7, 12, 40])
@pytest.mark.parametrize("limits", [(-310.0, 310.0), (-240.0, 3190.0), (1851.2, 1903.0), (3e-7, 4.1e-7)])
def test_y_ticks_are_centered_on_rows(limits, row_count):
    (low, high), ticks = align_ticks_to_rows(limits, row_count)
    assert low <= limits[0] and limits[1] <= high and high - low < 2.5 * (limits[1] - limits[0])
    assert len(ticks) > 1
    assert (np.array(ticks) - low) / (high - low) * row_count % 1 == pytest.approx(0.5)


def test_number_formatting():
    assert [format_delta(value) for value in (-0.04, -0.06, 12.34, 1234.5, None)] == [
        "0.0",
        "−0.1",
        "+12.3",
        "+1234",
        "",
    ]
    assert format_number(float("nan")) == ""


def test_queue_keeps_only_latest_pending_task_per_key():
    results = []
    started = threading.Event()
    release = threading.Event()
    queue = WorkQueue(lambda function, *arguments: function(*arguments))
    queue.submit(lambda: started.set() or release.wait(), results.append, results.append, key="plot")
    started.wait()
    for index in range(50):
        queue.submit(lambda index=index: index, results.append, results.append, key="plot")
    finished = threading.Event()
    queue.submit(lambda: 1 / 0, results.append, lambda error: finished.set())
    release.set()
    assert finished.wait(60)
    queue.close()
    assert results == [True, 49]
