"""One invocation of `eclmap export`, and the atomic replacement of its set of files."""

import argparse
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eclmap.errors import InputError
from eclmap.files import replace_files
from eclmap.store.selection import Selection
from eclmap_tui.cli.terminal import print_diagnostic

if TYPE_CHECKING:
    from eclmap.results.source import Source


def get_provenance_name(kind: str) -> str:
    """Return the name of the provenance file for an export of type `kind`."""
    return f"{kind}-provenance.json"


@dataclass(frozen=True)
class ExportRequest:
    """The `source` and `selection` to export, the `output` file or directory, and the parsed `args`."""

    source: Source
    selection: Selection
    output: Path
    args: argparse.Namespace

    def get_paths(self, names: Iterable[str]) -> list[Path]:
        """Return the paths of `names` in the output directory."""
        return [self.output / name for name in names]

    def find_files(self, pattern: str) -> list[Path]:
        """Return the files in the output directory whose names fully match the regex `pattern`."""
        return [path for path in self.output.glob("*") if re.fullmatch(pattern, path.name)]

    def has_same_provenance(self, kind: str) -> bool:
        """Return whether the output directory has an export of type `kind` with this run and selection."""
        from eclmap.results.export import format_provenance

        path = self.output / get_provenance_name(kind)
        return path.is_file() and path.read_bytes() == format_provenance(self.source.store, self.selection)

    def validate_targets(self, paths: Iterable[Path]) -> None:
        """Raise InputError if one of `paths` is an input or a store, or exists and there is no --force."""
        for path in paths:
            self.source.require_writable_target(path)
            if path.exists() and not self.args.force:
                raise InputError(
                    f"{path} exists, and was not changed. Choose another --output, or add --force."
                )

    @contextmanager
    def stage_files(self, names: Iterable[str], stale_paths: Iterable[Path] = ()) -> Iterator[Path]:
        """Yield a staging directory for the files `names`, then move them and their provenance to `output`.

        `stale_paths` are files of an earlier export, which are deleted in the same transaction.
        """
        from eclmap.results.export import format_provenance

        provenance_name = get_provenance_name(self.args.what)
        stale_paths = sorted(path for path in stale_paths if path.exists())
        self.validate_targets([*self.get_paths([provenance_name, *names]), *stale_paths])
        with replace_files(self.output, provenance_name, stale_paths) as staging:
            (staging / provenance_name).write_bytes(format_provenance(self.source.store, self.selection))
            yield staging
        if removed_names := [path.name for path in stale_paths if not path.exists()]:
            print_diagnostic(f"Removed stale files of an earlier export: {', '.join(removed_names)}.")
