"""Eclipse mapping with leave-one-out cross-validation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "Orbit",
    "Results",
    "design_matrix",
    "fit",
    "load",
    "load_study",
    "observe",
    "psis_loo",
]

if TYPE_CHECKING:
    from eclmap.api import Results, fit, load
    from eclmap.errors import InputError
    from eclmap.geometry.design import design_matrix
    from eclmap.geometry.orbit import Orbit
    from eclmap.inference.loo.psis import psis_loo
    from eclmap.observation.observe import observe
    from eclmap.study.load import load_study

# Imported on first use, so that a command loads only the libraries that it needs.
_EXPORT_MODULES = {
    "InputError": "errors",
    "Orbit": "geometry.orbit",
    "Results": "api",
    "design_matrix": "geometry.design",
    "fit": "api",
    "load": "api",
    "load_study": "study.load",
    "observe": "observation.observe",
    "psis_loo": "inference.loo.psis",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'eclmap' has no attribute {name!r}")
    return getattr(import_module(f"eclmap.{_EXPORT_MODULES[name]}"), name)
