"""Detection of a text table's delimiter and decimal mark, and parsing of its cells."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

COMMENT_PREFIXES = ("#", "%", "!", "//", "\\")
_MISSING_VALUE_TOKENS = {
    "",
    "na",
    "n/a",
    "#n/a",
    "#na",
    "null",
    "none",
    "-",
    "--",
    "—",
    "–",
    "masked",
    "...",
    "?",
    "#num!",
    "#div/0!",
    "#value!",
    "<na>",
}
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])d(?=[-+]?\d)")
_COMMA_IN_NUMBER = re.compile(r"\s*[-+−]?\d*,\d+([eE][-+]?\d+)?\s*")
# Numbers with thousands separators are rejected, but count as numeric so that the error can quote them.
_DIGIT_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}([,.'\s]\d{3})+([.,]\d+)?")
_CELL_WITH_NO_BREAK_SPACES = re.compile(r"\d{1,3}(?:[\xa0\u202f]\d{3})+(?!\d)\S*|\S+")


@dataclass(frozen=True)
class Dialect:
    """The delimiter and decimal mark of a text table."""

    delimiter: str  # a space stands for any run of white space
    decimal: str = "."

    def iter_rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Yield the list of cells in each of `lines`."""
        for line in lines:
            if '"' in line:
                line = line.strip().replace("\t", " ") if self.delimiter == " " else line
                yield next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
            elif self.delimiter == " " and not line.isascii():
                yield _CELL_WITH_NO_BREAK_SPACES.findall(line)
            else:
                yield line.split(None if self.delimiter == " " else self.delimiter)

    def split_cells(self, line: str) -> list[str]:
        """Return the cells of `line`, stripped of white space."""
        return [cell.strip() for cell in next(self.iter_rows([line]))]

    def parse_number(self, cell: str) -> float | None:
        """Return the value of `cell`: NaN for a missing-value token, and None for other non-numeric text."""
        cell = cell.strip().strip("'").lower()
        if cell in _MISSING_VALUE_TOKENS:
            return math.nan
        if self.decimal == ",":
            if "." in cell:
                return None
            cell = cell.replace(",", ".")
        try:
            return float(_FORTRAN_EXPONENT.sub("e", cell.replace("−", "-")))
        except ValueError:
            return None

    def count_cell_types(self, line: str) -> tuple[int, int]:
        """Return the counts of numeric and of non-numeric cells in `line`. Missing values are neither."""
        values = [
            0.0 if _DIGIT_GROUPED_NUMBER.fullmatch(cell) else self.parse_number(cell)
            for cell in self.split_cells(line)
        ]
        return sum(value is not None and not math.isnan(value) for value in values), values.count(None)


def detect_dialect(sample_lines: Sequence[str]) -> Dialect:
    """Return the dialect that parses `sample_lines` into the most numeric and fewest non-numeric cells."""
    candidates = []
    for delimiter in ",;\t| ":
        rows = list(Dialect(delimiter).iter_rows(sample_lines))
        if delimiter == "\t" and 2 * max(map([len(row) for row in rows].count, map(len, rows))) <= len(rows):
            continue  # the tabs are alignment padding, not delimiters
        cells = [cell for row in rows for cell in row]
        comma_count = sum(bool(_COMMA_IN_NUMBER.fullmatch(cell)) for cell in cells)
        candidates.append(
            Dialect(delimiter, "," if comma_count > sum("." in cell for cell in cells) else ".")
        )

    def score_dialect(dialect: Dialect) -> int:
        counts = [dialect.count_cell_types(line) for line in sample_lines]
        return sum(2 * number_count - word_count * (number_count > 0) for number_count, word_count in counts)

    return max(candidates, key=score_dialect)
