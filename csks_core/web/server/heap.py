"""Keeps a busy server's memory level on Linux.

glibc gives threads up to eight heaps for each core. Requests run on any of many threads, so each heap in turn grows to
the most that any request needs, and what is freed in the middle of one is never given back.
"""

import ctypes
import os
import platform
from contextlib import AbstractContextManager, nullcontext
from threading import Event

from csks_core.workspace.background import in_background

_M_ARENA_MAX, _HEAPS = -8, 2  # the first is from malloc.h
_TRIM_SECONDS = 20


def share_heaps() -> None:
    """Call it before the threads start: glibc reads the limit only once. The user's own setting stands."""
    tuned = "MALLOC_ARENA_MAX" in os.environ or "arena_max" in os.environ.get("GLIBC_TUNABLES", "")
    if (libc := _glibc()) and not tuned:
        libc.mallopt(_M_ARENA_MAX, _HEAPS)


def trimming() -> AbstractContextManager[None]:
    """Give free pages back to the system, every so often."""
    if not (libc := _glibc()):
        return nullcontext()

    def trim(stopping: Event) -> None:
        libc.malloc_trim(0)
        stopping.wait(_TRIM_SECONDS)

    return in_background(trim, "Free memory is not given back.")


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc" else None
