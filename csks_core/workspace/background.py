"""Work that goes on in a thread for as long as a server or a worker runs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from csks_core.workspace import USER_ERRORS

_RETRY_SECONDS = 10

log = logging.getLogger(__name__)


@contextmanager
def in_background(work: Callable[[Event], None], trouble: str, wait: bool = True) -> Iterator[None]:
    """Call `work` again and again, until the event that it is given is set. An error is logged after `trouble`."""
    stopping = Event()

    def repeat() -> None:
        while not stopping.is_set():
            try:
                work(stopping)
            except USER_ERRORS as error:
                log.warning("%s %s", trouble, error)
                stopping.wait(_RETRY_SECONDS)

    (thread := Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(None if wait else 0)
