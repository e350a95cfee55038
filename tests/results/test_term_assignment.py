"""Stating and forbidding the terms of the systematics in a study's file."""

from dataclasses import replace

import pytest

from eclmap.errors import InputError
from eclmap.results.term_assignment import VisitSource, build_term_assignments
from eclmap.study.edit import KeyAssignment, build_key_edit
from eclmap.study.load import load_study
from tests.results.term_rows import make_row, make_transient_rows
from tests.study.test_load import format_study_toml

SECTIONS = (0, 1, 1, 1)  # the second file holds three visits
SPANS = ((0, 1), (5, 6), (9, 10), (12, 13))
SOURCES = [VisitSource(section, (section,), 0, span) for section, span in zip(SECTIONS, SPANS, strict=True)]
ROWS = [
    dict(zip(("visit", "term", "probability", "median", "unit"), row, strict=True))
    for row in [
        (0, "slope", 1.0, 20.0, "ppm/h"),
        (0, "curvature", 0.9, 80.0, "ppm"),
        (0, "cubic", 0.2, 5.0, "ppm"),
        (0, "ramp_time", 1.0, 36.0, "min"),
        (0, "by_x", 0.9, 30.0, "ppm"),
        (0, "by_y", 0.1, 1.0, "ppm"),
        (0, "exposure", 1.0, 0.0, "s"),
        (1, "slope", 1.0, 20.0, "ppm/h"),
        (1, "curvature", 0.1, 3.0, "ppm"),
        (1, "ramp_time", 0.0, None, "min"),
        (1, "jump1", 1.0, 500.0, "ppm"),
        (1, "jump1_time", 1.0, 5.25, "d"),
        (2, "jump1", 1.0, 300.0, "ppm"),
        (2, "jump1_time", 1.0, 9.5, "d"),
    ]
]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "s.toml"
    path.write_text(
        format_study_toml('file = "a.csv"  # first', 'file = "b.csv"\nclip = true  # external_text')
    )
    return path


@pytest.mark.parametrize(
    ("visit", "term", "action", "key", "expected"),
    [
        (0, "slope", "state", "baseline", 2),
        (0, "cubic", "state", "baseline", 3),
        (0, "curvature", "forbid", "baseline", 1),
        (0, "slope", "forbid", "baseline", 0),
        (1, "cubic", "forbid", "baseline", 1),
        (0, "ramp", "state", "ramp", True),
        (0, "ramp_time", "state", "ramp", 0.025),
        (2, "ramp", "forbid", "ramp", False),
        (0, "by_y", "state", "regressors", ("x", "y")),
        (0, "by_x", "forbid", "regressors", ()),
        (1, "jump1", "state", "jumps", (5.25, 9.5)),
        (2, "jump1_time", "forbid", "jumps", (5.25,)),
        (0, "jumps", "forbid", "jumps", ()),
        (3, "jumps", "forbid", "jumps", (5.25, 9.5)),
        (1, "clipped", "forbid", "clip", False),
        (1, "clipped", "infer", "clip", None),
    ],
)
def test_action_changes_only_its_visit_and_can_be_undone(path, visit, term, action, key, expected):
    original = path.read_bytes()
    before = load_study(path)
    edit = build_key_edit(path, build_term_assignments(before, SOURCES, ROWS, visit, term, action))
    edit.write()
    after = load_study(path)
    section = SECTIONS[visit]
    assert getattr(after.visits[section], key) == expected
    assert after.visits[1 - section] == before.visits[1 - section] and "# first" in path.read_text()
    edit.undo()
    assert path.read_bytes() == original


def test_noise_and_star_actions_write_their_tables(path):
    study = load_study(path)
    terms = [(0, "red_noise_time"), (None, "beaming")]
    build_key_edit(
        path, [build_term_assignments(study, SOURCES, ROWS, *term, "forbid")[0] for term in terms]
    ).write()
    assert (load_study(path).fit.errors, load_study(path).star.mass_ratio) == ("scaled", 0)


@pytest.mark.parametrize(
    ("visit", "term"), [(0, "error_scale"), (0, "ramp2"), (1, "ramp_time"), (None, "common_slope")]
)
def test_term_without_key_cannot_be_stated(path, visit, term):
    with pytest.raises(InputError, match=r"ramp|stat"):
        build_term_assignments(load_study(path), SOURCES, ROWS, visit, term, "state")


@pytest.mark.parametrize(
    ("term", "hint"),
    [
        ("jumps", "times"),
        ("transients", "times"),
        ("detector", "name"),
        ("dilution", "ratio"),
        ("regressors", "columns"),
        ("exposure", "seconds"),
    ],
)
def test_stating_absent_term_raises(path, term, hint):
    with pytest.raises(InputError, match=f"{hint} in the study"):
        build_term_assignments(load_study(path), SOURCES, ROWS, 0, term, "state")


@pytest.mark.parametrize(
    ("keys", "term", "action", "message"),
    [
        ('[fit]\nerrors = "given"', "red_noise", "forbid", "already forbidden"),
        ('[fit]\nerrors = "scaled"', "error_scale", "infer", "already left to be inferred"),
        ("[fit]\ninfer = false", "ramp", "forbid", "already forbidden"),
        ("ramp = true\n[fit]\ninfer = false", "ramp", "infer", "infer = false"),
        ("ramp = true", "ramp_time", "infer", "already left to be inferred"),
        ("ramp = 0.0250004", "ramp_time", "state", "already stated"),
        ("exposure = 10.0000004", "exposure", "state", "already stated"),
        ('baseline = "linear"', "cubic", "forbid", "already forbidden"),
        ('regressors = ["y", "x"]', "by_x", "state", "already stated"),
        ("jumps = [7.5]", "jumps", "forbid", "already forbidden"),
        ("transients = false", "transients", "forbid", "already forbidden"),
        ('detector = "none"', "detector", "forbid", "already forbidden"),
        ('[fit]\nkernel = "matern"', "matern_noise_time", "state", "already stated"),
        ('[fit]\nkernel = "matern"', "oscillation", "forbid", "already forbidden"),
        ("[fit]\nvariable_time = false", "time_scatter", "forbid", "already forbidden"),
        ("dilution = 0", "dilution", "forbid", "already forbidden"),
        ("dilution = 0.2", "dilution", "state", "already stated"),
    ],
)
def test_redundant_or_impossible_action_raises(path, keys, term, action, message):
    path.write_text(format_study_toml(f'file = "a.csv"\n{keys}'))
    with pytest.raises(InputError, match=message):
        build_term_assignments(
            load_study(path), SOURCES[:1], [row for row in ROWS if row["visit"] == 0], 0, term, action
        )


@pytest.mark.parametrize(
    ("errors", "term", "action", "written"),
    [
        ("scaled", "error_scale", "forbid", "given"),
        ("scaled", "red_noise", "infer", None),
        ("given", "error_scale", "infer", None),
    ],
)
def test_noise_key_can_be_reassigned(path, errors, term, action, written):
    path.write_text(f'{path.read_text()}[fit]\nerrors = "{errors}"')
    assert build_term_assignments(load_study(path), SOURCES, ROWS, 0, term, action)[0].value == written


def test_concurrent_edit_is_not_overwritten(path):
    edit = build_key_edit(path, [KeyAssignment("star", "teff", 5000)])
    path.write_text(external_text := path.read_text() + "\n# later\n")
    with pytest.raises(InputError, match="nothing was written"):
        edit.write()
    assert path.read_text() == external_text


def apply_action(path, rows, visit, term, action, sources=SOURCES):
    edit = build_key_edit(path, build_term_assignments(load_study(path), sources, rows, visit, term, action))
    edit.write()
    return load_study(path), edit


TRANSIENT_ROWS = [
    *make_transient_rows("flare1", 5.5, 14.4, visit=1),
    *make_transient_rows("flare2", 5.8, 14.4, visit=1, probability=0.1),
    *make_transient_rows("dip1", 8.9, 288, visit=2),  # from before its visit until 9.1
]


@pytest.mark.parametrize(
    ("visit", "term", "action", "expected"),
    [
        (1, "flare1", "state", (5.5, 9.05)),
        (1, "flare2_duration", "state", (5.5, 5.8, 9.05)),
        (1, "flare1_time", "forbid", (9.05,)),
        (1, "flare2", "forbid", (5.5, 9.05)),
        (2, "transients", "forbid", (5.5,)),
        (1, "flare1", "infer", None),
    ],
)
def test_transient_action_keeps_the_other_probable_transients(path, visit, term, action, expected):
    study, _ = apply_action(path, TRANSIENT_ROWS, visit, term, action)
    assert [visit.transients for visit in study.visits] == [None, expected]


def test_forbidding_a_stated_transient_removes_the_listed_time_within_it(path):
    path.write_text(f"{path.read_text()}\ntransients = [5.503, 9.09]\n")
    with pytest.raises(InputError, match="already stated"):
        apply_action(path, TRANSIENT_ROWS, 1, "flare1", "state")
    assert apply_action(path, TRANSIENT_ROWS, 2, "dip1", "forbid")[0].visits[1].transients == (5.503,)
    apply_action(path, TRANSIENT_ROWS, 1, "flare1", "forbid")
    assert "transients = false" in path.read_text()


def test_hundreds_of_transients_are_forbidden_only_together(path):
    rows = [
        row
        for number in range(1, 201)
        for row in make_transient_rows(f"flare{number}", 5 + number / 250, 2, visit=1, is_excluded=True)
    ]
    with pytest.raises(InputError, match="199 times"):
        apply_action(path, rows, 1, "flare7", "forbid")
    assert apply_action(path, rows, 2, "transients", "forbid")[0].visits[1].transients == ()


@pytest.mark.parametrize(
    ("keys", "term", "action", "expected"),
    [
        ("", "red_noise", "state", (None, "exponential")),
        ('errors = "scaled"', "matern_noise", "state", (None, "matern")),
        ('kernel = "matern"', "oscillation_time", "state", (None, "oscillator")),
        ('kernel = "matern"', "matern_noise", "forbid", ("scaled", None)),
        ('kernel = "matern"', "error_scale", "forbid", ("given", None)),
        ('kernel = "matern"', "red_noise", "infer", (None, None)),
        ("infer = false", "oscillation", "state", (None, "oscillator")),
    ],
)
def test_noise_action_removes_the_conflicting_key_and_can_be_undone(path, keys, term, action, expected):
    path.write_text(original := f"{path.read_text()}\n[fit]\n{keys}\n")
    study, edit = apply_action(path, ROWS, 0, term, action)
    assert (study.fit.errors, study.fit.kernel) == expected
    edit.undo()
    assert path.read_text() == original


@pytest.mark.parametrize(
    ("terms", "expected"),
    [(["hook", "hook_time"], "hst"), (["pointing", "roll"], "cheops"), (["pointing"], "spitzer")],
)
def test_detector_is_stated_forbidden_and_inferred(path, terms, expected):
    rows = [make_row(term) for term in terms]
    values = [
        apply_action(path, rows, 0, terms[0], action)[0].visits[0].detector
        for action in ("state", "forbid", "infer")
    ]
    assert values == [expected, "none", None]


@pytest.mark.parametrize(
    ("term", "key"), [("depth_scatter", "variable_depth"), ("time_scatter", "variable_time")]
)
def test_scatter_of_visits_is_stated_forbidden_and_inferred(path, term, key):
    fits = [apply_action(path, ROWS, None, term, action)[0].fit for action in ("state", "forbid", "infer")]
    assert [getattr(fit, key) for fit in fits] == [True, False, None]


@pytest.mark.parametrize(("other_instrument", "other_ratio"), [(0, (0.183,)), (1, None)])
def test_dilution_is_written_for_the_visits_of_one_instrument(path, other_instrument, other_ratio):
    sources = [SOURCES[0], replace(SOURCES[1], instrument=other_instrument)]
    rows = [make_row("exposure"), make_row("dilution", 0.18271, visit=None)]
    study, _ = apply_action(path, rows, None, "dilution", "state", sources)
    assert [visit.dilution for visit in study.visits] == [(0.183,), other_ratio]
    assert apply_action(path, rows, None, "dilution", "forbid", sources)[0].visits[0].dilution == (0,)


def test_inferred_dilution_does_not_replace_the_dilution_of_a_file(path):
    rows = [make_row("exposure"), make_row("dilution", 0.1, visit=None)]
    with pytest.raises(InputError, match="on top of the file's own"):
        apply_action(path, rows, None, "dilution", "state", [replace(SOURCES[0], has_file_dilution=True)])
