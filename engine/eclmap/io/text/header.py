"""Detection of the header row in the preamble of a text table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from eclmap.errors import InputError
from eclmap.io.column_names import infer_column_role
from eclmap.io.text.dialect import Dialect

_COMMENT_CHARACTERS = "#%!/\\ "
_WORD_WITH_UNIT = re.compile(r"[^\s(\[]+(?:\s*[(\[].*?[)\]])?")
_UNIT = re.compile(r"[(\[].*[)\]]|\W*|d|days?|s|ppm|ppt|percent|mag|electrons|counts|e-?/s|um|microns?", re.I)

# A word that occurs in sentences and titles, but never as a column name.
_PROSE_WORD = re.compile(
    r"the|in|is|are|of|and|for|from|with|to|by|vs\.?|versus|against|series|curves?|.*:", re.I
)


def find_header(
    path: Path, preamble: Sequence[str], dialect: Dialect, column_count: int, expected_names: Sequence[str]
) -> tuple[list[str], list[str]] | None:
    """Return the names and units of `column_count` columns, or None if `preamble` has no header.

    `preamble` is the lines before the first data row. `expected_names` are the study's column names.
    """
    lines = [line.lstrip(_COMMENT_CHARACTERS) for line in preamble if re.search(r"[^\W_]", line)]
    expected = {name.casefold() for name in expected_names}

    def count_known_names(names: list[str]) -> int:
        return sum(infer_column_role(name) is not None or name.casefold() in expected for name in names)

    def is_prose(line: str, names: list[str]) -> bool:
        """Return whether `line`, split into `names`, is a free-text comment and not a header."""
        words = names if len(names) > 1 else re.sub(r"[(\[].*?[)\]]", "", line).split()
        if line in map(str.lstrip, preamble) or expected.intersection(map(str.casefold, words)):
            return False
        known_words = [word.lower() for word in words if infer_column_role(word)]
        return known_words == ["data"] or any(
            _PROSE_WORD.fullmatch(word) and not infer_column_role(word) for word in words
        )

    candidates = [
        (count_known_names(names), index, names)
        for index, line in enumerate(lines)
        for names in [
            cells for cells in _iter_header_splits(line, dialect, column_count) if len(cells) == column_count
        ][:1]
        if not is_prose(line, names)
    ]
    if candidates and max(candidates)[0]:
        _, index, names = max(candidates)
        units = next(
            (cells for _, line_index, cells in candidates if line_index == index + 1), [""] * column_count
        )
        # A comment under the header is free text, unless most of its cells are units.
        is_comment = any(units) and lines[index + 1] not in map(str.lstrip, preamble)
        if is_comment and 2 * sum(bool(_UNIT.fullmatch(unit)) for unit in units) <= column_count:
            units = [""] * column_count
        return names, units
    names = dialect.split_cells(lines[-1]) if lines else []
    if 2 * count_known_names(names) > max(len(names), 2) and not is_prose(lines[-1], names):
        raise InputError(
            f"{path}: the header names {len(names)} columns, but the rows have {column_count}. Give each "
            "column one name, and do not use commas both between cells and inside numbers."
        )
    # A comment's word count may equal `column_count` by coincidence.
    is_separated = dialect.delimiter != " " and (column_count == 1 or len(names) > 1)
    if candidates and candidates[-1][1] == len(lines) - 1 and (lines[-1] in preamble or is_separated):
        return candidates[-1][2], [""] * column_count
    return None


def _iter_header_splits(line: str, dialect: Dialect, column_count: int) -> Iterator[list[str]]:
    """Yield candidate splits of the header `line`, whose delimiter may differ from that of `dialect`."""
    cells = dialect.split_cells(line)
    if dialect.delimiter != " ":
        yield cells[:column_count] if not any(cells[column_count:]) else cells
        if line.endswith(dialect.delimiter) or len(cells) > 1:
            yield [*cells, ""]  # the rows have a trailing delimiter
    for pattern in (r"[,;|]", r"\s*\t\s*|\s{2,}"):
        yield [cell.strip(" \t\"'") for cell in re.split(pattern, line.strip("| \t"))]
    yield _WORD_WITH_UNIT.findall(line) if '"' not in line else cells
