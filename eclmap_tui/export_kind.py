"""The description of an export type, shared by the command and the app."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ExportKind:
    """One value of WHAT in `eclmap export`. The app's export dialog lists all of them."""

    write: Callable[[Any], list[Path]]
    summary: str
    is_single_channel: bool = True  # whether a multi-channel study exports only one channel
    takes_models: bool = True
    takes_retrieval: bool = False
    suffix: str = ""  # of the output file; empty if the output is a directory
