"""Embedded Chroma is not safe across processes, so one at a time owns a home's indexes: a server, if one runs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

from filelock import FileLock, Timeout

from csks_core.errors import HomeInUseError
from csks_core.workspace.server_link import ADDRESS_FILE, ServerLink

_PATIENCE_SECONDS = 900

log = logging.getLogger(__name__)


class Ownership:
    def __init__(self, home: Path, threads: RLock, close: Callable[[], None]) -> None:
        """`close` is called, under `threads`, before the indexes are left to others."""
        self._home, self._threads, self._close = home, threads, close
        self._lock = FileLock(home / "owner.lock", thread_local=False)

    @contextmanager
    def taken(self) -> Iterator[ServerLink | None]:
        for waited in range(_PATIENCE_SECONDS):
            try:
                self._lock.acquire(timeout=1 if waited else 0)
                break
            except Timeout:
                if server := ServerLink.find(self._home):
                    break
                if waited == 3:
                    log.warning("Waiting for another csks process on %s.", self._home)
        else:
            raise HomeInUseError(f"Another csks process has held {self._home} for a long time. Stop it.")
        if not self._lock.is_locked:
            yield server
            return
        try:
            if self._lock.lock_counter == 1:
                (self._home / ADDRESS_FILE).unlink(missing_ok=True)  # left by a server that was killed
            yield None
        finally:
            with self._threads:
                if self._lock.lock_counter == 1:
                    self._close()
                self._lock.release()
