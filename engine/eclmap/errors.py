"""The user-facing exception, and helpers for its messages."""

import operator
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """An error that the user can correct. The message states the cause and the remedy."""


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `known_names` to `name`, or else lists them all."""
    names = list(known_names)
    nearest = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."


def require_integer(name: str, value: Any) -> Any:
    """Return `value` of the argument `name` as a built-in int, or None if it is None.

    NumPy integers are converted. Any other type raises InputError.
    """
    try:
        return None if value is None else operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be one whole number, not {value!r}.") from None
