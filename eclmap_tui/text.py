"""Sanitization of text for terminal output."""

# Text from a file or a store must not inject terminal escape sequences.
_CONTROL_TO_SPACE = {code: " " for code in (*range(32), *range(127, 160)) if code != ord("\n")}


def replace_control_characters(text: str) -> str:
    """Return `text` with each control character except the newline replaced by a space."""
    return text.translate(_CONTROL_TO_SPACE)
