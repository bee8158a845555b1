"""Says when folders may have changed."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from threading import Event

import watchfiles

from csks_core.workspace.corpus.files import is_hidden

RESCAN_SECONDS = 60  # A network drive does not report what other machines change.

_TICK_SECONDS = 1
_QUIET_MS, _LONGEST_WAIT_MS = 500, 5000  # for a burst of changes to end


def when_changed(folders: Callable[[], set[Path]], home: Path, stopping: Event) -> Iterator[None]:
    """Yields at the start, after each burst of changes, when the folders come or go, and once a minute in any case.

    The watch begins before the first yield and lasts through each, so a change made meanwhile is not missed.
    """
    while not stopping.is_set():
        watched, until = _identities(folders()), None
        with closing(_ticks([Path(path) for path, identity in watched.items() if identity], home, stopping)) as ticks:
            for changed in ticks:
                if changed or until is None:
                    yield
                    until = time.monotonic() + RESCAN_SECONDS
                if _identities(folders()) != watched or time.monotonic() > until:
                    break


def _identities(folders: Iterable[Path]) -> dict[str, tuple[int, int] | None]:
    """A watch does not outlive its folder, even if another is put, mounted or linked in that place."""
    found: dict[str, tuple[int, int] | None] = {}
    for path in map(os.path.realpath, folders):
        found[path] = None
        with suppress(OSError):
            found[path] = (status := os.stat(path)).st_dev, status.st_ino
    return found


def _ticks(folders: list[Path], home: Path, stopping: Event) -> Generator[bool, None, None]:
    """About once a second, whether anything has changed that a sync would read."""

    def matters(path: Path, folder: Path) -> bool:
        if not path.is_relative_to(folder) or (path.is_relative_to(home) and not folder.is_relative_to(home)):
            return False
        return path == folder or not is_hidden(path.relative_to(folder).as_posix())

    if folders:
        with suppress(OSError, RuntimeError):  # It has just gone, or the system has no watches left. The rescans go on.
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=_LONGEST_WAIT_MS,
                step=_QUIET_MS,
                stop_event=stopping,
                rust_timeout=1000 * _TICK_SECONDS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                yield any(matters(Path(path), folder) for _, path in changes for folder in folders)
    while not stopping.wait(_TICK_SECONDS):
        yield False
