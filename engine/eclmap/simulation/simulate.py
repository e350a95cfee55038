"""Simulated light curves of a known map."""

from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from eclmap.errors import InputError
from eclmap.files import write_atomically
from eclmap.geometry.contacts import classify_regions, infer_exposure_days
from eclmap.geometry.orbit import SECONDS_PER_DAY, Orbit
from eclmap.geometry.transit import compute_flux_fractions, compute_occulted_starlight
from eclmap.models.components.star import StellarVariation
from eclmap.observation.time_systems import compute_days_since_epoch
from eclmap.observation.visits import split_visits
from eclmap.simulation.detectors import DETECTOR_MODELS, Series
from eclmap.simulation.true_maps import TrueMap, compute_depths, compute_planet_flux, compute_true_offsets
from eclmap.simulation.true_term import TrueTerm
from eclmap.simulation.variability import Variability, VisitTruth

_LIMB_DARKENING = (0.1, 0.2)  # u1 and u2 of a Sun-like star in the infrared
_TIME_TOLERANCE_DAYS = 1e-7  # above a Julian date's rounding error, and below 0.01 s
MAX_VALUES = 20_000_000
_NO_VARIABILITY = Variability()


class _Stream(IntEnum):
    """The independent random streams of one seed and eclipse, so that adding a term redraws no other."""

    WHITE_NOISE = 0
    STAR = 1
    PLANET = 2
    DETECTOR = 3


@dataclass(frozen=True)
class Instrument:
    """Instrumental effects: white noise, a decaying ramp, exposures, and a `band` (µm) of `channels`."""

    noise: float  # ppm
    ramp: float = 0.0  # ppm at the first time
    ramp_days: float = 0.01
    exposure: float | None = None  # seconds; None is what a fit would infer from the times
    band: tuple[float, float] | None = None
    channels: int = 1
    dilution: float = 0.0  # other stars' flux over the host's
    detector: str | None = None  # a key of DETECTOR_MODELS
    detector_scale: float = 1.0  # multiplies the detector's typical amplitudes

    def list_true_terms(self) -> list[TrueTerm]:
        """List the dilution and the detector's terms."""
        terms = [TrueTerm("dilution", self.dilution, "")] if self.dilution else []
        if self.detector:
            terms += DETECTOR_MODELS[self.detector].list_true_terms(self.detector_scale)
        return terms


@dataclass(frozen=True)
class Simulation:
    """Simulated light curves, with their true depths and offsets (degrees), which are means over visits.

    `time` is in days. `flux` and its 1σ `noise` are in units of the stellar flux.
    """

    time: np.ndarray
    flux: np.ndarray  # (time, channel)
    noise: float
    band_edges: np.ndarray | None  # of the channels, in microns
    maps: np.ndarray  # (channel, harmonic)
    depths: np.ndarray  # (channel,) in ppm, without dilution
    offsets: dict[str, np.ndarray]  # each (channel,)
    visits: tuple[VisitTruth, ...]
    terms: tuple[TrueTerm, ...]
    housekeeping: Series  # the detector's columns

    def write_file(self, path: Path) -> None:
        """Write the light curves to `path` in a format that a study reads: .npz by suffix, otherwise CSV."""
        columns = {"time": self.time, "flux": self.flux}
        # Errors of zero could not be read back.
        columns |= {"flux_err": np.full_like(self.flux, self.noise)} if self.noise else {}
        edges = self.band_edges
        bands = {} if edges is None else {"wave_low": edges[:-1], "wave_high": edges[1:]}
        with write_atomically(path) as temporary_path:
            if path.suffix == ".npz":
                np.savez_compressed(
                    temporary_path, allow_pickle=False, **columns, **bands, **self.housekeeping
                )
            else:
                columns |= {"time": self.time[:, None]} | bands
                columns |= {name: values[:, None] for name, values in self.housekeeping.items()}
                rows = np.column_stack(
                    [np.broadcast_to(values, self.flux.shape).ravel() for values in columns.values()]
                )
                formats = ["%.9f" if name == "time" else "%.12g" for name in columns]
                np.savetxt(
                    temporary_path, rows, fmt=formats, delimiter=",", header=",".join(columns), comments=""
                )


def generate_visit_times(
    orbit: Orbit,
    hours: float,
    cadence: float,
    eclipse_number: int,
    channel_count: int,
    detector: str | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the times (time,) of a planned visit, in days and in days since the epoch.

    The times are `cadence` seconds apart and span `hours`, centered on the eclipse that is `eclipse_number`
    orbits from the epoch. `channel_count` enters only the size limit. A `detector` in low Earth orbit
    leaves a gap in each of its orbits.
    """
    point_count = max(2, round(hours * 3600 / cadence))
    if point_count * channel_count > MAX_VALUES:
        raise InputError(
            f"{point_count:,} times in {channel_count:,} channel(s) are {point_count * channel_count:,} "
            f"values, over the limit of {MAX_VALUES:,}. Lengthen the cadence of {cadence:g} s."
        )
    mid_eclipse = orbit.with_epoch(0.0).mid_eclipse + eclipse_number * orbit.period
    days_since_epoch = (
        mid_eclipse + (np.arange(point_count) - (point_count - 1) / 2) * cadence / SECONDS_PER_DAY
    )
    if detector:
        days_since_epoch = days_since_epoch[DETECTOR_MODELS[detector].compute_visible_mask(days_since_epoch)]
    return days_since_epoch + orbit.epoch, days_since_epoch


def shift_visit_times(
    orbit: Orbit, time: np.ndarray, days_since_epoch: np.ndarray, eclipse_number: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a real visit's `time` and `days_since_epoch` (time,) for use in a simulation.

    Unless `eclipse_number` is None, shift both by whole orbits to that eclipse, counted from the epoch.
    """
    shift_days = 0.0
    if eclipse_number is not None:
        shift_days = (eclipse_number - _find_eclipse_number(orbit, days_since_epoch)) * orbit.period
    time = time + shift_days
    days_since_epoch = days_since_epoch + shift_days
    # A simulated file declares no time system, so keep `time` only if it reads back correctly without one.
    with suppress(InputError):
        read_back = compute_days_since_epoch(orbit, Path(), time, "")[0]
        if np.abs(read_back - days_since_epoch).max() < _TIME_TOLERANCE_DAYS:
            return time, days_since_epoch
    return days_since_epoch + orbit.epoch, days_since_epoch


def _find_eclipse_number(orbit: Orbit, days_since_epoch: np.ndarray) -> int:
    """Return the number of orbits from the epoch to the eclipse nearest the median of `days_since_epoch`."""
    return round((np.median(days_since_epoch) - orbit.with_epoch(0.0).mid_eclipse) / orbit.period)


def simulate_visit(
    orbit: Orbit,
    time: np.ndarray,
    days_since_epoch: np.ndarray,
    true_map: TrueMap,
    instrument: Instrument,
    seed: int,
    mass_ratio: float | None = None,
    variability: Variability = _NO_VARIABILITY,
) -> Simulation:
    """Simulate `instrument` observing `true_map` at `time` (time,), in days.

    `days_since_epoch` holds the same times. With a `mass_ratio`, the stellar flux varies by the means of the
    fit's priors. Times that a fit would divide into several visits get each their own draw of the planet's
    `variability` and of the detector, and transients are timed from the first one's eclipse.
    """
    exposure_days = infer_exposure_days(orbit, instrument.exposure, time)
    exposure = np.full(len(days_since_epoch), exposure_days)
    occulted = compute_occulted_starlight(orbit.with_epoch(0.0), days_since_epoch, exposure)
    star = 1 - occulted @ compute_flux_fractions(*_LIMB_DARKENING)
    for term in StellarVariation(orbit, days_since_epoch, mass_ratio or 0).terms:
        star += term.block.compute_flux(np.ravel(term.mixture.mean))
    band_edges = _compute_band_edges(instrument)
    maps = true_map.compute_channel_maps(orbit, band_edges)

    # A file of several detectors repeats its times, and the random processes need them ascending.
    days, rows = np.unique(days_since_epoch, return_inverse=True)
    regions = classify_regions(orbit.with_epoch(0.0), days)
    visit_days = [days[part] for part in split_visits(orbit, days, np.ones((1, len(days))), regions)[0]]
    eclipse_numbers = [_find_eclipse_number(orbit, values) for values in visit_days]
    visits = tuple(
        variability.draw_visit_truth(number, _create_rng(seed, number, _Stream.PLANET))
        for number in eclipse_numbers
    )
    visit_indices = np.repeat(np.arange(len(visits)), [len(values) for values in visit_days])[rows]
    flux_scale, delay = np.array([(visit.flux_scale, visit.delay) for visit in visits])[visit_indices].T
    planet = compute_planet_flux(orbit, days_since_epoch - delay / SECONDS_PER_DAY, exposure, maps.T)
    days_from_eclipse = days - orbit.with_epoch(0.0).mid_eclipse - eclipse_numbers[0] * orbit.period
    star_rng = _create_rng(seed, eclipse_numbers[0], _Stream.STAR)
    star += variability.draw_stellar_flux(days_from_eclipse, exposure_days, star_rng)[rows]
    flux = (star[:, None] + flux_scale[:, None] * planet + instrument.dilution) / (1 + instrument.dilution)

    elapsed_days = days_since_epoch - days_since_epoch[0]
    ramp = 1 + 1e-6 * instrument.ramp * np.exp(-elapsed_days / instrument.ramp_days)
    systematics, housekeeping = _draw_detector(instrument, visit_days, eclipse_numbers, seed)
    flux *= (ramp * (1 + systematics[rows]))[:, None]
    noise_rng = _create_rng(seed, _find_eclipse_number(orbit, days_since_epoch), _Stream.WHITE_NOISE)
    peaks = [compute_true_offsets(coefficients) for coefficients in maps]
    return Simulation(
        time,
        flux + noise_rng.normal(0, 1e-6 * instrument.noise, flux.shape),
        noise=1e-6 * instrument.noise,
        band_edges=band_edges,
        maps=maps,
        depths=compute_depths(orbit, maps),
        offsets={name: np.array([peak[name] for peak in peaks]) for name in peaks[0]},
        visits=visits,
        terms=(*variability.list_true_terms(), *instrument.list_true_terms()),
        housekeeping={name: values[rows] for name, values in housekeeping.items()},
    )


def _create_rng(seed: int, eclipse_number: int, stream: _Stream) -> np.random.Generator:
    """Return a generator that depends on `eclipse_number`, so that stacked eclipses average down."""
    spawn_key = () if stream is _Stream.WHITE_NOISE else (int(stream),)
    return np.random.default_rng(np.random.SeedSequence([seed, eclipse_number % 2**32], spawn_key=spawn_key))


def _compute_band_edges(instrument: Instrument) -> np.ndarray | None:
    if not instrument.band:
        return None
    if not 0 < instrument.band[0] < instrument.band[1] < np.inf:
        raise InputError(f"The band {instrument.band} needs two different, positive wavelengths, as in 3:5.")
    return np.linspace(*instrument.band, instrument.channels + 1)


def _draw_detector(
    instrument: Instrument, visit_days: list[np.ndarray], eclipse_numbers: list[int], seed: int
) -> tuple[np.ndarray, Series]:
    """Return the detector's relative change of the flux and its columns, at all of `visit_days` in order."""
    if not instrument.detector:
        return np.zeros(sum(map(len, visit_days))), {}
    model = DETECTOR_MODELS[instrument.detector]
    draws = (
        model.draw_systematics(days, instrument.detector_scale, _create_rng(seed, number, _Stream.DETECTOR))
        for days, number in zip(visit_days, eclipse_numbers, strict=True)
    )
    systematics, columns = zip(*draws, strict=True)
    housekeeping = {name: np.concatenate([visit[name] for visit in columns]) for name in columns[0]}
    return np.concatenate(systematics), housekeeping
