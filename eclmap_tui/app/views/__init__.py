"""The views, one per module, each with its key bindings and help text."""

from eclmap_tui.app.views.basis import BasisView
from eclmap_tui.app.views.channels import ChannelsView
from eclmap_tui.app.views.checks import ChecksView
from eclmap_tui.app.views.compare import CompareView
from eclmap_tui.app.views.data import DataView
from eclmap_tui.app.views.grid import GridView
from eclmap_tui.app.views.map import MapView
from eclmap_tui.app.views.models import ModelsView
from eclmap_tui.app.views.posterior import PosteriorView
from eclmap_tui.app.views.regions import RegionsView
from eclmap_tui.app.views.steps import StepsView
from eclmap_tui.app.views.view import View

_TAB_ORDER = (
    DataView,
    ModelsView,
    GridView,
    StepsView,
    RegionsView,
    CompareView,
    MapView,
    BasisView,
    PosteriorView,
    ChecksView,
    ChannelsView,
)
VIEWS: dict[str, type[View]] = {view.NAME.lower(): view for view in _TAB_ORDER}
