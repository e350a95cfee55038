"""The `Parameter` behind each row of the `systematics` table."""

from functools import cache

from eclmap.models.components import SHARED_COMPONENTS, VISIT_COMPONENTS
from eclmap.models.noise import CORRELATED_NOISE_MODELS
from eclmap.models.noise.white import ERROR_SCALE, WHITE_NOISE
from eclmap.models.parameter import Parameter, Role

EXPOSURE = Parameter("exposure", Role.BOOKKEEPING, "s", "exposure", phrase=None, is_optional=False)
CLIPPED = Parameter(
    "clipped",
    Role.BOOKKEEPING,
    "points",
    "points left out",
    phrase="{median:.0f} outlier(s), left out",
    is_optional=False,
)


@cache  # the Data view looks up every row on each redraw
def get_parameter(name: str) -> Parameter:
    """Return the parameter of the term `name`. An undeclared term, as of a later version, gets a default."""
    candidates = [
        ERROR_SCALE,
        WHITE_NOISE,
        EXPOSURE,
        CLIPPED,
        *(parameter for model in CORRELATED_NOISE_MODELS for parameter in model.get_parameters()),
        *(component.find_parameter(name) for component in (*VISIT_COMPONENTS, *SHARED_COMPONENTS)),
    ]
    default = Parameter(name, Role.SYSTEMATICS, "", name.replace("_", " "), phrase=None)
    return next((parameter for parameter in candidates if parameter and parameter.name == name), default)
