"""Recognition of conventional column names, and column lookup by role or by name."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from eclmap.errors import InputError, format_suggestion

_JULIAN_DATE = r"(b|h|bt|bk|bm|mb|m|r)?jd(tdb|utc|tt)?"
_ERROR = r"(e|err|errs|error|errors|sig|sigma|unc|uncertainty|uncertainties|std|stdev|stddev)"
_FLUX_VARIANT = (
    r"raw|rel|relative|norm|normed|normali[sz]ed|detrended|corr|corrected|white|whitelight|obs|observed"
    r"|sap|pdcsap|order\d|nrs[12]"
)
_VARIANTS = rf"({_FLUX_VARIANT})*"
_FLUX = rf"{_VARIANTS}(flux|fluxes|f|lc|lcdata|data|counts|fpfs|y|netaperturesum){_VARIANTS}\d*"
_UNIT = r"(ppm|ppt|percent|electrons)?"
_ROLE_PATTERNS = {
    "time": rf"((mid)?(t|times?|tmid)(mid)?({_JULIAN_DATE}|tdb|utc)?|(intmid)?{_JULIAN_DATE}(times?)?"
    r"|tdbmid|mjdavg)(nrs[12])?[\d.]*(d|days?|s|sec|seconds|min|minutes|h|hrs?|hours)?",
    "flux": rf"{_FLUX}{_UNIT}",
    "error": rf"(({_FLUX})?{_ERROR}{_VARIANTS}\d*|({_ERROR}|d){_FLUX}){_UNIT}",
    "wavelength": r"(wavelengths?|wave|wl|lambda|wavemid)(um|microns?)?",
    "half_width": r"binwidth|waveerr|halfwidth",
    "low": r"wavelow?",
    "high": r"wavehi(gh)?",
    "flag": r"mask|masked|flags?|quality|dq|bad|good|outliers?",
}
_BRACKETED = re.compile(r"\(.*?\)|\[.*?\]|\uff08.*?\uff09")


_ROLE_WORDS = re.compile(r"flux(es)?|lcdata|lc|err(ors?|s)?|sig(ma)?|unc(ertaint(y|ies))?|ppm|ppt|^[ed](?=f)")


def infer_column_role(name: str) -> str | None:
    """Return the role of a column called `name`, or None. Case, punctuation and units are ignored."""
    return match_column_role(name, _ROLE_PATTERNS)


def match_column_role(name: str, patterns: Mapping[str, str]) -> str | None:
    """Return the first key of `patterns` whose regular expression matches the normalized `name`, or None."""
    normalized_name = normalize_column_name(name)
    return next((role for role, pattern in patterns.items() if re.fullmatch(pattern, normalized_name)), None)


def infer_column_roles(names: Sequence[str]) -> list[str | None]:
    """Return the role of each of `names`. A `y` is often a centroid, so it is the flux only as a fallback."""
    roles = [infer_column_role(name) for name in names]
    normalized_names = [normalize_column_name(name) for name in names]
    y_indices = [
        index for index, name in enumerate(normalized_names) if roles[index] == "flux" and "y" in name
    ]
    # If no column is recognized as the time, the x or unrecognized column is the time.
    unknown_names = [
        name for index, name in enumerate(normalized_names) if name and not roles[index] and "time" in roles
    ]
    has_x = any(normalized_names[index].replace("y", "x") in unknown_names for index in y_indices)
    has_error = any(
        roles[index] == "error" and "y" in _find_flux_variants(name)
        for index, name in enumerate(normalized_names)
    )
    if roles.count("flux") > len(y_indices) or has_x or (unknown_names and not has_error):
        return [None if index in y_indices else role for index, role in enumerate(roles)]
    return roles


def find_other_flux_columns(names: Sequence[str], error_index: int, flux_index: int) -> list[int] | None:
    """Return the indices of the flux columns that column `error_index` is named for; possibly none.

    Return None if the name is consistent with column `flux_index`.
    """
    variants = _find_flux_variants(names[error_index])
    if infer_column_role(names[error_index]) != "error" or re.fullmatch(
        _ERROR + _UNIT, normalize_column_name(names[error_index])
    ):
        return None
    matching_indices = [
        index
        for index, name in enumerate(names)
        if infer_column_role(name) == "flux" and _find_flux_variants(name) == variants
    ]
    return (
        None
        if flux_index in matching_indices
        or not (matching_indices or variants - _find_flux_variants(names[flux_index]))
        else matching_indices
    )


def _find_flux_variants(name: str) -> set[str]:
    """Return the words in a flux or error column's `name` that identify the flux, such as raw or sap."""
    return set(re.findall(rf"{_FLUX_VARIANT}|counts|fpfs|\d+|(?<!uncertaint)y", normalize_column_name(name)))


def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, without punctuation or a bracketed unit."""
    return re.sub(r"[^a-z0-9.]|\.(?!\d)", "", _BRACKETED.sub("", name.lower()))[:60]


def get_flux_qualifier(name: str) -> str:
    """Return the normalized `name` without its role words: "white" for both flux_white and err_white."""
    return _ROLE_WORDS.sub("", normalize_column_name(name))


def find_column_by_role(path: Path, names: Sequence[str], role: str, flux_name: str = "") -> int | None:
    """Return the index of the column with `role`, or None. Raise InputError if `names` are ambiguous.

    For the role "error", `flux_name` selects among several error columns.
    """
    if role == "error" and flux_name and infer_column_role(flux_name) is None:
        error_indices = [
            index
            for index, name in enumerate(names)
            if normalize_column_name(name) == f"{normalize_column_name(flux_name)}err"
        ]
        if len(error_indices) == 1:
            return error_indices[0]
    indices = [index for index, column_role in enumerate(infer_column_roles(names)) if column_role == role]
    if len(indices) < 2:
        return indices[0] if indices else None
    candidates = [names[index] for index in indices]
    if len(preferred := _filter_preferred_names(candidates, role, flux_name)) == 1:
        return indices[candidates.index(preferred[0])]
    example = indices[0] + 1 if candidates[0] == candidates[1] else f'"{candidates[0]}"'
    remedy = (
        f"Choose with --{role}-column for eclmap init, or with columns = {{ {role} = {example} }} in the "
        "study's [[visit]]."
    )
    raise InputError(
        f"{path}: several columns could be the {role}: {format_name_list(candidates)}. "
        + (remedy if role in ("time", "flux", "error") else "Keep one of them.")
    )


def _filter_preferred_names(candidates: list[str], role: str, flux_name: str) -> list[str]:
    """Return the `candidates` for `role` that take precedence by convention; possibly none."""
    if role == "time":
        barycentric = [
            name for name in candidates if re.search(r"b[mtk]?jd|tdb", normalize_column_name(name))
        ]
        return [name for name in barycentric if "tdb" in name.lower()] or barycentric
    if role == "error":
        return [name for name in candidates if get_flux_qualifier(name) == get_flux_qualifier(flux_name)]
    if role == "flux":
        # Prefer channels to their sum, and TESS's corrected flux to its raw flux.
        # lightkurve's `flux` is the one of the two that its user chose.
        for first, *others in (("", "white"), ("pdcsap", "sap"), ("", "pdcsap", "sap")):
            if set(map(get_flux_qualifier, candidates)) == {first, *others}:
                return [name for name in candidates if get_flux_qualifier(name) == first]
    return []


def find_column_by_name(path: Path, names: Sequence[str], requested_name: str) -> int:
    """Return the index in `names` of `requested_name`, which is a name or a 1-based column number."""
    normalizers = (str, str.casefold, lambda name: _BRACKETED.sub("", name).strip().casefold())
    for normalize in normalizers:
        indices = [index for index, name in enumerate(names) if normalize(name) == normalize(requested_name)]
        if len(indices) > 1:
            raise InputError(
                f"{path} has several columns called {requested_name}. Give its number, counted from 1."
            )
        if indices:
            return indices[0]
    if requested_name.isdecimal() and 1 <= int(requested_name) <= len(names):
        return int(requested_name) - 1
    hint = format_suggestion(requested_name, names[:50]) if names else "It has none to choose from."
    raise InputError(f"{path} has no column called {requested_name}. {hint}")


def format_name_list(names: Sequence[str]) -> str:
    """Return `names` joined by commas, truncated after the first 12."""
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
