"""Our own kernel for quantised products, which on x86 is much faster than ONNX Runtime's.

It is compiled for this CPU when it is first needed. Without Linux, AVX2 and a C compiler, graphs use MatMulNBits.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

from csks_core.errors import ConversionError

DOMAIN = "csks"
PANEL = 16  # columns

SOURCES = (Path(__file__).with_name("operator.c"), Path(__file__).with_name("product.h"))


def compiler() -> list[str]:
    return [*shlex.split(os.environ.get("CC") or "cc"), "-march=native", "-O3", "-ffp-contract=off"]


def objection() -> str:
    """Why it cannot be used here, if it cannot."""
    if sys.platform != "linux":
        return "it needs Linux"
    if not (macros := _macros(*compiler())):
        return "there is no C compiler"
    return "" if "__AVX2__" in macros and "__FMA__" in macros else "the CPU has no AVX2"


def library(cache: Path) -> Path | None:
    """The compiled kernel, or None where it cannot be used."""
    if objection():
        return None
    digest = hashlib.sha256(b"".join([_macros(*compiler()).encode(), *map(Path.read_bytes, SOURCES)]))
    path = cache / "kernels" / f"{digest.hexdigest()[:16]}.so"
    if not path.is_file():
        with FileLock(path.with_suffix(".lock")):
            if not path.is_file():
                _compile(path)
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
    command = [*compiler(), "-shared", "-fPIC", "-Wl,-z,nodelete", str(SOURCES[0]), "-o", str(partial)]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise ConversionError(
            f"The fast kernel could not be compiled: {done.stderr.strip()[-300:]}. Set CC to another C compiler, or "
            "to `false` to do without it."
        )
    partial.replace(path)
