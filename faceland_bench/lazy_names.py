"""Names of a package that are imported when first used, so that a short command starts quickly."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def finder(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """The package's `__getattr__`. `homes` gives each name's module, or "" for a sub-package."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if not homes[name]:
            return import_module(f"{package}.{name}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find
