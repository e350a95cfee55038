"""The quantities derived from a map, and the number formats that all tables and figures share."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    """A derived quantity: its `name` in the `summary` table, display `label`, `unit` and `format_spec`."""

    name: str
    label: str
    unit: str
    format_spec: str

    @property
    def heading(self) -> str:
        """The label and unit as a column heading. The unit K makes the word "temperature" redundant."""
        return f"{self.label.removesuffix(' temperature')}, {self.unit}"

    def format_value(self, value: float | None) -> str:
        """Format `value` without the unit. None gives an empty string."""
        return format_number(value, self.format_spec)

    def format_with_unit(self, value: float | None) -> str:
        """Format `value` with the unit, for a check's message."""
        return "no value" if value is None else self.append_unit(format(value, self.format_spec))

    def format_interval(self, low: float | None, high: float | None) -> str:
        """Format an interval, such as "2990 to 3012". A missing `low` or `high` gives an empty string."""
        ends = self.format_value(low), self.format_value(high)
        return " to ".join(ends) if all(ends) else ""

    def format_limit(self, upper_limit: float | None) -> str:
        """Format `upper_limit` rounded up, such as "< 17". None gives an empty string."""
        return "" if upper_limit is None else f"< {math.ceil(upper_limit)}"

    def append_unit(self, text: str) -> str:
        """Append the unit to `text`, after a space unless the unit is degrees."""
        return f"{text}{self.unit}" if self.unit == "°" else f"{text} {self.unit}"


DEPTH = Quantity("depth", "depth", "ppm", ".0f")
HEMISPHERE_OFFSET = Quantity("hemisphere_offset", "hemisphere offset", "°", "+.1f")
OFFSET = Quantity("offset", "offset", "°", "+.1f")
DAYSIDE_TEMPERATURE = Quantity("dayside_temperature", "dayside temperature", "K", ".0f")
QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        DEPTH,
        HEMISPHERE_OFFSET,
        OFFSET,
        Quantity("hotspot_lon", "hotspot longitude", "°", "+.1f"),
        Quantity("hotspot_lat", "hotspot latitude", "°", "+.1f"),
        DAYSIDE_TEMPERATURE,
        Quantity("nightside_temperature", "nightside temperature", "K", ".0f"),
    )
}
# The quantities that the verdict reports with their ranges.
QUOTED_QUANTITY_NAMES = (DEPTH.name, HEMISPHERE_OFFSET.name)


def format_number(value: float | None, format_spec: str = ".1f") -> str:
    """Format `value` with a Unicode minus and no sign on zero. None and NaN give an empty string."""
    if value is None or math.isnan(value):
        return ""
    text = format(value, format_spec)
    return (text if text.strip("+-0.") else text.lstrip("+-")).replace("-", "−")


def format_count(count: int, noun: str) -> str:
    """Format `count` with the pluralized `noun`, such as "1 point" or "2,719 points"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_delta(value: float | None, signed: bool = True) -> str:
    """Format a difference in elpd or χ²: one decimal below 1000, and scientific notation from 1e6."""
    magnitude = abs(value or 0)
    precision = ".1f" if magnitude < 1000 else ".0f" if magnitude < 1e6 else ".1e"
    return format_number(value, ("+" if signed else "") + precision)
