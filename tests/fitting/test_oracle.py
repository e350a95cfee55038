"""The reference cases with unstated systematics, and real light curves with nothing stated but the orbit."""

from dataclasses import replace

import numpy as np
import pytest

import eclmap
from tests.fitting.simulated import PilotCase, assert_near, get_half_width
from tests.support import SHARED_DATA, requires_shared_data

pytestmark = [requires_shared_data, pytest.mark.slow, pytest.mark.filterwarnings("error")]


def fit_shared_study(directory, **visit):
    study = eclmap.load_study(SHARED_DATA / directory / "study.toml")
    visits = tuple(replace(settings, **visit) for settings in study.visits)
    return PilotCase.from_study(replace(study, visits=visits, fit=replace(study.fit, draws=2000)))


@pytest.mark.parametrize(
    ("name", "depth"), [("late-uniform", 6000), ("early-eclipse", 4499), ("slope-no-map", 1100)]
)
def test_no_map_is_found_where_there_is_none(name, depth):
    case = fit_shared_study(f"cases/{name}")
    assert not case.has_map
    assert_near(case.depth, depth, 0.05 * depth)
    if name == "early-eclipse":
        assert case.checks["timing"].verdict == "look"


@pytest.mark.parametrize(("name", "depth", "offset"), [("slope", 3000, 25), ("ellipsoidal", 341, 0)])
def test_interval_covers_true_offset(name, depth, offset):
    case = fit_shared_study(f"cases/{name}")
    assert case.estimates["hemisphere_offset"].low < offset < case.estimates["hemisphere_offset"].high
    assert_near(case.depth, depth, 0.1 * depth)


def test_hooks_are_fitted_as_detector_terms_or_else_as_oscillations():
    case = fit_shared_study("cases/hook")
    assert case.checks["goodness"].verdict == "pass"
    assert_near(case.get_terms()["error_scale"], 1, 0.1)
    forbidden = fit_shared_study("cases/hook", detector="none")
    assert "hook" not in forbidden.get_terms() and forbidden.get_terms()["oscillation"].probability > 0.99
    assert_near(forbidden.depth, case.depth.median, 30)


def test_kelt20_roll_angle_is_fitted():
    case = fit_shared_study("data/kelt20b")
    assert get_half_width(case.depth) < 12 and case.checks["goodness"].verdict == "pass"


@pytest.mark.parametrize(("directory", "depth"), [("wasp43b-raw", 5701), ("wasp43b", 5738)])
def test_wasp43(directory, depth):
    case = fit_shared_study(f"data/{directory}")
    assert case.depth.median == pytest.approx(depth, abs=40) and get_half_width(case.depth) < 50
    assert case.estimates["hemisphere_offset"].median == pytest.approx(7.5, abs=2)
    assert case.checks["goodness"].verdict == "pass"


def test_wasp18_has_red_noise_and_no_map():
    case = fit_shared_study("data/wasp18b")
    assert case.depth.median == pytest.approx(1095, abs=16) and not case.has_map
    assert_near(case.get_terms()["red_noise"], 53, 15)
    offset = case.estimates["hemisphere_offset"]
    assert np.isnan(offset.median) or get_half_width(offset) > 10


def test_wasp121_depth_is_insensitive_to_first_points():
    unstated = {"baseline": None, "ramp": None}
    whole = fit_shared_study("data/wasp121b", **unstated)
    assert whole.depth.median == pytest.approx(6143, abs=43) and not whole.has_map
    time = whole.observation.time
    for count in (8, 73):
        masked = fit_shared_study(
            "data/wasp121b", mask=((time[0] - 1, time[count - 1 : count + 1].mean()),), **unstated
        )
        assert masked.observation.masked.sum() == count
        assert abs(masked.depth.median - whole.depth.median) < get_half_width(whole.depth)
