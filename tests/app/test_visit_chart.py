"""The depth by visit, and the transit's radius: in the app, in the figures and in `table`."""

import numpy as np
import pytest

import eclmap
from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Dots, NoDataError, Rule
from eclmap_tui.charts.visits import build_visits_chart
from eclmap_tui.cli.main import main
from eclmap_tui.figures import paper
from tests.app.driver import LARGE, SMALL, open_app
from tests.fitting import test_dilution, test_visit_variation
from tests.fitting.simulated import ORBIT
from tests.support import fetch_records

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def visits_store(shared_directory):
    """The path of a store of three eclipses of different depths, and a transit that is too shallow."""

    def fit_study(directory):
        transit, _ = test_dilution.make_visits(rp_rs=0.13)
        del transit["band"]
        visits = [transit, *test_visit_variation.make_visits(test_visit_variation.DEPTHS)]
        study = {"orbit": ORBIT, "visit": visits, "fit": {"lmax": 1, "n": 2, "draws": 400}}
        eclmap.fit(study, directory / "study.duckdb", workers=1)

    return shared_directory("app-visits", fit_study) / "study.duckdb"


def build_chart(store):
    source = open_source(store)
    return build_visits_chart(CachedResults(source.store), source.build_selection(channel=0))


def test_chart_has_the_tables_depths_and_the_shared_range(visits_store):
    results = eclmap.load(visits_store)
    depths = fetch_records(results.table("visit_summary").filter("quantity = 'depth'"))
    (shared,) = fetch_records(results.table("summary", ["smooth"]).filter("quantity = 'depth'"))
    chart = build_chart(visits_store)
    (dots,) = (layer for layer in chart.layers if isinstance(layer, Dots))
    np.testing.assert_array_equal(dots.x, [1, 2, 3])
    np.testing.assert_array_equal(dots.y, [row["median"] for row in depths])
    rules = [layer.position for layer in chart.layers if isinstance(layer, Rule)]
    assert rules == [shared["low"], shared["high"]]


def test_one_visit_has_no_chart(store):
    with pytest.raises(NoDataError, match="two visits"):
        build_chart(store)


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_checks_open_their_charts(visits_store, size):
    async with open_app(visits_store, size) as driver:
        assert "Depth by visit" in await driver.open_evidence("visit-agreement")
        assert "study 0.1400 ± 0.0014" in await driver.open_evidence("transit-depth")


def test_figure_is_exported_only_for_several_visits(visits_store, store, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "FIGURES", {})
    monkeypatch.setattr(paper, "OVERVIEWS", {})
    for path, expected in ((visits_store, {tmp_path / "visits.png": True}), (store, {})):
        source = open_source(path)
        assert paper.write_figures(source, source.build_selection(channel=0), tmp_path, "png", {}) == expected


def test_printed_table_resolves_the_eclipse_times(visits_store, capsys):
    assert main(["table", str(visits_store), "visit_summary", "--visit", "2"]) == 0
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "t_eclipse" in line)
    median, low, high = map(float, line.split()[-3:])
    assert 101.999 < low < median < high < 102.001
