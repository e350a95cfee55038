"""Conversion of a ThERESA configuration, in its older or newer layout, to a study."""

import configparser
import math
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.geometry import MAX_LMAX
from eclmap.geometry.orbit import MAX_ECCENTRICITY, SECONDS_PER_DAY, SOLAR_RADIUS_IN_LIGHT_DAYS, Orbit
from eclmap.study.schema import BASELINES, FitSettings
from eclmap.study.template import StudyDraft

# The IAU's nominal values.
_SUN_GM = 1.3271244e20  # m³/s²
_SUN_RADIUS = 6.957e8  # m
_GENERAL_NOTES = (
    "The planet spins about its orbit's normal. For ThERESA's axis, set spin_axis = \"sky\".",
    "Temperatures are integrated over each filter. ThERESA inverts them at its mean wavelength, which over a "
    "wide band differs by 50 to 200 K.",
    "What the configuration does not state is inferred: systematics, outliers, exposure, correlated noise, "
    "the star's variation and the orbit's uncertainty. To take them as absent, as ThERESA does, set "
    "infer = false under [fit].",
    'Errors are scaled to the scatter of the residuals. To take them as ThERESA does, set errors = "given".',
    "Left out: the 3D retrieval, the sampler's settings, the map's grid (nlat, nlon) and the plots.",
)


class _TheresaConfig:
    """Typed access to the configuration at `path`. A missing or malformed key raises InputError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                self.parser.read_file(file, source=path.name)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except configparser.Error as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path} is not a ThERESA configuration: {cause} Give its .cfg file.") from error
        # Only the newer layout has these sections.
        self.observation_sections = [
            name for name in self.parser.sections() if name.startswith("Observation")
        ]

    def get_boolean(self, section: str, key: str, default: str) -> bool:
        text = self.get_text(section, key, default)
        if text.lower() not in self.parser.BOOLEAN_STATES:
            raise InputError(f"{self.path}: {key} = {text} in [{section}] must be True or False.")
        return self.parser.BOOLEAN_STATES[text.lower()]

    def get_text(self, section: str, key: str, default: str | None = None) -> str:
        value = self.parser.get(section, key, fallback="").strip("'\"") or default
        if value is None:
            raise InputError(f"{self.path} has no {key} in [{section}]. Add it, as ThERESA needs it too.")
        return value

    def get_numbers(self, section: str, key: str, default: str | None = None) -> list[float]:
        text = self.get_text(section, key, default)
        try:
            values = [float(token) for token in text.split()]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise InputError(f"{self.path}: {key} = {text} in [{section}] must be numeric.")
        return values

    def get_paths(self, section: str, key: str) -> list[Path]:
        """Return the paths in `key`, relative to the configuration's directory or else the working directory.

        ThERESA resolves paths against its own working directory, which is usually the configuration's.
        """
        paths = [Path(name) for name in self.get_text(section, key).split()]
        resolved_paths = [self.path.parent / name for name in paths]
        return paths if not resolved_paths[0].exists() and paths[0].exists() else resolved_paths


def convert_theresa(path: Path, instrument: int | None = None) -> StudyDraft:
    """Convert the configuration at `path`, for all instruments or only `instrument`.

    The draft's notes list the differences from ThERESA's analysis.
    """
    config = _TheresaConfig(path)
    notes: list[str] = []
    sections = {
        "orbit": _convert_orbit(config, notes),
        "star": {"radius": config.get_numbers("Star", "r")[0], "teff": config.get_numbers("Star", "t")[0]},
        "fit": _convert_fit(config, notes),
    }
    visits = [_convert_visit(config, *pair, notes) for pair in _list_visit_sections(config, instrument)]
    return StudyDraft(visits, sections, path.stem, [*notes, *_GENERAL_NOTES])


def _convert_orbit(config: _TheresaConfig, notes: list[str]) -> dict[str, Any]:
    """Return the [orbit] keys for `config`, and append any differences to `notes`."""
    period, planet_radius, planet_mass, ecc, inc, omega, epoch = (
        config.get_numbers("Planet", key)[0] for key in ("porb", "r", "m", "ecc", "inc", "w", "t0")
    )
    star_mass, star_radius = (config.get_numbers("Star", key)[0] for key in ("m", "r"))
    if min(period, star_mass, star_radius) <= 0 or planet_mass < 0:
        raise InputError(
            f"{config.path}: porb, the masses and the radii must be positive, but [Planet] has porb = "
            f"{period} and m = {planet_mass}, and [Star] has m = {star_mass} and r = {star_radius}."
        )
    semi_major_axis = (
        _SUN_GM * (star_mass + planet_mass) * (period * SECONDS_PER_DAY / (2 * math.pi)) ** 2
    ) ** (1 / 3)
    a_rs = round(semi_major_axis / _SUN_RADIUS / star_radius, 8)
    notes.append(
        f"a_rs = {a_rs:.5f} comes from the masses and the period; a and b are ignored, as in ThERESA."
    )
    if not math.isclose(config.get_numbers("Planet", "prot", str(period))[0], period, rel_tol=1e-6):
        notes.append("The planet's prot is left out: here it spins once an orbit.")
    if config.get_numbers("Planet", "Omega", "0")[0]:
        notes.append("Omega is left out: it only turns the system on the sky.")
    if 0 < ecc <= MAX_ECCENTRICITY:
        notes.append(
            "Longitude 0 faces the observer at mid-eclipse; in ThERESA it faces away at transit. On this "
            f"eccentric orbit, add {_compute_longitude_offset(ecc, omega):+.1f}° to ThERESA's longitudes."
        )
    orbit = {
        "period": period,
        "t_transit": epoch,
        "a_rs": a_rs,
        "inc": inc,
        "rp_rs": round(planet_radius / star_radius, 10),
        "ecc": ecc,
        "omega": omega,
    }
    return orbit | _convert_light_delay(config, orbit, star_radius, notes)


def _convert_light_delay(
    config: _TheresaConfig, orbit: dict[str, float], star_radius: float, notes: list[str]
) -> dict[str, Any]:
    """Return the [orbit] keys that reproduce the eclipse time of `config`, and append to `notes`."""
    switches = _read_delay_switches(config)
    if switches and not all(switches.values()):
        notes.append(
            f"light_travel = false, since the configuration's {' and '.join(switches)} is false. If t0 is "
            "the observed time of a real transit, set it to true."
        )
        return {"light_travel": False}
    if not switches and not config.observation_sections:
        notes.append(
            "light_travel = false, since this layout of ThERESA has no light delay. If t0 is the observed "
            "time of a real transit, set it to true."
        )
        return {"light_travel": False}
    # t_transit is the observed transit time. ThERESA's t0 is the arrival time of light from the barycentre.
    ecc = orbit["ecc"]
    omega = math.radians(orbit["omega"])
    inc = math.radians(orbit["inc"])
    if not 0 <= ecc <= MAX_ECCENTRICITY:
        raise InputError(f"{config.path}: ecc = {ecc} must lie between 0 and {MAX_ECCENTRICITY}.")
    line_of_sight_distance = orbit["a_rs"] * (1 - ecc**2) / (1 + ecc * math.sin(omega)) * math.sin(inc)
    delay_days = line_of_sight_distance * star_radius * SOLAR_RADIUS_IN_LIGHT_DAYS
    notes.append(
        f"t_transit is t0 less {delay_days * SECONDS_PER_DAY:.1f} s, since ThERESA counts the "
        "light delay from the barycentre. If t0 is the observed time of a real transit, set t_transit = "
        f"{orbit['t_transit']}."
    )
    return {"t_transit": round(orbit["t_transit"] - delay_days, 10)}


def _read_delay_switches(config: _TheresaConfig) -> dict[str, bool]:
    """Return the light-delay switches set in `config`. The key's name differs between ThERESA branches."""
    switches = {
        key: config.get_boolean(section, key, "true")
        for section in config.parser.sections()
        for key in ("light_delay", "light_travel")
        if config.get_text(section, key, "")
    }
    if len(set(switches.values())) > 1:
        raise InputError(
            f"{config.path}: light_delay = {switches['light_delay']} contradicts light_travel = "
            f"{switches['light_travel']}. Keep the one that your version of ThERESA reads."
        )
    return switches


def _compute_longitude_offset(ecc: float, omega: float) -> float:
    """Return the planet's rotation from transit to eclipse minus 180, in degrees, for any `a_rs`."""
    orbit = Orbit(
        period=1.0, t_transit=0.0, a_rs=1e3, inc=90.0, rp_rs=0.1, ecc=ecc, omega=omega, light_travel=False
    )
    return 360 * orbit.mid_eclipse - 180


def _convert_fit(config: _TheresaConfig, notes: list[str]) -> dict[str, Any]:
    """Return the [fit] keys for `config`, and append any differences to `notes`."""
    lmax, n = (int(max(config.get_numbers("2D", key))) for key in ("lmax", "ncurves"))
    grid = {"lmax": min(max(lmax, FitSettings.lmax), MAX_LMAX), "n": max(n, FitSettings.n)}
    notes.append(
        f"In place of lmax = {config.get_text('2D', 'lmax')} and "
        f"ncurves = {config.get_text('2D', 'ncurves')}, every channel gets the grid up to "
        f"lmax {grid['lmax']} and N {grid['n']}, ranked by cross-validation."
    )
    if config.get_text("2D", "orbcheck", "none").lower() != "none":
        notes.append(
            "orbcheck is left out. The epoch is uncertain by 60 s, unless you give its σ under [orbit.sigma]."
        )
    if config.get_text("Star", "starspec", "") == "custom":
        notes.append(
            "starspecfile is left out, so the star is a model atmosphere. To use it, give spectrum under "
            "[star], in microns and surface flux per wavelength."
        )
    else:
        notes.append(
            'The star is a model atmosphere. For ThERESA\'s black body, set model = "blackbody" under [star].'
        )
    return grid | {"positive": config.get_boolean("2D", "posflux", "true")}


def _list_visit_sections(config: _TheresaConfig, instrument: int | None) -> list[tuple[str, str]]:
    """Return each visit's (data section, filter section), for all instruments or only `instrument`."""
    sections = config.observation_sections
    instrument_by_section = {name: int(config.get_numbers(name, "instrument")[0]) for name in sections} or {
        "2D": 1
    }
    instruments = sorted(set(instrument_by_section.values()))
    if instrument is not None and instrument not in instruments:
        raise InputError(
            f"{config.path} has no observation by instrument {instrument}. Choose from {instruments}."
        )
    return [
        (name, f"Instrument{instrument_number}" if sections else name)
        for name, instrument_number in instrument_by_section.items()
        if instrument in (None, instrument_number)
    ]


def _convert_visit(
    config: _TheresaConfig, section: str, filter_section: str, notes: list[str]
) -> dict[str, Any]:
    """Return the [[visit]] keys for `section` and `filter_section`, and append any differences to `notes`."""
    file_keys = {"file": "fluxfile", "time_file": "timefile", "error_file": "ferrfile"}
    visit: dict[str, Any] = {
        study_key: config.get_paths(section, theresa_key)[0] for study_key, theresa_key in file_keys.items()
    }
    visit["filters"] = config.get_paths(filter_section, "filtfiles")
    baseline = config.get_text(section, "baseline", "none").lower()
    if baseline in BASELINES:
        visit["baseline"] = baseline
    elif "exp" in baseline:
        visit |= {"baseline": "linear" if "lin" in baseline else "constant", "ramp": True}
        notes.append(f"[{section}]: baseline = {baseline} becomes a ramp on a {visit['baseline']} baseline.")
    elif baseline != "none":
        notes.append(f"[{section}]: baseline = {baseline} is left out. The baseline is inferred.")
    if config.get_text(section, "clip", "none").lower() != "none":
        clip = config.get_numbers(section, "clip")
        if len(clip) % 2:
            raise InputError(f"{config.path}: clip = {clip} in [{section}] needs an end for every start.")
        visit["mask"] = [clip[index : index + 2] for index in range(0, len(clip), 2)]
    if config.get_boolean(section, "renormalize", "false"):
        notes.append(
            f"[{section}]: renormalize is left out. ThERESA scales the planet for each visit; here each "
            "visit has its own level, but all share one planet-to-star ratio."
        )
    if config.get_text(section, "dvecfile", "none").lower() != "none":
        notes.append(
            f"[{section}]: dvecfile is left out, so its trends are NOT removed. Put its columns in one table "
            "with the light curve, and name them in regressors."
        )
    return visit
