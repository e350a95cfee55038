"""Plain-text output: results to stdout, diagnostics to stderr."""

import math
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import TextIO

from eclmap_tui.text import replace_control_characters

_INTERVAL_COLUMNS = ("median", "low", "high")
_FORMAT_SPECS = {
    "time": ".6f",
    "flux": ".9g",
    "model_flux": ".9g",
    "systematics": ".9g",
    "level": ".9g",
    "rhat": ".3f",
    "ess": ".0f",
}
_SCORE_COLUMNS = (
    "elpd",
    "elpd_se",
    "delta_elpd",
    "delta_se",
    "p_loo",
    "chi2",
    "free_chi2",
    "bic",
    "delta_bic",
    "ratio",
    "max_k",
)


def print_text(text: str = "", indent: str = "", stream: TextIO | None = None) -> None:
    """Print `text` to `stream` (default stdout) with `indent`, wrapping lines only on a terminal."""
    stream = stream or sys.stdout
    lines = replace_control_characters(text).split("\n")
    if stream.isatty():
        width = min(shutil.get_terminal_size().columns, 120)
        lines = [
            wrapped_line
            for line in lines
            for wrapped_line in textwrap.wrap(
                line, width - len(indent), break_long_words=False, break_on_hyphens=False
            )
            or [""]
        ]
    print("\n".join(indent + line for line in lines), file=stream, flush=True)


def print_diagnostic(text: str) -> None:
    """Print `text` to stderr."""
    print_text(text, stream=sys.stderr)


def print_table(columns: Mapping[str, Sequence[object]], optional_columns: Sequence[str] = ()) -> None:
    """Print `columns` aligned. On a narrow terminal, drop `optional_columns` in order and list them."""
    is_pointwise = "point" in columns
    is_text = {name: any(isinstance(value, str) for value in values) for name, values in columns.items()}
    columns = {**columns, **_format_narrow_intervals(columns)}
    cells = {
        name: [replace_control_characters(name), *_format_column(name, values, is_pointwise)]
        for name, values in columns.items()
    }
    widths = {name: max(map(len, column)) for name, column in cells.items()}
    dropped = []
    for name in optional_columns if sys.stdout.isatty() else ():
        if (
            name in widths
            and sum(widths.values()) + 2 * (len(widths) - 1) > shutil.get_terminal_size().columns
        ):
            dropped.append(name)
            del widths[name]
    row_format = "  ".join(f"{{:{'<' if is_text[name] else '>'}{width}}}" for name, width in widths.items())
    print(
        "\n".join(
            row_format.format(*row).rstrip() for row in zip(*(cells[name] for name in widths), strict=True)
        ),
        flush=True,
    )
    if dropped:
        print_diagnostic(f"No room for {', '.join(reversed(dropped))}. --csv - gives every column in full.")


def _format_narrow_intervals(columns: Mapping[str, Sequence[object]]) -> dict[str, list[object]]:
    """Return the _INTERVAL_COLUMNS, as text in rows whose interval needs more digits, as that of a date."""
    if not columns.keys() >= set(_INTERVAL_COLUMNS):
        return {}
    formatted = {name: list(columns[name]) for name in _INTERVAL_COLUMNS}
    for row, (low, high) in enumerate(zip(columns["low"], columns["high"], strict=True)):
        if isinstance(low, float) and isinstance(high, float) and 0 < high - low < 1e-4 * abs(low):
            decimals = max(0, math.ceil(1 - math.log10(high - low)))
            for values in formatted.values():
                if isinstance(values[row], float):
                    values[row] = format(values[row], f".{decimals}f")
    return formatted


def _format_column(name: str, values: Sequence[object], is_pointwise: bool) -> list[str]:
    format_spec = _FORMAT_SPECS.get(name) or (
        (".4f" if is_pointwise else ".2f") if name in _SCORE_COLUMNS else ".6g"
    )

    def format_cell(value: object) -> str:
        if isinstance(value, float):
            return format(value, format_spec)
        if isinstance(value, bool):
            return "true" if value else "false"
        return "" if value is None else replace_control_characters(str(value)).replace("\n", " ")

    return [format_cell(value) for value in values]
