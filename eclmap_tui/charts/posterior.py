"""Posterior draws of the parameters of models A and B (figure 5 of the paper)."""

from contextlib import suppress

import numpy as np

from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import get_eigenmap_part
from eclmap.models.maps.user_map import AMPLITUDE
from eclmap.models.parameter import Role
from eclmap.store import restore
from eclmap.store.selection import Selection, clear_filters
from eclmap_tui.charts.cached_results import CachedResults
from eclmap_tui.charts.primitives import Axis, Chart, Dots, Layer, Line, NoDataError, Rule
from eclmap_tui.charts.scales import compute_padded_limits

_BIN_COUNT = 40
_SCATTER_DRAW_COUNT = 1000  # approximate, after thinning


def find_ppm_parameters(results: CachedResults, selection: Selection) -> set[str]:
    """Return the parameters of A and B that are fractions of the stellar flux, and so are shown in ppm."""
    names: set[str] = set()
    for model in (selection.a, selection.b):
        with suppress(NoDataError):
            posterior = results.get_posterior(selection, model)
            names |= {
                posterior.names[index]
                for role in (Role.PLANET, Role.LEVEL, Role.SYSTEMATICS, Role.STAR)
                for index in posterior.get_indices(role)
            }
    return names - {AMPLITUDE}


def get_component_numbers(selection: Selection) -> dict[str, int]:
    """Return {parameter: component number} for A and B, sorted by number. A model's first parameter is 0."""
    models = [parse_model(name, selection.map_names) for name in (selection.a, selection.b) if name]
    pairs = {
        pair
        for model in models
        for pair in zip((0, *get_eigenmap_part(model).components), model.parameters, strict=False)
    }
    return {name: number for number, name in sorted(pairs)}


def list_compared_degrees(selection: Selection) -> list[int]:
    """Return the distinct lmax of A and B, in that order, omitting a model that has no eigenmaps."""
    models = [parse_model(name, selection.map_names) for name in (selection.a, selection.b) if name]
    return list(dict.fromkeys(lmax for model in models if (lmax := get_eigenmap_part(model).lmax)))


def build_histogram_chart(results: CachedResults, selection: Selection, name: str) -> Chart:
    """Return histograms of parameter `name` under A and B, with lines at the best fits."""
    series = [
        (model, color_role, draws[0], best[0])
        for model, color_role, draws, best in _collect_draws(results, selection, name)
    ]
    return _build_step_histograms(
        name,
        _build_parameter_axis(results, selection, name),
        series,
        _describe_basis_mismatch(selection, name) or "lines mark the best fits",
    )


def build_sampler_comparison_chart(results: CachedResults, selection: Selection, name: str) -> Chart:
    """Return histograms of A's parameter `name` from both samplers, or the A/B chart without a variant."""
    variant = results.find_variant(selection, "sampler")
    if variant is None or not results.get_rows(variant, "summary", model=selection.a, quantity=name):
        return build_histogram_chart(results, selection, name)
    factor = 1e6 if name in find_ppm_parameters(results, selection) else 1.0
    series = []
    estimates = []
    for label, color_role, run in (
        ("other sampler", "b", variant),
        (str(selection.a), "a", clear_filters(selection)),
    ):
        (posterior,) = restore.load_posteriors(results.store, run, str(selection.a))
        (row,) = results.get_rows(run, "summary", model=selection.a, quantity=name)
        series.append(
            (
                label,
                color_role,
                factor * posterior.draws[:, posterior.names.index(name)],
                factor * row["median"],
            )
        )
        estimates.append(row)
    variant_row, main_row = estimates
    separation = abs(variant_row["median"] - main_row["median"]) / ((main_row["high"] - main_row["low"]) / 2)
    return _build_step_histograms(
        name,
        _build_parameter_axis(results, selection, name),
        series,
        f"the medians are {separation:.2f}σ apart",
    )


def _build_step_histograms(
    name: str, x_axis: Axis, series: list[tuple[str, str, np.ndarray, float]], note: str
) -> Chart:
    """Draw a histogram and a vertical rule for each (label, color role, draws, reference) of `series`."""
    layers: list[Layer] = []
    max_density = 0.0
    for label, color_role, draws, reference in series:
        density, edges = np.histogram(draws, _BIN_COUNT, compute_padded_limits(draws, margin=0), density=True)
        max_density = max(max_density, float(density.max()))
        outline = Line(
            np.repeat(edges, 2), np.pad(np.repeat(density, 2), 1), color_role, label, dashed=color_role == "b"
        )
        layers += [Rule(reference, color_role, vertical=True), outline]
    # The short y label is empty, so that a narrow title still fits the legend.
    return Chart(name, x_axis, Axis("posterior density", "", (0, 1.08 * max_density), ticks=()), layers, note)


def build_scatter_chart(results: CachedResults, selection: Selection, first: str, second: str) -> Chart:
    """Return the draws of parameter `second` against parameter `first`, under A and B."""
    series = _collect_draws(results, selection, first, second)
    layers: list[Layer] = []
    for model, color_role, draws, _ in series:
        x, y = draws[:, :: max(1, draws.shape[1] // _SCATTER_DRAW_COUNT)]
        layers.append(Dots(x, y, color_role, label=model))
    layers += [Dots(best[:1], best[1:], "binned", color_role.upper()) for _, color_role, _, best in series]
    note = (
        _describe_basis_mismatch(selection, first)
        or _describe_basis_mismatch(selection, second)
        or "letters mark the best fits"
    )
    return Chart(
        "Draws",
        _build_parameter_axis(results, selection, first),
        _build_parameter_axis(results, selection, second),
        layers,
        note,
    )


def _build_parameter_axis(results: CachedResults, selection: Selection, name: str) -> Axis:
    label = f"{name} (ppm)" if name in find_ppm_parameters(results, selection) else name
    return Axis(label, label)


def _describe_basis_mismatch(selection: Selection, name: str) -> str:
    number = get_component_numbers(selection).get(name)
    return f"each lmax has its own E{number}" if len(list_compared_degrees(selection)) > 1 and number else ""


def _collect_draws(
    results: CachedResults, selection: Selection, *names: str
) -> list[tuple[str, str, np.ndarray, np.ndarray]]:
    """Return (model, color role, draws, best fit) for each of B and A that has all parameters `names`."""
    posteriors = [(str(selection.a), "a", results.get_posterior(selection, selection.a))]
    if selection.b != selection.a:
        with suppress(NoDataError):
            posteriors.insert(0, (str(selection.b), "b", results.get_posterior(selection, selection.b)))
    factors = np.array([1e6 if name in find_ppm_parameters(results, selection) else 1.0 for name in names])
    series = []
    for model, color_role, posterior in posteriors:
        if set(names) <= set(posterior.names):
            columns = [posterior.names.index(name) for name in names]
            series.append(
                (
                    model,
                    color_role,
                    (posterior.draws[:, columns] * factors).T,
                    posterior.best_fit[columns] * factors,
                )
            )
    if not series:
        raise NoDataError(f"Neither A nor B has {' with '.join(names)}.")
    return series
