"""Imports Gradio in less than half of the time.

For each of its 81 components, an import parses the source and writes a type stub beside it, for those who develop
components. Gradio has no switch for that, so the function is replaced as soon as its module has been read.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_MODULE = "gradio.component_meta"


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["create_or_modify_pyi"] = lambda *_, **__: None


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _: ModuleType | None = None) -> ModuleSpec | None:
        if name == _MODULE and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Loader(name, spec.origin)
            return spec
        return None


def import_gradio() -> None:
    sys.meta_path.insert(0, finder := _Finder())
    try:
        import_module("gradio")
    finally:
        sys.meta_path.remove(finder)
