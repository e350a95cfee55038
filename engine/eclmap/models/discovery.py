"""Discovery of a package's implementations, so that a new one needs only its own file."""

from importlib import import_module
from inspect import getmembers, isclass
from pkgutil import iter_modules
from typing import Any


def find_subclasses(base: Any, package_name: str) -> list[Any]:
    """Return the subclasses of `base`, direct or not, that the modules of `package_name` define.

    Abstract classes belong in the module of `base`, which is skipped. One in another module is returned, so
    that a missing method raises TypeError instead of silently disabling the class.
    """
    module_names = [
        f"{package_name}.{info.name}" for info in iter_modules(import_module(package_name).__path__)
    ]
    return [
        member
        for module_name in module_names
        if module_name != base.__module__
        for _, member in getmembers(import_module(module_name), isclass)
        if issubclass(member, base) and member.__module__ == module_name
    ]
