"""Long work that has a result: a generator that yields wherever it can be stopped, and returns the result."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeAlias, TypeVar

T = TypeVar("T")
S = TypeVar("S")

Work: TypeAlias = Generator[object, None, T]


def at_once(result: T) -> Work[T]:
    yield None
    return result


def showing(shown: S, work: Work[T]) -> Generator[S, None, T]:
    """Yield this wherever the work can be stopped."""
    return (yield from reporting(lambda _: shown, work))


def reporting(report: Callable[[object], S], work: Work[T]) -> Generator[S, None, T]:
    """Yield a report on whatever the work yields."""
    with closing(work):
        while True:
            try:
                step = next(work)
            except StopIteration as end:
                result: T = end.value
                return result
            yield report(step)


def finished(work: Work[T], meanwhile: Callable[[object], None] = lambda _: None) -> T:
    """Do the work. `meanwhile` is given what it yields at each pause, and stops the work by raising."""
    try:
        while True:
            meanwhile(next(work))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        work.close()
