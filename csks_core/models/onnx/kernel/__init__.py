"""Our own kernels for quantised products and attention, which on x86 are much faster than ONNX Runtime's.

They are compiled for this CPU when first needed. Without Linux, AVX2 and a C compiler, graphs use ONNX Runtime's.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

from csks_core.atomic import is_whole, record_sizes
from csks_core.errors import ConversionError

DOMAIN = "csks"
PANEL = 16  # columns

_SOURCE = Path(__file__).with_name("operators.c")


def compiler() -> list[str]:
    return [*shlex.split(os.environ.get("CC") or "cc"), "-march=native", "-O2", "-ffp-contract=off"]


def objection() -> str:
    """Why it cannot be used here, if it cannot."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not (macros := _macros(*compiler())):
        return "there is no C compiler"
    return "" if all(f"__{one}__" in macros for one in ("AVX2", "FMA", "F16C")) else "the CPU has no AVX2"


def library(cache: Path) -> Path | None:
    """The compiled kernel, or None where it cannot be used."""
    if objection():
        return None
    sources = map(Path.read_bytes, sorted(_SOURCE.parent.glob("*.[ch]")))
    digest = hashlib.sha256(b"".join([_macros(*compiler()).encode(), *sources]))
    path = cache / "kernels" / digest.hexdigest()[:16] / "kernel.so"
    if not is_whole(path.parent):
        with FileLock(path.with_suffix(".lock")):
            if not is_whole(path.parent):
                _compile(path)
                record_sizes(path.parent, [path])
    return path


@cache
def _macros(*command: str) -> str:
    """They name the compiler's version and the CPU's features. A compiler that lacks its headers gives none."""
    try:
        listing = [*command, "-dM", "-E", "-include", "stdlib.h", "-x", "c", os.devnull]
        return subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""


def _compile(path: Path) -> None:
    partial = path.with_suffix(".partial")
    # It stays loaded after its last session, since ONNX Runtime keeps pointers into it.
    command = [*compiler(), "-shared", "-fPIC", "-Wl,-z,nodelete", str(_SOURCE), "-lm", "-o", str(partial)]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise ConversionError(
            f"The fast kernel could not be compiled: {done.stderr.strip()[-300:]}. Set CC to another C compiler, or "
            "to `false` to do without it."
        )
    partial.replace(path)
