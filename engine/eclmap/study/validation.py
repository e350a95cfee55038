"""Validation of a study's tables against the schema. Errors name the key, its value and the correction."""

import os
from collections.abc import Mapping
from dataclasses import MISSING
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from eclmap.errors import InputError, format_suggestion
from eclmap.study.schema import (
    KeySpec,
    StudyFile,
    TableSpec,
    format_table_header,
    get_key_specs,
    iter_table_specs,
)

# Other programs' names for study keys, which fuzzy matching would not find.
_SYNONYMS = {
    **dict.fromkeys(("t0", "tc", "t_0"), "t_transit"),
    **dict.fromkeys(("t_secondary", "tsec"), "t_eclipse"),
    **dict.fromkeys(("p", "per", "porb"), "period"),
    **dict.fromkeys(("i", "inclination"), "inc"),
    **dict.fromkeys(("e", "eccentricity"), "ecc"),
    **dict.fromkeys(("t_eclipse", "t_transit"), "epoch"),
    **{"a": "a_rs", "rp": "rp_rs", "w": "omega", "ncurves": "n", "temperature": "teff"},
}
_TABLE_HEADERS = {spec.schema: format_table_header(name, spec) for name, spec in iter_table_specs()}


def parse_table(schema: Any, values: Mapping[str, Any], source: Path, title: str = "") -> Any:
    """Validate `values` and return an instance of the dataclass `schema`.

    Error messages name the study file `source` and the table `title`.
    """

    def build_error(name: str, message: str) -> InputError:
        return InputError(f"{source}: {name}{f' in {title}' if title else ''} {message}")

    specs = get_key_specs(schema)
    parsed = {}
    for name, value in values.items():
        if name not in specs:
            raise build_error(name, f"is not a known key. {_suggest_key(str(name), schema)}")
        if value is None:  # None in a dictionary means unset
            continue
        spec = specs[name]
        if isinstance(spec, KeySpec):
            parsed[name] = _parse_value(spec, value, source)
            expected = spec.value_type.description
        else:
            parsed[name] = _parse_nested_table(
                spec, value, source, f"{name} of {title}" if "[[" in title else ""
            )
            expected = f"a table, with the keys {', '.join(get_key_specs(spec.schema))}"
            if spec.repeated:
                expected = f"in double brackets, as {_TABLE_HEADERS[spec.schema]} (in Python, a list)"
        if parsed[name] is None:
            actual = str(value).lower() if isinstance(value, bool) else repr(value)
            raise build_error(
                name, f"must be {expected}, not {actual if len(actual) < 80 else actual[:77] + '…'}."
            )
    for name, spec in specs.items():
        if isinstance(spec, KeySpec) and spec.default is MISSING and name not in parsed:
            raise build_error(name, f"is missing. Give {spec.help}.")
    result = getattr(schema, "from_keys", schema)(**parsed)
    for name, message in getattr(result, "iter_conflicts", list)():
        raise build_error(name, message)
    return result


def _parse_nested_table(spec: TableSpec, value: Any, source: Path, title: str) -> Any:
    """Parse `value` as a table, or a tuple of tables if `spec.repeated`. Return None for any other type."""
    title = title or _TABLE_HEADERS[spec.schema]
    if not spec.repeated:
        return parse_table(spec.schema, value, source, title) if isinstance(value, Mapping) else None
    if not isinstance(value, list | tuple) or not all(isinstance(item, Mapping) for item in value):
        return None
    return tuple(
        parse_table(spec.schema, item, source, f"{title} {index}" if len(value) > 1 else title)
        for index, item in enumerate(value)
    )


def _parse_value(spec: KeySpec, value: Any, source: Path) -> Any:
    """Return `value` normalized, with paths resolved against `source`, or None if `spec` rejects it."""
    value_type = spec.value_type
    try:
        value = value.lower() if value_type.ignore_case and isinstance(value, str) else value
        value = msgspec.convert(_to_toml_value(value), value_type.annotation)
    except msgspec.ValidationError:
        return None
    return _resolve_paths(value_type.normalize(value), source) if value_type.is_valid(value) else None


def _to_toml_value(value: Any) -> Any:
    """Convert NumPy values and paths in `value` to TOML's types, with 4.0 as 4 and −0.0 as 0."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_to_toml_value(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _resolve_paths(value: Any, source: Path) -> Any:
    """Resolve each Path in `value` against the directory of the study file `source`."""
    if isinstance(value, tuple):
        return tuple(_resolve_paths(item, source) for item in value)
    return source.absolute().parent / value if isinstance(value, Path) else value


def _suggest_key(unknown_key: str, schema: Any) -> str:
    """Return a hint for `unknown_key` in `schema`: a synonym, a similar key, or the key's correct table."""
    valid_keys = get_key_specs(schema)
    lowercase_key = unknown_key.lower()
    if _SYNONYMS.get(lowercase_key) in valid_keys:
        return f"Did you mean {_SYNONYMS[lowercase_key]}?"
    locations = {
        name: f"under {_TABLE_HEADERS[other]}"
        for other in reversed(_TABLE_HEADERS)
        for name in get_key_specs(other)
    }
    locations |= dict.fromkeys(get_key_specs(StudyFile), "at the top level")
    for name in get_close_matches(lowercase_key, locations, n=1):
        if name not in valid_keys:
            location = locations[name]
            return (
                f"It belongs {location}."
                if name == unknown_key
                else f"Did you mean {name}, which belongs {location}?"
            )
    return format_suggestion(lowercase_key, valid_keys)
