"""The choice of a comparison model, and the verdict's descriptions of models, errors and the orbit."""

import pytest

from eclmap.results.comparison_model import choose_comparison_model
from eclmap.results.inferred import describe_inferred
from eclmap.results.verdict import _describe_recommendation, describe_error_scales, format_model_names
from eclmap.store.selection import Selection
from tests.results.term_rows import make_row, make_transient_rows


def make_score(model, elpd, n=0, tied=False, in_grid=True, has_map=True):
    return {"model": model, "elpd": elpd, "n": n, "tied": tied, "in_grid": in_grid, "has_map": has_map}


SCORES = [
    make_score("L2N2", 60, 2),
    make_score("L3N4", 100, 4, tied=True),
    make_score("L2N4", 99, 4, tied=True),
    make_score("L2N5", 90, 5),
    make_score("L2N3", 80, 3),
    make_score("L3N3", None, 3),
    make_score("smooth", 101, tied=True, in_grid=False),
    make_score("fourier1", 40, in_grid=False, has_map=False),
    make_score("fourier2", 50, in_grid=False, has_map=False),
]


@pytest.mark.parametrize(
    ("model", "expected"),
    [("L3N4", "L2N3"), ("L2N4", "L2N3"), ("L2N2", "L3N4"), ("fourier2", "L3N4"), ("smooth", "fourier2")],
)
def test_comparison_model_is_not_tied_with_the_model(model, expected):
    assert choose_comparison_model(SCORES, model) == expected


def test_comparison_model_has_no_map_if_the_whole_grid_is_tied():
    assert choose_comparison_model([row | {"tied": True} for row in SCORES], "L2N2") == "fourier2"


def test_only_scored_model_is_compared_with_itself():
    assert choose_comparison_model(SCORES[:1], "L2N2") == "L2N2"


def test_long_model_list_is_abbreviated_to_ranges():
    coordinates = [(3, 5), (2, 3), (2, 4), (2, 5), (2, 7), (3, 8)]
    rows = [{"model": f"L{lmax}N{n}", "lmax": lmax, "n": n, "in_grid": True} for lmax, n in coordinates]
    assert format_model_names(rows) == "L2N3–5, L2N7, L3N5, L3N8"
    assert format_model_names(rows[:2]) == "L3N5, L2N3"


def test_fully_tied_grid_is_abbreviated_only_when_complete():
    rows = [
        make_score(f"L1N{n}", 0, n, tied=True) | {"bic_choice": n == 1, "recommended": n == 1}
        for n in (1, 2, 3)
    ]
    complete, partial = (
        _describe_recommendation(Selection("", "", lmax, 3), rows, "L1N1") for lmax in (1, 2)
    )
    assert "3 tied for best: the whole grid." in complete
    assert "3 tied for best: L1N1, L1N2, L1N3." in partial


@pytest.mark.parametrize(
    ("errors_given", "scales", "expected"),
    [
        (True, [1.2, 1.0], "errors ×1.20, ×1.00"),
        (True, [1.2, 1.0, 1.3, 0.9, 1.1], "errors ×0.90 to ×1.30"),
        (False, [2e-4, 1e-4, 3e-4, 2e-4, 2e-4], "errors estimated at 100 ppm to 300 ppm"),
    ],
)
def test_error_scales_of_many_visits_are_abbreviated_to_a_range(errors_given, scales, expected):
    assert describe_error_scales(
        [{"errors_given": errors_given, "error_scale": scale} for scale in scales]
    ) == [expected]


@pytest.mark.parametrize(
    ("typical", "fixed", "expected"),
    [
        ("t_eclipse period a_rs", "", "the orbit"),
        ("t_eclipse a_rs", "period", "the orbit"),
        ("period a_rs", "", "the orbit's period and a_rs"),
        ("a_rs", "t_eclipse period", "the orbit's a_rs"),
    ],
)
def test_typical_errors_are_reported_only_for_unstated_sigmas(typical, fixed, expected):
    orbit = [
        {
            "name": name,
            "source": "typical" if name in typical else "stated",
            "low": 0,
            "high": name not in fixed,
        }
        for name in ("t_eclipse", "period", "a_rs")
    ]
    assert describe_inferred([], orbit) == f"Inferred: {expected}, within a catalogue's typical errors."


def test_many_transients_are_counted_and_their_points_are_not_called_outliers():
    rows = [*make_transient_rows("flare1", 100.5, 10), make_row("clipped", 2, "points")]
    assert describe_inferred(rows, []) == "Inferred: a flare of 500 ppm at 100.50000, 2 outlier(s), left out."
    for number in range(1, 201):
        rows[3:3] = make_transient_rows(f"stray{number}", number, 10, is_excluded=True)
    assert describe_inferred(rows, []) == (
        "Inferred: 1 flare, 200 runs of stray points, 2 points of transients and any outliers, left out."
    )
