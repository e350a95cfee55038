"""LaTeX formatting of text, measurements and tables."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from anyascii import anyascii
from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from eclmap.results.statements import NOT_MEASURED

# pylatexenc maps these to fonts that a minimal LaTeX installation lacks, or has only as bitmaps.
_SYMBOLS = {"°": r"{}^\circ", "µ": r"\mu", "×": r"\times", "±": r"\pm", "·": r"\cdot", "−": "-", "|": "|"}
_SYMBOLS |= {"²": "{}^2", "³": "{}^3", "χ": r"\chi", "≈": r"\approx", "≤": r"\leq", "≥": r"\geq"}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(
            RULE_DICT, {ord(symbol): rf"\ensuremath{{{macro}}}" for symbol, macro in _SYMBOLS.items()}
        ),
        # The text font renders every " as a closing quote, but TOML in a message needs straight quotes.
        UnicodeToLatexConversionRule(RULE_DICT, {ord('"'): r"\texttt{\char34}"}),
        "defaults",
    ],
    replacement_latex_protection="braces-all",
)
# LaTeX's standard fonts have ASCII, most accented Latin letters, Greek, dashes and quotation marks.
_UNSUPPORTED_CHARACTER = re.compile(
    f"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĹ-ľŁ-ňŌ-ťŨ-űŴ-žΑ-ΡΣ-Ωα-ω–—‘’“”…{''.join(_SYMBOLS)}]"
)
_ERROR_DIGITS = 2
_LINE_WIDTH = 100  # characters; keeps the generated source editable


def collapse_whitespace(text: str) -> str:
    """Strip `text`, and replace each run of whitespace with one space."""
    return " ".join(text.split())


def escape_latex(text: object) -> str:
    """Escape `text` for LaTeX. Characters that the standard fonts lack are transliterated to ASCII."""
    normalized = collapse_whitespace(unicodedata.normalize("NFC", str(text)))
    transliterated = _UNSUPPORTED_CHARACTER.sub(lambda match: anyascii(match[0]), normalized)
    return _ENCODER.unicode_to_latex("".join(filter(str.isprintable, transliterated)))


def format_measurement(median: float | None, low: float | None, high: float | None) -> str:
    """Format `median` with its distances to `low` and `high`, rounded to two digits of the smaller one."""
    if median is None or low is None or high is None:
        return NOT_MEASURED
    if low == high:
        return f"${median:.13g}$"
    errors = (median - low, high - median)
    decimals = _count_decimals(min(error for error in errors if error > 0))
    value, minus, plus = (_format_rounded(number, decimals) for number in (median, *errors))
    return rf"${value} \pm {plus}$" if minus == plus else f"${value}^{{+{plus}}}_{{-{minus}}}$"


def format_wrapped_column(width_fraction: float) -> str:
    """Return the specification of a ragged-right table column that is `width_fraction` of the line wide."""
    return rf">{{\raggedright\arraybackslash}}p{{{width_fraction}\linewidth}}"


def format_list(items: Iterable[str]) -> str:
    """Join the distinct `items`, of which there must be at least one, as in "a, b and c"."""
    *others, last = dict.fromkeys(items)
    return f"{', '.join(others)} and {last}" if others else last


def wrap_paragraph(text: str) -> str:
    """Rewrap `text` as one paragraph, breaking lines only at spaces."""
    return textwrap.fill(
        collapse_whitespace(text), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )


def format_table(
    caption: str, label: str, column_spec: str, headings: Sequence[str], rows: Iterable[Sequence[str]]
) -> str:
    """Format a longtable from text that is already LaTeX. Return an empty string if `rows` is empty."""
    # \relax prevents a row that begins with [ or * from being parsed as an argument of the preceding \\.
    body = [" & ".join(row) + r" \\ \relax" for row in rows]
    if not body:
        return ""
    body[-1] = body[-1].removesuffix(r" \relax")
    header = rf"\toprule {' & '.join(headings)} \\ \midrule"
    lines = [
        rf"{{\small\renewcommand{{\arraystretch}}{{1.25}}\begin{{longtable}}{{{column_spec}}}",
        rf"\caption{{{collapse_whitespace(caption)}}}\label{{tab:{label}}} \\",
        rf"{header} \endfirsthead",
        rf"{header} \endhead",
        *body,
        r"\bottomrule",
        r"\end{longtable}}",
    ]
    return "\n".join(lines)


def _count_decimals(error: float) -> int:
    """Return the decimals that show `_ERROR_DIGITS` digits of `error`. Negative means tens, hundreds, etc."""
    return _ERROR_DIGITS - 1 - math.floor(math.log10(float(f"{error:.{_ERROR_DIGITS}g}")))


def _format_rounded(number: float, decimals: int) -> str:
    return f"{round(number, decimals):z.{max(decimals, 0)}f}"
