"""Whether torch has a GPU. Importing it takes seconds, so it is asked only on a machine with a GPU's driver."""

import ctypes
import logging
import re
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
    if objection := gpu_objection():
        logging.getLogger(__name__).warning("%s", objection)
    return cuda_works()


def cuda_works() -> bool:
    """As torch's own test, which also passes a card that it has no kernels for."""
    with IMPORTING:
        import torch

    return torch.cuda.is_available() and not gpu_objection()


def gpu_objection() -> str:
    """Why torch cannot use the GPU of a machine that has a driver."""
    with IMPORTING:
        import torch

    if not torch.version.cuda:
        return ""
    instead = "CSKS runs on the CPU. Ollama can still run the target on this GPU."
    if not torch.cuda.is_available():
        return f"torch finds no GPU that it can use. It needs a driver for CUDA {torch.version.cuda}. {instead}"
    oldest = min(int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list())
    major, minor = min(map(torch.cuda.get_device_capability, range(torch.cuda.device_count())))
    if 10 * major + minor < oldest:
        return f"The GPU has compute capability {major}.{minor}, and torch needs {oldest / 10:.1f}. {instead}"
    return ""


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
