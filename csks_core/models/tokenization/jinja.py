"""Renders a chat template as transformers does, in the same sandbox and with the same additions to Jinja."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace


class _Generation(Extension):
    """`{% generation %}` marks an answer for training, and changes no text."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class _Namespace(Namespace):
    """A template comes with a download. Private names would let it pass for an object of one of Python's protocols."""

    def __init__(self, /, *given: Any, **named: Any) -> None:
        super().__init__()
        for name, value in dict(*given, **named).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"A chat template may not set {name}.")
        super().__setitem__(name, value)


class _Dictionaries:
    """Makes them. The class itself would also give its unbound methods, which change any dictionary."""

    __call__: Any = staticmethod(dict)
    fromkeys = staticmethod(dict.fromkeys)


def compiled(source: str, now: datetime) -> Callable[..., str]:
    extensions = [_Generation, loopcontrols]
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
    environment.filters["tojson"] = _to_json
    environment.globals.update(dict=_Dictionaries(), namespace=_Namespace)
    return environment.from_string(source, {"raise_exception": _refuse, "strftime_now": now.strftime}).render


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
