"""Parsing, validation and mask edits of study files."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eclmap.errors import InputError
from eclmap.study.edit import build_mask_edit
from eclmap.study.load import load_study, parse_study
from eclmap.study.schema import StudyFile, get_key_specs, iter_table_specs
from tests.io.sample_data import format_study_toml

PATH = Path("/directory/planet.toml")
MINIMAL_STUDY = format_study_toml('file = "a.csv"')


def test_defaults_apply_and_paths_resolve_against_the_study():
    study = parse_study("\ufeff" + MINIMAL_STUDY, PATH)
    assert (study.name, study.fit.lmax, study.bins) == ("planet", 6, None)
    assert study.visits[0].file == Path("/directory/a.csv")


def test_equivalent_numbers_are_normalized():
    first = parse_study(MINIMAL_STUDY + "mask = [[3, 4], [1, 2]]\nexposure = 5\n[fit]\nn = 4", PATH)
    second = parse_study(
        MINIMAL_STUDY + "mask = [[1.0, 2.0], [3.0, 4]]\nexposure = 5.0\n[fit]\nn = 4.0", PATH
    )
    assert first == second
    assert repr(first.visits) == repr(second.visits)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("basline = 1", "Did you mean baseline"),
        ("lmax = 3", r"belongs under \[fit\]"),
        ("[star]\nperod = 1", r"period, which belongs under \[orbit\]"),
        ("[fit]\nlmax = 11", "lmax.*from 1 to 10"),
        ("[fit]\ndraws = 1001", "multiple of 4"),
        ("[fit]\nseed = true", "seed.*whole number"),
        ("exposure = nan", "exposure.*finite"),
        ("mask = [1, 2]", "list of spans"),
        ("mask = [[2, 1]]", "no end before its start"),
        ("band = [850, 2850]", "microns"),
        ("ramp = 0", "above 0"),
        ("[orbit.sigma]\na_rs_inc_correlation = 1", "below 1"),
        ("file = 'b.csv'", "not valid TOML"),
    ],
)
def test_errors_name_the_file_and_the_key(extra, message):
    with pytest.raises(InputError, match=f"planet.toml.*{message}"):
        parse_study(MINIMAL_STUDY + extra, PATH)


def test_visit_in_single_brackets_suggests_double_brackets():
    with pytest.raises(InputError, match="double brackets"):
        parse_study(MINIMAL_STUDY.replace("[[visit]]", "[visit]"), PATH)


def test_all_missing_values_are_listed():
    with pytest.raises(InputError, match="needs a value for inc, t_eclipse or t_transit"):
        parse_study(format_study_toml('file = "a"', inc=None, t_eclipse=None), PATH)


SCALARS = st.sampled_from(
    ["0", "-1", "2.5", "nan", "inf", "1e308", "9" * 400, "true", '""', '"x"', "2020-01-01", "{}"]
)
SCHEMAS = {"": StudyFile} | {
    name: table.schema for name, table in iter_table_specs() if name != "visit.columns"
}
TABLE_KEYS = [(name, key) for name, schema in SCHEMAS.items() for key in get_key_specs(schema)]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(TABLE_KEYS),
    st.recursive(
        SCALARS,
        lambda inner: st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]"),
        max_leaves=4,
    ),
)
def test_arbitrary_value_loads_or_raises_input_error(table_key, value):
    table_name, key = table_key
    lines = [
        line
        for line in MINIMAL_STUDY.splitlines()
        if table_name not in ("orbit", "visit") or not line.startswith(f"{key} =")
    ]
    header = {"visit": "[[visit]]", "": ""}.get(table_name, f"[{table_name}]")
    lines = ["", *lines] if header in ["", *lines] else [*lines, header]
    lines.insert(lines.index(header) + 1, f"{key} = {value}")
    try:
        study = parse_study("\n".join(lines), PATH)
    except InputError as error:
        assert "planet.toml" in str(error)
    else:
        assert "nan" not in repr((study.orbit, study.visits, study.sigma, study.fit, study.bins))


@pytest.mark.slow
def test_loading_a_csv_study_skips_slow_imports(tmp_path):
    (tmp_path / "a.csv").write_text("time,flux\n2460000.1,1\n2460000.2,1\n")
    (tmp_path / "s.toml").write_text(MINIMAL_STUDY)
    code = (
        "import sys, eclmap.ephemeris.alignment;"
        "eclmap.observe(eclmap.load_study('s.toml'));"
        "print({'astropy', 'h5py', 'scipy', 'tomlkit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"


@pytest.mark.parametrize(("byte_order_mark", "line_ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_mask_edit_preserves_formatting_and_can_be_undone(tmp_path, byte_order_mark, line_ending):
    text = (
        format_study_toml('file = "a.csv"  # first', 'file = "b.csv"\nmask = [[1, 2]]  # flare')
        + "\n[fit]\nn = 3\n"
    )
    original = (byte_order_mark + text.replace("\n", line_ending)).encode()
    path = tmp_path / "s.toml"
    path.write_bytes(original)
    edit = build_mask_edit(path, [(0, 5.0, 6.0), (1, 3.0, 4.0)])
    edit.write()
    edited_text = path.read_bytes().decode()
    assert [visit.mask for visit in load_study(path).visits] == [((5, 6),), ((1, 2), (3, 4))]
    assert "# first" in edited_text and "# flare" in edited_text and edited_text.startswith(byte_order_mark)
    assert edited_text.count("\n") == edited_text.count(line_ending)
    edit.undo()
    assert path.read_bytes() == original
    with pytest.raises(InputError, match="edited since"):
        edit.undo()


def test_invalid_mask_span_leaves_file_unchanged(tmp_path):
    path = tmp_path / "s.toml"
    path.write_text(MINIMAL_STUDY)
    for span in [(0, 2.0, 1.0), (1, 1.0, 2.0)]:
        with pytest.raises(InputError):
            build_mask_edit(path, [span]).write()
    assert path.read_text() == MINIMAL_STUDY
