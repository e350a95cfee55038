"""Limits on the size of the input, and tolerances for matching its channels."""

from collections.abc import Sequence
from pathlib import Path

from eclmap.errors import InputError
from eclmap.study.schema import Study
from eclmap.study.value_types import MAX_CHANNELS

MIN_POINTS = 20  # in a channel; each visit needs half as many beyond its systematics
MAX_POINTS = 1_000_000  # over all visits
MAX_FITTED_VALUES = 20_000_000  # each visit's channels × its points, after binning
# All channels × all points, with NaN padding where a visit lacks a channel: 1 GB of fluxes and errors.
MAX_ALLOCATED_VALUES = 60_000_000
MAX_FILE_VALUES = 100_000_000  # pixels × times in one file
MAX_TEXT_BYTES = 500_000_000
MAX_TEXT_LINES = 5_000_000  # parsing takes some 250 bytes a line, and a login node often allows 2 GB
_BINNING_HINT = (
    "Bin in wavelength: under [channels], bins = 1 gives white light and bins = 20 twenty channels."
)
BAND_TOLERANCE = 0.05  # fraction of a band's width; wavelength solutions shift a little between visits
WAVELENGTH_TOLERANCE = 0.01  # relative; above wavelength-solution drift, below the spacing of filters
MAX_VISITS_PER_FILE = 32  # each visit adds design-matrix columns to every fit


def check_file_size(path: Path, pixel_count: int, time_count: int) -> None:
    """Raise InputError if the shape that `path` declares exceeds the limits. Call before loading values."""
    if time_count > MAX_POINTS:
        raise InputError(
            f"{path} holds {time_count:,} times, and the limit is {MAX_POINTS:,}. Bin it in time."
        )
    if pixel_count * time_count > MAX_FILE_VALUES:
        raise InputError(
            f"{path} holds {pixel_count:,} wavelengths at {time_count:,} times, and the limit is "
            f"{MAX_FILE_VALUES:,} values a file. Bin it in your pipeline, or split it by wavelength."
        )


def check_study_size(path: Path, shapes: Sequence[tuple[int, ...]]) -> None:
    """Raise InputError if the visits' `shapes`, each (channels, points), exceed the limits of a fit."""
    point_count = sum(rows for _, rows in shapes)
    value_count = sum(channels * rows for channels, rows in shapes)
    if point_count > MAX_POINTS:
        raise InputError(
            f"{path}: the visits hold {point_count:,} points, and the limit is {MAX_POINTS:,}. Bin them in "
            "time."
        )
    check_channel_count(path, max(channels for channels, _ in shapes), 1)
    if value_count > MAX_FITTED_VALUES:
        raise InputError(
            f"{path}: the visits hold {value_count:,} values (channels × points), and the limit is "
            f"{MAX_FITTED_VALUES:,}. {_BINNING_HINT}"
        )


def check_channel_count(path: Path, channel_count: int, point_count: int) -> None:
    """Raise InputError if `channel_count` is too large for `point_count`, both over all instruments."""
    if channel_count > MAX_CHANNELS:
        raise InputError(
            f"{path}: there are {channel_count:,} channels, and the limit is {MAX_CHANNELS:,}. "
            f"{_BINNING_HINT}"
        )
    if channel_count * point_count > MAX_ALLOCATED_VALUES:
        raise InputError(
            f"{path}: there are {channel_count:,} channels, and the limit for {point_count:,} points is "
            f"{MAX_ALLOCATED_VALUES // point_count:,}. {_BINNING_HINT}"
        )


def require_min_points(study: Study, point_count: int) -> None:
    """Raise InputError if `point_count`, the usable points in a channel, is below `MIN_POINTS`."""
    if point_count < MIN_POINTS:
        files = ", ".join(str(visit.file) for visit in study.visits)
        raise InputError(
            f"{files}: too few points. {point_count} are usable outside the transit and the mask, and a fit "
            f"needs at least {MIN_POINTS}. Give the whole light curve, or narrow the mask."
        )
