"""Whether something is an English word."""

from functools import cache
from typing import Any


def is_word(text: str) -> bool:
    return text.casefold() in _english()


@cache
def _english() -> Any:
    from spellchecker import SpellChecker

    return SpellChecker()
