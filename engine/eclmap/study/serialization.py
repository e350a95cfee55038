"""A study's settings as plain values. The keys are part of the store's format and of every run's hash."""

from pathlib import Path
from typing import Any

from eclmap.study.schema import (
    FitSettings,
    OrbitKeys,
    OrbitSigma,
    Planet,
    Star,
    Study,
    TableSpec,
    Visit,
    get_key_specs,
)


def serialize_study(study: Study) -> dict[str, Any]:
    """Return the settings that determine the results of `study`. Files are `Path` objects.

    The name, the grid's extent and the count of zones only select what is shown, and are omitted.
    """
    orbit_keys = [*(key for key in get_key_specs(OrbitKeys) if key != "sigma"), "star_radius"]
    return {
        "orbit": {key: getattr(study.orbit, key) for key in orbit_keys},
        "sigma": _serialize_table(study.sigma),
        "star": _serialize_table(study.star, "radius"),  # serialized as the orbit's star_radius
        "planet": _serialize_table(study.planet),
        "visits": [_serialize_table(visit) | {"other_files": visit.other_files} for visit in study.visits],
        "bins": study.bins,
        "maps": [_serialize_table(map_file) for map_file in study.maps],
        "fit": _serialize_table(study.fit, "lmax", "n"),
    }


def serialize_defaults() -> dict[str, Any]:
    """Return the default values under the keys of `serialize_study`. "visits" holds those of one visit."""
    return {
        "orbit": _serialize_table(OrbitKeys()),
        "sigma": _serialize_table(OrbitSigma()),
        "star": _serialize_table(Star()),
        "planet": _serialize_table(Planet()),
        "visits": _serialize_table(Visit(Path()), "file") | {"other_files": ()},
        "bins": None,
        "maps": [],
        "fit": _serialize_table(FitSettings()),
    }


def _serialize_table(table: Any, *omitted_keys: str) -> dict[str, Any]:
    """Return the values of `table` under the study file's keys. Other fields are not serialized."""
    return {
        key: _serialize_table(getattr(table, key)) if isinstance(spec, TableSpec) else getattr(table, key)
        for key, spec in get_key_specs(table.__class__).items()
        if key not in omitted_keys
    }
