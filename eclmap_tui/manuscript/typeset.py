"""Compilation of paper.tex with the LaTeX installation on PATH."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryFile

from eclmap.errors import InputError

COMPILE_COMMAND = "pdflatex paper && bibtex paper && pdflatex paper && pdflatex paper"
# Stale copies of these would be read by LaTeX, or mistaken for this compilation's output.
AUXILIARY_FILE_NAMES = ("paper.aux", "paper.bbl", "paper.blg", "paper.log")
PDF_FILE_NAME = "paper.pdf"
_PDFLATEX = ("pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "paper.tex")
_PASSES = (_PDFLATEX, ("bibtex", "paper"), _PDFLATEX, _PDFLATEX)
_FONT_BYTES = 1_000_000  # an upper bound on what the PDF adds to its figures
_TIMEOUT_SECONDS = 300  # per pass; a pass takes about 1 s unless LaTeX must first generate fonts


def compile_paper(directory: Path) -> Path | None:
    """Compile the paper in `directory` and return the PDF, or None if LaTeX is not installed.

    If LaTeX fails, keep its log and the sources. Then raise OSError if the disk is full, and otherwise
    InputError.
    """
    _remove_files(directory, PDF_FILE_NAME, *AUXILIARY_FILE_NAMES)
    if not all(shutil.which(command[0]) for command in _PASSES):
        return None
    for command in _PASSES:
        if error_message := _run_pass(command, directory):
            _remove_files(directory, PDF_FILE_NAME)
            _validate_disk_space(directory)
            raise InputError(
                f"{command[0]} failed: {error_message}\nThe sources, the figures and any log were written. "
                "The paper needs TeX Live's latex-base and latex-recommended. To try again, run beside them: "
                f"{COMPILE_COMMAND}"
            )
    _remove_files(directory, *AUXILIARY_FILE_NAMES)
    return directory / PDF_FILE_NAME


def _run_pass(command: tuple[str, ...], directory: Path) -> str:
    """Run `command` in `directory`. Return its error message, or an empty string on success."""
    try:
        process = subprocess.run(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if not process.returncode:
        return ""
    lines = process.stdout.strip().splitlines()
    # TeX begins each error with "!".
    errors = [line.removeprefix("! ") for line in lines if line.startswith("!")]
    return " ".join(errors[:1] or lines[-3:]) or f"exit status {process.returncode}."


def _validate_disk_space(directory: Path) -> None:
    """Raise OSError unless a file larger than the PDF fits in `directory`. TeX's errors omit the cause."""
    byte_count = _FONT_BYTES + sum(path.stat().st_size for path in directory.iterdir())
    with TemporaryFile(dir=directory) as file:
        file.write(os.urandom(byte_count))  # zeros would take no space on a compressing file system


def _remove_files(directory: Path, *names: str) -> None:
    for name in names:
        (directory / name).unlink(missing_ok=True)
