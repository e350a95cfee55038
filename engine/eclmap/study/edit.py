"""Reversible edits of a study file that preserve its comments and formatting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from eclmap.errors import InputError
from eclmap.files import write_atomically
from eclmap.study.load import parse_study, read_study_text
from eclmap.study.schema import Study, Visit

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class KeyAssignment:
    """The TOML `value` to write for `key` in `table`. None removes the key."""

    table: str | int  # a table's name, or the index of a [[visit]]
    key: str
    value: Any

    def __str__(self) -> str:
        return (
            f"{self.key} unset"
            if self.value is None
            else f"{self.key} = {tomlkit.item(self.value).as_string()}"
        )


@dataclass(frozen=True)
class StudyEdit:
    """The text of the study file at `path` before and after an edit. Only `write` and `undo` modify it."""

    path: Path
    old_text: str
    new_text: str

    def write(self) -> None:
        """Write `new_text`. Raise InputError if the file no longer contains `old_text`."""
        self._replace_text(self.old_text, self.new_text, "nothing was written. Try again.")

    def undo(self) -> None:
        """Restore `old_text`. Raise InputError if the file no longer contains `new_text`."""
        self._replace_text(self.new_text, self.old_text, "nothing was undone. Edit it manually.")

    def _replace_text(self, expected_text: str, text: str, conflict_message: str) -> None:
        if _normalize_text(read_study_text(self.path)) != _normalize_text(expected_text):
            raise InputError(f"{self.path} has been edited since, so {conflict_message}")
        with write_atomically(self.path) as temporary_path:
            temporary_path.write_bytes(text.encode())


def build_mask_edit(
    path: Path, spans: Sequence[tuple[int, float, float]], original: Study | None = None
) -> StudyEdit:
    """Build the edit that masks `spans`, each ([[visit]] index, start, end) in its data file's times.

    The indices refer to the `original` study if given, since the file at `path` may have changed.
    """

    def update_document(document: Any, study: Study) -> None:
        for original_index, start, end in dict.fromkeys(spans):
            index = _find_visit_index(study, original or study, original_index)
            table = document["visit"][index]
            span = [float(start), float(end)]
            if "mask" not in table:
                table["mask"] = [span]
            elif (start, end) not in study.visits[index].mask:
                table["mask"].append(span)

    return _build_edit(path, update_document)


def build_key_edit(
    path: Path, assignments: Sequence[KeyAssignment], original: Study | None = None
) -> StudyEdit:
    """Build the edit that applies `assignments`. Raise InputError if the edited study would be invalid.

    `original` is as for `build_mask_edit`.
    """

    def update_document(document: Any, study: Study) -> None:
        for assignment in assignments:
            if isinstance(assignment.table, int):
                table = document["visit"][_find_visit_index(study, original or study, assignment.table)]
            elif assignment.table in document or assignment.value is not None:
                table = document.setdefault(assignment.table, {})
            else:
                continue
            if assignment.value is not None:
                table[assignment.key] = assignment.value
            elif assignment.key in table:
                del table[assignment.key]

    return _build_edit(path, update_document)


def _build_edit(path: Path, update_document: Callable[[Any, Study], None]) -> StudyEdit:
    """Apply `update_document` to the TOML document at `path`, in memory, and validate the result."""
    old_text = read_study_text(path)
    study = parse_study(old_text, path)
    # tomlkit ends new lines with \n, so CRLF is converted before parsing and restored afterwards.
    uses_crlf = old_text.count("\r\n") == old_text.count("\n") > 0
    document = tomlkit.parse(
        _normalize_text(old_text) if uses_crlf else old_text.removeprefix(_BYTE_ORDER_MARK)
    )
    update_document(document, study)
    text = tomlkit.dumps(document)
    byte_order_mark = _BYTE_ORDER_MARK if old_text.startswith(_BYTE_ORDER_MARK) else ""
    new_text = byte_order_mark + (text.replace("\n", "\r\n") if uses_crlf else text)
    parse_study(new_text, path)
    return StudyEdit(path, old_text, new_text)


def _find_visit_index(study: Study, original: Study, index: int) -> int:
    """Return the index in `study` of the [[visit]] that reads the same data as `index` in `original`."""
    if not 0 <= index < len(original.visits):
        raise InputError(f"{study.path} has no [[visit]] {index} any more. Open the study again.")
    if study.visits == original.visits:
        return int(index)

    def get_source(visit: Visit) -> tuple[Any, ...]:
        return visit.files, visit.time_file, visit.order, visit.columns

    visit = original.visits[index]
    original_matches, matches = (
        [
            other_index
            for other_index, other in enumerate(revision.visits)
            if get_source(other) == get_source(visit)
        ]
        for revision in (original, study)
    )
    if len(original_matches) > 1 or len(matches) > 1:  # duplicate sources: compare all keys
        matches = [other_index for other_index in matches if study.visits[other_index] == visit]
    if len(matches) != 1:
        raise InputError(
            f"The [[visit]] of {visit.file.name} has been changed or removed in {study.path.name}, so "
            "nothing was written. Try again."
        )
    return matches[0]


def _normalize_text(text: str) -> str:
    """Return `text` without a byte-order mark and with LF line endings."""
    return text.removeprefix(_BYTE_ORDER_MARK).replace("\r\n", "\n")
