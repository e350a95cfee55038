"""Creation of a study file from a draft and the data files that it names."""

from collections.abc import Sequence
from pathlib import Path

from eclmap.ephemeris.alignment import validate_alignment
from eclmap.errors import InputError
from eclmap.files import write_atomically
from eclmap.io.column_names import format_name_list
from eclmap.io.light_curves import LightCurves
from eclmap.io.read import read_visit
from eclmap.observation.bands import format_band, make_file_bands, merge_bands
from eclmap.observation.observe import observe
from eclmap.observation.series import read_series
from eclmap.study.load import parse_study, parse_study_file
from eclmap.study.schema import Visit
from eclmap.study.template import StudyDraft, render_study

_MAX_UNBINNED_CHANNELS = 100  # a file with more has unbinned detector pixels


def write_study(draft: StudyDraft, path: Path, overwrite: bool = False) -> list[str]:
    """Write `draft` to `path` and extend `draft.notes`. Return what the study needs before a fit."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Name another file with -o, or replace it with --force.")
    study_file = parse_study_file(render_study(draft, path), path)
    if _merge_segments(draft, study_file.visit):
        study_file = parse_study_file(render_study(draft, path), path)
    text = render_study(draft, path, [_describe_file(draft, visit) for visit in study_file.visit])
    orbit = study_file.orbit
    missing = orbit.list_missing_keys()
    from_transit = orbit.t_transit is not None and orbit.t_eclipse is None
    if from_transit and orbit.light_travel and study_file.star.radius is None:
        missing.append("the star's radius (or light_travel = false)")
    requirements = [f"a value for {', '.join(missing)}"] if missing else []
    if not missing:
        study = parse_study(text, path)
        try:
            observation = observe(study)
            draft.notes += observation.remarks
            validate_alignment(study, observation)
        except InputError as error:
            requirements.append(f"this corrected: {error}")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
    return requirements


def _merge_segments(draft: StudyDraft, visits: Sequence[Visit]) -> bool:
    """Give the segments of each exposure one [[visit]] with a list of files. Return whether any merged."""
    if len(visits) < 2 or any(visit.time_file for visit in visits):
        return False
    tables = dict(enumerate(draft.visits))
    for series in read_series(visits):
        # A file of two detectors is in two series, and may have been merged already.
        sections = [segment.section for segment in series.segments]
        if len(sections) > 1 and all(tables.get(section) is draft.visits[section] for section in sections):
            files = [tables.pop(section)["file"] for section in sections]
            tables[min(sections)] = draft.visits[series.primary.section] | {"file": files}
    draft.visits = [tables[section] for section in sorted(tables)]
    return len(draft.visits) < len(visits)


def _describe_file(draft: StudyDraft, visit: Visit) -> list[str]:
    """Return comments on the contents of `visit.file`, for the study file."""
    detectors = read_visit(visit)
    subject = "The first file" if visit.other_files else "The file"
    notes = []
    for index, curves in enumerate(detectors):
        name = f"{subject}'s detector {index}" if len(detectors) > 1 else subject
        notes += _describe_curves(draft, visit, curves, name)
    return list(dict.fromkeys(notes))


def _describe_curves(draft: StudyDraft, visit: Visit, curves: LightCurves, subject: str) -> list[str]:
    """Return comments on `curves`, and set bins = 1 in `draft` if the channels are unbinned pixels."""
    channel_count, row_count = curves.flux.shape
    band = (
        None
        if visit.band or visit.filters
        else merge_bands(make_file_bands(visit.file, curves.edges, channel_count))
    )
    if channel_count > _MAX_UNBINNED_CHANNELS and not draft.sections.get("channels") and not visit.filters:
        draft.sections["channels"] = {"bins": 1}
        draft.notes.append(
            f"{visit.file.name} has {channel_count:,} channels, so bins = 1 sums them to white light."
        )
    band_text = f", {format_band(band)}" if band else ""
    notes = [f"{subject} has {row_count:,} rows and {channel_count:,} channel(s){band_text}."]
    if curves.other_columns:
        notes.append(f"Possible regressors: {format_name_list(curves.other_columns)}.")
    return ["".join(character for character in note if character.isprintable()) for note in notes]
