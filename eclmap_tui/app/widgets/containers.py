"""Textual containers with `BLANK` set. Panels cover them, so rendering their lines would be wasted work."""

from textual import containers


class Container(containers.Container):
    """A container that fills its parent, with its layout set by the style sheet."""

    BLANK = True


class Horizontal(containers.Horizontal):
    """A row of panels."""

    BLANK = True


class Vertical(containers.Vertical):
    """A column of panels."""

    BLANK = True
