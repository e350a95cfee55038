"""Conversion of a file's channels to a visit's fitted channels: dilution, bins and bands."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from eclmap.errors import InputError
from eclmap.geometry.contacts import REGIONS
from eclmap.io.light_curves import LightCurves
from eclmap.observation.bands import (
    format_band,
    is_same_band,
    make_bin_band,
    make_file_bands,
    make_flat_band,
    merge_bands,
    read_filter,
    validate_microns,
)
from eclmap.observation.channels import group_pixels, is_within_bins
from eclmap.observation.dilution import subtract_file_dilution, subtract_stated_dilution
from eclmap.observation.missing_values import VisitSampling, select_channels, sum_channels
from eclmap.observation.observation import Band
from eclmap.observation.shared_bins import Bin, make_bin
from eclmap.study.schema import Study, Visit


@dataclass(frozen=True)
class VisitChannels:
    """A visit's light curves after binning."""

    curves: LightCurves
    bands: list[Band | None]
    bins: list[Bin]  # empty if the study sets no bins


def build_channels(
    study: Study,
    visit: Visit,
    curves: LightCurves,
    sampling: VisitSampling,
    is_only_series: bool,
    common_channels: Mapping[int, np.ndarray],
) -> VisitChannels:
    """Subtract the dilution and bin `curves`. Bands come from `filters`, else `band`, else the file.

    The study's only series must fill every bin. `common_channels` overrides a bin's members, by its index.
    """
    if curves.needs_sum:
        curves = _sum_white_light(visit, curves, sampling)
    filters: list[Band | None] = [read_filter(path) for path in visit.filters]
    file_channel_count = len(curves.flux)
    validate_microns(study.path, np.array(visit.band or ()))
    edges = np.array([visit.band]) if visit.band and file_channel_count == 1 else curves.edges
    bands = (
        filters
        if len(filters) == file_channel_count
        else make_file_bands(visit.file, edges, file_channel_count)
    )
    in_transit = sampling.region == REGIONS.index("transit")
    reference_rows = (sampling.unmasked & ~in_transit, sampling.region == REGIONS.index("total"))
    if visit.dilution is None:
        curves = subtract_file_dilution(curves, *reference_rows)
    elif len(visit.dilution) == file_channel_count:
        curves = subtract_stated_dilution(curves, visit.dilution, *reference_rows)
    bins: list[Bin] = []
    if study.bins is not None:
        groups = _group_channels(study, visit, curves, bands, bool(in_transit.all()), is_only_series)
        curves, bands, bins = _sum_groups(visit, curves, bands, groups, sampling, common_channels)
    if visit.dilution and len(visit.dilution) != file_channel_count:
        if len(visit.dilution) not in (1, len(bands)):
            raise InputError(
                f"{study.path}: dilution has {len(visit.dilution)} values, but {visit.file.name} gives "
                f"{len(bands)} channel(s). Give one number, or one for each channel, in order."
            )
        curves = subtract_stated_dilution(curves, visit.dilution, *reference_rows)
    if filters and len(filters) != file_channel_count:
        if len(filters) != len(bands):
            raise InputError(
                f"{study.path}: filters names {len(filters)} file(s), but {visit.file.name} gives "
                f"{len(bands)} channel(s). Give one for each, in order."
            )
        bands = filters
    remarks = list(curves.remarks)
    if visit.band:
        stated_band = make_flat_band(*visit.band)
        if len(bands) > 1:
            remarks.append("band is not used, since there are several channels. Give filters, one for each.")
        elif not filters:
            bands = [stated_band]
        elif filters[0] and not is_same_band(filters[0], stated_band):
            remarks.append(f"band is not used, since its filter gives {format_band(filters[0])}.")
    return VisitChannels(replace(curves, remarks=tuple(remarks)), bands, bins)


def _sum_white_light(visit: Visit, curves: LightCurves, sampling: VisitSampling) -> LightCurves:
    """Return `curves` as a file of one channel, whose band spans the channels that are summed."""
    bands = make_file_bands(visit.file, curves.edges, len(curves.flux))
    white_light, (band,), _ = _sum_groups(visit, curves, bands, [np.arange(len(bands))], sampling, {})
    return replace(white_light, edges=np.array([[band.low, band.high]]) if band else None, needs_sum=False)


def _group_channels(
    study: Study,
    visit: Visit,
    curves: LightCurves,
    bands: list[Band | None],
    is_transit: bool,
    is_only_series: bool,
) -> list[np.ndarray]:
    """Return the indices of the channels in each of the visit's bins."""
    bins = study.bins or 1
    if isinstance(bins, tuple):
        in_bins = is_within_bins(bands, bins) & np.isfinite(curves.flux).any(axis=1)
        # A transit in any band constrains the orbit. White light without a band may inherit another's.
        if (is_transit and not in_bins.any()) or (len(bands) == 1 and not any(bands)):
            bins = 1
    return group_pixels(visit.file, bands, bins, is_only_series)


def _sum_groups(
    visit: Visit,
    curves: LightCurves,
    bands: list[Band | None],
    groups: list[np.ndarray],
    sampling: VisitSampling,
    common_channels: Mapping[int, np.ndarray],
) -> tuple[LightCurves, list[Band | None], list[Bin]]:
    """Return the sum of each of the `groups` of channels, with its band and the channels that it holds."""
    flux = np.full((len(groups), len(curves.time)), np.nan)
    error = flux.copy()
    has_values = np.isfinite(curves.flux).any(axis=1)
    bin_bands = []
    bins = []
    incomplete: list[int] = []
    unshared: list[int] = []
    dropped_row_count = 0
    for index, group in enumerate(groups):
        selected = group[select_channels(curves.flux[group], sampling)]
        members = common_channels.get(index, selected)
        incomplete += list(np.setdiff1d(group[has_values[group]], selected))
        unshared += list(np.setdiff1d(selected, members))
        bins.append(make_bin(members, bands))
        if not len(members):
            bin_bands.append(merge_bands([bands[channel] for channel in group]))
            continue
        member_flux = curves.flux[members]
        member_error = None if curves.error is None else curves.error[members]
        flux[index], total_error = sum_channels(member_flux, member_error, sampling)
        error[index] = np.nan if total_error is None else total_error
        has_data = np.isfinite(member_flux).any(axis=0) & sampling.unmasked
        dropped_row_count += int(np.count_nonzero(has_data & np.isnan(flux[index])))
        mean_fluxes = np.nanmean(member_flux[:, has_data] if has_data.any() else member_flux, axis=1)
        bin_bands.append(make_bin_band([bands[channel] for channel in members], mean_fluxes))
    summed_count = sum(map(len, groups)) - len(incomplete) - len(unshared)
    remarks = [f"{summed_count:,} of its {len(bands):,} channel(s) are summed into {len(groups)}."]
    for channels, reason in (
        (incomplete, "they have no values for part of the visit, which would bias the sum"),
        (unshared, "another visit lacks them, and visits share a map only if they have the same band"),
    ):
        if channels:
            excluded_band = merge_bands([bands[channel] for channel in channels])
            band_text = f" in {format_band(excluded_band)}" if excluded_band else ""
            remarks.append(
                f"{len(channels):,} channel(s){band_text} are left out, since {reason}. "
                "To use them, put an edge of bins between them and the rest."
            )
    if (incomplete or unshared) and (visit.band or len(visit.filters) not in (0, len(bands))):
        remarks.append("band and filters are used as stated, so they must exclude the channels left out.")
    if dropped_row_count:
        remarks.append(
            f"{dropped_row_count:,} binned value(s) are not used, since part of their bin is missing."
        )
    summed = replace(
        curves, flux=flux, error=None if curves.error is None else error, remarks=(*curves.remarks, *remarks)
    )
    return summed, bin_bands, bins
