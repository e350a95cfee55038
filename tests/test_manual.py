"""The manual's commands, queries and examples run, and give the numbers that it quotes."""

import re
import runpy
import shlex
import shutil

import h5py
import numpy as np
import pytest
from scipy.special import logsumexp

import eclmap
from eclmap.results.export import write_arviz
from eclmap.results.source import open_source
from eclmap.store.selection import TABLES
from eclmap_tui.figures import evidence, paper
from tests.support import ROOT, fetch_records, index_by, run_command
from tests.test_docs import extract_code_blocks, extract_commands, read_normalized_text

# The other pages need the reader's files or cluster, so their commands are only parsed.
DEMO_PAGES = [ROOT / "docs" / f"{name}.md" for name in ("tutorial", "commands", "tables", "checks", "python")]
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("docs")]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("docs") / "eclmap-demo"
    assert run_command("demo", directory).exit_code == 0
    return directory


@pytest.mark.parametrize("page", DEMO_PAGES, ids=lambda page: page.name)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    working_directory = shutil.copytree(demo, tmp_path / "working")
    shutil.copytree(demo, working_directory / demo.name)
    monkeypatch.chdir(working_directory)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")  # a worker process costs more to start than these jobs
    queries = [["sql", "demo.toml", query] for query in extract_code_blocks(page, "sql")]
    examples = [arguments for arguments in extract_commands(page) if arguments[0] != "open"] + queries
    assert examples or extract_code_blocks(page, "python")
    for arguments in examples:
        result = run_command(*arguments)
        assert result.exit_code == 0, (arguments, result.stderr)
        assert arguments[0] != "sql" or len(result.stdout.splitlines()) > 1
    exec("\n".join(extract_code_blocks(page, "python")), namespace := {})
    if page.stem == "commands":
        points = eclmap.load("demo.toml").table("points", "L3N6").fetchnumpy()
        np.testing.assert_allclose(namespace["planet_flux"], points["planet"][::20], rtol=0, atol=1e-8)
        np.testing.assert_allclose(namespace["loo"].elpd_i, points["elpd"], rtol=0, atol=1e-8)


def test_first_tutorial_and_readme_match_raw_sample_results(tmp_path, monkeypatch):
    """Each tolerance covers the text's rounding and the spread between seeds."""
    page = ROOT / "docs/first-map.md"
    # The figures are slow to draw, and have their own tests.
    monkeypatch.setattr(paper, "FIGURES", {"detection": evidence.plot_detection})
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    readme_command = next(
        arguments for arguments in extract_commands(ROOT / "README.md") if arguments[0] == "init"
    )
    assert shlex.join(extract_commands(page)[0]).startswith(shlex.join(readme_command))
    for arguments in extract_commands(page):
        if arguments[0] != "open":
            result = run_command(*arguments)
            assert result.exit_code == 0, (arguments, result.stderr)
    text = read_normalized_text(page)
    results = eclmap.load("study.toml")
    namespace = runpy.run_path("sample_data/make.py")
    planet = namespace["PLANET"]
    instrument = namespace["INSTRUMENT"]

    def parse_table_row(label):
        injected, *recovered = re.search(
            rf"\| {label}[^|]* \| (\d+) \| (\d+)(?: to (\d+))? \|", text
        ).groups()
        return float(injected), [float(value) for value in recovered if value]

    terms = index_by("term", results.table("systematics"))
    for term, truth, tolerance in [
        ("ramp", instrument.ramp, 30),
        ("ramp_time", round(instrument.ramp_days * 24 * 60), 1),
        ("white_noise", instrument.noise, 1),
        ("red_noise", namespace["RED_NOISE_PPM"], 2),
        ("clipped", len(namespace["COSMIC_RAY_ROWS"]), 0),
    ]:
        assert parse_table_row(f"`{term}`") == (truth, pytest.approx([terms[term]["median"]], abs=tolerance))
    assert 0.1 < terms["curvature"]["probability"] < 0.9
    summary = index_by("quantity", results.table("summary", "smooth"))
    for name, label, truth, tolerance in [
        ("depth", "depth", planet.depth, 5),
        ("hemisphere_offset", "hemisphere offset", planet.lon, 2.5),
    ]:
        bounds = pytest.approx([summary[name]["range_low"], summary[name]["range_high"]], abs=tolerance)
        assert parse_table_row(label) == (truth, bounds)
    assert summary["hemisphere_offset"]["range_low"] == pytest.approx(planet.lon + 0.5, abs=1.5)
    assert f"simple model, {results.verdict().recommended}," in text
    for quantity, cause in (("depth", "correlated noise"), ("hemisphere_offset", "systematics")):
        budget = results.table("budget").filter(f"quantity = '{quantity}'").order("half_width")
        assert fetch_records(budget)[0]["known"] == cause
    checks = index_by("name", results.table("checks"))
    assert checks["goodness"]["verdict"] == checks["map-signal"]["verdict"] == "pass"
    assert all(
        (tmp_path / name).is_file() for name in ("map/map.csv", "paper/methods.tex", "paper/results.tex")
    )


def test_second_tutorial_matches_demo_results(demo, tmp_path):
    """The tolerance is about one unit, since the draws differ between CPUs."""
    text = read_normalized_text(ROOT / "docs/tutorial.md")
    results = eclmap.fit(shutil.copytree(demo, tmp_path / "demo") / "demo.toml", models="L3N6-E4", workers=1)

    def parse_documented_values(pattern, tolerance=1.0):
        return pytest.approx([float(value) for value in re.search(pattern, text).groups()], abs=tolerance)

    def get_step_elpd(n, region=None):
        return index_by("model", results.table("steps", region=region))[f"L3N{n}"]["delta_elpd"]

    scores = index_by("model", results.table("scores"))
    assert f"the {len(scores) - 1} models" in text and next(iter(scores)) == "smooth"
    assert f"{results.verdict().recommended}, is *recommended*" in text
    assert scores["L3N6"]["bic_choice"] and scores["L5N7"]["tied"]
    assert [get_step_elpd(n) for n in range(2, 7)] == parse_documented_values(
        r"\| Δelpd, about \|" + r" (\d+) \|" * 5
    )
    assert max(get_step_elpd(7), get_step_elpd(8)) < 1
    assert [
        get_step_elpd(2, region) for region in ("ingress", "egress", "pre", "post")
    ] == parse_documented_values(
        r"gains (\d+) in ingress and (\d+) in egress, but only (\d+) before the eclipse and (\d+)"
    )
    assert max(get_step_elpd(n, region) for n in range(3, 7) for region in ("pre", "post")) < 4
    assert [get_step_elpd(3, "ingress"), -get_step_elpd(3, "egress")] == parse_documented_values(
        r"E3 gains (\d+) in ingress and loses (\d+)"
    )
    assert [scores["L3N6"]["elpd"] - scores["L3N6-E4"]["elpd"]] == parse_documented_values(
        r"Dropping E4 costs about (\d+)"
    )
    summary = index_by("quantity", results.table("summary", "L3N6"))
    for name, label in (("hemisphere_offset", "hemisphere offset"), ("hotspot_lat", "hotspot latitude")):
        bounds = [summary[name][bound] for bound in ("range_low", "range_high", "low", "high")]
        assert bounds == parse_documented_values(
            rf"\| {label} \| \S+ \|" + r" (\S+) to (\S+) \|" * 2, tolerance=1.5
        )
    checks = index_by("name", results.table("checks"))
    assert checks["goodness"]["verdict"] == checks["map-signal"]["verdict"] == "pass"


def test_arviz_export_reproduces_scores_of_every_demo_model(demo, tmp_path):
    """The demo's times are symmetric about mid-eclipse, where an odd eigencurve's sign is a tie."""
    study = shutil.copytree(demo, tmp_path / "demo") / "demo.toml"
    study.write_text(study.read_text() + "\n[fit]\ndraws = 400\n")
    results = eclmap.fit(study)
    source = open_source(study)
    scores = fetch_records(results.table("scores"))
    assert len(scores) == 47
    # The smooth map's scores have a closed form, which no draws reproduce exactly.
    for row in (row for row in scores if row["model"] != "smooth"):
        write_arviz(tmp_path / "fit.nc", source.store, source.build_selection(channel=0), row["model"])
        with h5py.File(tmp_path / "fit.nc") as file:
            log_lik = file["log_likelihood/flux"][()].reshape(400, -1)
        lppd = np.sum(logsumexp(log_lik, axis=0) - np.log(400))
        assert lppd == pytest.approx(row["elpd"] + row["p_loo"], abs=1e-4), row["model"]


def test_every_table_is_listed_with_its_columns(demo):
    text = (ROOT / "docs/tables.md").read_text(encoding="utf-8")
    results = eclmap.load(demo / "demo.toml")
    for name in TABLES:
        listed = re.search(rf"^\| `{name}` \|.*?\| `(.*?)`", text, re.MULTILINE)[1].split(", ")
        columns = [column for column in results.table(name, "L2N3,L2N2").columns if column != "channel"]
        assert listed == (columns[: len(listed)] if name == "spectrum" else columns)
