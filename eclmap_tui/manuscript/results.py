"""The context of templates/results.tex.j2: the quoted values and the tables' rows, as LaTeX."""

from collections.abc import Iterator

from eclmap.models.components.column_groups import DETECTOR_GROUP
from eclmap.models.maps.fourier import FOURIER_MODELS
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.maps.user_map import AMPLITUDE
from eclmap.models.orbit import ORBIT_PARAMETERS
from eclmap.models.parameter import Role
from eclmap.models.registry import get_parameter
from eclmap.results.quantities import DAYSIDE_TEMPERATURE, DEPTH, HEMISPHERE_OFFSET, OFFSET, QUANTITIES
from eclmap.results.statements import (
    LIMIT_LEVEL,
    NOT_MEASURED,
    describe_deficit,
    describe_shifted_eclipse,
)
from eclmap.results.transients import (
    TRANSIENTS_GROUP,
    condense_transients,
    format_transient_counts,
    list_transients,
)
from eclmap.results.verdict import NO_NUMBERS, OUTDATED
from eclmap.results.zones import describe_zone_tests
from eclmap.store.selection import Row
from eclmap_tui.manuscript.data import ManuscriptData, format_label
from eclmap_tui.manuscript.latex import (
    escape_latex,
    format_measurement,
)
from eclmap_tui.manuscript.rendering import render_template

# In the order of the table's rows.
_VERDICT_LABELS = {
    "fail": r"\textbf{failed}",
    "look": r"\textbf{caution}",
    "not run": "not run",
    "pass": "passed",
}
_PRIOR_LABELS = {"stated": "stated width", "typical": "typical width", "transit": "the transit"}
_EMPTY_CELL = "--"
_MIN_PROBABILITY = 0.5  # of a term that the text reports as found
type _TableRows = Iterator[list[str]]  # lazy, so a table that the template omits is never formatted


def render_results(data: ManuscriptData) -> str:
    """Render the results section as LaTeX."""
    limit_columns = [f"{quantity.name}_upper_limit" for quantity in (DEPTH, DAYSIDE_TEMPERATURE)]
    return render_template(
        "results.tex",
        data=data,
        headline_values=_iter_headline_values(data),
        timing_sentences=describe_shifted_eclipse(
            data.channel_checks.get("timing"), data.is_undetected
        ).values(),
        findings=list(_iter_findings(data)),
        deficit=describe_deficit(data.scores),
        zone_sentence=describe_zone_tests(data.zone_tests),
        has_common_terms=any(row["visit"] is None for row in data.select_amplitudes(Role.SYSTEMATICS)),
        has_transients=bool(list_transients(data.systematics)),
        spectrum_has_upper_limits=any(row[column] for row in data.spectrum for column in limit_columns),
        quantity_rows=_iter_quantity_rows(data),
        orbit_rows=_iter_orbit_rows(data),
        systematics_rows=_iter_systematics_rows(data),
        model_rows=_iter_model_rows(data) if data.grid_scores else [],
        check_rows=_iter_check_rows(data),
        spectrum_rows=_iter_spectrum_rows(data),
        zone_rows=_iter_zone_rows(data),
        LIMIT_LEVEL=LIMIT_LEVEL,
        NO_NUMBERS=NO_NUMBERS,
        OUTDATED=OUTDATED,
    )


def _iter_headline_values(data: ManuscriptData) -> Iterator[tuple[str, str]]:
    """Yield the label, and the value with its unit, of each quantity that the text quotes."""
    estimates = data.get_quantities(SMOOTH.name)
    for quantity in (DEPTH, DAYSIDE_TEMPERATURE, HEMISPHERE_OFFSET):
        if row := estimates.get(quantity.name):
            value = _format_range(row)
            unit = "" if value == NOT_MEASURED else rf"\,{_format_unit(quantity.unit)}"
            level = "" if row["upper_limit"] is None else f" ({escape_latex(LIMIT_LEVEL)})"
            yield quantity.label, value + unit + level


def _iter_findings(data: ManuscriptData) -> Iterator[str]:
    """Yield a phrase for the probable transients, detector terms, noise, scatter of visits and dilution."""
    yield from format_transient_counts(
        transient for transient in list_transients(data.systematics) if transient.is_probable
    )
    for row in data.systematics:
        parameter = get_parameter(row["term"])
        if row["probability"] < _MIN_PROBABILITY or parameter.time_of:
            continue
        if parameter.group == DETECTOR_GROUP:
            yield "the detector's systematics"
        elif parameter.role is Role.CORRELATED_NOISE:
            yield format_label(parameter)
        elif parameter.role in (Role.VARIATION, Role.FLUX_FACTOR):
            unit = rf"\,{escape_latex(row['unit'])}" if row["unit"] else ""
            yield f"a {format_label(parameter)} of {_format_estimate(row)}{unit}"


def _iter_quantity_rows(data: ManuscriptData) -> _TableRows:
    estimates = data.get_quantities(SMOOTH.name)
    for quantity in QUANTITIES.values():
        if row := estimates.get(quantity.name):
            yield [quantity.label, _format_range(row), _format_95_interval(row), _format_unit(quantity.unit)]


def _iter_orbit_rows(data: ManuscriptData) -> _TableRows:
    for row in data.orbit:
        parameter = ORBIT_PARAMETERS[row["name"]]
        prior = "fixed" if row["low"] == row["high"] else _PRIOR_LABELS[row["source"]]
        yield [format_label(parameter), _format_estimate(row), parameter.unit, prior]


def _iter_systematics_rows(data: ManuscriptData) -> _TableRows:
    for row in condense_transients(data.systematics):
        parameter = get_parameter(row["term"])
        if row["median"] is None:
            value = _EMPTY_CELL
        elif row["low"] == row["high"] and parameter.group == TRANSIENTS_GROUP:
            value = f"${row['median']:.{5 if parameter.time_of else 0}f}$"
        elif row["low"] == row["high"] and not parameter.time_of:
            value = f"${row['median']:.4g}$"
        else:
            value = _format_estimate(row)
        if parameter.role is Role.BOOKKEEPING:
            probability = _EMPTY_CELL
        else:
            # A stated detector's terms, and a stated kernel, are still averaged by their evidence.
            is_averaged = parameter.group == DETECTOR_GROUP or parameter.role is Role.CORRELATED_NOISE
            probability = "stated" if row["stated"] and not is_averaged else f"{row['probability']:.2f}"
        visit = "all" if row["visit"] is None else str(row["visit"])
        yield [visit, format_label(parameter), value, escape_latex(row["unit"]), probability]


def _iter_model_rows(data: ManuscriptData) -> _TableRows:
    """Yield a row for each scored model that is leading, flagged, or a reference model."""
    roles = {SMOOTH.name: "quoted"} | {model.name: "no map" for model in FOURIER_MODELS}
    roles |= dict.fromkeys(data.selection.map_names, "supplied")
    flags = {"recommended": "recommended", "best": "best elpd", "bic_choice": "best BIC"}
    quantities = (DEPTH, HEMISPHERE_OFFSET, OFFSET)
    for row in data.scores:
        name = row["model"]
        notes = [note for flag, note in flags.items() if row[flag]] + ([roles[name]] if name in roles else [])
        if row["elpd"] is None or not (notes or row["leading"]):
            continue
        estimates = data.get_quantities(name)
        if amplitude := estimates.get(AMPLITUDE):
            notes.append(f"{AMPLITUDE} {_format_estimate(amplitude)}")
        if row["status"] != "ok":
            notes.append(row["status"])
        delta = row["delta_elpd"]
        yield [
            escape_latex(name),
            format_measurement(delta, delta - row["delta_se"], delta + row["delta_se"]),
            _EMPTY_CELL if row["delta_bic"] is None else f"${row['delta_bic']:z.1f}$",
            *(_format_model_value(estimates.get(quantity.name)) for quantity in quantities),
            ", ".join(notes),
        ]


def _iter_check_rows(data: ManuscriptData) -> _TableRows:
    for verdict, label in _VERDICT_LABELS.items():
        for name in data.list_checks(verdict):
            yield [escape_latex(name), label, escape_latex(data.channel_checks[name]["message"])]


def _iter_spectrum_rows(data: ManuscriptData) -> _TableRows:
    spectrum = {row["channel"]: row for row in data.spectrum}
    quantities = (DEPTH, HEMISPHERE_OFFSET, DAYSIDE_TEMPERATURE)
    for channel in data.channels:
        row = spectrum.get(channel["channel"], {})
        values = [_format_column(row, quantity.name) for quantity in quantities]
        cautions = [
            escape_latex(check["name"]) + (" (failed)" if check["verdict"] == "fail" else "")
            for check in data.checks
            if check["channel"] == channel["channel"] and check["verdict"] in ("fail", "look")
        ]
        yield [str(channel["channel"]), _format_wavelength(channel), *values, ", ".join(cautions)]


def _iter_zone_rows(data: ManuscriptData) -> _TableRows:
    for row in sorted(data.zone_spectra, key=lambda row: (row["zone"], row["channel"])):
        values = [_format_column(row, name) for name in ("brightness", "temperature")]
        yield [str(row["zone"]), str(row["channel"]), _format_wavelength(row), *values]


def _format_wavelength(row: Row) -> str:
    return _EMPTY_CELL if row["wavelength"] is None else f"{row['wavelength']:.3f}"


def _format_unit(unit: str) -> str:
    return "deg" if unit == "°" else unit


def _format_column(row: Row, name: str) -> str:
    """Format the column `name` of a `row` of `spectrum` or `zone_spectra`, with its interval or limit."""
    limit = _format_limit(name, row.get(f"{name}_upper_limit"))
    return limit or format_measurement(row.get(name), row.get(f"{name}_low"), row.get(f"{name}_high"))


def _format_range(row: Row) -> str:
    limit = _format_limit(row["quantity"], row["upper_limit"])
    return limit or format_measurement(row["median"], row["range_low"], row["range_high"])


def _format_limit(name: str, upper_limit: float | None) -> str:
    return "" if upper_limit is None else f"${QUANTITIES[name].format_limit(upper_limit)}$"


def _format_95_interval(row: Row) -> str:
    if row["range_low"] is None or row["upper_limit"] is not None:
        return _EMPTY_CELL
    return escape_latex(QUANTITIES[row["quantity"]].format_interval(row["low95"], row["high95"]))


def _format_model_value(row: Row | None) -> str:
    if row is None:
        return _EMPTY_CELL
    if limit := _format_limit(row["quantity"], row["upper_limit"]):
        return limit
    if row["median"] is not None and row["low"] == row["high"]:
        # A user map's offsets are constants, so no interval determines their rounding.
        return escape_latex(QUANTITIES[row["quantity"]].format_value(row["median"]))
    return _format_estimate(row)


def _format_estimate(row: Row) -> str:
    return format_measurement(row["median"], row["low"], row["high"])
