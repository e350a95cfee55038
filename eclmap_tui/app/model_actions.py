"""Actions on models: marks, notes and additional fits."""

from collections.abc import Callable

from textual.app import App

from eclmap.errors import InputError
from eclmap.models.maps import parse_model
from eclmap.models.maps.eigenmaps import get_eigenmap_part
from eclmap.store.selection import Selection, build_query
from eclmap_tui.app.dialogs.prompt import TextPrompt
from eclmap_tui.app.store_watcher import StoreWatcher

MarkChange = Callable[[str | None, str | None], tuple[str | None, str | None]]  # transforms (mark, note)


class ModelActions:
    """The actions that write marks to the store, or start and stop fits."""

    def __init__(self, watcher: StoreWatcher, app: App) -> None:
        self._watcher = watcher
        self._session = watcher.session
        self._app = app

    async def toggle_keep(self) -> None:
        """Toggle the `keep` mark of model A."""
        self._change_mark(lambda mark, note: (None if mark == "keep" else "keep", note))

    async def toggle_reject(self) -> None:
        """Toggle the `reject` mark of model A."""
        self._change_mark(lambda mark, note: (None if mark == "reject" else "reject", note))

    async def prompt_note(self) -> None:
        """Prompt for a note on model A."""
        # Fix A, which otherwise tracks the recommended model and could change while the prompt is open.
        self._session.update_choice(a=self._session.selection.a)
        # Capture the selection: editing the study while the prompt is open changes it and clears the scores.
        selection = self._session.selection
        if row := self._session.overview.scores.get(selection.a or ""):
            await self._app.push_screen(
                TextPrompt(
                    f"Note on {row['model']}",
                    "An empty note removes it.",
                    lambda text: self._write_mark(selection, lambda mark, note: (mark, text.strip())),
                    row["note"] or "",
                )
            )

    async def prompt_model(self) -> None:
        """Prompt for a model's name, and select it as A, fitting it if necessary."""
        hint = "Such as smooth, L2N5, L5N5-E4 or fourier2. Leave it empty to fit whatever the grid lacks."
        await self._app.push_screen(TextPrompt("Go to a model, or fit it", hint, self._select_model))

    async def prompt_component(self) -> None:
        """Prompt for a component to omit from model A."""
        model = self._session.eigenmap_model_a
        if not model.components:
            self._session.notices.show_message("A has no component to leave out.")
            return
        component_list = ", ".join(map(str, model.components))

        def submit_component(text: str) -> None:
            if (number := text.strip().upper().removeprefix("E")) not in map(str, model.components):
                raise InputError(f"{model.name} has the components {component_list}, not {text.strip()!r}.")
            self.omit_component(model.name, int(number))

        hint = f"One of {component_list}. {model.name} becomes B."
        await self._app.push_screen(
            TextPrompt(f"Fit {model.name} without which component?", hint, submit_component)
        )

    def omit_component(self, name: str, component: int) -> None:
        """Select the model `name` as B, and the same model without `component` as A."""
        model = get_eigenmap_part(parse_model(name, self._session.selection.map_names))
        if self._select_model(model.omit_component(component).name):
            self._session.update_choice(b=name)

    async def start_checks(self) -> None:
        """Start the checks that need further fits."""
        self._watcher.start_fit("check")

    async def cancel_fits(self) -> None:
        """Stop the fits that this app started."""
        session = self._session
        if session.fitter and session.fitter.is_running:
            session.fitter.cancel()
            session.notices.show_message("Cancelled. Finished fits are kept; f and Enter fit the rest.")
        else:
            session.notices.show_message(
                "Another process is fitting: stop it there."
                if session.progress
                else "No fit is running. q quits."
            )

    def _select_model(self, text: str) -> bool:
        session = self._session
        if not text.strip():
            return self._watcher.start_fit("fit")
        name = parse_model(text, session.selection.map_names).name
        status = session.overview.scores.get(name, {}).get("status")
        needs_fit = status is None or (status == "failed" and session.fitter)
        if needs_fit and not self._watcher.start_fit("fit", f"--models={name}"):
            return False
        session.update_choice(a=name)
        return True

    def _change_mark(self, change: MarkChange) -> None:
        if self._session.selection.a in self._session.overview.scores:
            self._write_mark(self._session.selection, change)

    def _write_mark(self, selection: Selection, change: MarkChange) -> None:
        store = self._session.source.store

        def update_mark() -> None:
            # Read on the write queue, since the overview may not include the latest write yet.
            query = build_query(
                selection, "marks", study=selection.study, channel=selection.channel, model=selection.a
            )
            row = next(iter(store.run_queries(query)[0].to_rows()), {})
            store.set_mark(selection, str(selection.a), *change(row.get("mark"), row.get("note")))

        self._watcher.submit_write_task(update_mark)
