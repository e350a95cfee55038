"""The families of map models, one in each file. A new subclass of `MapModel` registers itself."""

from collections.abc import Sequence

from eclmap.errors import InputError
from eclmap.models.discovery import find_subclasses
from eclmap.models.maps.base import MapModel
from eclmap.models.maps.eigenmaps import get_eigenmap_part
from eclmap.models.maps.user_map import UserMap

FAMILIES: list[type[MapModel]] = find_subclasses(MapModel, __name__)


def parse_model(name: str, user_map_names: Sequence[str] = ()) -> MapModel:
    """Return the model called `name`, ignoring case. `user_map_names` are those of the study's [[map]]s."""
    for map_name in user_map_names:
        if map_name.casefold() == name.strip().casefold():
            return UserMap(map_name)
    for family in FAMILIES:
        if model := family.parse_name(name.strip()):
            return model
    examples = ", ".join(family.EXAMPLES for family in FAMILIES if family.EXAMPLES)
    maps = f" This study's maps are {', '.join(user_map_names)}." if user_map_names else ""
    raise InputError(f"There is no model named {name!r}. Names look like {examples}.{maps}")


def is_reserved(name: str) -> bool:
    """Return whether `name` has the form of a family's names, so that it cannot be a [[map]]'s."""
    try:
        return any(family.parse_name(name) for family in FAMILIES)
    except InputError:
        return True


def list_default_models(lmax: int, n: int, user_map_names: Sequence[str] = ()) -> list[MapModel]:
    """Return the reference models and the user's maps, then the grid up to `lmax` and `n`."""
    models = [model for family in FAMILIES for model in family.list_defaults(lmax, n)]

    def get_sort_key(model: MapModel) -> tuple[int, int, int]:
        eigenmaps = get_eigenmap_part(model)
        return eigenmaps.lmax, eigenmaps.n, len(model.parameters)

    return sorted([*models, *map(UserMap, user_map_names)], key=get_sort_key)
