"""Keeps the import paths of earlier releases working, from the one table in `table.py`.

It lives in `model` because every other package may import that one. A target is imported only
when a program asks for its old name.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from model.old_paths.table import MOVED_MODULES, MOVED_NAMES

_PARENTS = frozenset(name.rpartition(".")[0] for name in MOVED_MODULES)


def install(package: str) -> None:
    """Called by each top-level package, before any of its modules is imported."""
    _serve_old_names(sys.modules[package])
    if _Finder not in sys.meta_path:
        # First, or a folder that a move left behind would be taken for a namespace package.
        sys.meta_path.insert(0, _Finder)


def _old_attribute(module: str, name: str) -> Any:
    """What `module.name` was, if it has moved. A package's old modules count as its attributes."""
    target = MOVED_NAMES.get(module, {}).get(name)
    if target is not None:
        home, _, attribute = target.partition(":")
        found = import_module(home)
        return getattr(found, attribute) if attribute else found
    if f"{module}.{name}" in MOVED_MODULES:
        return import_module(f"{module}.{name}")
    raise AttributeError(f"module {module!r} has no attribute {name!r}", name=name)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader: Any
        if name in MOVED_MODULES:
            loader = _MovedModuleLoader()
            return ModuleSpec(name, loader, is_package=name in _PARENTS)
        if path is None or (name not in MOVED_NAMES and name not in _PARENTS):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.loader is not None:
            loader = _OldNamesLoader(spec.loader)
            spec.loader = loader
        return spec


class _MovedModule(ModuleType):
    """Stands for a module that is gone. Assignments reach its successor, as patching needs.

    Patchers undo with `del`, since the name is not in this module's own dictionary. So a `del`
    brings back the value that the last assignment replaced.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        vars(self)["_replaced"] = defaultdict(list)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            successor = MOVED_MODULES[self.__name__]
            return _public_names(self.__name__, import_module(successor) if successor else self)
        home, attribute = self._home_of(name)
        return getattr(home, attribute) if home else _old_attribute(self.__name__, name)

    def __setattr__(self, name: str, value: object) -> None:
        home, attribute = self._home_of(name)
        if home:
            if hasattr(home, attribute):
                self._replaced[name].append(getattr(home, attribute))
            setattr(home, attribute, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        home, attribute = self._home_of(name)
        if self._replaced[name]:
            setattr(home, attribute, self._replaced[name].pop())
        elif home:
            delattr(home, attribute)
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return [*vars(self), *self.__all__]

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)

    def _home_of(self, name: str) -> tuple[ModuleType | None, str]:
        """The module that holds `name` today, and its name there. None for one of its own."""
        if name.startswith("__") or f"{self.__name__}.{name}" in MOVED_MODULES:
            return None, name
        successor = MOVED_MODULES[self.__name__]
        target = MOVED_NAMES.get(self.__name__, {}).get(name, f"{successor or ''}:{name}")
        home, _, attribute = target.partition(":")
        return (import_module(home) if home and attribute else None), attribute


class _MovedModuleLoader:
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run."""


class _OldNamesLoader:
    """Loads a module as usual, and gives it a `__getattr__` for the names that have left it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)  # such as get_code, for `python -m`

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _serve_old_names(module)


def _serve_old_names(module: ModuleType) -> None:
    own_getattr = vars(module).get("__getattr__")

    def getattr_or_old(name: str) -> Any:
        if name == "__all__":
            return _public_names(module.__name__, module)
        try:
            return _old_attribute(module.__name__, name)
        except AttributeError:
            if own_getattr is None:
                raise
        return own_getattr(name)

    vars(module)["__getattr__"] = getattr_or_old


def _public_names(old_name: str, module: ModuleType) -> list[str]:
    """What `from old_name import *` gives."""
    present = (name for name in vars(module) if not name.startswith("_"))
    return sorted({*present, *MOVED_NAMES.get(old_name, {})})
