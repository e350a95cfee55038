"""What a fitted quantity means, declared once for the tables, the verdict, the app and the paper."""

from dataclasses import dataclass, replace
from enum import StrEnum

PPM = 1e-6
MINUTES_PER_DAY = 1440


class Role(StrEnum):
    """What a parameter describes. The values of the first seven are stored with each block."""

    LEVEL = "level"  # the star's flux, by which the planet's is divided
    SYSTEMATICS = "systematics"
    STAR = "star"
    ORBIT = "orbit"
    PLANET = "planet"
    VARIATION = "variation"  # of the planet's light between visits
    FLUX_FACTOR = "flux factor"  # the logarithm of a factor on the planet's reported flux
    WHITE_NOISE = "white noise"
    CORRELATED_NOISE = "correlated noise"
    LIMB_DARKENING = "limb darkening"
    BOOKKEEPING = "bookkeeping"  # set or counted, not fitted


@dataclass(frozen=True)
class Parameter:
    """A row of the `systematics` or `orbit` table. `label` is its name in plain words."""

    name: str
    role: Role
    unit: str
    label: str
    # The verdict's template, in which {time} is the parameter's own time or time scale. None omits it.
    phrase: str | None = "{label} of {value}"
    is_optional: bool = True  # False if it is in every fit that allows it, so that its probability is 1
    parent_group: str | None = None  # see `group`
    time_of: str | None = None  # the name of the parameter whose time or time scale this is
    column: str | None = None  # the column of the data file that it multiplies
    latex_label: str | None = None  # replaces `label` in the paper

    @property
    def group(self) -> str:
        """The name shared by the parameters that a study states or forbids together."""
        return self.parent_group or self.name

    def derive_time_parameter(self, unit: str, label: str | None = None) -> Parameter:
        """Return the parameter for this one's time scale, or for another time that has this `label`."""
        return replace(
            self,
            name=f"{self.name}_time",
            unit=unit,
            label=label or f"time scale of the {self.label}",
            phrase=None,
            parent_group=self.group,
            time_of=self.name,
        )
