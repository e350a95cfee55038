"""Validation that an output file does not overwrite a study, its data or a store."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from eclmap.errors import InputError
from eclmap.store.connection import is_database
from eclmap.store.restore import load_run_sources
from eclmap.store.store import Store
from eclmap.study.identity import list_input_files
from eclmap.study.load import parse_study


def validate_output_path(target: Path, inputs: Iterable[Path], store: Store | None = None) -> None:
    """Raise InputError if `target` is a store, one of `inputs`, or an input of any run in `store`."""
    if not target.is_file():
        return
    is_input = _is_among_files(target, inputs)
    # Test for a store before hashing `target`: opening and closing a store's file would release its lock.
    if not is_input and is_database(target):
        raise InputError(f"{target} is a store, and was left as it is. Choose another name.")
    if is_input or (store and is_database(store.path) and _is_run_input(target, store)):
        raise InputError(
            f"{target} is one of this study's own files, and was left as it is. Choose another name, or "
            "delete the file yourself if you no longer want it."
        )


def _is_among_files(target: Path, paths: Iterable[Path]) -> bool:
    return any(path.exists() and target.samefile(path) for path in paths)


def _is_run_input(target: Path, store: Store) -> bool:
    """Match `target` by its hash, or by its path relative to `store`, which records no absolute paths."""
    with target.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return any(
        digest in settings
        or digest in _hash_study_text(study_text)
        or _is_among_files(target, _iter_study_files(study_text, store.path))
        for settings, study_text in load_run_sources(store)
    )


def _hash_study_text(text: str) -> list[str]:
    """Return the digests of `text` without and with a byte-order mark, which the store does not keep."""
    return [hashlib.sha256(text.encode(encoding)).hexdigest() for encoding in ("utf-8", "utf-8-sig")]


def _iter_study_files(study_text: str, store_path: Path) -> Iterator[Path]:
    """Yield the study file and its inputs, assuming that the study has the stem of `store_path`."""
    study_path = store_path.with_suffix(".toml")
    yield study_path
    with suppress(InputError):
        yield from list_input_files(parse_study(study_text, study_path))
