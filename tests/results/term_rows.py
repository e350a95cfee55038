"""Builders of rows of the `systematics` table."""


def make_row(term, median=500.0, unit="ppm", visit=0, probability=1.0, stated=False, half_width=0.01):
    interval = {"median": median, "low": median - half_width, "high": median + half_width}
    row = {"visit": visit, "term": term, "stated": stated, "probability": probability, "unit": unit}
    return row | interval


def make_transient_rows(name, start, minutes, visit=0, probability=1.0, is_excluded=False):
    keys = {"visit": visit, "probability": probability, "half_width": 0.0 if is_excluded else 0.01}
    return [
        make_row(name, **keys),
        make_row(f"{name}_time", start, "d", **keys),
        make_row(f"{name}_duration", minutes, "min", **keys),
    ]
