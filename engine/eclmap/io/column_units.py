"""Unit conversion between the columns of a table."""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from eclmap.errors import InputError
from eclmap.io.table import Table
from eclmap.io.unit_labels import MAGNITUDE_TO_FRACTION, parse_flux_scale

# A leading power of ten: 10-6 in a journal, 10**(-6) in FITS, 1e-06 or 0.001 from astropy, x10^-6 as typed.
_POWER_OF_TEN = re.compile(
    r"[x×*]?\s*(?:(?:1(?:\.0*)?e|10\s*(?:\^|\*\*)\s*[({]?|10(?=[-+]))(?P<exponent>[-+]?\d{1,2})[)}]?"
    r"|(?P<decimal>0\.0*1|10+))(?![\d.])\s*",
    re.IGNORECASE,
)
_FLUX_UNIT = re.compile(r".?(mag|jy|w\b)|erg|e-|e/|electron|photon|count|ct\b|adu|dn\b|pp[mt]", re.IGNORECASE)
_SUPERSCRIPTS = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")
_RELATIVE_UNITS = {-2: "percent", -3: "ppt", -6: "ppm"}


@dataclass(frozen=True)
class _Unit:
    """A column's unit, equal to 10 ** `exponent` times `base`."""

    exponent: int
    base: str


@dataclass(frozen=True)
class UnitConversion:
    """Factors and labels that convert a flux and its errors to supported units."""

    flux_factor: float
    flux_label: str
    error_factor: float = 1.0
    error_label: str = ""
    is_error_fractional: bool = False  # the errors, after `error_factor`, are fractions of the flux
    remarks: tuple[str, ...] = ()

    def convert_flux(self, flux: np.ndarray) -> np.ndarray:
        """Return the converted `flux`. The array may be large, so it is not copied if the factor is 1."""
        return flux if self.flux_factor == 1 else flux * self.flux_factor

    def convert_errors(self, error: np.ndarray, flux: np.ndarray) -> np.ndarray:
        """Return the converted `error`, given the already converted `flux` of the same shape."""
        if self.is_error_fractional:
            error = error * np.abs(flux)
        return error if self.error_factor == 1 else error * self.error_factor


def find_unit_conversion(flux: tuple[Table, int], error: tuple[Table, int] | None) -> UnitConversion:
    """Return the conversion for the `flux` and `error` columns, each a (table, column index) pair."""
    flux_factor, flux_label = _remove_power_of_ten(*flux)
    if error is None:
        return UnitConversion(flux_factor, flux_label)
    error_factor, error_label = _remove_power_of_ten(*error)
    flux_unit = _parse_unit(*flux)
    error_unit = _parse_unit(*error)
    relative_unit, magnitude_scale = parse_flux_scale(error_label)
    if error_unit == _Unit(0, "") and not relative_unit and not magnitude_scale:
        return UnitConversion(flux_factor, flux_label, flux_factor, error_label)
    # "x 1e6" is used both for values that were multiplied by it and for values that must be.
    if flux_unit.exponent != error_unit.exponent and any(
        unit.exponent > 0 and not unit.base for unit in (flux_unit, error_unit)
    ):
        raise _make_mismatch_error(error, flux)
    flux_relative_unit, flux_magnitude_scale = parse_flux_scale(flux_label)
    if magnitude_scale and not flux_magnitude_scale:
        if flux_relative_unit:
            raise _make_mismatch_error(error, flux)
        factor = error_factor * magnitude_scale * MAGNITUDE_TO_FRACTION
        remark = f"the errors ({error[0].get_label(error[1])}) are converted from magnitudes to flux."
        return UnitConversion(flux_factor, flux_label, factor, "", True, (remark,))
    if not any((relative_unit, magnitude_scale, flux_relative_unit, flux_magnitude_scale)):
        error_factor *= _find_base_factor(error, flux)
    remarks = []
    if error_factor != flux_factor or error_unit.exponent != flux_unit.exponent:
        remarks.append(f"the errors are converted from {_get_unit_text(*error)} to {_get_unit_text(*flux)}.")
    return UnitConversion(flux_factor, flux_label, error_factor, error_label, remarks=tuple(remarks))


def find_unit_factor(table: Table, index: int, target_index: int) -> float:
    """Return the factor that converts column `index` of `table` to the unit of column `target_index`."""
    unit = _parse_unit(table, index)
    if unit == _Unit(0, ""):
        return 1.0
    power = 10.0 ** (unit.exponent - _parse_unit(table, target_index).exponent)
    return power * _find_base_factor((table, index), (table, target_index))


def _parse_unit(table: Table, index: int) -> _Unit:
    text = re.sub("10(?=[⁻⁰¹²³⁴⁵⁶⁷⁸⁹])", "10^", table.get_unit(index)).translate(_SUPERSCRIPTS).strip()
    match = _POWER_OF_TEN.match(text)
    base = text[match.end() :] if match else text
    # A bracketed number in a column name is not always a scale, as in "flux (10 s bins)".
    if not match or (base and not table.units[index].strip() and not _FLUX_UNIT.match(base)):
        return _Unit(0, table.get_unit(index))
    return _Unit(int(match["exponent"] or round(np.log10(float(match["decimal"])))), base)


def _remove_power_of_ten(table: Table, index: int) -> tuple[float, str]:
    """Return the scale factor of column `index`, and its label after scaling. A bare 10-6 equals ppm."""
    unit = _parse_unit(table, index)
    if unit.base or unit.exponent >= 0 or any(parse_flux_scale(table.names[index])):
        return 10.0**unit.exponent, table.get_label(index)
    exponent = unit.exponent if unit.exponent in _RELATIVE_UNITS else -6
    return 10.0 ** (unit.exponent - exponent), f"{table.names[index]} {_RELATIVE_UNITS[exponent]}"


def _find_base_factor(column: tuple[Table, int], target: tuple[Table, int]) -> float:
    """Return the factor from the base unit of `column` to that of `target`; 1 if astropy lacks either."""
    source_base = _parse_unit(*column).base
    target_base = _parse_unit(*target).base
    if not source_base or not target_base or source_base == target_base:
        return 1.0
    from astropy import units

    try:
        with warnings.catch_warnings(action="ignore"):
            return float(units.Unit(source_base).to(units.Unit(target_base)))
    except units.UnitsError as error:
        raise _make_mismatch_error(column, target) from error
    except (ValueError, TypeError) as error:
        # One unit is the other with a prefix, but in an ambiguous spelling, such as MJY.
        short, long = sorted((unit.lower().replace(" ", "") for unit in (source_base, target_base)), key=len)
        if long[1:] == short:
            raise _make_mismatch_error(column, target) from error
        return 1.0  # the bracketed text is not a unit


def _get_unit_text(table: Table, index: int) -> str:
    return table.get_unit(index) or parse_flux_scale(table.names[index])[0] or "plain numbers"


def _make_mismatch_error(column: tuple[Table, int], target: tuple[Table, int]) -> InputError:
    table, index = column
    target_table, target_index = target
    return InputError(
        f"{table.path}: {table.names[index]} is in {_get_unit_text(*column)}, but "
        f"{target_table.names[target_index]} is in {_get_unit_text(*target)}. Give both in one unit."
    )
