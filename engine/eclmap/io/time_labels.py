"""Parsing of the time scale and zero point in a time column's name, unit and keywords."""

import re

MJD_ZERO = 2400000.5
OTHER_SCALE_PATTERN = re.compile(r"(?<![a-z])(?:tai|tcb|tcg|ut1|gps)(?![a-z])")
_SCALE_PATTERN = re.compile(rf"utc|tdb|(?<![a-z])tt(?![a-z])|{OTHER_SCALE_PATTERN.pattern}", re.IGNORECASE)
ZERO_POINT_PATTERN = re.compile(r"(?<![\d.])24\d{5}(?:\.\d+)?(?!\d)")
_UTC_COMMENT_PATTERN = re.compile(
    r"(jd|timesys|times?)[\W_]+((are|is|in)\W+)*utc|^utc$", re.IGNORECASE | re.MULTILINE
)


def build_time_label(column: str, keywords: str) -> str:
    """Return the time label: `column`, its name and unit, followed by the applicable time `keywords`."""
    name = column.lower()
    if "jd" in name or _SCALE_PATTERN.search(name):
        # The column specifies the time system, so keywords supply only a missing scale or zero point.
        scale = [] if _SCALE_PATTERN.search(name) else _SCALE_PATTERN.findall(keywords)
        zero_point = [] if "mjd" in name else ZERO_POINT_PATTERN.findall(keywords)
        keywords = " ".join([*zero_point, *scale])
    return f"{column} {keywords}".strip()


def list_utc_remarks(label: str, comments: str) -> list[str]:
    """Return a remark if `comments` declare UTC times and the time column's `label` has no time scale."""
    if _SCALE_PATTERN.search(label) or not _UTC_COMMENT_PATTERN.search(comments):
        return []
    return [
        "its header mentions UTC, but the time column does not, so the times are taken as TDB. If they are "
        "barycentric UTC, name the column BJD_UTC or BMJD_UTC and they will be converted."
    ]
