"""Whether torch has a GPU. Importing it takes seconds, so it is asked only on a machine with a GPU's driver."""

import ctypes
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from csks_core.models.pytorch.importing import IMPORTING

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"  # NVIDIA's. A build for AMD brings its own.


@cache
def has_gpu() -> bool:
    build = version("torch").partition("+")[2]
    if build == "cpu" or not (build.startswith("rocm") or _has_driver()):
        return False
    with IMPORTING:
        import torch

    return torch.cuda.is_available()


def gpu_bytes() -> int:
    """Of all of them."""
    if not has_gpu():
        return 0
    import torch

    return sum(torch.cuda.get_device_properties(index).total_memory for index in range(torch.cuda.device_count()))


def _has_driver() -> bool:
    with suppress(OSError):
        return bool(ctypes.CDLL(_DRIVER))
    return False
