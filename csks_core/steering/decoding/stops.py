"""Ends an answer before the first of some strings."""

from collections.abc import Iterable


def first_stop(text: str, stops: Iterable[str]) -> int | None:
    return min((place for stop in stops if (place := text.find(stop)) >= 0), default=None)


def settled(text: str, stops: Iterable[str]) -> str:
    """A growing text, without an end that may yet become a stop."""
    held = max((size for stop in stops for size in range(1, len(stop)) if text.endswith(stop[:size])), default=0)
    return text[: len(text) - held].rstrip()
