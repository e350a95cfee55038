"""A map model that is defined only here appears in the ranking, the tables, the app and the exports."""

from dataclasses import dataclass

import h5netcdf
import numpy as np
import pytest

import eclmap
from eclmap.models import maps as families
from eclmap.models.maps.base import MapModel
from eclmap_tui.cli.main import main
from tests.app.driver import LARGE, open_app
from tests.support import index_by, write_study


@dataclass(frozen=True)
class Toy(MapModel):
    """A map outside the grid: the four harmonics up to degree 1, which span the same maps as L1N3."""

    EXAMPLES = "toy"
    name = "toy"
    parameters = ("glow", "north", "day", "east")
    degree = 1
    parent = families.parse_model("uniform")

    @classmethod
    def parse_name(cls, name):
        return cls() if name == "toy" else None

    @classmethod
    def list_defaults(cls, lmax, n):
        return [cls()]

    def build_maps(self, basis):
        return np.eye(4)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(families, "FAMILIES", [*families.FAMILIES, Toy])
        yield eclmap.fit(write_study(tmp_path_factory.mktemp("toy"), fit={"lmax": 1, "n": 3}), workers=1)


def test_new_model_matches_equivalent_eigenmodel_in_tables(results):
    scores = index_by("model", results.table("scores"))
    assert scores["toy"]["status"] == "ok" and scores["toy"]["has_map"] and not scores["toy"]["in_grid"]
    assert scores["toy"]["chi2"] == pytest.approx(scores["L1N3"]["chi2"], abs=1e-4)
    toy, equivalent = (index_by("quantity", results.table("summary", name)) for name in ("toy", "L1N3"))
    for name in ("depth", "hemisphere_offset"):
        assert equivalent[name]["low"] < toy[name]["median"] < equivalent[name]["high"]
    assert set(Toy.parameters) <= set(toy)
    assert index_by("model", results.table("steps"))["toy"]["previous"] == "uniform"
    for name in ("versus", "regions", "points"):
        assert "toy" in index_by("model", results.table(name))


@pytest.mark.slow
async def test_all_views_show_new_model(results):
    async with open_app(results.store, LARGE) as driver:
        assert "toy" in driver.get_panel_text("ranking")
        await driver.submit_prompt("f", "toy")
        assert driver.model_pair[0] == "toy"
        assert "toy" in driver.get_panel_text("map")
        assert "▀" in driver.get_panel_text("map")
        await driver.visit_all_views()
        await driver.press("3", "s", "s")
        assert "toy" in driver.get_panel_text("ranked")
        await driver.press("8")
        glow = 1e6 * np.median(results.draws("toy")["glow"])
        assert driver.get_row_numbers("parameters", "glow")[0] == pytest.approx(glow, abs=1)
        await driver.press("g", "j")
        assert "glow (ppm)" in driver.get_panel_text("histogram")


@pytest.mark.slow
def test_all_exports_accept_new_model(results, tmp_path):
    for kind in ("tables", "map", "figures", "arviz"):
        # The toy family is registered only in this process.
        arguments = [str(results.store), kind, "--models=toy", "--workers=1", "-o", str(tmp_path / kind)]
        assert main(["export", *arguments]) == 0
    assert ",toy," in (tmp_path / "tables/pair.csv").read_text()
    assert np.load(tmp_path / "map/harmonic-draws.npy").shape[1] == 4
    assert len(list((tmp_path / "figures").glob("*.pdf"))) == 12
    with h5netcdf.File(tmp_path / "arviz") as file:
        assert set(Toy.parameters) <= set(file["posterior"].variables)
