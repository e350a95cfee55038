"""Key declarations, each shared by the binding, the key bar, the help and the command palette."""

from collections.abc import Iterable

from textual.binding import Binding, BindingType


def bind_key(keys: str, action: str, description: str, hint: str = "") -> Binding:
    """Bind the comma-separated `keys` to `action`, with a `description` for the help and the palette.

    `hint` is the key bar's entry, if any: the keys as displayed, a space, and a short label.
    """
    # Priority bindings are handled in order, so a burst of keys over SSH reaches the right screen.
    return Binding(keys, action, hint, show=bool(hint), priority=True, tooltip=description)


def filter_documented_bindings(bindings: Iterable[BindingType]) -> list[Binding]:
    """Return the `bindings` that were created by `bind_key`."""
    return [binding for binding in bindings if isinstance(binding, Binding) and binding.tooltip]


def format_keys(binding: Binding) -> str:
    """Format the keys of `binding` for the help page."""
    return " ".join(_KEY_LABELS.get(name, name) for name in binding.key.split(","))


_KEY_LABELS = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "shift+up": "shift+↑",
    "shift+down": "shift+↓",
    "shift+left": "shift+←",
    "shift+right": "shift+→",
}
