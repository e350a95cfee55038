"""The quality flags and the dilution that TESS, Kepler and CHEOPS define for their light curves.

A product is identified by its keywords or, since a CSV export has none, by its column names.
"""

import re
from dataclasses import replace

import numpy as np

from eclmap.io.column_names import infer_column_role, normalize_column_name
from eclmap.io.light_curves import LightCurves
from eclmap.io.table import Table

# lightkurve's default bit masks. The other bits mark cadences that are still usable.
_TESS_BITMASK = 1 | 2 | 4 | 8 | 16 | 32 | 128 | 512 | 16384
_KEPLER_BITMASK = 1 | 2 | 4 | 8 | 32 | 256 | 16384 | 65536 | 1048576
# pycheops's default maximum for each decimal digit of EVENT, from the last: South Atlantic Anomaly,
# temperature, Earth, Moon, Sun and cosmic rays.
_MAX_EVENT_DIGITS = (0, 0, 1, 0, 0, 2)
# Sets of normalized column names that only CHEOPS's products have.
_CHEOPS_SIGNATURES = (
    {"contalc"},
    {"thermfront2"},
    {"bjdtime", "status", "event"},
    {"bjdtime", "rollangle"},
    {"bjdtime", "xc", "yc", "flag"},
)
_TELESCOPE_PATTERNS = {"hst": r"\bhst\b|hubble", "spitzer": r"spitzer|sirtf"}
_FLAG_WORD = re.compile(
    r"(flags?|flagged|quality|mask|masked)\d*$|^(qual|status|event|dq|bad|good|valid|outliers?|reject(ed)?|clip(ped)?)$"
)


def add_mission_metadata(table: Table, curves: LightCurves, flux_index: int) -> LightCurves:
    """Return `curves` with the `flagged` and `dilution` that `table` defines for column `flux_index`."""
    indices = {normalize_column_name(name): index for index, name in enumerate(table.names)}
    mission = _identify_mission(table, set(indices), curves.time_label)
    defined_names = {
        "tess": ["quality"],
        "kepler": ["sapquality", "quality"],
        "cheops": ["status", "event"],
        "pipe": ["flag", "event"],
    }.get(mission, [])
    flag_indices = {name: indices[name] for name in defined_names if name in indices}
    masks = [
        _find_bad_rows(mission, name, table.read_series(index, len(curves.time)))
        for name, index in flag_indices.items()
    ]
    remarks = [
        f"the column {name} is not applied, since no known format defines its values. To leave points out, "
        "empty their flux or use the study's mask."
        for index, name in enumerate(table.names)
        if index not in flag_indices.values() and _is_flag_name(name)
    ]
    dilution = None
    if "contalc" in indices:
        dilution, dilution_remarks = _read_contamination(
            table, indices["contalc"], flux_index, mission, len(curves.time)
        )
        remarks += dilution_remarks
    elif _is_sap_flux(table, flux_index, indices):
        dilution, dilution_remarks = _read_crowding(table, flux_index, len(curves.time))
        remarks += dilution_remarks
    applied_names = [table.names[index] for index in flag_indices.values()]
    return replace(
        curves,
        flagged=np.any(masks, axis=0) if masks else None,
        dilution=dilution,
        telescope="cheops" if mission == "pipe" else mission or _get_telescope(table),
        other_columns=tuple(name for name in curves.other_columns if name not in applied_names),
        remarks=(*curves.remarks, *remarks),
    )


def _get_telescope(table: Table) -> str:
    """Return the telescope in the header of `table`, in lower case, or ""."""
    name = str(table.keywords.get("TELESCOP", table.keywords.get("MISSION", ""))).strip().lower()
    return next((key for key, pattern in _TELESCOPE_PATTERNS.items() if re.search(pattern, name)), name)


def _identify_mission(table: Table, names: set[str], time_label: str) -> str:
    """Return "tess", "kepler", "cheops", "pipe" or "" for a `table` with these normalized column `names`."""
    telescope = _get_telescope(table)
    if telescope == "cheops" or any(signature <= names for signature in _CHEOPS_SIGNATURES):
        return "pipe" if "flag" in names else "cheops"
    if telescope == "tess":
        return "tess"
    if telescope in ("kepler", "k2") or "sapquality" in names or "bkjd" in time_label.lower():
        return "kepler"
    return "tess" if names & {"sapflux", "pdcsapflux"} or "btjd" in time_label.lower() else ""


def _find_bad_rows(mission: str, name: str, values: np.ndarray) -> np.ndarray:
    """Return the mask (row,) of rows that `values` of flag column `name` reject. NaN sets no flag."""
    flags = np.nan_to_num(values, posinf=0, neginf=0).astype(np.int64)
    if mission in ("tess", "kepler"):
        return np.asarray(flags & (_TESS_BITMASK if mission == "tess" else _KEPLER_BITMASK) != 0)
    if name == "event":
        digits = flags[:, None] // 10 ** np.arange(len(_MAX_EVENT_DIGITS)) % 10
        return np.asarray((digits > _MAX_EVENT_DIGITS).any(axis=1))
    return np.asarray(flags != 0)


def _is_flag_name(name: str) -> bool:
    """Return whether the column `name` suggests a flag, as do qual_flag, isBad and a journal's f_Flux."""
    words = re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    is_journal_flag = (
        name.startswith(("f_", "q_"))
        and infer_column_role(name[2:]) == "flux"
        and not infer_column_role(name)
    )
    return is_journal_flag or any(map(_FLAG_WORD.search, words))


def _read_contamination(
    table: Table, index: int, flux_index: int, mission: str, row_count: int
) -> tuple[np.ndarray | None, list[str]]:
    """Return the dilution (row,) and remarks from CONTA_LC, CHEOPS's contaminating flux / target flux."""
    name = table.names[index]
    flux_name = table.names[flux_index]
    # PIPE's PSF photometry excludes other stars. pycheops puts the aperture's beside it, as APFLUX.
    if normalize_column_name(flux_name) != ("apflux" if mission == "pipe" else "flux"):
        return None, [
            f"{name} is not applied, since {flux_name} is not the aperture flux that it describes. If "
            f"{flux_name} includes other stars, set dilution in the study's [[visit]]."
        ]
    ratio = table.read_series(index, row_count)
    is_valid = np.isfinite(ratio) & (ratio >= 0)
    if not is_valid.any():
        return None, [f"{name} is not applied, since it has no value of 0 or more."]
    return np.where(is_valid, ratio, np.median(ratio[is_valid])), []


def _is_sap_flux(table: Table, flux_index: int, indices: dict[str, int]) -> bool:
    """Return whether column `flux_index` is SAP_FLUX, or lightkurve's `flux` derived from SAP_FLUX.

    PDCSAP_FLUX is already corrected for crowding.
    """
    name = normalize_column_name(table.names[flux_index])
    if name != "flux":
        return name == "sapflux"
    if "FLUX_ORIGIN" in table.keywords:
        return normalize_column_name(str(table.keywords["FLUX_ORIGIN"])) == "sapflux"
    if "sapflux" not in indices:
        return False
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = table.read_column(flux_index) / table.read_column(indices["sapflux"])
    ratio = ratio[np.isfinite(ratio)]
    return bool(len(ratio)) and np.allclose(ratio, ratio[0], rtol=1e-6, atol=0)


def _read_crowding(table: Table, flux_index: int, row_count: int) -> tuple[np.ndarray | None, list[str]]:
    """Return the dilution (row,) and remarks from CROWDSAP, the target's fraction of the aperture flux.

    FLFRCSAP, the fraction of the target's flux inside the aperture, scales star and planet equally and is
    ignored.
    """
    fraction = table.keywords.get("CROWDSAP")
    if isinstance(fraction, int | float) and 0 < fraction <= 1:
        return np.full(row_count, 1 / fraction - 1), []
    return None, [
        f"{table.names[flux_index]} may include other stars, and the file has no CROWDSAP between 0 and 1. "
        "Use PDCSAP_FLUX, or set dilution in the study's [[visit]] to 1 / CROWDSAP - 1."
    ]
