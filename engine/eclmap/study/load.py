"""Loading of a study from a TOML file or a dictionary. No data file is opened here."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.geometry.orbit import Orbit
from eclmap.study.arrays import extract_arrays
from eclmap.study.schema import Study, StudyFile, Visit
from eclmap.study.validation import parse_table

MAX_STUDY_BYTES = 2_000_000  # larger than any list of masks, and smaller than most data files
_DICTIONARY_PATH = Path("study")  # the name in error messages; data paths resolve to the working directory
_DICTIONARY_TEXT = "# This study was given from Python, as a dictionary.\n"


def load_study(study: str | PathLike[str] | Mapping[str, Any]) -> Study:
    """Load and validate `study`: the path of a study file, or a dictionary of the same keys.

    In a dictionary, a visit may give arrays instead of `file`: `time` (time,) in days, `flux` (time,) or
    (time, channel), and optionally `error`, shaped like the flux or one number. Its `regressors` are then
    a dictionary of arrays (time,).
    """
    if not isinstance(study, Mapping):
        return parse_study(read_study_text(Path(study)), Path(study))
    visit_tables = study.get("visit")
    if not isinstance(visit_tables, list | tuple):
        return _build_study(
            parse_table(StudyFile, study, _DICTIONARY_PATH), _DICTIONARY_PATH, _DICTIONARY_TEXT
        )
    extracted = [extract_arrays(visit, f"visit {index}") for index, visit in enumerate(visit_tables)]
    study_file = parse_table(StudyFile, {**study, "visit": [keys for keys, _ in extracted]}, _DICTIONARY_PATH)
    visits = tuple(
        replace(visit, file=Path(visit.file.name), arrays=arrays) if arrays else visit
        for visit, (_, arrays) in zip(study_file.visit, extracted, strict=True)
    )
    return _build_study(replace(study_file, visit=visits), _DICTIONARY_PATH, _DICTIONARY_TEXT)


def load_planned_study(path: Path) -> Study:
    """Load the study at `path`, adding a placeholder visit with default keys if it has no [[visit]]."""
    text = read_study_text(path).removeprefix("\ufeff")
    study_file = parse_study_file(text, path)
    return _build_study(replace(study_file, visit=study_file.visit or (Visit(path / "planned"),)), path, text)


def read_study_text(path: Path) -> str:
    """Return the text at `path`, preserving its line endings and any byte-order mark."""
    try:
        if not path.is_file():
            cause = "it is not a file" if path.exists() else "there is no such file"
            raise InputError(f"Cannot read the study {path}: {cause}. eclmap init writes one.")
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(
                f"{path} is too large to be a study, whose limit is {MAX_STUDY_BYTES:,} bytes. "
                "For a data file, eclmap init writes one."
            )
        return path.read_bytes().decode("utf-8")
    except OSError as error:
        raise InputError(f"Cannot read the study {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save the study as UTF-8; for a data file, eclmap init writes one."
        ) from error


def parse_study(text: str, path: Path) -> Study:
    """Parse the complete study in `text`, resolving file names relative to the study's `path`."""
    text = text.removeprefix("\ufeff")
    return _build_study(parse_study_file(text, path), path, text)


def parse_study_file(text: str, path: Path) -> StudyFile:
    """Parse and validate the keys in `text`, from the study at `path`. Required keys may be missing."""
    try:
        return parse_table(StudyFile, tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        hint = (
            "A study has lines such as period = 0.94, with text in quotes and / in paths."
            if path.suffix.lower() == ".toml"
            else "If this is a data file, eclmap init writes a study for it."
        )
        raise InputError(f"{path} is not valid TOML: {error}. {hint}") from error


def _build_study(study_file: StudyFile, path: Path, text: str) -> Study:
    """Build the Study for `study_file`. Raise InputError if it has no visit or its orbit is incomplete."""
    if not study_file.visit:
        raise InputError(
            f'{path} needs a [[visit]], in double brackets, with file = "…" for each light curve.'
        )
    if missing_keys := study_file.orbit.list_missing_keys():
        raise InputError(f"{path}: [orbit] still needs a value for {', '.join(missing_keys)}.")
    orbit_values = dict(vars(study_file.orbit))
    sigma = orbit_values.pop("sigma")
    try:
        orbit = Orbit(**orbit_values, star_radius=study_file.star.radius)
    except InputError as error:
        raise InputError(f"{path}, [orbit]: {error}") from error
    study = Study(
        name=study_file.name or path.stem,
        path=path,
        text=text,
        orbit=orbit,
        visits=study_file.visit,
        sigma=sigma,
        star=study_file.star,
        planet=study_file.planet,
        bins=study_file.channels.bins,
        zones=study_file.channels.zones,
        fit=study_file.fit,
        maps=study_file.map,
    )
    return study if study.fit.infer else _disable_inference(study)


def _disable_inference(study: Study) -> Study:
    """Set the unset keys of `study` for `infer = false`: no systematics, an exact orbit and white noise."""

    def fill_unset_keys(table: Any, **defaults: Any) -> Any:
        return replace(
            table, **{key: value for key, value in defaults.items() if getattr(table, key) is None}
        )

    visit_defaults = {
        "baseline": 0,
        "ramp": False,
        "jumps": (),
        "regressors": (),
        "detector": "none",
        "transients": (),
        "clip": False,
        "exposure": 0.0,
    }
    errors = None if study.fit.kernel else "scaled"
    return replace(
        study,
        visits=tuple(fill_unset_keys(visit, **visit_defaults) for visit in study.visits),
        sigma=fill_unset_keys(study.sigma, **dict.fromkeys(vars(study.sigma), 0.0)),
        star=fill_unset_keys(study.star, mass_ratio=0.0),
        fit=fill_unset_keys(study.fit, errors=errors, variable_depth=False, variable_time=False),
    )
