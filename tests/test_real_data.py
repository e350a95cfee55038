"""Real JWST light curves, against an independent implementation and the paper's findings."""

import csv
import json
import shutil

import numpy as np
import pytest
import tomlkit

import eclmap
from tests.support import SHARED_DATA, fetch_records, index_by, requires_shared_data

pytestmark = [pytest.mark.slow, requires_shared_data, pytest.mark.xdist_group("real data")]
LMAX_VALUES = range(2, 7)


def copy_reference_study(name, directory):
    """Copy the reference study `name` and its data to `directory`, with infer = false. Return its path."""
    original = SHARED_DATA / "data" / name
    shutil.copytree(original.parent, directory / "data", copy_function=shutil.copyfile)
    (directory / "data").chmod(0o755)
    settings = tomlkit.parse(original.read_text())
    settings.setdefault("fit", {})["infer"] = False
    study = directory / "data" / original.name
    study.write_text(tomlkit.dumps(settings))
    return study


def fit_with_e4(name, directory, check):
    study = copy_reference_study(name, directory)
    eclmap.fit(study, check=check)
    return eclmap.fit(study, models=["L5N5-E4"])


@pytest.fixture(scope="module")
def wasp18(tmp_path_factory):
    return fit_with_e4("wasp18b/paper.toml", tmp_path_factory.mktemp("wasp18"), check=True)


@pytest.fixture(scope="module")
def wasp43(tmp_path_factory):
    return fit_with_e4("wasp43b/study.toml", tmp_path_factory.mktemp("wasp43"), check=False)


@pytest.mark.parametrize(("planet", "table"), [("wasp18", "wasp18b-paper.csv"), ("wasp43", "wasp43b.csv")])
def test_every_model_matches_the_oracle(planet, table, request):
    results = request.getfixturevalue(planet)
    with (SHARED_DATA / "oracles" / table).open() as file:
        oracle = {
            row.pop("model"): {key: float(value or "nan") for key, value in row.items()}
            for row in csv.DictReader(file)
        }
    scores = index_by("model", results.table("scores"))
    best = next(name for name, row in scores.items() if row["best"])
    offsets = index_by("model", results.table("summary").filter("quantity = 'hemisphere_offset'"))
    regions = {(row["model"], row["region"]): row["elpd"] for row in fetch_records(results.table("regions"))}
    assert set(scores) >= {*oracle, "uniform"} and len(oracle) == 46
    for name, expected in oracle.items():
        for column in ("chi2", "bic", "free_chi2"):
            assert scores[name][column] == pytest.approx(expected[column], abs=0.1), (name, column)
        expected_delta = expected["elpd"] - oracle[best]["elpd"]
        tolerance = 2 if expected_delta < -1000 else 0.5
        assert scores[name]["delta_elpd"] == pytest.approx(expected_delta, abs=tolerance), name
        for region in ("pre", "ingress", "total", "egress", "post"):
            actual = regions[name, region] - regions[best, region]
            assert actual == pytest.approx(expected[region] - oracle[best][region], abs=tolerance), (
                name,
                region,
            )
        if np.isfinite(expected["hemisphere_offset"]):
            assert offsets[name]["median"] == pytest.approx(expected["hemisphere_offset"], abs=0.15), name
    assert all(row["status"] == "ok" and row["ess"] >= 1000 and row["rhat"] < 1.01 for row in scores.values())


def test_bic_has_its_minima_at_the_two_published_models(wasp18):
    assert wasp18.table("scores").filter("in_grid").order("bic").limit(2).select("model").fetchall() == [
        ("L2N5",),
        ("L5N5",),
    ]


def test_elpd_gain_of_each_component(wasp18):
    ratio = {name: row["ratio"] for name, row in index_by("model", wasp18.table("steps")).items()}
    for lmax in LMAX_VALUES:
        assert 14 < ratio[f"L{lmax}N2"] < 18
        assert 3 < ratio[f"L{lmax}N3"] < 4.2
        assert 3 < ratio[f"L{lmax}N5"] < 6.5
    assert ratio["L1N3"] < 1
    for row in fetch_records(wasp18.table("steps").filter("n = 4")):
        assert row["weak"]
        assert row["delta_elpd"] < 1.2 * row["delta_se"] + 0.3  # with a margin for Monte Carlo error


def test_regional_elpd_reproduces_the_six_published_findings(wasp18):
    elpd = {
        (row["lmax"], row["n"], row["region"]): row["elpd"]
        for row in fetch_records(wasp18.table("regions").filter("model NOT LIKE '%-%'"))
    }

    def sum_gain(lmax, n, *regions):
        """Return the elpd that component `n` adds, summed over `regions`."""
        return sum(elpd[lmax, n, region] - elpd[lmax, n - 1, region] for region in regions)

    for lmax in LMAX_VALUES:
        assert (
            sum_gain(lmax, 2, "pre", "post") > 10 * sum_gain(lmax, 2, "ingress", "egress")
            and sum_gain(lmax, 2, "egress") > 10
        )
        assert sum_gain(lmax, 3, "pre", "post") > 15 and sum_gain(lmax, 3, "ingress", "egress") < 0
        assert sum_gain(lmax, 4, "ingress") < (-0.7 if lmax in (2, 3, 6) else 1)
        assert sum_gain(lmax, 4, "pre", "egress", "post") < 3
        assert (
            sum_gain(lmax, 5, "ingress") > 2
            and sum_gain(lmax, 5, "egress") > 5
            and sum_gain(lmax, 5, "pre", "post") < 3.5
        )
        assert all(abs(elpd[lmax, 5, region] - elpd[2, 5, region]) < 2.5 for region in ("pre", "post"))
    pair = index_by("region", wasp18.table("pair", ["L5N5", "L2N5"]))
    assert (pair["ingress"]["delta_elpd"], pair["egress"]["delta_elpd"]) == pytest.approx(
        (2.2, -2.2), abs=0.3
    )


def test_model_without_e4_scores_between_three_and_five_components(wasp18):
    scores = index_by("model", wasp18.table("scores"))
    assert scores["L5N3"]["elpd"] < scores["L5N5-E4"]["elpd"] < scores["L5N5"]["elpd"]
    assert scores["L5N3"]["bic"] > scores["L5N5-E4"]["bic"] > scores["L5N5"]["bic"]


def test_wasp18_check_results(wasp18):
    checks = index_by("name", wasp18.table("checks"))
    assert [checks[name]["verdict"] for name in ("bic-vs-loo", "outliers", "sampling")] == ["pass"] * 3
    ties, weak = (json.loads(checks[name]["evidence"])["table"] for name in ("ties", "weak-components"))
    assert {("L5N5", "L2N5", "ingress"), ("L2N5", "L5N5", "egress")} <= {tuple(row[:3]) for row in ties}
    dropped = {model: (change, result) for model, omitted, change, result, _ in weak if omitted == "E4"}
    assert dropped["L5N5"][0].startswith("−9.") and dropped["L5N5"][1] == "costs"
    assert dropped["L2N5"][1] == "tie"
    assert checks["map-signal"]["verdict"] == "look" and "+0.2 ± 2.5" in checks["map-signal"]["message"]
    assert checks["positivity"]["value"] == pytest.approx(36.2, abs=0.1)
    assert checks["red-noise"]["value"] == pytest.approx(1.5, abs=0.15)
    assert checks["red-noise"]["verdict"] == "look"
    assert (
        "Without positivity, the hemisphere offset moves from +2.6° to +0." in checks["robustness"]["message"]
    )


def test_wasp18_offset_range_includes_zero(wasp18):
    offset = index_by("quantity", wasp18.table("summary", ["L2N5"]))["hemisphere_offset"]
    assert (offset["median"], offset["high"] - offset["low"]) == pytest.approx((2.6, 0.8), abs=0.1)
    assert offset["range_low"] < 0 < offset["range_high"]
    verdict = wasp18.verdict()
    assert verdict.recommended == "L2N5" and "range −" in verdict.quantities[1]
    assert "shows no significant map" in verdict.cautions[0]


def test_wasp43_check_results(wasp43):
    checks = index_by("name", wasp43.table("checks"))
    assert checks["map-signal"]["verdict"] == checks["positivity"]["verdict"] == "pass"
    assert checks["map-signal"]["value"] == pytest.approx(44, abs=1)
    assert checks["agreement"]["verdict"] == checks["goodness"]["verdict"] == "pass"
    assert wasp43.table("data").filter("used").count("*").fetchall() == [(7997,)]
    assert "nightside_temperature" in index_by("quantity", wasp43.table("summary", ["L4N8"]))


def test_wasp121_with_its_ramp_matches_a_non_linear_fit(tmp_path):
    """A non-linear fit of this phase curve gives 6198 ± 70 ppm, with a time scale of 0.008 days."""
    study = copy_reference_study("wasp121b/study.toml", tmp_path)

    def fit_depth():
        results = eclmap.fit(study, models=["fourier2"])
        (visit,) = fetch_records(results.table("visits"))
        assert visit["error_scale"] == pytest.approx(1.45, rel=0.07)
        return index_by("quantity", results.table("summary", ["fourier2"]))["depth"]

    # With ramp = true, the model is linearized about the time scale that the smooth map's fit gives.
    depth = fit_depth()
    assert (depth["high"] - depth["low"]) / 2 == pytest.approx(70, rel=0.15)
    assert depth["low"] < 6198 < depth["high"]
    study.write_text(study.read_text().replace("ramp = true", "ramp = 0.008"))
    assert fit_depth()["median"] == pytest.approx(6198, abs=15)
