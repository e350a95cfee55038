"""The types of a study's values: their validation, normalization and command-line parsing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

MAX_MICRONS = 100.0  # above any eclipse observation's band, so that values in nanometres are rejected
MAX_CHANNELS = 1_000  # after binning
MAX_DILUTION = 100  # other stars' flux over the host's
_MAX_FINITE = 1e300  # msgspec rejects NaN and infinity only through a bound


@dataclass(frozen=True)
class ValueType:
    """The values that a key accepts, and their conversion to the engine's representation."""

    annotation: Any  # validated by msgspec
    description: str  # completes the error message "must be …"
    argparse_options: dict[str, Any] = field(default_factory=dict)  # for the flags of `eclmap init`
    is_valid: Callable[[Any], bool] = lambda value: True  # a constraint that `annotation` cannot express
    normalize: Callable[[Any], Any] = lambda value: value  # converts to the canonical form
    ignore_case: bool = False


def make_number_type(low: float = -_MAX_FINITE, high: float = _MAX_FINITE) -> ValueType:
    """Return the type of a finite number from `low` to `high`, inclusive."""
    bounds = (
        f" from {low:g} to {high:g}"
        if high < _MAX_FINITE
        else f" of at least {low:g}"
        if low > -_MAX_FINITE
        else ""
    )
    description = f"a finite number{bounds}, without quotes"
    return ValueType(Annotated[float, Meta(ge=low, le=high)], description, {"type": float, "metavar": "X"})


def make_integer_type(low: int, high: int, step: int = 1) -> ValueType:
    """Return the type of a multiple of `step` from `low` to `high`, inclusive."""
    description = f"{'a whole number' if step == 1 else f'a multiple of {step}'} from {low} to {high}"
    annotation = Annotated[int, Meta(ge=low, le=high, multiple_of=step)]
    return ValueType(annotation, description, {"type": int, "metavar": "N"})


def make_choice_type(*choices: str, as_index: bool = False) -> ValueType:
    """Return the type of a case-insensitive string in `choices`, normalized to its index if `as_index`."""
    description = "one of " + ", ".join(f'"{choice}"' for choice in choices)
    return ValueType(
        Literal[choices],
        description,
        {"metavar": f"{{{','.join(choices)}}}"},
        normalize=choices.index if as_index else str,
        ignore_case=True,
    )


def _is_increasing(edges: tuple[float, ...]) -> bool:
    return all(0 < low < high <= MAX_MICRONS for low, high in pairwise(edges))


def _sort_unique(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(sorted(set(values)))


def _to_tuple[T](values: T | tuple[T, ...]) -> tuple[T, ...]:
    return values if isinstance(values, tuple) else (values,)


def _to_path(name: str) -> Path:
    return Path(name).expanduser() if name.startswith("~/") else Path(name)


def parse_time_scale(text: str) -> bool | float:
    """Parse a command-line `text` as `true`, `false` or a number of days."""
    return text.lower() == "true" if text.lower() in ("true", "false") else float(text)


_Number = Annotated[float, Meta(ge=-_MAX_FINITE, le=_MAX_FINITE)]
_Text = Annotated[str, Meta(pattern=r"^\s*[^\s\x00][^\x00]*$")]  # not blank, and with no null character
_ColumnNumber = Annotated[int, Meta(ge=1, le=100_000)]
_FluxRatio = Annotated[float, Meta(ge=0, le=MAX_DILUTION)]
_WAVELENGTHS_DESCRIPTION = "rising wavelengths in microns, such as [0.85, 2.85]"
_COLUMN_DESCRIPTION = "a column's name in quotes, or its number from 1"

NUMBER = make_number_type()
BOOLEAN = ValueType(bool, "true or false, without quotes")
TEXT = ValueType(_Text, "some text in quotes")
# No character is special in a shell, a model list, a path or markup, and the length fits a table column.
MODEL_NAME = ValueType(
    Annotated[str, Meta(pattern=r"^[^\W_][\w.-]{0,23}\Z")],
    'up to 24 letters, digits, ".", "-" or "_" in quotes, beginning with a letter or digit',
)
CORRELATION = ValueType(Annotated[float, Meta(gt=-1, lt=1)], "above -1 and below 1", NUMBER.argparse_options)
FILE = ValueType(_Text, "a file's name in quotes", {"type": Path, "metavar": "FILE"}, normalize=_to_path)
FILES = ValueType(
    _Text | tuple[_Text, ...],
    'a list of files, such as ["a.txt", "b.txt"]',
    FILE.argparse_options | {"nargs": "+"},
    normalize=lambda names: tuple(map(_to_path, _to_tuple(names))),
)
SEGMENT_FILES = ValueType(
    _Text | Annotated[tuple[_Text, ...], Meta(min_length=1)],
    'a file\'s name in quotes, or a list of different files, such as ["seg1.fits", "seg2.fits"]',
    is_valid=lambda names: len(set(_to_tuple(names))) == len(_to_tuple(names)),
    normalize=FILES.normalize,
)
DILUTION = ValueType(
    _FluxRatio | Annotated[tuple[_FluxRatio, ...], Meta(min_length=1)],
    f"a flux ratio from 0 to {MAX_DILUTION}, such as 0.15, or a list with one for each channel",
    NUMBER.argparse_options | {"nargs": "+"},
    normalize=_to_tuple,
)
COLUMN = ValueType(_Text | _ColumnNumber, _COLUMN_DESCRIPTION, {"metavar": "NAME"}, normalize=str)
COLUMN_OR_NONE = ValueType(
    str | _ColumnNumber, f'{_COLUMN_DESCRIPTION}, or ""', COLUMN.argparse_options, normalize=str
)
COLUMNS = ValueType(
    _Text | tuple[_Text, ...],
    'a list of different columns, such as ["a", "b"]',
    COLUMN.argparse_options | {"nargs": "+"},
    is_valid=lambda names: len({name.lower() for name in _to_tuple(names)}) == len(_to_tuple(names)),
    normalize=_to_tuple,
)
TIME_SCALE = ValueType(
    bool | Annotated[float, Meta(gt=0, le=_MAX_FINITE)],
    "true, false or a time scale in days above 0",
    {"type": parse_time_scale, "metavar": "DAYS", "nargs": "?", "const": True},
)
TIMES = ValueType(
    tuple[_Number, ...],
    "a list of times, such as [59802.81]",
    {"type": float, "metavar": "T", "nargs": "+"},
    normalize=_sort_unique,
)
TIMES_OR_BOOLEAN = ValueType(
    bool | TIMES.annotation,
    f"true, false or {TIMES.description}",
    TIMES.argparse_options | {"nargs": "*"},
    normalize=lambda times: times if times is True else _sort_unique(times or ()),
)
SPANS = ValueType(
    tuple[tuple[_Number, _Number], ...],
    "a list of spans, [[start, end], …], with no end before its start",
    {"type": float, "metavar": ("T0", "T1"), "nargs": 2, "action": "append"},
    is_valid=lambda spans: all(start <= end for start, end in spans),
    normalize=_sort_unique,
)
BAND = ValueType(
    tuple[float, float],
    f"two {_WAVELENGTHS_DESCRIPTION}",
    {"type": float, "metavar": ("LOW", "HIGH"), "nargs": 2},
    is_valid=_is_increasing,
)
BINS = ValueType(
    Annotated[int, Meta(ge=1, le=MAX_CHANNELS)]
    | Annotated[tuple[float, ...], Meta(min_length=2, max_length=MAX_CHANNELS + 1)],
    f"a whole number from 1 to {MAX_CHANNELS}, or two or more {_WAVELENGTHS_DESCRIPTION}",
    NUMBER.argparse_options | {"nargs": "+"},
    is_valid=lambda bins: isinstance(bins, int) or _is_increasing(bins),
)
