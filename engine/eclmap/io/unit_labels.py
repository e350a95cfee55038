"""Parsing of the flux unit in a column's label, which is its name and unit."""

import re

import numpy as np

MAGNITUDE_TO_FRACTION = 0.4 * np.log(10)  # the fractional change of flux per magnitude
# A word such as mag, Vmag, dmag or magnitude. The group holds the prefix of millimagnitudes.
_MAGNITUDE_PATTERN = re.compile(
    r"(?<![a-z])(?:(d?m|milli)|delta|diff|rel|app|abs|inst|[a-z])?mag(?:nitude)?s?(?![a-z])"
)
# At a word's start or end, as in ppmflux or errppm, and never inside one, as in appmag.
_RELATIVE_UNIT_PATTERN = re.compile(r"(?<![a-z])(?:ppm|ppt|percent(?!ile))|(?:ppm|ppt|percent)(?![a-z])")


def parse_relative_unit(label: str) -> str | None:
    """Return the relative-flux unit in `label`: "ppm", "ppt", "percent" or None."""
    match = _RELATIVE_UNIT_PATTERN.search(label.lower().replace("%", "percent"))
    return match[0] if match else None


def parse_flux_scale(label: str) -> tuple[str | None, float | None]:
    """Return the relative-flux unit and the magnitude scale in `label`. Either may be None."""
    return parse_relative_unit(label), parse_magnitude_scale(label)


def parse_magnitude_scale(label: str) -> float | None:
    """Return the magnitudes per unit of a column with `label`, or None if it is not in magnitudes."""
    prefixes = _MAGNITUDE_PATTERN.findall(label.lower())
    if not prefixes:
        return None
    return 1e-3 if any(prefixes) else 1.0
