"""Axis scales, limits and ticks."""

import numpy as np

from eclmap_tui.charts.primitives import Chart, DivergingDots, Dots, Intervals, Limits, Line, Rule, Scale

_TRANSFORMS = {"linear": np.asarray, "log": np.log10, "asinh": np.arcsinh}
_INVERSE_TRANSFORMS = {"linear": np.asarray, "log": lambda value: 10.0**value, "asinh": np.sinh}


def apply_scale(values: object, scale: Scale) -> np.ndarray:
    """Transform `values` to linear axis coordinates under `scale`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return _TRANSFORMS[scale](np.asarray(values, dtype=float))  # type: ignore[operator]


def compute_padded_limits(values: np.ndarray, scale: Scale = "linear", margin: float = 0.04) -> Limits:
    """Return distinct limits around the finite `values`, padded by the fraction `margin` under `scale`."""
    scaled = apply_scale(values, scale)
    scaled = scaled[np.isfinite(scaled)]
    low, high = (scaled.min(), scaled.max()) if len(scaled) else (0.0, 1.0)
    padding = margin * (high - low) if high > low else 0.05 * abs(low) or 1.0
    low, high = _INVERSE_TRANSFORMS[scale](np.array([low - padding, high + padding]))  # type: ignore[operator]
    return float(low), float(high)


def compute_symmetric_limits(values: np.ndarray) -> Limits:
    """Return limits that are symmetric about zero and contain all `values`."""
    return compute_padded_limits(np.concatenate([values, -values]))


def compute_chart_limits(chart: Chart) -> tuple[Limits, Limits]:
    """Return the x and y limits of `chart`: explicit if set, and otherwise enclosing all layers."""
    xs = [np.empty(0)]
    ys = [np.empty(0)]
    for layer in chart.layers:
        if isinstance(layer, Dots | DivergingDots | Line):
            xs.append(layer.x)
            ys.append(layer.y)
        elif isinstance(layer, Intervals):
            xs.append(layer.x)
            ys += [layer.low, layer.high]
        elif isinstance(layer, Rule):
            (xs if layer.vertical else ys).append(np.array([layer.position]))
    return (
        chart.x.limits or compute_padded_limits(np.concatenate(xs), chart.x.scale),
        chart.y.limits or compute_padded_limits(np.concatenate(ys), chart.y.scale),
    )


def choose_ticks(limits: Limits, scale: Scale, max_count: int) -> list[float]:
    """Return round tick values within `limits`: at most `max_count`, unless fewer than two would remain."""
    low, high = limits
    if scale != "linear":
        for mantissas, power_step in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 3)):
            powers = range(0 if scale == "asinh" else -6, 13, power_step)
            magnitudes = [mantissa * 10.0**power for power in powers for mantissa in mantissas]
            ticks = sorted(
                tick
                for tick in (0.0, *magnitudes, *(-magnitude for magnitude in magnitudes))
                if low <= tick <= high
            )
            if len(ticks) <= max_count:
                break
        if len(ticks) > 1:
            return ticks
    ticks = []
    power = 10.0 ** np.floor(np.log10((high - low) / max(max_count, 2)))
    for step in power * np.array([0.5, 1, 2, 5, 10, 20]):
        candidates = (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0).tolist()
        if len(candidates) < 2:
            break
        ticks = candidates
        if len(ticks) <= max_count:
            break
    return ticks


def align_ticks_to_rows(limits: Limits, row_count: int) -> tuple[Limits, list[float]]:
    """Return the narrowest limits around `limits` that center round ticks on rows, and those ticks.

    A terminal label occupies one of `row_count` rows, so an unaligned label is off by up to half a row.
    """
    low, high = limits
    power = 10.0 ** np.floor(np.log10((high - low) / row_count))
    spacings = range(1 + (row_count > 4) + (row_count > 16), 3 + row_count // 4)
    # With few rows, allow more mantissas so that the limits need less padding.
    mantissas = (1, 2, 5) if row_count > 8 else (1, 2, 3, 4, 5, 6, 8)
    steps = [float(power * decade * mantissa) for decade in (1, 10, 100) for mantissa in mantissas]
    for row_height, spacing in sorted((step / spacing, spacing) for step in steps for spacing in spacings):
        first, last = (int(np.floor(round(end / row_height, 6) + 0.5)) for end in limits)
        if last - first < row_count:
            first -= (row_count - 1 - last + first) // 2
            ticks = [row * row_height for row in range(first, first + row_count) if row % spacing == 0]
            if len(ticks) > 1:
                return ((first - 0.5) * row_height, (first + row_count - 0.5) * row_height), ticks
    return limits, []


def format_tick(value: float) -> str:
    """Format `value` compactly, with a Unicode minus sign."""
    return f"{value:.7g}".replace("e-0", "e-").replace("e+0", "e").replace("-", "−")
