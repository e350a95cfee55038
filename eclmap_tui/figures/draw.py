"""Drawing of a chart, a map or a heatmap on a matplotlib Axes."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from eclmap_tui.charts.colors import get_role_color, is_light_color, sample_colormap, sample_diverging_colors
from eclmap_tui.charts.primitives import (
    LIMIT_GLYPH,
    Annotation,
    Chart,
    DivergingDots,
    Dots,
    Heatmap,
    Intervals,
    Layer,
    Line,
    MapImage,
    Rule,
    Span,
)
from eclmap_tui.charts.scales import choose_ticks, compute_chart_limits, format_tick

_COLORMAP_POSITIONS = np.linspace(0, 1, 256)
# Each lmax and zone has a distinct marker, so that figures are legible in greyscale.
_MARKERS = "vosD^P<>Xh"
# Rasterizing a layer clears a whole page of pixels, which costs as much as drawing this many vector points.
_MAX_VECTOR_POINTS = 500
_ANNOTATION_ROW_HEIGHT = 0.09  # of the axes


def draw_chart(axes: Axes, chart: Chart, legend: bool = False) -> ScalarMappable | None:
    """Draw `chart` on `axes`. Return the color scale of its color-coded points, if it has any."""
    mappable = None
    for layer in chart.layers:
        mappable = _draw_layer(axes, layer) or mappable
    for name, axis, limits in zip("xy", (chart.x, chart.y), compute_chart_limits(chart), strict=True):
        axes.set(**{f"{name}scale": axis.scale, f"{name}label": axis.label})
        mpl_axis = getattr(axes, f"{name}axis")
        if axis.ticks is not None or axis.scale != "linear":
            mpl_axis.set_ticks(
                list(choose_ticks(limits, axis.scale, 10) if axis.ticks is None else axis.ticks)
            )
            mpl_axis.set_minor_locator(NullLocator())
        else:
            mpl_axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        mpl_axis.set_major_formatter(FuncFormatter(lambda value, _: format_tick(round(value, 14) + 0.0)))
        axes.set(**{f"{name}lim": limits})
    axes.set_title(chart.title)
    if legend and (handles := axes.get_legend_handles_labels()[0]):
        # Sorting by length first puts "lmax 10" after "lmax 9".
        axes.legend(
            handles=sorted(handles, key=lambda handle: (len(str(handle.get_label())), handle.get_label()))
        )
    return mappable


def draw_map(axes: Axes, image: MapImage) -> AxesImage:
    """Draw the map `image` on `axes`, and return its color scale."""
    mappable = axes.imshow(
        image.values,
        build_colormap(image.colormap),
        Normalize(*image.limits),
        origin="lower",
        extent=(*image.longitudes, -90, 90),
        interpolation="none",
    )
    axes.set_xticks(
        [lon for lon in range(-180, 181, 90) if image.longitudes[0] <= lon <= image.longitudes[1]]
    )
    axes.set(yticks=[-60, 0, 60], title=image.title, xlabel="longitude (° east)", ylabel="latitude (°)")
    return mappable


def draw_heatmap(axes: Axes, heatmap: Heatmap) -> None:
    """Draw the lmax × N table `heatmap` on `axes`, with a colorbar."""
    max_lmax, max_n = (max(position[index] for position in heatmap.cells) for index in (0, 1))
    values = np.full((max_lmax, max_n), np.nan)
    for (lmax, n), cell in heatmap.cells.items():
        is_dark = cell.color_value is not None and not is_light_color(
            tuple(sample_colormap("score", np.array(cell.color_value)).tolist())
        )
        values[lmax - 1, n - 1] = np.nan if cell.color_value is None else cell.color_value
        axes.text(
            n,
            lmax,
            f"{cell.text} {cell.marker}".strip(),
            color="white" if is_dark else "black",
            size=min(8, 80 / max_n),
            ha="center",
            va="center",
        )
    extent = (0.5, max_n + 0.5, 0.5, max_lmax + 0.5)
    mappable = axes.imshow(
        values, build_colormap("score"), Normalize(0, 1), origin="lower", extent=extent, aspect="auto"
    )
    axes.set(xticks=range(1, max_n + 1), yticks=range(1, max_lmax + 1), xlabel="components, N", ylabel="lmax")
    axes.set_title(f"{heatmap.title}   ({heatmap.marker_legend})")
    colorbar = axes.figure.colorbar(mappable, ax=axes, label=heatmap.label, extend="min")
    colorbar.set_ticks(
        [value for value, _ in heatmap.color_legend], labels=[text for _, text in heatmap.color_legend]
    )


def draw_placeholder(axes: Axes, message: str) -> None:
    """Replace `axes` with `message`, which explains why there is nothing to draw."""
    axes.set_axis_off()
    wrapped = textwrap.fill(message, 34, max_lines=5)
    axes.text(0.5, 0.5, wrapped, ha="center", va="center", size=7, color="0.4", transform=axes.transAxes)


def build_colormap(name: str) -> ListedColormap:
    """Return the entry `name` of `COLORMAPS` as a matplotlib colormap."""
    return ListedColormap(sample_colormap(name, _COLORMAP_POSITIONS) / 255)


def get_print_color(color_role: str) -> tuple[float, float, float]:
    """Return the (red, green, blue) of `color_role` on a white background, each from 0 to 1."""
    red, green, blue = get_role_color(color_role, dark=False)
    return red / 255, green / 255, blue / 255


def _get_marker(color_role: str) -> str:
    return _MARKERS[int(color_role[4:]) - 1] if color_role.startswith(("lmax", "zone")) else "o"


def _draw_layer(axes: Axes, layer: Layer) -> ScalarMappable | None:
    match layer:
        case Dots(color_role="cursor", label=""):  # the app's cursor; clipped points have the same color role
            pass
        case Dots(glyph=""):
            axes.plot(
                layer.x,
                layer.y,
                ".",
                color=get_print_color(layer.color_role),
                ms=2,
                mew=0,
                rasterized=len(layer.x) > _MAX_VECTOR_POINTS,
            )
        case Dots():
            axes.plot(
                layer.x,
                layer.y,
                "v" if layer.glyph in (LIMIT_GLYPH, "▾") else _get_marker(layer.color_role),
                color=get_print_color(layer.color_role),
                mfc="white" if layer.glyph in ("○", LIMIT_GLYPH) else get_print_color(layer.color_role),
                ms=4,
                clip_on=layer.color_role != "cursor",  # a clipped point may lie on the axis limit
                label=layer.label,
            )
        case DivergingDots():
            order = np.argsort(np.abs(layer.value))
            return axes.scatter(
                layer.x[order],
                layer.y[order],
                s=12 if len(order) < 600 else 4,
                c=layer.value[order],
                cmap=ListedColormap(sample_diverging_colors(2 * _COLORMAP_POSITIONS - 1, dark=False) / 255),
                norm=Normalize(-layer.color_limit, layer.color_limit),
                linewidths=0,
                rasterized=len(order) > _MAX_VECTOR_POINTS,
            )
        case Line():
            axes.plot(
                layer.x,
                layer.y,
                ls="--" if layer.dashed else "-",
                color=get_print_color(layer.color_role),
                lw=1,
                label=layer.label,
            )
        case Intervals(is_band=True):
            axes.fill_between(
                layer.x, layer.low, layer.high, color=get_print_color(layer.color_role), alpha=0.25, lw=0
            )
        case Intervals():
            axes.vlines(
                layer.x,
                layer.low,
                layer.high,
                [get_print_color(layer.color_role)],
                lw=5 if layer.color_role == "data" else 1.2,
                label=layer.label,
            )
        case Rule():
            draw_line = axes.axvline if layer.vertical else axes.axhline
            draw_line(
                layer.position,
                color=get_print_color(layer.color_role),
                lw=0.8,
                ls="-" if layer.color_role == "a" else ":",
                label=layer.label,
            )
        case Span():
            axes.axvspan(layer.start, layer.end, color="0.93", lw=0, zorder=0)
        case Annotation():
            color = get_print_color(layer.color_role)
            height = 1 - _ANNOTATION_ROW_HEIGHT * (layer.row + 1)
            transform = axes.get_xaxis_transform()
            axes.plot(
                [layer.start, layer.end], [height] * 2, "|-", color=color, lw=1, ms=3, transform=transform
            )
            axes.annotate(
                layer.label,
                ((layer.start + layer.end) / 2, height),
                (0, 2),
                transform,
                "offset points",
                color=color,
                size=6,
                ha="center",
                va="bottom",
            )
    return None
