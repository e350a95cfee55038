"""The manuscript: its values, its description of the study, and its compilation."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import eclmap
from eclmap.errors import InputError
from eclmap.fitting import noise_modes, noise_search
from eclmap.fitting import variation as visit_variation
from eclmap.models.components import cheops, column_groups, hst, spitzer, transients, transit_shape, variation
from eclmap.models.transients.templates import AMPLITUDE_STDS
from eclmap.results.source import open_source
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.figures import evidence, layouts, paper
from eclmap_tui.manuscript.data import load_manuscript_data
from eclmap_tui.manuscript.document import SOURCE_FILE_NAMES, write_sources
from eclmap_tui.manuscript.latex import collapse_whitespace, escape_latex, format_measurement
from eclmap_tui.manuscript.methods import render_methods
from eclmap_tui.manuscript.results import render_results
from eclmap_tui.manuscript.typeset import compile_paper
from tests.figures.test_paper import extract_text
from tests.results.term_rows import make_row, make_transient_rows
from tests.support import run_command, simulate_light_curve, tabulate_map, write_map, write_study

SPECIAL_NAME = r"55 Cnc_e & 100% {β} #1 $x^2$ ~ \input{no} Müller Żółć ą Звезда 星" + ' error = ""'
UNMEASURED = dict.fromkeys(("median", "low", "high", "range_low", "range_high"))


@pytest.fixture(scope="module")
def data(fitted_once):
    return load_data(fitted_once)


@pytest.fixture(scope="module")
def smooth_only_study(tmp_path_factory):
    """A study with inferred systematics and one outlier, in which only the smooth map is fitted."""
    time, flux, error = simulate_light_curve()
    flux[40] += 0.01
    study = write_study(tmp_path_factory.mktemp("smooth"), (time, flux, error), visit={"baseline": "linear"})
    eclmap.fit(study, models="smooth", workers=1)
    return study


@pytest.fixture
def single_figure(monkeypatch):
    monkeypatch.setattr(paper, "FIGURES", {"detection": evidence.plot_detection})


def load_data(study):
    source = open_source(study)
    return load_manuscript_data(source.store, replace(source.selection, channel=0))


def update_rows(rows, key, name, **values):
    """Return `rows` with `values` set in each row whose column `key` equals `name`."""
    return [row | values if row[key] == name else row for row in rows]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((2994.26, 2990.1, 3000.04), "$2994.3^{+5.8}_{-4.2}$"),
        ((6152, 5920, 6384), r"$6150 \pm 230$"),
        ((1.0, 0.9004, 1.0996), r"$1.00 \pm 0.10$"),
        ((-0.001, -2.001, 1.999), r"$0.0 \pm 2.0$"),
        ((60000.4999967, 60000.4999807, 60000.5000127), r"$60000.499997 \pm 0.000016$"),
        ((2457705.37012,) * 3, "$2457705.37012$"),
        ((3.0, None, None), "not measured"),
    ],
)
def test_values_are_rounded_to_their_errors(values, expected):
    assert format_measurement(*values) == expected


def test_results_quote_the_summary_range(data, fitted_once):
    query = "SELECT median, range_low, range_high FROM summary WHERE model = 'smooth' AND quantity = 'depth'"
    (row,) = eclmap.load(fitted_once).sql(query).fetchall()
    assert f"The depth is {format_measurement(*row)}" in collapse_whitespace(render_results(data))


def test_methods_describe_only_what_was_fitted(fitted_without_inference_once, smooth_only_study):
    inferred = collapse_whitespace(render_methods(load_data(smooth_only_study)))
    data = load_data(fitted_without_inference_once)
    plain = collapse_whitespace(render_methods(data))
    for phrase in (
        "399 points from 1 visit",
        "1 point clipped",
        "flat priors: slope.",
        "evidence: exponential ramp",
        "correlated noise",
        "foremanmackey2017",
        "searched the visits for flares",
        "typical errors",
        "The period was not fitted",
        "grid was not fitted",
    ):
        assert phrase in inferred and phrase not in plain
    for phrase in (
        "400 points",
        "No other systematics",
        "taken as white",
        r"$R_p/R_\star$ fixed",
        "pakman2014",
    ):
        assert phrase in plain and phrase not in inferred
    for phrase in (
        "limb darkening",
        "HST",
        "other stars",
        "Each visit has",
        "zones",
        "channel",
        "supplied",
        "emcee",
    ):
        assert phrase not in plain + inferred
    from_transit = replace(data, orbit=update_rows(data.orbit, "name", "inc", source="transit", low=0))
    assert "is the prior on the inclination." in collapse_whitespace(render_methods(from_transit))


@pytest.mark.parametrize(
    ("reason", "phrase"),
    [("no flux", "without a flux"), ("flagged", "that the data file flags"), ("masked", "that we masked")],
)
def test_methods_give_the_reason_for_an_excluded_point(data, reason, phrase):
    points = update_rows(data.points, "point", 0, used=False, reason=reason)
    assert f"leaves out 1 point {phrase}" in collapse_whitespace(render_methods(replace(data, points=points)))


@pytest.fixture
def data_with_all_terms(data):
    rows = [make_row(term, stated=True) for term in ("hook", "breathing")]
    rows += [make_row("roll", visit=1), make_row("pixel_fractions", visit=2, probability=0.25, stated=True)]
    rows += [
        make_row("depth_scatter", 20, "%", None),
        make_row("time_scatter", 9, "s", None, probability=0.1),
    ]
    rows += [make_row("dilution", 0.2, "", None), *make_transient_rows("dip1", 100.0, 60)]
    for number in range(1, 301):
        rows += make_transient_rows(f"flare{number}", number, 10, is_excluded=True)
    points = update_rows(data.points, "point", 0, used=False, reason="outlier")
    return replace(data, systematics=data.systematics + rows, points=points)


def test_methods_quote_the_priors_of_the_code(data_with_all_terms):
    text = collapse_whitespace(render_methods(data_with_all_terms))

    def format_range(values, factor=1):
        return f"from {factor * values[0]:,.3g} to {factor * values[-1]:,.0f}"

    for phrase in (
        format_range(AMPLITUDE_STDS, 1e6),
        format_range(hst._HOOK_MINUTES),
        f"phase, to degree {hst._BREATHING_DEGREE}",
        f"at most {cheops._ROLL_ORDERS[-1]}, and the glint",
        f"from 6 to at most {cheops._GLINT_ORDERS[-1]}",
        f"degree at most {spitzer._CENTROID_DEGREE}",
        f"between {column_groups.WIDTHS_PPM[0]} and {column_groups.WIDTHS_PPM[-1]:,}",
        f"first {transients._MAX_EVENT_COUNT}, and all",
        f"longer than {transients._MAX_FITTED_DAYS:g}",
        format_range(variation._SCALE_WIDTHS, 100),
        format_range(variation._DELAY_WIDTHS),
        f"at least {1 - visit_variation._PROBABILITY:g}",
        f"each of prior probability {transit_shape._DILUTION_PROBABILITY}",
        f"each of prior probability {transit_shape._WRONG_RADIUS_PROBABILITY}",
        format_range(transit_shape._DILUTIONS, 100),
        f"$ of {100 * transit_shape._WRONG_RADIUS_STD:g}",
        f"1 to {noise_modes._MAX_MODE_COUNT} damped",
        f"odds of {10 * noise_search._WHITE_PROBABILITY:g} to {10 - 10 * noise_search._WHITE_PROBABILITY:g}.",
        f"of {1440 * noise_search._MIN_SLOW_TIME_SCALE:g}\\,min or more has half",
        "1 point in transients or clipped",
    ):
        assert phrase in text
    assert pytest.approx(1 - noise_search._WHITE_PROBABILITY) == 2 * noise_search._SLOW_PROBABILITY
    assert "flat priors: hook" not in text and "flare 1" not in text


def test_results_count_transients_and_report_probable_terms(data_with_all_terms):
    text = collapse_whitespace(render_results(data_with_all_terms))
    assert "allow for 300 flares, 1 dip, the detector's systematics, a scatter of the depth" in text
    assert "and a dilution by other stars of $0.2" in text
    assert "transients & $300$ & left out" in text and "flare 1" not in text and "start of dip 1" in text
    assert "ppm & 0.25" in text


def test_sources_escape_the_study_name_and_cite_existing_references(data_with_all_terms, tmp_path):
    data = data_with_all_terms
    write_sources(replace(data, selection=replace(data.selection, study=SPECIAL_NAME)), tmp_path, [])
    for name in ("paper.tex", "methods.tex"):
        assert escape_latex(SPECIAL_NAME) in collapse_whitespace((tmp_path / name).read_text())
    cited = set(re.findall(r"\\cite\w+\{(\w+)\}", (tmp_path / "methods.tex").read_text()))
    assert cited and cited <= set(re.findall(r"@\w+\{(\w+),", (tmp_path / "references.bib").read_text()))


def test_results_count_the_models_tied_with_the_best(data):
    all_tied = replace(data, scores=[row | {"tied": True} for row in data.scores])
    expected = f"the simplest of the {len(data.grid_scores)} that are tied for the best score"
    assert expected in collapse_whitespace(render_results(all_tied))
    no_ties = replace(data, scores=[row | {"tied": row["recommended"]} for row in data.scores])
    assert "has the best score and is tied with no other" in collapse_whitespace(render_results(no_ties))


def test_spectrum_caption_lists_pending_checks(data):
    checks = [row | {"verdict": "not run" if row["name"] == "ties" else "pass"} for row in data.checks]
    text = render_results(replace(data, channels=2 * data.channels, checks=checks))
    assert "failed or ask for caution. Not run in one or more channels: ties." in text


def test_unmeasured_quantity_is_reported_in_both_sections(data):
    data = replace(data, summary=update_rows(data.summary, "quantity", "hemisphere_offset", **UNMEASURED))
    assert "do not measure the hemisphere offset" in collapse_whitespace(render_methods(data))
    assert "hemisphere offset & not measured" in render_results(data)


def test_triggered_checks_are_listed_and_a_misfit_suppresses_values(data):
    checks = update_rows(data.checks, "name", "outliers", verdict="look", message="One point is 9σ off.")
    text = collapse_whitespace(render_results(replace(data, checks=checks)))
    assert r"caution:} outliers" in text and "One point is 9" in text and "The depth is" in text
    misfit = replace(data, checks=update_rows(checks, "name", "goodness", verdict="fail"))
    assert "no numbers to quote" in render_results(misfit) and "tab:quantities" not in render_results(misfit)
    assert "Checks that failed: goodness." in collapse_whitespace(render_methods(misfit))


@pytest.mark.slow
def test_unmeasured_quantity_is_reported_in_the_maps_figure(data, fitted_once, monkeypatch):
    cached = CachedResults(open_source(fitted_once).store)
    get_rows = cached.get_rows

    def get_modified_rows(selection, table, **filters):
        rows = get_rows(selection, table, **filters)
        return (
            update_rows(rows, "quantity", "hemisphere_offset", **UNMEASURED) if table == "summary" else rows
        )

    monkeypatch.setattr(cached, "get_rows", get_modified_rows)
    figure = layouts.plot_maps(cached, replace(data.selection, a="L1N1", b="L1N2"))
    assert "Hemisphere offset not measured." in extract_text(figure)


@pytest.mark.slow
def test_detection_figure_is_omitted_without_a_null_model(smooth_only_study, tmp_path, monkeypatch):
    monkeypatch.setattr(
        paper, "FIGURES", {"detection": evidence.plot_detection, "noise": evidence.plot_noise}
    )
    monkeypatch.setenv("PATH", "")
    assert run_command("export", smooth_only_study, "paper", "-o", tmp_path / "paper").exit_code == 0
    assert re.findall(r"fig:(\w+)", (tmp_path / "paper" / "paper.tex").read_text()) == ["noise"]


@pytest.mark.slow
def test_sources_are_written_without_latex_and_not_overwritten(fitted, single_figure, monkeypatch):
    monkeypatch.setenv("PATH", "")
    directory = fitted.parent / "paper"
    result = run_command("export", fitted, "paper", "-o", directory)
    assert result.exit_code == 0 and "pdflatex paper && bibtex paper" in result.stderr
    assert all((directory / name).is_file() for name in SOURCE_FILE_NAMES)
    (directory / "methods.tex").write_text("edited")
    assert "--force" in run_command("export", fitted, "paper", "-o", directory).stderr
    assert (directory / "methods.tex").read_text() == "edited"


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX")
def test_paper_compiles_with_special_characters_and_reports_errors(tmp_path, single_figure):
    write_map(tmp_path / "map.csv", tabulate_map(lambda lon, lat: 2 + np.cos(np.radians(lon))))
    study = write_study(tmp_path, name=SPECIAL_NAME, map=[{"name": "my_gcm", "file": "map.csv"}], infer=False)
    eclmap.fit(study, workers=1)
    directory = tmp_path / "a 100% directory"
    result = run_command("export", study, "paper", "-o", directory)
    assert result.exit_code == 0, result.stderr
    pdf_text = subprocess.check_output(["pdftotext", directory / "paper.pdf", "-"], encoding="utf-8")
    text = collapse_whitespace(pdf_text)
    for phrase in ("& 100% {β} #1", r"\input{no}", "Zvezda", "Vehtari et al., 2017", "we supplied (my"):
        assert phrase in text
    assert 'error = ""' in text
    assert "?" not in text

    blocks = ("".join(map(chr, range(start, start + 64))) for start in range(0, 0x2300, 64))
    (directory / "results.tex").write_text("\n\n".join(map(escape_latex, blocks)), encoding="ascii")
    assert compile_paper(directory).exists()
    (directory / "results.tex").write_text(r"\nonsense")
    with pytest.raises(InputError, match="pdflatex failed: Undefined control sequence"):
        compile_paper(directory)
    assert (directory / "paper.log").exists() and (directory / "paper.tex").exists()
    assert not (directory / "paper.pdf").exists()
