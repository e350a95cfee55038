"""Parser for delimited text tables, including spreadsheet exports."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.io.column_names import infer_column_role
from eclmap.io.limits import check_file_size
from eclmap.io.streams import read_lines
from eclmap.io.table import Table
from eclmap.io.text.dialect import COMMENT_PREFIXES, Dialect, detect_dialect
from eclmap.io.text.header import find_header

_CELLS_PER_BLOCK = 200_000
_SPREADSHEET_ERRORS = ("#N/A", "#NUM!", "#DIV/0!", "#VALUE!")  # missing values, though they start with #
_FILLER_CHARACTERS = " \t,;|\"'-=+\x1a\xa0"  # a line of only these is blank or a horizontal rule


def read_text_table(
    path: Path, expected_names: Sequence[str] = (), content_description: str | None = None
) -> Table:
    """Read the text table at `path`.

    `expected_names`, the study's column names, help to identify the header. `content_description` names the
    columns in error messages, if the table is not a light curve.
    """
    return parse_text_table(path, read_lines(path), expected_names, content_description)


def parse_text_table(
    path: Path, lines: list[str], expected_names: Sequence[str] = (), content_description: str | None = None
) -> Table:
    """Parse `lines`, the content of `path`. The other parameters are those of `read_text_table`."""
    try:
        return _parse_lines(path, lines, expected_names, content_description)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Save it as CSV.") from error


def _parse_lines(
    path: Path, lines: list[str], expected_names: Sequence[str], content_description: str | None
) -> Table:
    empty_message = (
        f"{path} holds no rows of numbers. Give a table with columns of "
        f"{content_description or 'time and flux'}."
    )
    content_indices = [
        index for index, line in enumerate(lines) if line.strip(_FILLER_CHARACTERS) and not _is_comment(line)
    ]
    if not content_indices:
        raise InputError(empty_message)
    line_count = len(content_indices)
    dialect = detect_dialect(
        [lines[index] for index in content_indices[line_count // 8 :: line_count // 24 + 1]]
    )
    typical_number_count = max(
        dialect.count_cell_types(lines[index])[0] for index in content_indices[-1 :: -(line_count // 8 + 1)]
    )
    start = next(
        (
            position
            for position, index in enumerate(content_indices)
            if _is_data_row(lines[index], dialect, typical_number_count)
        ),
        None,
    )
    if start is None:
        raise InputError(empty_message)
    preamble = lines[: content_indices[start]]
    row_indices = content_indices[start:]
    cell_counts = [len(dialect.split_cells(_strip_comment(lines[index]))) for index in row_indices[:25]]
    column_count = max(cell_counts, key=cell_counts.count)
    header = find_header(path, preamble, dialect, column_count, expected_names)
    if not (
        content_description
        or (header and {"wavelength", "low"}.intersection(map(infer_column_role, header[0])))
    ):
        check_file_size(path, 1, len(row_indices))  # each row is a time
    remarks = []
    if row_indices[-1] == len(lines) - 1 and _is_last_row_truncated(
        [lines[index] for index in row_indices[-500:]], dialect, column_count
    ):
        remarks.append(f"line {row_indices.pop() + 1} is left out: the file seems to be cut off in that row.")
    values, invalid_cells, skipped_indices = _parse_rows(path, lines, row_indices, dialect, column_count)
    if skipped_indices:
        remarks.append(
            f"{len(skipped_indices)} line(s) of text are left out, the first at line "
            f"{skipped_indices[0] + 1}."
        )
    while (
        not header
        and column_count > 1
        and column_count - 1 not in invalid_cells
        and np.isnan(values[column_count - 1]).all()
    ):
        column_count -= 1  # the rows have a trailing delimiter
    names, units = header or ([str(index + 1) for index in range(column_count)], [""] * column_count)

    def read_column(index: int) -> np.ndarray:
        if index in invalid_cells:
            line, cell = invalid_cells[index]
            raise InputError(
                f'{path}, line {line + 1}: "{cell.strip()[:40]}" in column {names[index]} is not a number. '
                "Write plain numbers with one kind of decimal mark and no thousands separators, "
                "or leave the cell empty."
            )
        return values[index]

    def read_cells(index: int) -> list[str]:
        skipped = set(skipped_indices)
        rows = dialect.iter_rows(_strip_comment(lines[row]) for row in row_indices if row not in skipped)
        return [cells[index] for cells in rows]

    header_words = [] if header is None else re.findall(r"\w+", " ".join(names))
    comments = "\n".join(line for line in preamble if re.findall(r"\w+", line) != header_words)
    return Table(
        path,
        names,
        units,
        read_column,
        header is not None,
        comments=comments,
        remarks=tuple(remarks),
        read_cells=read_cells,
    )


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(COMMENT_PREFIXES) and not line.startswith(_SPREADSHEET_ERRORS)


def _strip_comment(line: str) -> str:
    return re.sub(r"\s+#(\s.*|[a-z].*)?$", "", line) if "#" in line else line


def _is_data_row(line: str, dialect: Dialect, typical_number_count: int) -> bool:
    """Return whether `line` can be the first data row, given a full row's count of numbers."""
    number_count, word_count = dialect.count_cell_types(_strip_comment(line))
    return number_count > 0 and (
        word_count == 0
        or number_count >= max(min(typical_number_count, 2), typical_number_count - 1)
        or number_count == typical_number_count
    )


def _is_prose(line: str, dialect: Dialect) -> bool:
    """Return whether `line` is a repeated header or a footnote, not a row in another number format."""
    return (
        not dialect.count_cell_types(line)[0]
        and Dialect(" ").count_cell_types(re.sub("[,;]", " ", line))[0] < 2
    )


def _is_last_row_truncated(lines: list[str], dialect: Dialect, column_count: int) -> bool:
    """Return whether the last of `lines` has fewer cells, or a shorter last cell, than the others."""
    *previous_rows, last_row = (dialect.split_cells(_strip_comment(line)) for line in lines)
    lengths = [len(row[-1]) for row in previous_rows if row and row[-1][-1:].isdigit()]
    if len(last_row) < column_count:
        return bool(previous_rows)
    has_no_value = last_row[-1].isalpha() or (not last_row[-1] and len(lengths) < len(previous_rows))
    return len(lengths) >= 10 and not has_no_value and len(last_row[-1]) < min(lengths)


def _parse_rows(
    path: Path, lines: list[str], row_indices: list[int], dialect: Dialect, column_count: int
) -> tuple[np.ndarray, dict[int, tuple[int, str]], list[int]]:
    """Parse the `lines` at `row_indices`.

    Return the values (column, row), the (line index, text) of each column's first non-numeric cell, and the
    indices of the skipped text lines.
    """
    blocks = []
    invalid_cells = dict[int, tuple[int, str]]()
    skipped_indices = list[int]()
    block_size = _CELLS_PER_BLOCK // column_count + 1
    for start in range(0, len(row_indices), block_size):
        indices = row_indices[start : start + block_size]
        rows = list(dialect.iter_rows(_strip_comment(lines[index]) for index in indices))
        try:
            if dialect.decimal == ".":
                blocks.append(np.array(rows, dtype=float).reshape(len(rows), column_count))
                continue
        except ValueError:
            pass  # fall back to parsing cell by cell
        block = []
        for index, row in zip(indices, rows, strict=True):
            values = [dialect.parse_number(cell) for cell in row]
            if None in values and _is_prose(lines[index], dialect):
                skipped_indices.append(index)
                continue
            if len(row) < column_count or any(cell.strip() for cell in row[column_count:]):
                raise InputError(
                    f"{path}, line {index + 1}: {len(row)} cell(s) where the other rows have {column_count}. "
                    "Complete or remove that row; nan stands for a missing value."
                )
            for column_index in (
                column_index for column_index in range(column_count) if values[column_index] is None
            ):
                invalid_cells.setdefault(column_index, (index, row[column_index]))
            block.append(values[:column_count])
        blocks.append(np.array(block, dtype=float).reshape(-1, column_count))
    return np.concatenate(blocks).T, invalid_cells, skipped_indices
