"""A regressor whose name resembles another term of `systematics` is still labelled as a regressor."""

import pytest

from eclmap.models.registry import get_parameter
from eclmap.results.inferred import describe_inferred
from eclmap_tui.manuscript.data import format_label
from eclmap_tui.manuscript.latex import escape_latex


def build_row(term, median=500.0, unit="ppm"):
    interval = {"median": median, "low": median - 1, "high": median + 1}
    return {"visit": 0, "term": term, "stated": False, "probability": 1.0, "unit": unit} | interval


@pytest.mark.parametrize("name", ["exp", "jump1", "ramp", "red_noise", "by_x", "{value}"])
def test_regressors_are_described_as_regressors(name):
    regressors = [name, f"{name}_time"]
    rows = [build_row(f"by_{regressor}") for regressor in regressors]
    rows += [build_row("jump1"), build_row("jump1_time", 100.5, "d")]
    assert describe_inferred(rows, []) == (
        f"Inferred: a trend with {name}, a trend with {name}_time, a jump of 500 ppm at 100.50000."
    )
    for regressor in regressors:
        parameter = get_parameter(f"by_{regressor}")
        assert format_label(parameter) == f"trend with {escape_latex(regressor)}"
        assert parameter.time_of is None
