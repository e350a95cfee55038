"""Undoable edits of the study file: masks, terms, the band and the star's temperature."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from textual.app import App

from eclmap.errors import InputError
from eclmap.observation.observation import Observation, get_visit_rows
from eclmap.results.term_assignment import TermAction, VisitSource, build_term_assignments
from eclmap.store.selection import clear_filters
from eclmap.study.edit import KeyAssignment, StudyEdit, build_key_edit, build_mask_edit
from eclmap.study.identity import Run, identify_run
from eclmap.study.schema import Study
from eclmap_tui.app.dialogs.prompt import ConfirmDialog, TextPrompt
from eclmap_tui.app.store_watcher import StoreWatcher

MaskSpan = tuple[int, float, float]  # visit, start time, end time


class StudyEditor:
    """The actions that edit the study file. The `StoreWatcher` detects each edit and refits."""

    def __init__(self, watcher: StoreWatcher, app: App) -> None:
        self._watcher = watcher
        self._session = watcher.session
        self._app = app
        self._edits: list[tuple[StudyEdit, str]] = []  # oldest first, each with its display name

    async def confirm_mask(self, spans: Sequence[MaskSpan], description: str) -> None:
        """Ask for confirmation, then add `spans` to the study's masks.

        `description` names them in the prompt.
        """
        if not (run := self._get_run("masked")):
            return

        def write_edit() -> None:
            sections = _load_unchanged_observation(run).sections
            section_spans = [(sections[visit], start, end) for visit, start, end in spans]
            self._apply_edit(build_mask_edit(run.study.path, section_spans, run.study), "The mask")

        question = (
            f"Mask {description} and fit again? The mask is written to {run.study.path.name}, for every "
            "channel of the visit. u undoes it."
        )
        await self._app.push_screen(
            ConfirmDialog(question, partial(self._watcher.submit_write_task, write_edit))
        )

    def set_term(self, visit: int | None, term: str, action: TermAction) -> None:
        """Apply `action` (state, forbid or infer) to `term` of `visit`. A shared term has `visit` None."""
        if not (run := self._get_run("stated")):
            return
        results = self._session.results
        selection = clear_filters(self._session.selection)

        def write_edit() -> str:
            rows = results.get_rows(selection, "systematics")
            sources = _list_visit_sources(_load_unchanged_observation(run))
            assignments = build_term_assignments(run.study, sources, rows, visit, term, action)
            return self._write_assignments(run.study, assignments)

        self._watcher.submit_write_task(write_edit, self._session.notices.show_message)

    async def prompt_band(self) -> None:
        """Prompt for the band of a single-channel study, and write it to that channel's visits."""
        if not (run := self._get_run("stated")):
            return
        study = run.study
        if len(self._session.overview.channels) > 1:
            self._session.notices.show_message(
                "Several channels take their bands from the files, or from filters."
            )
            return
        try:
            sections = (
                await asyncio.to_thread(_find_channel_sections, study) if len(study.visits) > 1 else [0]
            )
        except (InputError, OSError) as error:
            self._session.notices.show_message(str(error), is_error=True)
            return
        await self._prompt_numbers(
            study,
            "The band, in microns",
            "Its two ends, such as 5 12. Leave it empty to take the file's own.",
            next(filter(None, (study.visits[index].band for index in sections)), ()),
            lambda limits: [KeyAssignment(index, "band", limits or None) for index in sections],
        )

    async def prompt_teff(self) -> None:
        """Prompt for the star's effective temperature, and write it to the study."""
        if run := self._get_run("stated"):
            study = run.study
            await self._prompt_numbers(
                study,
                "The star's teff, in kelvin",
                "Such as 6460. With the band, it gives brightness temperatures.",
                [study.star.teff] if study.star.teff else [],
                lambda values: [
                    KeyAssignment("star", "teff", values[0] if len(values) == 1 else values or None)
                ],
            )

    async def undo_edit(self) -> None:
        """Undo the last edit of the study."""

        def undo_last_edit() -> str:
            if not self._edits:
                return "The study was not changed since the app opened. Earlier changes are in its file."
            edit, name = self._edits[-1]
            edit.undo()
            # Pop only on success: a rejected undo can be retried after the file is restored.
            self._edits.pop()
            return f"{name} is undone."

        self._watcher.submit_write_task(undo_last_edit, self._session.notices.show_message)

    async def _prompt_numbers(
        self,
        study: Study,
        title: str,
        hint: str,
        current_values: Sequence[float],
        build_assignments: Callable[[list[float]], list[KeyAssignment]],
    ) -> None:
        def submit_text(text: str) -> None:
            try:
                assignments = build_assignments([float(word) for word in text.replace(",", " ").split()])
            except ValueError:
                raise InputError(f"Expected only numbers, but got {text!r}. {hint}") from None
            # Validate the values now, while the prompt is still open.
            build_key_edit(study.path, assignments, study)
            self._watcher.submit_write_task(
                partial(self._write_assignments, study, assignments), self._session.notices.show_message
            )

        await self._app.push_screen(
            TextPrompt(title, hint, submit_text, " ".join(f"{value:g}" for value in current_values))
        )

    def _write_assignments(self, study: Study, assignments: Sequence[KeyAssignment]) -> str:
        """Write `assignments` to the file of `study`, and return the message for the user."""
        edit = build_key_edit(study.path, assignments, study)
        description = " and ".join(dict.fromkeys(map(str, assignments)))
        if edit.new_text == edit.old_text:
            return f"{study.path.name} already has {description}."
        self._apply_edit(edit, f"The change of {assignments[0].key}")
        return f"{study.path.name} now has {description}. u undoes it."

    def _apply_edit(self, edit: StudyEdit, name: str) -> None:
        edit.write()
        self._edits.append((edit, name))

    def _get_run(self, participle: str) -> Run | None:
        if run := self._session.source.run:
            return run
        self._session.notices.show_missing_study(participle)
        return None


def _load_unchanged_observation(run: Run) -> Observation:
    """Return the observation of `run`. Raises InputError if its files changed, which may renumber visits."""
    from eclmap.observation.observe import observe

    if identify_run(run.study).key != run.key:
        raise InputError(
            f"A data file of {run.study.path.name} has changed, so nothing was written. Try again."
        )
    return observe(run.study, strict=False)


def _list_visit_sources(observation: Observation) -> list[VisitSource]:
    from eclmap.observation.dilution import has_file_dilution

    is_fitted = observation.has_data_outside_transit & ~observation.masked
    is_diluted = has_file_dilution(observation.remarks)
    sources = []
    for visit, section in enumerate(observation.sections):
        rows = get_visit_rows(observation.visit, visit)
        time = observation.time[rows]
        time = time[is_fitted[rows]] if is_fitted[rows].any() else time
        span = (float(time[0]), float(time[-1]))
        joined_sections = observation.joined_sections[visit]
        sources.append(VisitSource(section, joined_sections, observation.instrument[visit], span, is_diluted))
    return sources


def _find_channel_sections(study: Study) -> list[int]:
    """Return the [[visit]] indices of the single channel of `study`, excluding transits in another band."""
    from eclmap.observation.observe import observe

    observation = observe(study, strict=False)
    eclipse_instruments = {
        observation.instrument[visit] for visit in set(observation.visit[~observation.in_transit])
    }
    return sorted(
        {
            section
            for sections, instrument in zip(observation.joined_sections, observation.instrument, strict=True)
            if instrument in eclipse_instruments or not eclipse_instruments
            for section in sections
        }
    )
