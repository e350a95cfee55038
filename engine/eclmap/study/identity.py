"""Run keys: hashes of the data's bytes, the settings and the method version."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import Any

from eclmap.errors import InputError
from eclmap.study.schema import Study
from eclmap.study.serialization import serialize_defaults, serialize_study

# Increment this whenever the same study would give different numbers, including after a change of a default.
METHOD_VERSION = 6

_DEFAULTS = json.loads(json.dumps(serialize_defaults()))


@dataclass(frozen=True)
class Run:
    """A study with its data, and the `key` under which a store holds its results."""

    key: str
    study: Study
    settings: str  # JSON, with each file replaced by its SHA-256
    data_hash: str
    digests: dict[Path, str]

    def build_variants(self) -> dict[str, Run]:
        """Return the runs of the same data under each alternative assumption that a check tests, by kind."""
        study = self.study
        fit = study.fit
        variants = {
            "free": replace(study, fit=replace(fit, positive=False)),
            "sampler": replace(
                study, fit=replace(fit, sampler="emcee" if fit.sampler == "exact" else "exact")
            ),
        }
        # An inferred baseline already includes the next degree.
        visits = tuple(
            visit if visit.baseline is None else replace(visit, baseline=visit.baseline + 1)
            for visit in study.visits
        )
        if any(visit.baseline is not None for visit in study.visits):
            variants["baseline"] = replace(study, visits=visits)
        return {kind: identify_run(variant, self.digests) for kind, variant in variants.items()}


def identify_run(study: Study, known_digests: dict[Path, str] | None = None) -> Run:
    """Return the Run of `study`. Each file is read for its SHA-256 unless it is in `known_digests`."""
    digests = dict(
        known_digests or {visit.file: visit.arrays.compute_digest() for visit in study.visits if visit.arrays}
    )

    def get_digest(path: Path) -> str:
        if path not in digests:
            digests[path] = _hash_file(path, study)
        return digests[path]

    settings = _to_json(serialize_study(study) | {"method": METHOD_VERSION}, get_digest)
    file_digests = list(digests.values())
    data_hash = (
        file_digests[0]
        if len(file_digests) == 1
        else hashlib.sha256("".join(file_digests).encode()).hexdigest()
    )
    return Run(compute_run_key(settings), study, settings, data_hash, digests)


def compute_run_key(settings: str) -> str:
    """Return the hash of the JSON `settings`. Defaults are omitted, so a new study key changes no hash."""
    return _hash_values(_drop_defaults(json.loads(settings), _DEFAULTS))


def compute_fits_key(settings: str, has_transit_visit: bool) -> str:
    """Return the hash of the `settings` that affect the draws of every model except user-supplied maps.

    Bands determine which visits share an instrument, and hence limb darkening. Regrouping a transit-only
    visit changes no channel, so bands are included unless `has_transit_visit` is false.
    """
    values = json.loads(settings)
    values["maps"] = []
    values["star"] = _DEFAULTS["star"] | {"mass_ratio": values["star"].get("mass_ratio")}
    values["planet"] = _DEFAULTS["planet"]
    bands_affect_fits = has_transit_visit and len(values["visits"]) > 1
    for visit in () if bands_affect_fits else values["visits"]:
        visit["band"] = None
        if values["bins"] is None:  # with bins, the filters may decide which channels are summed
            visit["filters"] = []
    return _hash_values(_drop_defaults(values, _DEFAULTS))


def list_input_files(study: Study) -> list[Path]:
    """Return the path of `study` and of every file that it references."""
    paths = [study.path]
    _to_json(serialize_study(study), paths.append)
    return paths


def _drop_defaults(values: Any, defaults: dict[str, Any]) -> Any:
    """Return the table or list of tables `values`, without the keys that equal their `defaults`."""
    if isinstance(values, list):
        return [_drop_defaults(item, defaults) for item in values]
    non_defaults = {}
    for name, value in values.items():
        default = defaults.get(name, MISSING)
        if isinstance(default, dict):
            if nested := _drop_defaults(value, default):
                non_defaults[name] = nested
        elif value != default:
            non_defaults[name] = value
    return non_defaults


def _to_json(values: dict[str, Any], serialize_path: Callable[[Path], Any] | None = None) -> str:
    return json.dumps(values, sort_keys=True, default=serialize_path)


def _hash_values(values: dict[str, Any]) -> str:
    return hashlib.sha256(_to_json(values).encode()).hexdigest()[:12]


def _hash_file(path: Path, study: Study) -> str:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        cause = "it is not a file" if path.exists() else "there is no such file"
    except OSError as error:
        cause = str(error.strerror)
    raise InputError(
        f"{study.path} names {path}, but {cause}. Paths are relative to the study. "
        "To browse results without their data, give the store in place of the study."
    )
