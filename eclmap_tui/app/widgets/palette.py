"""Theme-dependent styles for color roles."""

from dataclasses import dataclass
from functools import lru_cache

from rich.color import Color
from rich.style import Style
from textual.app import App

from eclmap_tui.charts.colors import RGB, get_role_color


@dataclass(frozen=True)
class Palette:
    """Converts color roles to Rich styles for a dark or a light theme."""

    dark: bool
    no_color: bool  # NO_COLOR is set

    @classmethod
    def from_app(cls, app: App) -> Palette:
        """Return the palette for the current theme of `app`."""
        return cls(app.current_theme.dark, app.no_color)

    def get_style(self, name: str) -> Style:
        """Return the style for `name`: space-separated color roles and attributes such as "bold"."""
        parts = [
            Style.parse(word)
            if word in ("bold", "italic", "reverse", "underline")
            else make_style(get_role_color(word, self.dark))
            for word in name.split()
        ]
        return Style.combine(parts) if parts else Style.null()

    def get_background(self, color_role: str) -> RGB:
        """Return the low-contrast background color for `color_role`."""
        if color_role == "guide":
            return (38, 38, 38) if self.dark else (208, 208, 208)
        return (58, 58, 95) if self.dark else (215, 215, 255)


@lru_cache(maxsize=8192)
def make_style(foreground: RGB | None, background: RGB | None = None) -> Style:
    """Return a cached style with the given `foreground` and `background` colors."""
    return Style(
        color=foreground and Color.from_rgb(*foreground), bgcolor=background and Color.from_rgb(*background)
    )
