"""The verdict of each channel, in the wording that the command line and the app share."""

import json
from dataclasses import dataclass
from itertools import groupby

from eclmap.models.maps.eigenmaps import get_grid_model, list_grid_models
from eclmap.models.maps.smooth import SMOOTH
from eclmap.results.inferred import describe_inferred
from eclmap.results.quantities import (
    DAYSIDE_TEMPERATURE,
    QUOTED_QUANTITY_NAMES,
    format_count,
)
from eclmap.results.statements import (
    describe_deficit,
    describe_estimate,
    describe_shifted_eclipse,
    format_brief_range,
    is_undetected,
    select_quoted_rows,
)
from eclmap.store.selection import Row, Selection, build_query, clear_filters
from eclmap.store.store import Store

RANGE_EXPLANATION = (
    "The range is the smooth map's 16–84% interval, which allows for what the data cannot see and for "
    "everything that was inferred. Quote it. Another model's own interval holds only if that model does."
)
NO_SCORE = "No model of the grid has a score."
NO_NUMBERS = "No model describes these data: there are no numbers to quote."
NO_RECOMMENDATION = "No map is recommended, since no eclipse is detected at the orbit's time."
OUTDATED = "These results are of an earlier eclmap. Its changelog lists what was wrong: fit the study again."
_ALL_CHECKS_PASS = "Every check passes."
_MODEL_CHECKS_PENDING = "The checks of the models come once the whole grid is fitted."
_EXACT_ORBIT = "The orbit was taken as exact. A slightly wrong one looks like a map."
_MAX_LISTED_ITEMS = 4  # a longer list of models or visits is abbreviated to ranges


@dataclass(frozen=True)
class Verdict:
    """The summary of one channel's results."""

    channel: int
    recommended: str | None
    choice: str  # the recommended model, the models tied with the best, and BIC's choice
    quantities: tuple[str, ...]  # the values to quote, with their ranges; empty if `failure` is set
    checks: str
    cautions: tuple[str, ...]
    inferred: str = ""  # the terms that the study did not state and the pilot inferred
    failure: str = ""  # the message of the `goodness` check, if it fails
    brief_cautions: tuple[str, ...] = ()  # the short form of each caution

    @property
    def sentences(self) -> list[str]:
        """The non-empty sentences, in display order."""
        texts = (self.failure, *self.quantities, self.choice, self.inferred, self.checks, *self.cautions)
        return [text for text in texts if text]


def load_verdicts(store: Store, selection: Selection) -> list[Verdict]:
    """Load the verdict of each channel in `selection`."""
    selection = clear_filters(selection)
    channels, *tables = store.run_queries(
        build_query(selection, "channels"),
        build_query(selection, "_ranking", order=("-elpd", "lmax", "n", "model")),
        build_query(selection, "summary", quantity=(*QUOTED_QUANTITY_NAMES, DAYSIDE_TEMPERATURE.name)),
        *(build_query(selection, name) for name in ("checks", "systematics", "orbit")),
    )
    grouped: dict[int, list[list[Row]]] = {row["channel"]: [[] for _ in tables] for row in channels.to_rows()}
    for index, table in enumerate(tables):
        for row in table.to_rows():
            grouped[row["channel"]][index].append(row)
    return [build_verdict(selection, row, *grouped[row["channel"]]) for row in channels.to_rows()]


def build_verdict(
    selection: Selection,
    channel: Row,
    ranking: list[Row],
    summary: list[Row],
    checks: list[Row],
    systematics: list[Row],
    orbit: list[Row],
) -> Verdict:
    """Build a verdict from one `channel` row and that channel's rows of the other tables.

    `ranking` holds the rows of `scores`, by descending elpd.
    """
    cautions = _describe_fit_failures(ranking)  # {brief form: full sentence}
    if channel["pilot"] is None:
        return Verdict(
            channel=channel["channel"],
            recommended=None,
            choice=channel["reason"] or NO_SCORE,
            quantities=(),
            checks="",
            cautions=tuple(cautions.values()),
            brief_cautions=tuple(cautions),
        )

    undetected = is_undetected(summary)
    checks_by_name = {row["name"]: row for row in checks}
    goodness = checks_by_name.get("goodness", {})
    map_signal = checks_by_name.get("map-signal", {})
    failure = goodness["message"] if goodness.get("verdict") == "fail" else ""
    if goodness.get("verdict") == "look":
        # The grid's check compares two models. The smooth map's shows the data.
        is_grid_misfit = json.loads(goodness["evidence"] or "{}").get("view") != "data"
        brief = "No map of the grid fits." if is_grid_misfit else "Misfit too small to move the numbers."
        cautions = {brief: goodness["message"]} | cautions
    if map_signal.get("verdict") == "look" and not failure:
        gain = json.loads(map_signal["evidence"] or "{}").get("gain")
        suffix = f" (Δelpd {gain})" if gain else ""
        text = f"The eclipse's shape shows no significant map{suffix}: quote nothing of it beyond the ranges."
        cautions = {f"Map not significant{suffix}.": text} | cautions
    if not failure:
        cautions = describe_shifted_eclipse(checks_by_name.get("timing"), undetected) | cautions
    if orbit and all(row["low"] == row["high"] for row in orbit):
        cautions["Orbit taken as exact."] = _EXACT_ORBIT
    if selection.is_outdated:
        cautions["Outdated results: fit again."] = OUTDATED

    recommended = next((row["model"] for row in ranking if row["in_grid"] and row["recommended"]), None)
    quoted = [] if failure else select_quoted_rows([row for row in summary if row["model"] == SMOOTH.name])
    return Verdict(
        channel=channel["channel"],
        recommended=recommended,
        choice=NO_RECOMMENDATION if undetected else _describe_recommendation(selection, ranking, recommended),
        quantities=tuple(", ".join(filter(None, describe_estimate(row))) for row in quoted),
        checks=_describe_checks(checks, undetected),
        cautions=tuple(cautions.values()),
        brief_cautions=tuple(cautions),
        inferred=describe_inferred(systematics, orbit),
        failure=failure,
    )


def drop_inapplicable_checks(checks: list[Row], undetected: bool) -> list[Row]:
    """Drop the "not run" rows of `checks` if the eclipse is `undetected`, since those checks never run."""
    return [row for row in checks if not (undetected and row["verdict"] == "not run")]


def _describe_checks(checks: list[Row], undetected: bool) -> str:
    checks = drop_inapplicable_checks(checks, undetected)
    labels = {"fail": "Failed", "look": "To look at", "not run": "Not run until eclmap check"}
    sentences = []
    for verdict, label in labels.items():
        if names := [row["name"] for row in checks if row["verdict"] == verdict]:
            sentences.append(f"{label}: {', '.join(names)}.")
    if not undetected and all(row["name"] != "map-signal" for row in checks):
        sentences.append(_MODEL_CHECKS_PENDING)
    return " ".join(sentences) or _ALL_CHECKS_PASS


def _describe_recommendation(selection: Selection, ranking: list[Row], recommended: str | None) -> str:
    in_grid = [row for row in ranking if row["in_grid"]]
    if recommended is None:
        return NO_SCORE if in_grid else ""
    grid_size = len(list_grid_models(selection.lmax, selection.n))
    is_complete = len(in_grid) == grid_size
    # Each of these is tied with the best model, but not necessarily with the others.
    tied = [row for row in in_grid if row["tied"]]
    # A list of names would obscure that the data reject no model.
    names = "the whole grid" if is_complete and len(tied) == grid_size else format_model_names(tied)
    text = f"Recommended {recommended}"
    if not is_complete:
        text += f" so far ({len(in_grid)} of {grid_size} fitted)"
    text += f", the simplest of {len(tied)} tied for best: {names}." if len(tied) > 1 else ", with no ties."
    if deficit := describe_deficit(ranking):
        text += f" It {deficit} in elpd."
    if (best := in_grid[0]["model"]) != recommended:
        text += f" The highest elpd is {best}'s."
    bic_choice = next(row["model"] for row in in_grid if row["bic_choice"])
    return f"{text} BIC chooses {bic_choice}."


def format_model_names(rows: list[Row]) -> str:
    """List the models in `rows` of `scores`. In a long list, consecutive N are merged, as in "L2N3–8"."""
    if len(rows) <= _MAX_LISTED_ITEMS:
        return ", ".join(row["model"] for row in rows)
    coordinates = sorted((row["lmax"], row["n"]) for row in rows if row["in_grid"])
    ranges = []
    # Within a run of consecutive N, the difference between N and the index is constant.
    for (lmax, _), run in groupby(enumerate(coordinates), lambda item: (item[1][0], item[1][1] - item[0])):
        first, *rest = (n for _, (_, n) in run)
        ranges.append(get_grid_model(lmax, first).name + (f"–{rest[-1]}" if rest else ""))
    return ", ".join([*ranges, *(row["model"] for row in rows if not row["in_grid"])])


def _describe_fit_failures(ranking: list[Row]) -> dict[str, str]:
    """Return a caution for each status other than "ok" in `ranking`, as {brief form: full sentence}."""
    cautions = {}
    for status in ("failed", "unreliable", "degenerate"):
        if rows := [row for row in ranking if row["status"] == status]:
            # Only one reason is shown. Prefer the smooth map's, since its ranges are quoted.
            first = min(rows, key=lambda row: row["model"] != SMOOTH.name)
            names = format_model_names(sorted(rows, key=lambda row: row["model"]))
            subject = first["model"] if len(rows) == 1 else f"{len(rows)} models"
            detail = f"{first['model']}: {first['reason']}"
            cautions[f"{subject} {status}."] = f"{status.capitalize()}: {names}. {detail}"
    return cautions


def summarize_verdict(
    verdict: Verdict,
    selection: Selection,
    ranking: list[Row],
    checks: list[Row],
    smooth_summary: list[Row],
    is_wide: bool,
) -> dict[str, str]:
    """Abbreviate `verdict` for the app's header, keeping every caution. Return {sentence: category}.

    `smooth_summary` holds the smooth map's rows of `summary`. Unless `is_wide`, medians and ties are omitted.
    """
    sentences = {NO_NUMBERS: "fail"} if verdict.failure else {}
    checks = drop_inapplicable_checks(checks, is_undetected(smooth_summary))
    ranges = [format_brief_range(row) for row in select_quoted_rows(smooth_summary) if verdict.quantities]
    for text in ranges if ranges and not is_wide else verdict.quantities:
        sentences[f"{text}."] = "quantity"
    if verdict.recommended:
        in_grid = [row for row in ranking if row["in_grid"]]
        tied_count = sum(row["tied"] for row in in_grid)
        ties = f", of {tied_count} tied for best" if tied_count > 1 else ", with no ties"
        progress = " so far" if len(in_grid) < len(list_grid_models(selection.lmax, selection.n)) else ""
        deficit = describe_deficit(ranking)
        qualifier = f", but it {deficit}" if deficit else ties if is_wide else ""
        category = "caution" if deficit else "choice"
        sentences[f"Recommended {verdict.recommended}{progress}{qualifier}."] = category
    sentences |= dict.fromkeys(verdict.brief_cautions, "caution")
    for category, label in (("fail", "Failed:"), ("look", "Look at")):
        # `map-signal` already has a caution.
        names = [row["name"] for row in checks if row["verdict"] == category and row["name"] != "map-signal"]
        if names:
            sentences[f"{label} {', '.join(names)}."] = category
    if pending_count := sum(row["verdict"] == "not run" for row in checks):
        sentences[f"{format_count(pending_count, 'check')} not run."] = "not run"
    return sentences | {_ALL_CHECKS_PASS: "pass"} if verdict.checks == _ALL_CHECKS_PASS else sentences


def describe_error_scales(visits: list[Row]) -> list[str]:
    """Describe the error scales in one channel's rows of `visits`: one phrase, or none if it has no rows."""
    texts = [
        f"×{row['error_scale']:.2f}"
        if row["errors_given"]
        else f"estimated at {1e6 * row['error_scale']:.0f} ppm"
        for row in visits
    ]
    if len(texts) > _MAX_LISTED_ITEMS and len({row["errors_given"] for row in visits}) == 1:
        scales = [row["error_scale"] for row in visits]
        smallest, largest = (texts[scales.index(extreme(scales))] for extreme in (min, max))
        return [f"errors {smallest} to {largest.removeprefix('estimated at ')}"]
    return [f"errors {', '.join(texts)}"] if texts else []
