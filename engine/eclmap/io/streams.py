"""Binary and text input from data files, with gzip support and size limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from eclmap.errors import InputError
from eclmap.io.limits import MAX_POINTS, MAX_TEXT_BYTES, MAX_TEXT_LINES

_GZIP_SIGNATURE = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary stream of `path`, decompressed if gzipped. Read failures raise InputError."""
    try:
        if not path.is_file():
            problem = "it is not a file" if path.exists() else "there is no such file"
            raise InputError(
                f"Cannot read {path}: {problem}. Paths in a study are relative to its directory."
            )
        with path.open("rb") as file:
            yield (
                cast(IO[bytes], gzip.GzipFile(fileobj=file))
                if file.peek().startswith(_GZIP_SIGNATURE)
                else file
            )
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut off or damaged: {error}. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def read_lines(path: Path) -> list[str]:
    """Return the lines of `path`. The last is empty if the file ends with a newline."""
    with open_binary(path) as file:
        _check_text_size(path, file)
        file.seek(0)
        with io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as decoded:
            text = decoded.read()
    if "\0" in text:
        raise InputError(
            f"{path} is not UTF-8 text, or is damaged. Save the table as CSV in UTF-8. "
            "The other formats are ECSV, FITS, .npz, .npy and Eureka!'s HDF5."
        )
    return text.split("\n")


def _check_text_size(path: Path, file: IO[bytes]) -> None:
    """Raise InputError if `file` exceeds the text limits. Reading in chunks bounds the memory use."""
    byte_count = line_count = 0
    while chunk := file.read(_CHUNK_BYTES):
        byte_count += len(chunk)
        line_count += chunk.count(b"\n") or chunk.count(b"\r")
        if byte_count > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is over the {MAX_TEXT_BYTES // 10**6} MB limit for text. Save it as .npz."
            )
        if line_count > MAX_TEXT_LINES:
            raise InputError(
                f"{path} has more than {MAX_TEXT_LINES:,} lines, the limit for text. Bin it in time, to "
                f"{MAX_POINTS:,} times or fewer. If its rows are many wavelengths, save it as .npz."
            )
