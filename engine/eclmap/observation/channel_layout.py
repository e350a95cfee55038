"""Assignment of each visit's light curves to the study's channels, when visits may differ in band."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.orbit import Orbit
from eclmap.io.column_names import format_name_list
from eclmap.observation.bands import format_band, has_width, is_same_band, merge_bands
from eclmap.observation.observation import Band, Observation
from eclmap.observation.white_light import sum_visit_channels
from eclmap.study.schema import Study

Bands = Sequence[Band | None]


@dataclass(frozen=True)
class ChannelLayout:
    """The study's channels, and the mapping of each visit's light curves to them."""

    bands: tuple[Band | None, ...]  # for each channel
    # For each visit, the channel index of each light curve. None for a transit in an unshared band.
    channels: tuple[list[int] | None, ...]
    instrument: tuple[int, ...]  # for each visit
    remarks: tuple[str, ...]


@dataclass
class _VisitGroup:
    """Visits whose light curves are in the same bands, in the same order."""

    bands: list[Band | None]
    visits: list[int] = field(default_factory=list)
    channels: list[int] | None = None


def build_channel_layout(study: Study, visits: Sequence[Observation]) -> ChannelLayout:
    """Create a channel for each band that one of `visits` has outside transit.

    If all visits have the same bands, the channels keep the files' order. Otherwise they ascend in
    wavelength.
    """
    file_names = [study.visits[visit.sections[0]].file.name for visit in visits]
    mapped_visits = [visit_index for visit_index, visit in enumerate(visits) if not visit.in_transit.all()]
    mapped_visits = mapped_visits or list(range(len(visits)))
    groups: list[_VisitGroup] = []
    for visit_index in sorted(
        mapped_visits, key=lambda visit_index: _rank_ambiguity(visits[visit_index].bands)
    ):
        _assign_group(study, groups, visit_index, visits[visit_index].bands, file_names)
    bands = _assign_channels(groups)
    inheriting_files = dict.fromkeys(
        file_names[visit_index]
        for group in groups
        for visit_index in group.visits
        if any(
            (group_band and not visit_band) or (has_width(group_band) and not has_width(visit_band))
            for group_band, visit_band in zip(group.bands, visits[visit_index].bands, strict=True)
        )
    )
    remarks = [f"{name}: no band is given, so it is taken to be the others'." for name in inheriting_files]
    remarks += dict.fromkeys(
        f"{file_names[visit_index]}: it gives {format_band(band)} but no width, so its channel has no "
        "band. For temperatures, give its [[visit]] a band or filters."
        for group in groups
        for visit_index in group.visits
        for band, group_band in zip(visits[visit_index].bands, group.bands, strict=True)
        if band and not has_width(group_band)
    )
    if len(groups) > 1:
        remarks.append(f"The visits are in different bands. {' '.join(map(_describe_group, groups))}")
    for visit_index in sorted(set(range(len(visits))) - set(mapped_visits)):
        # A transit neither inherits nor supplies a band, since limb darkening depends on the band.
        transit_bands = visits[visit_index].bands
        candidates = [
            group
            for group in groups
            if _is_compatible(group.bands, transit_bands)
            and _rank_ambiguity(group.bands) == _rank_ambiguity(transit_bands)
        ]
        if _add_to_group(groups, candidates, visit_index, transit_bands).channels is None:
            remarks.append(
                f"{file_names[visit_index]}: visit {visit_index} is a transit in a band of its own. "
                "Its white light measures the orbit, and it makes no channel."
            )
    group_by_visit = {visit_index: group for group in groups for visit_index in group.visits}
    visit_groups = [group_by_visit[visit_index] for visit_index in range(len(visits))]
    return ChannelLayout(
        bands=tuple(band if has_width(band) else None for band in bands),
        channels=tuple(group.channels for group in visit_groups),
        instrument=_assign_instruments(visits, visit_groups),
        remarks=tuple(remarks),
    )


def stack_visit_fluxes(
    layout: ChannelLayout, visits: Sequence[Observation], orbit: Orbit
) -> tuple[np.ndarray, np.ndarray]:
    """Return the flux and error (channel, point) of all `visits`, with NaN in the channels that one lacks.

    The white light of a transit in an unshared band is stored in channel 0, whose map fits exclude transits.
    """
    ends = np.cumsum([len(visit.time) for visit in visits])
    flux, error = np.full((2, len(layout.bands), ends[-1]), np.nan)
    for visit, channels, end in zip(visits, layout.channels, ends, strict=True):
        rows = slice(end - len(visit.time), end)
        if channels is None:
            flux[0, rows], error[0, rows] = sum_visit_channels(
                visit, int(visit.visit[0]), orbit, weighted=False
            )
        else:
            flux[channels, rows] = visit.flux
            error[channels, rows] = visit.error
    return flux, error


def _rank_ambiguity(bands: Bands) -> int:
    """Return 0 if any of `bands` has a width, 1 if they are single wavelengths, and 2 if all are unknown."""
    return 0 if any(map(has_width, bands)) else 1 if any(bands) else 2


def _is_compatible(first: Bands, second: Bands) -> bool:
    """Return whether `first` and `second` have equal lengths and agree wherever both are known.

    A single wavelength in `second` matches a band in `first` that contains it.
    """
    return len(first) == len(second) and all(
        is_same_band(first_band, second_band)
        or (not has_width(second_band) and first_band.low < second_band.low < first_band.high)
        for first_band, second_band in zip(first, second, strict=True)
        if first_band and second_band
    )


def _assign_group(
    study: Study, groups: list[_VisitGroup], visit_index: int, bands: Bands, file_names: list[str]
) -> None:
    """Add visit `visit_index` to its group, or to a new one. Call in ascending order of `_rank_ambiguity`."""
    compatible = [group for group in groups if _is_compatible(group.bands, bands)]
    is_unmatched = groups and not any(bands) and (not compatible or len(groups) > 1)
    if is_unmatched or (_rank_ambiguity(bands) == 1 and len(compatible) > 1):
        missing = "width" if any(bands) else "wavelengths"
        others = "; ".join(
            f"{file_names[other.visits[0]]} has {_describe_bands(other.bands)}" for other in groups
        )
        raise InputError(
            f"{study.path}: {file_names[visit_index]} has {_describe_bands(bands)} and no {missing}, so "
            f"its channel is ambiguous: {others}. Give its [[visit]] a band or filters."
        )
    group = _add_to_group(groups, compatible, visit_index, bands)
    group.bands = [
        group_band or visit_band for group_band, visit_band in zip(group.bands, bands, strict=True)
    ]


def _add_to_group(
    groups: list[_VisitGroup], candidates: list[_VisitGroup], visit_index: int, bands: Bands
) -> _VisitGroup:
    """Add visit `visit_index` to the first of `candidates`, or else to a new one of `groups`. Return it."""
    if not candidates:
        groups.append(_VisitGroup(list(bands)))
    group = candidates[0] if candidates else groups[-1]
    group.visits.append(visit_index)
    return group


def _assign_channels(groups: list[_VisitGroup]) -> tuple[Band | None, ...]:
    """Set each group's `channels`, and return each channel's band. Groups share the bands that agree."""
    bands: list[Band | None] = []
    for group in groups:
        unassigned = {channel: band for channel, band in enumerate(bands) if band}
        group.channels = []
        for band in group.bands:
            channel = next(
                (
                    index
                    for index, known_band in unassigned.items()
                    if band and is_same_band(known_band, band)
                ),
                len(bands),
            )
            if unassigned.pop(channel, None) is None:
                bands.append(band)
            group.channels.append(channel)
    if len(groups) == 1:
        return tuple(bands)
    order = np.argsort([band.low + band.high if band else np.inf for band in bands], kind="stable")
    for group in groups:
        group.channels = np.argsort(order)[group.channels].tolist()
    return tuple(bands[channel] for channel in order)


def _assign_instruments(visits: Sequence[Observation], groups: list[_VisitGroup]) -> tuple[int, ...]:
    """Return each visit's instrument index. Visits of one group differ if they share no finite channel."""
    has_flux = [np.isfinite(visit.flux).any(axis=1) for visit in visits]
    instruments: list[int] = []
    for visit_index, group in enumerate(groups):
        peers = (other for other in range(visit_index) if groups[other] is group)
        peer_instruments = (
            instruments[other] for other in peers if (has_flux[other] & has_flux[visit_index]).any()
        )
        instruments.append(next(peer_instruments, max(instruments, default=-1) + 1))
    return tuple(instruments)


def _describe_bands(bands: Bands) -> str:
    merged = merge_bands(bands)
    return f"{len(bands)} channel(s) in {format_band(merged)}" if merged else f"{len(bands)} channel(s)"


def _describe_group(group: _VisitGroup) -> str:
    channels = sorted(group.channels or ())
    is_contiguous = len(channels) > 2 and channels[-1] - channels[0] < len(channels)
    channel_list = (
        f"{channels[0]} to {channels[-1]}" if is_contiguous else format_name_list(list(map(str, channels)))
    )
    visit_list = format_name_list(list(map(str, sorted(group.visits))))
    return f"Visit {visit_list}: {_describe_bands(group.bands)}, numbered {channel_list}."
