"""Ends an answer before the first of some strings."""

from collections.abc import Iterable

from csks_core.errors import InvalidInputError

MAX_STOPS, MAX_STOP_LENGTH = 16, 200


def check_stops(stops: str | Iterable[str]) -> tuple[str, ...]:
    listed = (stops,) if isinstance(stops, str) else tuple(stops)
    if len(listed) > MAX_STOPS or not all(isinstance(one, str) and len(one) <= MAX_STOP_LENGTH for one in listed):
        raise InvalidInputError(f"stop takes at most {MAX_STOPS} strings, of at most {MAX_STOP_LENGTH} characters.")
    return tuple(filter(None, listed))


def first_stop(text: str, stops: Iterable[str]) -> int | None:
    return min((place for stop in stops if (place := text.find(stop)) >= 0), default=None)


def settled(text: str, stops: Iterable[str]) -> str:
    """A growing text, without an end that may yet become a stop."""
    held = max((size for stop in stops for size in range(1, len(stop)) if text.endswith(stop[:size])), default=0)
    return text[: len(text) - held].rstrip()
