"""Role colors and colormaps. Contrasts use orange and blue, never red and green."""

import numpy as np

RGB = tuple[int, int, int]

# {role: (color on a dark background, color on a light background)}
_ROLE_COLORS = {
    "data": ("6c6c6c", "a8a8a8"),
    "binned": ("e4e4e4", "1c1c1c"),
    "guide": ("8a8a8a", "6c6c6c"),
    "a": ("ffaf5f", "d75f00"),
    "b": ("5fafff", "005fd7"),
    "cursor": ("ff87ff", "af00af"),
    "transient": ("5fd7af", "008766"),
}
_SERIES_COLORS = (
    ("b2b2b2", "767676"),
    ("5fafff", "0072b2"),
    ("5fd7af", "008766"),
    ("ffd75f", "af8700"),
    ("ff875f", "d55e00"),
    ("d787d7", "af5fa0"),
    ("87ffff", "0087af"),
    ("afaf5f", "5f5f00"),
    ("afafff", "5f00d7"),
    ("ffafd7", "87005f"),
)
_ROLE_COLORS |= {f"lmax{number}": pair for number, pair in enumerate(_SERIES_COLORS, 1)}
# Warm to cool, since the first zone is the brightest.
_ROLE_COLORS |= {f"zone{number}": _SERIES_COLORS[index] for number, index in enumerate((4, 2, 1, 5, 3, 0))}
# Lightness increases monotonically in every colormap except "signed".
COLORMAPS = {
    "brightness": ("08051e", "3b0f6f", "8c2981", "dd4a5c", "fb9a3c", "fcf6b0"),
    "score": ("3a1152", "3e4a89", "277f8e", "3fb679", "b5dc3c", "fde725"),
    "uncertainty": ("0b1d3a", "2c4a73", "65788c", "a9a583", "f4e58a"),
    "signed": ("0b4ea2", "6aaae6", "f2f2f2", "f5a55a", "b34700"),
}


def get_role_color(role: str, dark: bool) -> RGB:
    """Return the RGB color (0 to 255) of `role`, for a `dark` or a light background."""
    return _parse_hex_color(_ROLE_COLORS[role][not dark])


def sample_colormap(colormap: str, fraction: np.ndarray) -> np.ndarray:
    """Return the RGB colors (..., 3) of `colormap` at `fraction`, from 0 to 1."""
    return _interpolate_colors([_parse_hex_color(stop) for stop in COLORMAPS[colormap]], fraction)


def sample_diverging_colors(value: np.ndarray, dark: bool) -> np.ndarray:
    """Return RGB colors (..., 3) for `value`: role "b" at −1, "data" at 0 and "a" at +1."""
    return _interpolate_colors([get_role_color(role, dark) for role in ("b", "data", "a")], (value + 1) / 2)


def is_light_color(color: RGB) -> bool:
    """Return whether black text has more contrast than white text on `color`."""
    return float(np.dot(color, (0.3, 0.59, 0.11))) > 125


def _interpolate_colors(stops: list[RGB], fraction: np.ndarray) -> np.ndarray:
    positions = np.linspace(0, 1, len(stops))
    channels = [np.interp(fraction, positions, channel) for channel in zip(*stops, strict=True)]
    return np.stack(channels, axis=-1).round().astype(int)


def _parse_hex_color(code: str) -> RGB:
    red, green, blue = bytes.fromhex(code)
    return red, green, blue
