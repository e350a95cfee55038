"""Rendering of a new study file, with a comment for every key."""

import os
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from eclmap.study.schema import KeySpec, format_table_header, get_key_specs, iter_table_specs


@dataclass
class StudyDraft:
    """A new study's values, by table (such as "orbit.sigma") and key. File names are Paths."""

    visits: list[dict[str, Any]]
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    name: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        """Every file that the draft references."""
        values = [value for table in (*self.visits, *self.sections.values()) for value in table.values()]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return [item for item in items if isinstance(item, Path)]


def render_study(draft: StudyDraft, path: Path, visit_comments: Sequence[Sequence[str]] = ()) -> str:
    """Return the TOML text of `draft` for a file at `path`, with `visit_comments` under each [[visit]].

    Unset keys are included, commented out.
    """
    directory = path.absolute().parent.resolve()
    lines = [
        "# A study for eclmap. Keys behind # are not set.",
        "# Set only what you know. The systematics, the noise and the orbit's uncertainty are inferred from",
        "# the data wherever their keys are not set, and the ranges allow for them.",
        f"name = {_format_value(draft.name or path.stem, directory)}",
    ]
    for name, spec in iter_table_specs():
        if name == "visit":
            for index, values in enumerate(draft.visits):
                comments = [f"# {comment}" for comment in visit_comments[index]] if visit_comments else []
                lines += [
                    "",
                    format_table_header(name, spec),
                    *comments,
                    *_render_keys(spec.schema, values, directory),
                ]
        elif not name.startswith("visit."):  # a visit's own tables are written on one line
            header = (
                f"# {format_table_header(name, spec)}" if spec.repeated else format_table_header(name, spec)
            )
            lines += ["", header, *_render_keys(spec.schema, draft.sections.get(name, {}), directory)]
    return "\n".join(lines) + "\n"


def _render_keys(schema: Any, values: dict[str, Any], directory: Path) -> list[str]:
    """Return a line for each key of `schema`, commented out unless the key is in `values`."""
    lines = []
    for name, spec in get_key_specs(schema).items():
        line = f"{name} = {_format_value(values[name], directory)}" if name in values else ""
        if isinstance(spec, KeySpec):
            default = "" if spec.default in (None, MISSING) else _format_value(spec.default, directory)
            lines.append(f"{line or f'# {name} = {default}':<32}  # {spec.help}")
        elif line:
            lines.append(line)
    return lines


def _format_value(value: Any, directory: Path) -> str:
    """Format `value` as TOML, with paths relative to `directory`."""
    if isinstance(value, Path):
        target = value.parent.resolve() / value.name
        # Use an absolute path if the relative one would pass through the filesystem root.
        use_absolute = target.parts[:2] != directory.parts[:2]
        value = (target if use_absolute else Path(os.path.relpath(target, directory))).as_posix()
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(f"{key} = {_format_value(item, directory)}" for key, item in value.items())
            + " }"
        )
    if isinstance(value, list | tuple):
        items = [_format_value(item, directory) for item in value]
        if sum(map(len, items)) > 70:
            return "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        return f"[{', '.join(items)}]"
    return tomlkit.item(value).as_string()
