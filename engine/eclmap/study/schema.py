"""The single definition of every study key, used by the loader, the template and `eclmap init`'s flags.

To add a key, add a field to its dataclass. This module must not import NumPy: `eclmap --help` imports it.
"""

from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eclmap.geometry import MAX_LMAX
from eclmap.study.value_types import (
    BAND,
    BINS,
    BOOLEAN,
    COLUMN,
    COLUMN_OR_NONE,
    COLUMNS,
    CORRELATION,
    DILUTION,
    FILE,
    FILES,
    MODEL_NAME,
    NUMBER,
    SEGMENT_FILES,
    SPANS,
    TEXT,
    TIME_SCALE,
    TIMES,
    TIMES_OR_BOOLEAN,
    ValueType,
    make_choice_type,
    make_integer_type,
    make_number_type,
)

if TYPE_CHECKING:
    from eclmap.geometry.orbit import Orbit
    from eclmap.study.arrays import LightCurveArrays

BASELINES = ("constant", "linear", "quadratic", "cubic")
DETECTORS = ("hst", "cheops", "spitzer")
KERNELS = ("exponential", "matern", "oscillator")
MAX_ZONES = 6  # an eclipse resolves no more
UNITS = {"ppm": 1e-6, "ppt": 1e-3, "percent": 1e-2, "fraction": 1.0}
# Prefix of the step regressors that the engine adds between separately scaled segments. No file has them.
SEGMENT_STEP_PREFIX = "step_at_segment"


@dataclass(frozen=True)
class KeySpec:
    """The specification of a key that takes a value."""

    value_type: ValueType
    help: str
    default: Any  # in TOML form, before normalization


@dataclass(frozen=True)
class TableSpec:
    """The specification of a TOML table, whose keys are the fields of the dataclass `schema`."""

    schema: Any
    flag_pattern: str | None = None  # formats each key's flag, such as "{}-column"; None for no flags
    repeated: bool = False  # an array of tables, written in double brackets


def define_key(value_type: ValueType, help: str, default: Any = None) -> Any:
    """Return the dataclass field for a key. A `default` of None means unset, and MISSING means required."""
    normalized = default if default is None or default is MISSING else value_type.normalize(default)
    return field(default=normalized, metadata={"key": KeySpec(value_type, help, default)})


def define_table(schema: Any, flag_pattern: str | None = None, repeated: bool = False) -> Any:
    """Return the dataclass field for a table of type `schema`, or a tuple of them if `repeated`."""
    return field(
        default=() if repeated else schema(), metadata={"key": TableSpec(schema, flag_pattern, repeated)}
    )


@dataclass(frozen=True)
class OrbitSigma:
    """1σ uncertainties, in the orbit's units. Zero means exact; None means a typical catalogue value."""

    epoch: float | None = define_key(make_number_type(0), "1σ in days; 0 is exact, and unset is 60 s")
    period: float | None = define_key(
        make_number_type(0), "1σ in days; unset is 60 s over the span of the visits"
    )
    a_rs: float | None = define_key(make_number_type(0), "1σ; unset is 2%")
    inc: float | None = define_key(make_number_type(0), "1σ in degrees; unset is 0.03 in impact parameter")
    rp_rs: float | None = define_key(make_number_type(0), "1σ; unset is 1%")
    ecc: float | None = define_key(
        make_number_type(0), "1σ of e·cos ω and of e·sin ω; with it, a transit times the eclipse"
    )
    a_rs_inc_correlation: float = define_key(CORRELATION, "between the errors of a_rs and inc", 0.0)

    def iter_conflicts(self) -> Iterator[tuple[str, str]]:
        """Yield (key, error message) for each key that conflicts with another."""
        if self.a_rs_inc_correlation and not (self.a_rs and self.inc):
            yield "a_rs_inc_correlation", "needs a σ for both a_rs and inc. Give them, or remove it."


@dataclass(frozen=True)
class OrbitKeys:
    """The [orbit] table, possibly incomplete. `Orbit` validates the values physically."""

    period: float | None = define_key(NUMBER, "days")
    t_eclipse: float | None = define_key(NUMBER, "mid-eclipse, in BJD or BMJD; give this or t_transit")
    t_transit: float | None = define_key(
        NUMBER, "mid-transit; needs the star's radius, for the light travel time"
    )
    a_rs: float | None = define_key(NUMBER, "semi-major axis, in stellar radii")
    inc: float | None = define_key(NUMBER, "inclination, degrees")
    rp_rs: float | None = define_key(NUMBER, "the planet's radius over the star's")
    ecc: float = define_key(NUMBER, "eccentricity", 0.0)
    omega: float = define_key(make_number_type(-360, 360), "argument of periastron, degrees", 90.0)
    light_travel: bool = define_key(BOOLEAN, "delay the planet's light by its distance", True)
    spin_axis: str = define_key(
        make_choice_type("orbit", "sky"), '"orbit", or "sky" as ThERESA has it', "orbit"
    )
    sigma: OrbitSigma = define_table(OrbitSigma, "sigma-{}")

    def list_missing_keys(self) -> list[str]:
        """Return the names of the required keys that are unset."""
        names = [name for name in ("period", "a_rs", "inc", "rp_rs") if getattr(self, name) is None]
        if self.t_eclipse is None and self.t_transit is None:
            names.append("t_eclipse or t_transit")
        return names


@dataclass(frozen=True)
class Star:
    """The host star. The engine takes its radius from the orbit's `star_radius`."""

    radius: float | None = define_key(NUMBER, "solar radii")
    teff: float | None = define_key(make_number_type(500, 200_000), "kelvin, for brightness temperatures")
    teff_sigma: float | None = define_key(
        make_number_type(0, 5000), "1σ in kelvin; 0 is exact, and unset is 2%"
    )
    model: str = define_key(
        make_choice_type("atmosphere", "blackbody"), 'at teff: "atmosphere" or "blackbody"', "atmosphere"
    )
    spectrum: Path | None = define_key(FILE, "a table of microns, and surface flux per wavelength")
    mass_ratio: float | None = define_key(
        make_number_type(0, 1), "the planet's mass over the star's; 0 for a steady star"
    )


@dataclass(frozen=True)
class Planet:
    """Properties of the planet that the light curve does not measure."""

    albedo: float | None = define_key(
        make_number_type(0, 1.5), "geometric, in the band; 0 is none, and unset is uncertain"
    )


@dataclass(frozen=True)
class Columns:
    """The columns to read from a data file, overriding detection by name."""

    time: str | None = define_key(COLUMN, "the time's name or number")
    flux: str | None = define_key(COLUMN, "the flux's name or number")
    error: str | None = define_key(COLUMN_OR_NONE, 'the error\'s name or number; "" reads none')


@dataclass(frozen=True)
class Visit:
    """A light curve and its systematics. `baseline` is the polynomial degree. None means inferred."""

    file: Path = define_key(
        SEGMENT_FILES, 'the light curve, such as "lc.csv", or a list of segments', MISSING
    )
    time_file: Path | None = define_key(FILE, "the times, where the light curve's file holds only flux")
    error_file: Path | None = define_key(FILE, "the errors that go with that file of times")
    columns: Columns = define_table(Columns, "{}-column")
    order: int | None = define_key(make_integer_type(1, 3), "the spectral order, where a file holds several")
    unit: str | None = define_key(
        make_choice_type(*UNITS), 'such as "ppm", only for a flux that leaves out the star'
    )
    flags: bool = define_key(BOOLEAN, "leave out the rows that the file flags as bad", True)
    dilution: tuple[float, ...] | None = define_key(DILUTION, "other stars' flux over the host's; 0 for none")
    baseline: int | None = define_key(
        make_choice_type(*BASELINES, as_index=True), "constant, linear, quadratic or cubic"
    )
    ramp: bool | float | None = define_key(TIME_SCALE, "true, false, or its time scale in days")
    jumps: tuple[float, ...] | None = define_key(TIMES, "times at which the level steps; [] for none")
    regressors: tuple[str, ...] | None = define_key(COLUMNS, "columns to fit with the map; [] for none")
    detector: str | None = define_key(
        make_choice_type("none", *DETECTORS), '"hst", "cheops", "spitzer" or "none"; unset, it is recognised'
    )
    transients: bool | tuple[float, ...] | None = define_key(
        TIMES_OR_BOOLEAN, "times of flares and dips; false for none, and true to search"
    )
    clip: bool | None = define_key(BOOLEAN, "leave out isolated outliers")
    mask: tuple[tuple[float, float], ...] = define_key(SPANS, "[start, end] of each span to leave out", ())
    band: tuple[float, float] | None = define_key(BAND, "[low, high] in microns; it overrides the file's")
    filters: tuple[Path, ...] = define_key(FILES, "one throughput curve a channel", ())
    exposure: float | None = define_key(
        make_number_type(0, 86_400), "seconds to integrate over; unset is the points' spacing"
    )
    # Not a key: a light curve passed from Python. `file` is then only a label for error messages.
    arrays: LightCurveArrays | None = None
    # Where the key `file` is a list, the field `file` is its first item and these are the rest.
    other_files: tuple[Path, ...] = ()

    @classmethod
    def from_keys(cls, file: tuple[Path, ...], **keys: Any) -> Visit:
        """Build a visit from the validated values of a [[visit]], in which `file` is a tuple."""
        return cls(file=file[0], other_files=file[1:], **keys)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the key `file` names."""
        return self.file, *self.other_files

    def iter_conflicts(self) -> Iterator[tuple[str, str]]:
        """Yield (key, error message) for each key that conflicts with another."""
        if self.error_file and not self.time_file:
            yield "error_file", "goes with time_file. Name that too, or put all three in one table."
        if self.time_file and self.other_files:
            yield "time_file", "goes with one file, not a list. Give each segment its own [[visit]]."


@dataclass(frozen=True)
class Channels:
    """The binning of wavelengths into channels, and the number of dayside zones."""

    bins: int | tuple[float, ...] | None = define_key(
        BINS, "how many (1 is white light), or edges in microns"
    )
    zones: int = define_key(
        make_integer_type(2, MAX_ZONES), "how many groups of like spectra the dayside is divided into", 3
    )


@dataclass(frozen=True)
class MapFile:
    """A user-supplied map, which is scored as a model."""

    name: str = define_key(MODEL_NAME, 'a name for the map as a model, such as "gcm"', MISSING)
    file: Path = define_key(
        FILE, "a table of lon and lat in degrees, and temperature (K) or intensity", MISSING
    )


@dataclass(frozen=True)
class FitSettings:
    """The model grid, the sampler and the noise options."""

    lmax: int = define_key(make_integer_type(1, MAX_LMAX), "the grid's largest degree", 6)
    n: int = define_key(make_integer_type(1, (MAX_LMAX + 1) ** 2 - 1), "the grid's most components", 8)
    draws: int = define_key(
        make_integer_type(400, 100_000, step=4), "from each posterior, shared among four chains", 4000
    )
    seed: int = define_key(make_integer_type(0, 2**63 - 1), "of the random numbers", 0)
    positive: bool = define_key(BOOLEAN, "the seen part of the map must be positive", True)
    infer: bool = define_key(
        BOOLEAN, "false takes whatever is not set as absent or exact, as the paper does", True
    )
    errors: str | None = define_key(
        make_choice_type("scaled", "given"), '"scaled" or "given" white noise; unset, it may be red'
    )
    kernel: str | None = define_key(
        make_choice_type(*KERNELS), 'of correlated noise: "exponential", "matern" or "oscillator"'
    )
    variable_depth: bool | None = define_key(BOOLEAN, "the planet's flux differs between visits")
    variable_time: bool | None = define_key(BOOLEAN, "the eclipse's time differs between visits")
    sampler: str = define_key(make_choice_type("exact", "emcee"), 'or "emcee"', "exact")

    def iter_conflicts(self) -> Iterator[tuple[str, str]]:
        """Yield (key, error message) for each key that conflicts with another."""
        if self.kernel and self.errors:
            yield "kernel", f'asks for correlated noise, and errors = "{self.errors}" for white. Remove one.'


@dataclass(frozen=True)
class StudyFile:
    """The top-level table of a study file."""

    name: str | None = define_key(TEXT, "the study's name")
    orbit: OrbitKeys = define_table(OrbitKeys, "{}")
    star: Star = define_table(Star, "{}")
    planet: Planet = define_table(Planet, "{}")
    visit: tuple[Visit, ...] = define_table(Visit, "{}", repeated=True)
    channels: Channels = define_table(Channels, "{}")
    map: tuple[MapFile, ...] = define_table(MapFile, repeated=True)
    fit: FitSettings = define_table(FitSettings)

    def iter_conflicts(self) -> Iterator[tuple[str, str]]:
        """Yield (key, error message) for each key that conflicts with another."""
        names = [map_file.name.casefold() for map_file in self.map]
        for name in (name for name in names if names.count(name) > 1):
            yield "[[map]]", f"has the name {name} twice, whatever the case. Give each map its own."


@dataclass(frozen=True)
class Study:
    """A complete, validated study."""

    name: str
    path: Path
    text: str = field(compare=False)  # formatting does not affect equality
    orbit: Orbit
    visits: tuple[Visit, ...]
    sigma: OrbitSigma = OrbitSigma()
    star: Star = Star()
    planet: Planet = Planet()
    bins: int | tuple[float, ...] | None = None
    zones: int = Channels.zones
    fit: FitSettings = FitSettings()
    maps: tuple[MapFile, ...] = ()

    @property
    def map_names(self) -> tuple[str, ...]:
        """The model names of the user-supplied maps."""
        return tuple(map_file.name for map_file in self.maps)


@cache
def get_key_specs(schema: Any) -> dict[str, KeySpec | TableSpec]:
    """Return the specification of each key of the dataclass `schema`, by name."""
    return {
        schema_field.name: schema_field.metadata["key"]
        for schema_field in fields(schema)
        if schema_field.metadata
    }


def iter_table_specs(schema: Any = StudyFile, prefix: str = "") -> Iterator[tuple[str, TableSpec]]:
    """Yield every table nested in `schema`, in file order, with `prefix` plus its dotted name."""
    for name, spec in get_key_specs(schema).items():
        if isinstance(spec, TableSpec):
            yield prefix + name, spec
            yield from iter_table_specs(spec.schema, f"{prefix}{name}.")


def format_table_header(name: str, spec: TableSpec) -> str:
    """Return the TOML header of the table `name`, such as [fit] or [[visit]]."""
    return f"[[{name}]]" if spec.repeated else f"[{name}]"
