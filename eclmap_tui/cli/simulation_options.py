"""The options that `simulate` and `forecast` share: the true map, the times and the instrument."""

import argparse
import math
from dataclasses import replace
from typing import TYPE_CHECKING

from eclmap.errors import InputError, format_suggestion
from eclmap.study.schema import DETECTORS
from eclmap_tui.cli.options import make_range_parser, parse_interval
from eclmap_tui.cli.terminal import print_diagnostic
from eclmap_tui.cli.variability_options import add_variability_options

if TYPE_CHECKING:
    import numpy as np

    from eclmap.observation.observation import Observation
    from eclmap.simulation.simulate import Instrument
    from eclmap.simulation.true_maps import TrueMap
    from eclmap.simulation.true_term import TrueTerm
    from eclmap.study.schema import Study, Visit

_DEFAULT_VISIT_LENGTH = 3  # a typical visit's length, in eclipse durations
_DEFAULT_DEPTH = 1500.0  # ppm
_DEFAULT_CADENCE = 20.0  # seconds
# {option: (metavar, minimum, maximum, default, help)}, in the order of `Hotspot`'s parameters.
_HOTSPOT_OPTIONS = {
    "offset": ("DEG", -180, 180, 20.0, "the spot's longitude"),
    "latitude": ("DEG", -90, 90, 0.0, "its latitude"),
    "width": ("DEG", 10, 360, 40.0, "its σ"),
    "night": ("FRACTION", 0, 1, 0.2, "the night brightness divided by the peak"),
}


def add_simulation_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for the true map, the times, the instrument and the variability to `parser`."""
    add = parser.add_argument_group(
        "the map: a night floor and a Gaussian hotspot, --equilibrium or --map"
    ).add_argument
    add("--map", metavar="NAME", help="a [[map]] of the study; a temperature sets its own depth")
    add("--depth", metavar="PPM", type=make_range_parser(0, 2e5), help=f"at mid-eclipse ({_DEFAULT_DEPTH:g})")
    for name, (metavar, low, high, default, help_text) in _HOTSPOT_OPTIONS.items():
        add(
            f"--{name}", metavar=metavar, type=make_range_parser(low, high), help=f"{help_text} ({default:g})"
        )
    add(
        "--equilibrium",
        metavar="POWER",
        type=make_range_parser(0.05, 10),
        help="in place of the hotspot, a dark night side and a dayside of cos(θ)^POWER; 1 is bolometric",
    )
    add = parser.add_argument_group("the times: a visit's own, or planned if --hours is given").add_argument
    add(
        "--visit",
        metavar="N",
        type=make_range_parser(0, math.inf, int),
        default=0,
        help="which [[visit]], from 0",
    )
    add("--hours", type=make_range_parser(0.01, 1e5), help="the planned length, centred on mid-eclipse")
    add(
        "--cadence",
        metavar="SEC",
        type=make_range_parser(0.01, 1e5),
        help=f"of the planned times ({_DEFAULT_CADENCE:g})",
    )
    add("--orbit", metavar="N", type=int, help="which eclipse, in orbits from the epoch")
    add = parser.add_argument_group("the instrument").add_argument
    add(
        "--noise",
        metavar="PPM",
        type=make_range_parser(0, 1e6),
        default=100.0,
        help="for each point (%(default)g)",
    )
    add("--seed", type=make_range_parser(0, math.inf, int), default=0)
    add(
        "--ramp",
        metavar="PPM",
        type=make_range_parser(-1e5, 1e5),
        default=0.0,
        help="its height at the start",
    )
    add(
        "--ramp-days",
        metavar="DAYS",
        type=make_range_parser(1e-5, 100),
        default=0.01,
        help="its time scale (%(default)g)",
    )
    add("--band", metavar="LOW:HIGH", type=parse_interval, help="microns, to be split into channels")
    add(
        "--channels",
        metavar="N",
        type=make_range_parser(1, 1000, int),
        default=1,
        help="a hotspot's depth grows with wavelength",
    )
    add(
        "--dilution",
        metavar="RATIO",
        type=make_range_parser(0, 100),
        default=0.0,
        help="other stars' flux over the host's",
    )
    add("--detector", choices=DETECTORS, help="its systematics and columns, and its gaps in planned times")
    add(
        "--detector-scale",
        metavar="FACTOR",
        type=make_range_parser(0, 20),
        help="multiplies the detector's typical systematics (1)",
    )
    add_variability_options(parser)


def build_true_map(args: argparse.Namespace, study: Study) -> TrueMap:
    """Return the map that `args` describes, or the [[map]] of `study` that --map names."""
    from eclmap.simulation.true_maps import EquilibriumMap, Hotspot, StudyMap

    hotspot_values = {name: value for name in _HOTSPOT_OPTIONS if (value := getattr(args, name)) is not None}
    replacements = [name for name in ("map", "equilibrium") if getattr(args, name) is not None]
    if len(replacements) > 1:
        raise InputError("--map and --equilibrium each give the whole map. Give only one.")
    if hotspot_values and replacements:
        raise InputError(
            f"--{next(iter(hotspot_values))} shapes the hotspot, which --{replacements[0]} replaces. "
            "Give only one."
        )
    depth = _DEFAULT_DEPTH if args.depth is None else args.depth
    if args.equilibrium is not None:
        return EquilibriumMap(depth, args.equilibrium)
    if args.map is None:
        shape = (hotspot_values.get(name, default) for name, (*_, default, _) in _HOTSPOT_OPTIONS.items())
        return Hotspot(depth, *shape)
    for entry in study.maps:
        if entry.name.casefold() == args.map.casefold():
            return StudyMap(study, entry, args.depth, _DEFAULT_DEPTH)
    hint = format_suggestion(args.map, study.map_names) if study.maps else "Add one, with its name and file."
    raise InputError(f"{study.path} has no [[map]] named {args.map!r}. {hint}")


def select_visit(args: argparse.Namespace, study: Study) -> Visit:
    """Return the visit of `study` at index --visit."""
    if args.visit >= len(study.visits):
        raise InputError(
            f"{args.study} has no [[visit]] {args.visit}. --visit must be from 0 to {len(study.visits) - 1}."
        )
    return study.visits[args.visit]


def build_instrument(args: argparse.Namespace, study: Study) -> Instrument:
    """Return the instrument that `args` and `study` specify."""
    from eclmap.simulation.simulate import Instrument

    if args.channels > 1 and not args.band:
        raise InputError(f"--channels {args.channels} needs --band, as in --band 3:5.")
    if args.detector_scale is not None and not args.detector:
        raise InputError(f"--detector-scale {args.detector_scale:g} needs --detector, as in --detector hst.")
    return Instrument(
        args.noise,
        args.ramp,
        args.ramp_days,
        select_visit(args, study).exposure,
        args.band,
        args.channels,
        args.dilution,
        args.detector,
        1.0 if args.detector_scale is None else args.detector_scale,
    )


def select_times(
    args: argparse.Namespace, study: Study, as_fitted: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return (time, days_since_epoch) in days, from the visit's file or from --hours and --cadence.

    With `as_fitted`, keep only the unmasked points of the file's first visit.
    """
    from eclmap.geometry.contacts import compute_contacts
    from eclmap.observation.observe import observe
    from eclmap.simulation.simulate import generate_visit_times, shift_visit_times

    hours = args.hours
    cadence = args.cadence or _DEFAULT_CADENCE
    visit = select_visit(args, study)
    if hours is None and visit.file.exists():
        if args.cadence:
            print_diagnostic(
                f"--cadence is not used, since the times are those of {visit.file.name}. Add --hours."
            )
        observation = observe(replace(study, visits=(visit,)))
        rows = _select_first_visit_points(observation, visit) if as_fitted else slice(None)
        return shift_visit_times(
            study.orbit, observation.time[rows], observation.days_since_epoch[rows], args.orbit
        )
    if hours is None:
        contacts = compute_contacts(study.orbit)
        hours = round(_DEFAULT_VISIT_LENGTH * 24 * (contacts.fourth - contacts.first), 1)
        print_diagnostic(
            f"The study has no data file to take times from, so a visit lasts {hours:g} hours, with a point "
            f"every {cadence:g} s. --hours and --cadence change that."
        )
    return generate_visit_times(study.orbit, hours, cadence, args.orbit or 0, args.channels, args.detector)


def format_offsets(offsets: np.ndarray) -> str:
    """Format `offsets` (channel,) in degrees, as a single value if all channels are equal."""
    texts = ["has no value" if math.isnan(value) else f"{round(value, 2) + 0.0:+.2f}°" for value in offsets]
    return texts[0] if len(set(texts)) == 1 else ", ".join(texts)


def format_true_term(term: TrueTerm) -> str:
    return f"{term.name} {term.value:g} {term.unit}".strip()


def _select_first_visit_points(observation: Observation, visit: Visit) -> np.ndarray:
    """Return a mask (point,) of the unmasked points in the first visit that has data outside transit."""
    visit_indices = observation.visit[observation.has_data_outside_transit & ~observation.masked]
    if not len(visit_indices):
        raise InputError(f"{visit.file} has no point to fit. Choose another --visit, or give --hours.")
    if visit_indices[0] != visit_indices[-1]:
        print_diagnostic(f"{visit.file.name} holds several visits. The forecast repeats the first.")
    return (observation.visit == visit_indices[0]) & observation.has_data & ~observation.masked
