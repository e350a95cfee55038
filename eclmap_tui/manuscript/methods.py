"""The context of templates/methods.tex.j2: what was fitted in this study, and how."""

from collections import Counter, defaultdict

from eclmap.geometry import MAX_LMAX
from eclmap.maps.limits import DETECTION_SIGMAS, LIMIT_PROBABILITY
from eclmap.models.components.column_groups import DETECTOR_GROUP
from eclmap.models.components.regressors import REGRESSORS_GROUP
from eclmap.models.maps.eigenmaps import list_grid_models
from eclmap.models.maps.fourier import FOURIER_MODELS
from eclmap.models.maps.smooth import SMOOTH
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.noise.white import ERROR_SCALE, WHITE_NOISE
from eclmap.models.orbit import ORBIT_PARAMETERS
from eclmap.models.parameter import Role
from eclmap.models.registry import EXPOSURE, get_parameter
from eclmap.results.detectors import identify_detector
from eclmap.results.quantities import QUANTITIES
from eclmap.results.transients import TRANSIENTS_GROUP, list_transients
from eclmap.store.selection import WEAK_ELPD, Row
from eclmap_tui.manuscript.data import ManuscriptData, format_label
from eclmap_tui.manuscript.latex import format_list
from eclmap_tui.manuscript.rendering import render_template


def render_methods(data: ManuscriptData) -> str:
    """Render the methods section as LaTeX."""
    used_points = [row for row in data.points if row["used"]]
    terms = _group_systematic_terms(data)
    scored_models = {row["model"] for row in data.scores if row["elpd"] is not None}
    orbit_priors: dict[str, list[str]] = {}
    for row in data.orbit:
        label = format_label(ORBIT_PARAMETERS[row["name"]])
        orbit_priors.setdefault(_classify_orbit_prior(data, row), []).append(label)
    return render_template(
        "methods.tex",
        data=data,
        visit_count=len({row["visit"] for row in used_points}),
        region_counts=Counter(row["region"] for row in used_points),
        exclusion_counts=Counter(row["reason"] for row in data.points if not row["used"]),
        exposures=[f"{row['median']:.3g}" for row in data.select_terms(EXPOSURE.name) if row["median"]],
        stated_terms=_format_terms_by_visit(data, terms["stated"]),
        inferred_terms=_format_terms_by_visit(data, terms["inferred"]),
        stated_regressors=_format_terms_by_visit(data, terms[REGRESSORS_GROUP]),
        detectors=_describe_detectors(data, terms[DETECTOR_GROUP]),
        searches_transients=not data.selection.is_outdated
        and any(section["transients"] in (None, True) for section in data.visit_settings),
        stated_transient_count=len(
            {
                time
                for section in data.visit_settings
                if isinstance(times := section.get("transients"), list | tuple)
                for time in times
            }
        ),
        has_excluded_transients=any(transient.is_excluded for transient in list_transients(data.systematics)),
        stated_dilutions=[
            f"{ratio:g}"
            for section in data.visit_settings
            for ratio in section.get("dilution") or ()
            if ratio
        ],
        star_terms=[format_label(get_parameter(row["term"])) for row in data.select_amplitudes(Role.STAR)],
        error_treatments=_group_error_treatments(data),
        noise_covariances={
            model.KERNEL: model.COVARIANCE_LATEX
            for model in CORRELATED_NOISE_MODELS
            if data.select_terms(model.AMPLITUDE.name)
        },
        orbit_priors=orbit_priors,
        grid_size=len(list_grid_models(data.selection.lmax, data.selection.n)),
        has_phase_curve=any(model.name in scored_models for model in FOURIER_MODELS),
        user_maps=[name for name in data.selection.map_names if name in scored_models],
        unmeasured_labels=[
            QUANTITIES[name].label
            for name, row in data.get_quantities(SMOOTH.name).items()
            if name in QUANTITIES and row["range_low"] is None and row["upper_limit"] is None
        ],
        DETECTION_SIGMAS=DETECTION_SIGMAS,
        LIMIT_PROBABILITY=LIMIT_PROBABILITY,
        MAX_LMAX=MAX_LMAX,
        WEAK_ELPD=WEAK_ELPD,
    )


def _group_systematic_terms(data: ManuscriptData) -> dict[str, list[Row]]:
    """Group the systematics by the sentence that describes them: "stated", "inferred", or a group's name."""
    terms = defaultdict(list)
    for row in data.select_amplitudes(Role.SYSTEMATICS):
        group = get_parameter(row["term"]).group
        # Stated regressors have flat priors only with infer = false, or in a run of an earlier method.
        shares_width = row["stated"] and data.fit_settings["infer"] and not data.selection.is_outdated
        if group in (DETECTOR_GROUP, TRANSIENTS_GROUP) or (group == REGRESSORS_GROUP and shares_width):
            terms[group].append(row)
        else:
            terms["stated" if row["stated"] else "inferred"].append(row)
    return terms


def _describe_detectors(data: ManuscriptData, rows: list[Row]) -> dict[str | None, str]:
    """Map the name of each detector to a list of its terms, which are among `rows` of `systematics`."""
    detectors = {visit: identify_detector(rows, visit) for visit in {row["visit"] for row in rows}}
    rows_by_detector = defaultdict(list)
    for row in rows:
        rows_by_detector[detectors[row["visit"]]].append(row)
    return {
        name: _format_terms_by_visit(data, detector_rows) for name, detector_rows in rows_by_detector.items()
    }


def _group_error_treatments(data: ManuscriptData) -> dict[str, str]:
    """Map each treatment of the errors that occurs ("given", "scaled", "estimated") to its visits' phrase."""
    scales = data.select_terms(ERROR_SCALE.name)
    visits_by_treatment = {
        "given": {row["visit"] for row in scales if row["stated"]},
        "scaled": {row["visit"] for row in scales if not row["stated"]},
        "estimated": _get_fitted_visits(data) - {row["visit"] for row in scales},
    }
    return {name: _format_visits(data, visits) for name, visits in visits_by_treatment.items() if visits}


def _classify_orbit_prior(data: ManuscriptData, row: Row) -> str:
    """Return the `source` of a `row` of `orbit`, or one of three special cases.

    "wide" is an eccentricity prior that is deliberately uninformative, "degenerate" an uncertain period that
    the data cannot separate from the epoch, and "fixed" any other value that was not fitted.
    """
    if row["low"] != row["high"]:
        return "wide" if (row["name"], row["source"]) == ("ecc", "typical") else row["source"]
    sigma = data.record.settings["sigma"]["period"]
    is_uncertain = data.fit_settings["infer"] if sigma is None else sigma > 0
    return "degenerate" if row["name"] == "period" and is_uncertain else "fixed"


def _format_terms_by_visit(data: ManuscriptData, rows: list[Row]) -> str:
    """List the terms in `rows` of `systematics`, grouped by the set of visits that have them."""
    visits_by_label = defaultdict(set)
    for row in rows:
        visits_by_label[format_label(get_parameter(row["term"]))].add(row["visit"])
    labels_by_phrase = defaultdict(list)
    for label, visits in visits_by_label.items():
        labels_by_phrase[_format_visits(data, visits)].append(label)
    return "; ".join(format_list(labels) + phrase for phrase, labels in labels_by_phrase.items())


def _format_visits(data: ManuscriptData, visits: set[int | None]) -> str:
    """Return a suffix such as " in visit 1", or "" for all visits. None in `visits` marks a shared term."""
    if None in visits:
        return ", shared by all visits"
    if visits == _get_fitted_visits(data):
        return ""
    numbers = sorted(visit for visit in visits if visit is not None)
    return f" in {'visits' if len(numbers) > 1 else 'visit'} {format_list(map(str, numbers))}"


def _get_fitted_visits(data: ManuscriptData) -> set[int | None]:
    return {row["visit"] for row in data.select_terms(WHITE_NOISE.name)}
