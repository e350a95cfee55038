"""Running an eclmap command in a child process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any


class ChildProcess(subprocess.Popen[bytes]):
    """An eclmap command. Its output goes to temporary files, since a full pipe would block it."""

    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        """Start `eclmap` with the command-line `arguments`. `options` are passed to `Popen`."""
        self._output_files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        super().__init__(
            # -P prevents imports from the working directory, which may be the study's.
            [sys.executable, "-P", "-m", "eclmap_tui", *arguments],
            stdout=self._output_files[0],
            stderr=self._output_files[1],
            **options,
        )

    def read_output(self) -> Iterator[str]:
        """Yield the stripped text of stdout and then of stderr, and close their files."""
        for file in self._output_files:
            with file:
                file.seek(0)
                yield file.read().decode(errors="replace").strip()
