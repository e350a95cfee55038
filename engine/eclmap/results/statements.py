"""Descriptions of rows of `summary`, `scores` and `checks`, for the verdict, the app and the paper."""

import json
from operator import itemgetter

from eclmap.maps.limits import LIMIT_PROBABILITY
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.maps.user_map import AMPLITUDE
from eclmap.results.quantities import (
    DAYSIDE_TEMPERATURE,
    DEPTH,
    QUANTITIES,
    QUOTED_QUANTITY_NAMES,
    Quantity,
    format_delta,
    format_number,
)
from eclmap.store.selection import WEAK_ELPD, Row

NOT_MEASURED = "not measured"
NOT_DETECTED = "not detected"
LIMIT_LEVEL = f"{LIMIT_PROBABILITY:.1%} limit"


def is_undetected(summary: list[Row]) -> bool:
    """Return whether one channel's rows of `summary` give only an upper limit on the depth."""
    return has_upper_limit(summary, DEPTH)


def has_upper_limit(summary: list[Row], quantity: Quantity) -> bool:
    """Return whether one channel's rows of `summary` give the smooth map's `quantity` as an upper limit."""
    return any(
        (row["model"], row["quantity"]) == (SMOOTH.name, quantity.name) and row["upper_limit"] is not None
        for row in summary
    )


def select_quoted_rows(summary: list[Row]) -> list[Row]:
    """Select the verdict's rows from one model's `summary`. For a non-detection, select the upper limits."""
    names = (DEPTH.name, DAYSIDE_TEMPERATURE.name) if is_undetected(summary) else QUOTED_QUANTITY_NAMES
    return [row for row in summary if row["quantity"] in names]


def describe_estimate(row: Row) -> tuple[str, str]:
    """Describe a `row` of `summary` in two parts: the model's value, and the range to quote with it."""
    quantity = QUANTITIES[row["quantity"]]
    if limit := quantity.format_limit(row["upper_limit"]):
        limit = f"{quantity.label} {quantity.append_unit(limit)} ({LIMIT_LEVEL})"
        return (f"Eclipse {NOT_DETECTED}", limit) if quantity is DEPTH else (limit[0].upper() + limit[1:], "")
    label = quantity.label.capitalize()
    median = quantity.format_value(row["median"])
    value_text = f"{label} {quantity.append_unit(median)}"
    bounds = quantity.format_interval(row["range_low"], row["range_high"])
    range_text = f"range {quantity.append_unit(bounds)}" if bounds else ""
    if row["model"] == SMOOTH.name:
        return (value_text, range_text) if bounds else (f"{label} {NOT_MEASURED}", "")
    interval = quantity.format_interval(row["low"], row["high"])
    return f"{value_text} ({interval})" if median else f"{label} not found", range_text or "no range"


def format_brief_range(row: Row) -> str:
    """Return `format_range(row)` with the quantity's label and unit, for a narrow screen."""
    quantity = QUANTITIES[row["quantity"]]
    bounds = format_range(row)
    if quantity is DEPTH and row["upper_limit"] is not None:
        return f"{NOT_DETECTED.capitalize()}: depth {quantity.append_unit(bounds)}"
    return f"{quantity.label.capitalize()} {quantity.append_unit(bounds) if bounds else NOT_MEASURED}"


def format_range(row: Row) -> str:
    """Format the upper limit or else the range in a `row` of `summary`. Neither gives an empty string."""
    quantity = QUANTITIES[row["quantity"]]
    limit = quantity.format_limit(row["upper_limit"])
    return limit or quantity.format_interval(row["range_low"], row["range_high"])


def format_amplitudes(summary: list[Row]) -> dict[str, str]:
    """Format each user map's amplitude in one channel's `summary`, such as {"gcm": "amplitude 0.830"}."""
    return {
        row["model"]: f"{AMPLITUDE} {row['median']:#.3g}" for row in summary if row["quantity"] == AMPLITUDE
    }


def describe_deficit(ranking: list[Row]) -> str:
    """Describe the recommended model's elpd deficit in `ranking`: "loses to fourier2 (no map) by 18.0".

    Return an empty string unless a model with no map leads by at least `WEAK_ELPD`.
    """
    scored = [row for row in ranking if row["elpd"] is not None]
    recommended = next((row for row in scored if row["recommended"]), None)
    null_model = max((row for row in scored if not row["has_map"]), key=itemgetter("elpd"), default=None)
    if recommended is None or null_model is None:
        return ""
    if (deficit := null_model["elpd"] - recommended["elpd"]) < WEAK_ELPD:
        return ""
    return f"loses to {null_model['model']} (no map) by {format_delta(deficit, signed=False)}"


def describe_shifted_eclipse(timing: Row | None, undetected: bool) -> dict[str, str]:
    """Return the cautions about an eclipse at another time, as {brief form: full sentence}.

    `timing` is that check's row of `checks`. If `undetected`, include the limit for any covered time.
    """
    evidence = json.loads(timing["evidence"]) if timing else {}
    sentences = {}
    if timing and "dip" in evidence:
        minutes = format_number(evidence["dip"]["minutes"], "+.0f")
        sentences[f"A dip of {evidence['dip']['ppm']:.0f} ppm comes at {minutes} min."] = timing["message"]
    if undetected and "any_time" in evidence:
        limit = DEPTH.append_unit(DEPTH.format_limit(evidence["any_time"]["ppm"]))
        earliest, latest = (format_number(minutes, "+.0f") for minutes in evidence["any_time"]["minutes"])
        sentences[f"At any covered time, {limit}."] = (
            f"The limit on the depth holds at the orbit's time. At any time that the data cover well, "
            f"from {earliest} to {latest} minutes, it is {limit}."
        )
    return sentences
