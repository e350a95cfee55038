"""Parsing of delimited text: dialects, headers, truncation and corruption."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eclmap.errors import InputError
from tests.io.sample_data import observe_file, simulate_eclipse

ROWS = [[f"{value:.8f}" for value in row] for row in zip(*simulate_eclipse(point_count=15), strict=True)]
EXPECTED = np.array(ROWS, dtype=float).T
BODY = "".join(",".join(row) + "\n" for row in ROWS)
VALID_CSV = "time,flux,flux_err\n" + BODY
HEADERS = [None, ("time", "flux", "err"), ("BJD_TDB", "Flux", "Flux Err"), ("Time (d)", "REL_FLUX", "sigma")]
property_settings = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def observe_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "curve.txt"

    def observe_text(content, keys=""):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return observe_file(path, keys)

    return observe_text


def stack_values(observation):
    return np.array([observation.time, observation.flux[0], observation.error[0]])


@property_settings
@given(
    style=st.sampled_from(
        [(",", "."), (", ", "."), ("\t", "."), ("\t", ","), (";", ","), ("   ", "."), ("  ", ",")]
    ),
    header=st.sampled_from(HEADERS),
    comment_prefix=st.sampled_from(["", "#", "# "]),
    title=st.sampled_from(["", "WASP-18 b, visit 2\n\n", "# made 2024-01-01 12:00 UTC\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    byte_order_mark=st.sampled_from(["", "\ufeff"]),
    rows=st.permutations(ROWS),
)
def test_all_dialects_give_same_values(
    observe_text, style, header, comment_prefix, title, newline, byte_order_mark, rows
):
    delimiter, decimal = style
    lines = [delimiter.join(cell.replace(".", decimal) for cell in row) for row in rows]
    preamble = (
        title + comment_prefix + delimiter.join(header) + "\n" if header else title * title.startswith("#")
    )
    np.testing.assert_array_equal(
        stack_values(
            observe_text(byte_order_mark + (preamble + "\n".join(lines) + "\n").replace("\n", newline))
        ),
        EXPECTED,
    )


@property_settings
@given(st.integers(len(VALID_CSV) - 80, len(VALID_CSV)))
def test_truncated_file_gives_only_complete_rows(observe_text, length):
    actual = stack_values(observe_text(VALID_CSV[:length]))
    np.testing.assert_array_equal(actual, EXPECTED[:, : actual.shape[1]])
    assert actual.shape[1] >= VALID_CSV[:length].count("\n") - 1


@property_settings
@given(
    st.integers(0, len(VALID_CSV)),
    st.integers(0, 400),
    st.binary(max_size=6) | st.text(',;"\n\t #-e', max_size=4).map(str.encode),
)
def test_corrupt_file_is_read_or_rejected_with_its_path(observe_text, start, length, inserted_bytes):
    try:
        actual = observe_text(
            VALID_CSV.encode()[:start] + inserted_bytes + VALID_CSV.encode()[start + length :]
        )
    except InputError as error:
        assert "curve.txt" in str(error)
    else:
        assert (np.diff(actual.time) > 0).all()


@pytest.mark.parametrize(
    "text",
    [
        ",err,time,flux,note\n"
        + "".join(f"{index},{e},{t},{f},ok\n" for index, (t, f, e) in enumerate(ROWS)),
        "# err, time, flux\n" + "".join(f"{e} {t} {f}\n" for t, f, e in ROWS),
        "time,flux,err\ndays,,\n" + BODY.replace("\n", ",\n") + "End of table\n",
        "| time | flux | err |\n|---|---|---|\n" + "".join(f"| {t} | {f} | {e} |\n" for t, f, e in ROWS),
        VALID_CSV + VALID_CSV,
    ],
)
def test_table_layouts_give_same_values(observe_text, text):
    np.testing.assert_array_equal(stack_values(observe_text(text)), EXPECTED)


@pytest.mark.parametrize(("thousands", "decimal"), [(",", "."), (".", ","), ("\xa0", ",")])
def test_thousands_separators_are_rejected_with_location(observe_text, thousands, decimal):
    separators = str.maketrans({",": thousands, ".": decimal})
    rows = "".join(f"{time:,.6f}\t{3e4 * flux:,.2f}\t3.5\n" for time, flux, _ in EXPECTED.T)
    with pytest.raises(InputError, match=r"line 2: .* in column time .* thousands separators"):
        observe_text("time\tflux\terr\n" + rows.translate(separators))


def test_unusable_rows_are_counted(observe_text):
    rows = [row.copy() for row in ROWS]
    rows[0][1] = ""
    rows[1][2] = "0"
    rows[2][2] = "-1"
    rows[3][0] = ""
    rows[4][1] = "-999"
    actual = observe_text("t,f,e\n" + "".join(",".join(row) + "\n" for row in rows))
    assert (len(actual.time), actual.used(0).sum()) == (14, 10)
    assert np.array_equal(np.isnan(actual.flux), np.isnan(actual.error))
    for remark in ("1 row(s) without a time", "1 row(s) with no flux", "2 row(s) with a missing, zero"):
        assert remark in " ".join(actual.remarks)


def test_columns_are_selected_by_name_or_number(observe_text):
    actual = observe_text("a,b,c\n" + BODY, 'columns = { time = "A", flux = 2, error = "c" }')
    np.testing.assert_array_equal(stack_values(actual), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,flux,raw_flux\n" + BODY, "several columns could be the flux: flux, raw_flux"),
        ("a,b,c\n" + BODY, "they are a, b, c"),
        (BODY.replace("\n", ",1\n"), "no header"),
        ("".join(f"{index},{t},{f}\n" for index, (t, f, _) in enumerate(ROWS)), "row number"),
        (VALID_CSV.replace(".", ","), "header names 3 columns"),
        (VALID_CSV.replace(ROWS[4][1], "1.0x"), 'line 6: "1.0x"'),
        (VALID_CSV.replace(ROWS[4][1] + ",", ""), "line 6: 2 cell"),
        (VALID_CSV.replace(ROWS[4][0], ROWS[5][0]), "repeated with different values"),
        (VALID_CSV.encode("utf-16"), "is UTF-16 text"),
        (VALID_CSV.encode("utf-16-le"), "not UTF-8"),
        ("", "no rows"),
    ],
)
def test_invalid_table_is_rejected(observe_text, content, message):
    with pytest.raises(InputError, match=message):
        observe_text(content)


@pytest.mark.parametrize("delimiter", [" ", ","])
@pytest.mark.parametrize(
    "comment",
    [
        "HAT-P-7b TESS data",
        "Time in days",
        "time and flux",
        "time series data",
        "Column 3: err",
        "My first go",
    ],
)
def test_three_word_comment_is_not_parsed_as_header(observe_text, comment, delimiter):
    actual = observe_text(f"# {comment}\n" + BODY.replace(",", delimiter))
    np.testing.assert_array_equal(stack_values(actual), EXPECTED)
    assert actual.remarks == ("curve.txt: no header, so the columns are read as time, flux, error.",)


def test_commented_header_may_have_unrecognized_names(observe_text):
    with pytest.raises(InputError, match="they are day, airmass, flux"):
        observe_text("# day airmass flux\n" + BODY.replace(",", " "))
