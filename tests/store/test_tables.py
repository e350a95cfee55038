"""The SQL tables, against NumPy on the per-point scores."""

import ast
import re

import numpy as np
import pytest

import eclmap
from eclmap import InputError
from eclmap.results.source import open_source
from eclmap.store.connection import connect_store
from eclmap.store.selection import TABLES, build_query
from tests.support import ROOT, fetch_records, index_by, run_command, simulate_light_curve, write_study


@pytest.fixture
def results(fitted_once):
    return eclmap.load(fitted_once)


def fetch_points(results, model):
    return results.table("points", [model]).fetchnumpy()


def compute_expected_total(values):
    """Return the sum of `values` and its standard error, as a `pytest.approx`."""
    return pytest.approx((values.sum(), np.sqrt(len(values) * values.var(ddof=1))), abs=1e-9)


@pytest.mark.parametrize("name", TABLES)
def test_every_table_has_rows_and_a_channel(results, name):
    table = results.table(name, ["L2N3", "L1N2"])
    assert bool(table.fetchall()) == (name != "failures" and not name.startswith("zone"))  # one channel
    assert "channel" in table.columns or name in ("runs", "zones", "zone_tests")


@pytest.mark.parametrize("filters", [{}, {"region": "ingress"}, {"window": (99.9, 100.01)}])
def test_sums_match_the_papers_equations(results, filters):
    a = fetch_points(results, "L2N3")
    b = fetch_points(results, "L2N2")
    start, end = filters.get("window", (0, 1e9))
    is_selected = (
        (a["time"] >= start) & (a["time"] <= end) & (a["region"] == filters.get("region", a["region"]))
    )
    delta_elpd = (a["elpd"] - b["elpd"])[is_selected]
    scores = index_by("model", results.table("scores", **filters))
    best = fetch_points(results, next(name for name, row in scores.items() if row["best"]))
    assert (scores["L2N3"]["elpd"], scores["L2N3"]["elpd_se"]) == compute_expected_total(
        a["elpd"][is_selected]
    )
    assert (scores["L2N2"]["delta_elpd"], scores["L2N2"]["delta_se"]) == compute_expected_total(
        (b["elpd"] - best["elpd"])[is_selected]
    )
    assert [row["elpd"] for row in scores.values()] == sorted(
        (row["elpd"] for row in scores.values()), reverse=True
    )
    pair = index_by("region", results.table("pair", "L2N3,L2N2", **filters))
    for row in (index_by("model", results.table("steps", **filters))["L2N3"], pair["all"]):
        assert (row["delta_elpd"], row["delta_se"]) == compute_expected_total(delta_elpd)
        assert (row["ratio"], row["weak"]) == (row["delta_elpd"] / row["delta_se"], abs(delta_elpd.sum()) < 4)
    assert (pair["ingress"]["delta_elpd"], pair["ingress"]["delta_se"]) == compute_expected_total(
        delta_elpd[a["region"][is_selected] == "ingress"]
    )
    drivers = results.table("drivers", "L2N3,L2N2", **filters).fetchnumpy()["delta_elpd"]
    np.testing.assert_allclose(drivers, delta_elpd[np.argsort(-np.abs(delta_elpd))])
    regions = fetch_records(results.table("regions", ["L2N3"], **filters))
    assert sum(row["elpd"] for row in regions) == pytest.approx(a["elpd"][is_selected].sum())


def test_sums_are_independent_of_row_order(fitted):
    def read_sums():
        results = eclmap.load(fitted)
        models = "L2N3,uniform"
        unfiltered = [results.table(name, models).fetchall() for name in ("scores", "pair", "regions")]
        return [*unfiltered, results.table("scores", region="total").fetchall()]

    before = read_sums()
    with connect_store(fitted.with_suffix(".duckdb"), write=True) as store:
        store.execute("CREATE OR REPLACE TABLE pointwise AS FROM pointwise ORDER BY hash(model, point)")
        store.execute("DELETE FROM gaps")
    assert read_sums() == before


@pytest.mark.parametrize(
    ("gaps", "recommended", "tied", "leading"),
    [
        # Δelpd and its SE for each model; all other models get (-100, 5).
        ({"L2N4": (0, 0), "L2N3": (-3.9, 1), "L2N2": (-4.1, 1)}, "L2N3", {"L2N4", "L2N3"}, {"L2N3"}),
        ({"L2N4": (0, 0), "L2N2": (-9, 10)}, "L2N2", {"L2N4", "L2N2"}, {"L2N2"}),
        (
            {"L2N3": (0, 0), "L2N2": (-1, 1), "L1N2": (-1.4, 1)},
            "L1N2",
            {"L2N3", "L2N2", "L1N2"},
            {"L1N2", "L2N2"},
        ),
        (
            {"L2N3": (0, 0), "L2N2": (-1, 1), "L1N2": (-1.6, 1)},
            "L2N2",
            {"L2N3", "L2N2", "L1N2"},
            {"L1N2", "L2N2"},
        ),
    ],
)
def test_tied_recommended_and_leading(fitted, gaps, recommended, tied, leading):
    source = open_source(fitted)
    with connect_store(source.store.path, write=True) as connection:
        connection.execute("DELETE FROM gaps")
        for (model,) in connection.execute(
            "SELECT model FROM fits WHERE run = ?", [source.selection.run]
        ).fetchall():
            gap, error = gaps.get(model, (-100, 5))
            connection.execute(
                "UPDATE fits SET elpd = ?, bic = ? WHERE model = ?", [gap, model != "L1N1", model]
            )
            values = [source.selection.run, model, next(iter(gaps)), gap, error]
            connection.execute("INSERT INTO gaps VALUES (?, 0, ?, ?, ?, ?)", values)
    scores = fetch_records(eclmap.load(fitted).table("scores"))
    flagged_models = [
        {row["model"] for row in scores if row[flag]} for flag in ("recommended", "tied", "leading")
    ]
    assert flagged_models == [{recommended}, tied, leading | {"L1N1"}]


def test_widening_the_grid_refits_nothing(fitted):
    before = index_by("model", eclmap.load(fitted).table("scores"))
    count_sql = "SELECT count(*), count(DISTINCT (run, model, point)) FROM pointwise"
    results = eclmap.fit(write_study(fitted.parent, fit={"lmax": 3, "n": 5}))
    after = index_by("model", results.table("scores"))
    assert len(after) == 17 and all(after[name]["elpd"] == row["elpd"] for name, row in before.items())
    ((rows, distinct),) = results.sql(count_sql).fetchall()
    assert rows == distinct
    best = fetch_points(results, next(name for name, row in after.items() if row["best"]))
    assert (after["L1N2"]["delta_elpd"], after["L1N2"]["delta_se"]) == compute_expected_total(
        fetch_points(results, "L1N2")["elpd"] - best["elpd"]
    )


@pytest.mark.parametrize(
    "change",
    [{"curve": simulate_light_curve(seed=9)}, {"orbit": {"inc": 82.6}}, {"visit": {"mask": [[99.9, 99.91]]}}],
)
@pytest.mark.slow
def test_changed_study_gets_a_new_run_and_reverting_reuses_the_old_run(fitted, change, monkeypatch):
    before = eclmap.load(fitted).table("scores").fetchall()
    original_elpd = fetch_points(eclmap.load(fitted), "L2N3")["elpd"]
    write_study(fitted.parent, **change)
    with pytest.raises(InputError, match="no results for this study's present"):
        eclmap.load(fitted)
    changed = fetch_points(eclmap.fit(fitted, models="L2N3"), "L2N3")["elpd"]
    assert not np.array_equal(changed, original_elpd)
    write_study(fitted.parent)
    monkeypatch.setattr("eclmap.runner.execute.execute_request", None)
    assert eclmap.fit(fitted).table("scores").fetchall() == before
    assert eclmap.load(fitted.with_suffix(".duckdb")).table("scores").fetchall() == before


@pytest.mark.slow
def test_marks_persist_across_refit_and_are_escaped_in_csv(fitted, tmp_path):
    source = open_source(fitted)
    note = "=1+1'); DROP TABLE fits; -- [b]é"
    source.store.set_mark(source.build_selection(channel=0), "L2N3", "keep", note)
    results = eclmap.fit(write_study(fitted.parent, fit={"seed": 1}), models="L2N3,L2N4")
    row = index_by("model", results.table("scores"))["L2N3"]
    assert (row["mark"], row["note"]) == ("keep", note)
    (exported,) = run_command("table", fitted, "scores", "--models", "L2N3", "--csv", "-").parse_csv()
    assert exported["note"] == "'" + note
    assert (float(exported["elpd"]), float(exported["delta_elpd"]), exported["reason"]) == (
        row["elpd"],
        row["delta_elpd"],
        "",
    )


def test_relation_remains_valid_and_holds_no_lock(fitted):
    scores = eclmap.load(fitted).table("scores")
    eclmap.fit(fitted, models=["L3N3"])
    assert len(scores.fetchall()) == 11


def test_sql_appears_only_in_the_store_package():
    sql = re.compile(r"\b(SELECT|FROM|WHERE|JOIN|ORDER BY|GROUP BY|INSERT INTO|CREATE \w+|DESC)\b")
    sql_strings = set()
    for path in [*ROOT.glob("engine/eclmap/**/*.py"), *ROOT.glob("eclmap_tui/**/*.py")]:
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
        if path.parent.name != "store":
            sql_strings |= {text for text in texts if isinstance(text, str) and sql.search(text)}
    # These two only show users how to write a query.
    assert sql_strings == {"one SELECT over: ", "SELECT model, delta_elpd, delta_se FROM scores WHERE tied"}


def test_build_query_filters_sorts_limits_and_binds_values(fitted):
    source = open_source(fitted)
    scores = source.store.read_table(source.selection, "scores").to_rows()
    names = ("L1N1", "L2N2", "L2N3", "x') OR ('a' = 'a")
    query = build_query(source.selection, "scores", "model", order=("-bic",), limit=2, model=names, channel=0)
    expected = sorted((row for row in scores if row["model"] in names), key=lambda row: -row["bic"])
    assert source.store.run_queries(query)[0].to_rows() == [{"model": row["model"]} for row in expected[:2]]
