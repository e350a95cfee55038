"""The export dialog: a table to a CSV file or the clipboard, or any kind of `eclmap export`."""

import subprocess
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import App
from textual.binding import BindingType
from textual.widgets import OptionList

from eclmap.errors import InputError
from eclmap.files import replace_files
from eclmap.store.selection import PAIR_TABLES, TABLES, Query, build_query
from eclmap_tui.app.child_process import ChildProcess
from eclmap_tui.app.dialogs.pages import Page
from eclmap_tui.app.dialogs.prompt import ConfirmDialog, LineDialog
from eclmap_tui.app.keys import bind_key
from eclmap_tui.app.store_watcher import StoreWatcher
from eclmap_tui.charts.steps import describe_selection
from eclmap_tui.export_kind import ExportKind
from eclmap_tui.text import replace_control_characters

# Terminals and tmux silently drop a longer OSC 52 message.
_MAX_CLIPBOARD_BYTES = 700_000
_POLL_SECONDS = 0.25
_ALL_CHANNEL_TABLES = ("spectrum", "channels")


def copy_table(watcher: StoreWatcher, app: App, query: Query) -> None:
    """Copy the result of `query` to the terminal's clipboard, as CSV."""

    def read_csv() -> str:
        with watcher.session.source.store.create_temporary_csv(query) as path:
            if (byte_count := path.stat().st_size) > _MAX_CLIPBOARD_BYTES:
                raise InputError(
                    f"This table has {byte_count:,} bytes, too large for a terminal's clipboard. "
                    "Export it to a file."
                )
            return path.read_text(encoding="utf-8")

    def copy_text(text: str) -> None:
        app.copy_to_clipboard(text)
        watcher.session.notices.show_message(
            "Sent to the terminal's clipboard as CSV. In tmux this needs set-clipboard on."
        )

    watcher.submit_write_task(read_csv, copy_text)


def _get_default_filename(name: str, content: Query | ExportKind) -> str:
    """Return the file name for the entry `name`. It records the filters that a table's columns do not."""
    if isinstance(content, ExportKind):
        return name + content.suffix
    selection = content.selection
    parts = [name, *((selection.a, selection.b) if name in PAIR_TABLES else ()), selection.region]
    parts += [None if selection.visit is None else f"visit{selection.visit}", selection.window and "window"]
    return "_".join(part for part in parts if isinstance(part, str)) + ".csv"


class ExportDialog(LineDialog):
    """Prompts for the content to export and the output path."""

    DEFAULT_CSS = """
    ExportDialog OptionList {
        height: auto; max-height: 12; border: none; padding: 0; scrollbar-size: 1 1;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    ExportDialog Line { margin-top: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind_key("down", "move_cursor(1)", "Next"),
        bind_key("up", "move_cursor(-1)", "Previous"),
        bind_key("ctrl+y", "copy", "Copy to the clipboard"),
    ]

    def __init__(
        self,
        watcher: StoreWatcher,
        name: str,
        query: Query,
        kinds: Mapping[str, ExportKind],
        initial_kind: str | None = None,
    ) -> None:
        """List the view's table `name` with its `query`, then `kinds`, then the other tables, unfiltered.

        The cursor starts on `initial_kind`, if given.
        """
        self._watcher = watcher
        self._session = watcher.session
        selection = watcher.session.selection
        other_tables = [
            (
                table,
                build_query(
                    replace(selection, channel=None) if table in _ALL_CHANNEL_TABLES else selection, table
                ),
            )
            for table in TABLES
            if table != name and name in TABLES
        ]
        self._entries: list[tuple[str, Query | ExportKind]] = [(name, query), *kinds.items(), *other_tables]
        self._index = 1 + list(kinds).index(initial_kind) if initial_kind else 0
        option_list = OptionList(
            *(
                Text(f"{name:14} {content.summary}", "bold")
                if isinstance(content, ExportKind)
                else Text(f"{name + '.csv':14} {TABLES.get(name, 'as shown')}")
                for name, content in self._entries
            )
        )
        option_list.can_focus = False
        super().__init__(
            "Export",
            "↑↓ choose · enter write · ctrl+y copy · esc cancel",
            value=_get_default_filename(*self._entries[self._index]),
            above=[option_list],
        )

    def on_mount(self) -> None:
        """Describe the initial entry."""
        self.action_move_cursor(0)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        """Select the clicked entry."""
        self.action_move_cursor(event.option_index - self._index)

    def action_move_cursor(self, step: int) -> None:
        """Move `step` entries down the list, and update the file name unless the user has edited it."""
        previous_entry = self._entries[self._index]
        self._index = (self._index + step) % len(self._entries)
        name, content = self._entries[self._index]
        self.query_one(OptionList).highlighted = self._index
        if self.line.value == _get_default_filename(*previous_entry):
            self.line.value = _get_default_filename(name, content)
            self.line.cursor_position = len(self.line.value)
        if isinstance(content, ExportKind):
            self.show_hint(" ".join(["As eclmap export", name, *self._build_options(content)]))
            return
        selection = content.selection
        parts = [
            "every channel" if selection.channel is None else f"channel {selection.channel}",
            describe_selection(selection),
            f"A {selection.a}, B {selection.b}" if selection.a and selection.b else "",
        ]
        self.show_hint(" · ".join(filter(None, parts)))

    def action_copy(self) -> None:
        """Copy the selected table to the clipboard."""
        _, content = self._entries[self._index]
        if isinstance(content, ExportKind):
            self.show_hint("Only a single table can be copied.", is_error=True)
        else:
            copy_table(self._watcher, self.app, content)
            self.dismiss()

    async def submit_text(self, text: str) -> None:
        """Export to the path `text`, asking for confirmation if it exists."""
        name, content = self._entries[self._index]
        is_directory_export = isinstance(content, ExportKind) and not content.suffix
        if not text.strip():
            raise InputError(f"Give the {'directory' if is_directory_export else 'file'} a name.")
        try:
            path = Path(text.strip()).expanduser()
            self._session.source.require_writable_target(path)
            if path.is_dir() and not is_directory_export:
                raise InputError(f"{path} is a directory. Add a file name.")
            if not path.parent.is_dir():
                raise InputError(f"There is no directory {path.parent}.")
            targets = [path] if isinstance(content, ExportKind) else [path, _get_provenance_path(path)]
            existing_paths = [target for target in targets if target.exists()]
        except (OSError, RuntimeError) as error:
            raise InputError(f"Cannot use the path {text.strip()}: {error}") from error
        if isinstance(content, ExportKind):
            write = partial(self._run_command, name, content, path, bool(existing_paths))
        else:
            write = partial(self._write_table, content, path)
        if existing_paths:
            question = "Replace any earlier export in it?" if is_directory_export else "Overwrite it?"
            await self.app.push_screen(ConfirmDialog(f"{existing_paths[0]} exists. {question}", write))
        else:
            write()

    def _build_options(self, kind: ExportKind) -> list[str]:
        """Return the flags for `kind`.

        Unless the user selected A or B, the command's default models apply.
        """
        session = self._session
        options = []
        if kind.takes_models and (session.choice.a or session.choice.b):
            models = dict.fromkeys(filter(None, (session.selection.a, session.choice.b)))
            options.append(f"--models={','.join(models)}")
        if kind.is_single_channel and len(session.overview.channels) > 1:
            options.append(f"--channel={session.selection.channel}")
        return options

    def _run_command(self, name: str, kind: ExportKind, path: Path, overwrite: bool) -> None:
        """Run `eclmap export` in a child process, so that rendering figures never blocks the UI."""
        app = self.app
        source = self._session.source
        options = [
            f"--output={path.absolute()}",
            *self._build_options(kind),
            *(["--force"] if overwrite else []),
        ]
        if source.run:
            options.append(f"--store={source.store.path}")

        study = source.run.study.path if source.run else source.store.path
        # In its own session, the export completes even if the app exits.
        process = ChildProcess(
            ["export", *options, "--", str(study), name], stdin=subprocess.DEVNULL, start_new_session=True
        )

        def poll_process() -> None:
            if process.poll() is None:
                return
            timer.stop()
            stdout, stderr = process.read_output()
            app.clear_notifications()
            names = ", ".join(Path(line).name for line in stdout.splitlines())
            directory = path.absolute().parent if kind.suffix else path.absolute()
            file_list = f"Written to {directory}:\n{names}" if names else ""
            message = Text(replace_control_characters("\n\n".join(filter(None, (stderr, file_list)))))
            app.push_screen(
                Page(f"Exported {name}" if process.returncode == 0 else f"Could not export {name}", message)
            )

        self.dismiss()
        self._session.notices.show_message(f"Exporting {name} to {path}. You can carry on meanwhile.")
        timer = app.set_interval(_POLL_SECONDS, poll_process)

    def _write_table(self, query: Query, path: Path) -> None:
        session = self._session
        provenance_path = _get_provenance_path(path)
        has_run = session.overview.record is not None

        def write_files() -> None:
            from eclmap.results.export import format_provenance

            with replace_files(path.parent, provenance_path.name, stale_paths=[provenance_path]) as staging:
                session.source.store.write_csv(query, staging / path.name)
                if has_run:
                    (staging / provenance_path.name).write_bytes(
                        format_provenance(session.source.store, query.selection)
                    )

        self.dismiss()
        message = (
            f"Wrote {path}. Its provenance is in {provenance_path.name}." if has_run else f"Wrote {path}."
        )
        self._watcher.submit_write_task(write_files, lambda _: session.notices.show_message(message))


def _get_provenance_path(table: Path) -> Path:
    return table.with_name(f"{table.stem}-provenance.json")
