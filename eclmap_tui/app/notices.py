"""Messages to the user: transient notifications, and errors that persist until they are resolved."""

from textual.app import App

from eclmap.errors import InputError
from eclmap_tui.text import replace_control_characters


class Notices:
    """`errors` holds at most one message in each category: "study", "store", "fit" and "data"."""

    def __init__(self, app: App) -> None:
        self.errors: dict[str, str] = {}
        self._app = app

    def show_message(self, text: str, is_error: bool = False) -> None:
        """Replace the current notification with `text`. With `is_error`, its timeout is longer."""
        self._app.clear_notifications()
        self._app.notify(
            replace_control_characters(text),
            severity="error" if is_error else "information",
            timeout=10 if is_error else 4,
            markup=False,
        )

    def show_missing_study(self, participle: str) -> None:
        """Report that an action needs the study file. `participle` names the action, such as "fitted"."""
        message = f"This is a store without its study, so nothing can be {participle}. Open the study."
        self.show_message(message, is_error=True)


def format_error(error: Exception) -> str:
    """Return the message of `error`. Any type but InputError and OSError is reported as a bug."""
    return str(error) if isinstance(error, InputError | OSError) else f"This is a bug in eclmap: {error!r}"
