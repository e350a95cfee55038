"""What a light curve holds besides the planet, one kind in each file. A new subclass registers itself."""

from operator import attrgetter

from eclmap.models.components.base import SharedComponent, VisitComponent
from eclmap.models.components.visit_data import VisitData
from eclmap.models.discovery import find_subclasses

_SORT_KEY = attrgetter("ORDER", "__name__")
VISIT_COMPONENTS: list[type[VisitComponent]] = sorted(
    find_subclasses(VisitComponent, __name__), key=_SORT_KEY
)
SHARED_COMPONENTS: list[type[SharedComponent]] = sorted(
    find_subclasses(SharedComponent, __name__), key=_SORT_KEY
)


def create_visit_components(visit: VisitData) -> list[VisitComponent]:
    """Return every component that applies to `visit`."""
    return [
        component for component_class in VISIT_COMPONENTS if (component := component_class.from_visit(visit))
    ]
