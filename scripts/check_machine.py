"""Says at once what this machine lacks for the pinned wheels. Otherwise it prints the build of torch that fits it.

`scripts/setup` runs it with the user's own Python, before anything is installed.
"""

from __future__ import annotations

import platform
import re
import subprocess
import sys

_PYTHONS = ((3, 11), (3, 14))
_GLIBC, _MACOS = (2, 31), (14,)
_DRIVER, _CAPABILITY = (580,), (7, 5)  # of NVIDIA's, for PyPI's torch
_DOCKER = "Run CSKS in Docker instead, as docs/guides/deployment.md shows."


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:2]))


def objection(python: str, system: str, machine: str, release: str) -> str:
    """`release` is that of macOS or of glibc."""
    if not _PYTHONS[0] <= _version(python) <= _PYTHONS[1]:
        return f"CSKS needs Python 3.11 to 3.14, and this is {python}. Install one, and name it in PYTHON."
    if system == "Darwin" and machine != "arm64":
        return f"torch has no build for an Intel Mac, or for an Intel build of Python. {_DOCKER}"
    if system == "Darwin" and _version(release) < _MACOS:
        return f"CSKS needs macOS 14 or later, and this is {release}. {_DOCKER}"
    if system == "Linux" and machine not in ("x86_64", "aarch64"):
        return f"torch has no build for {machine}. CSKS needs x86_64 or aarch64."
    if system == "Linux" and _version(release) < _GLIBC:
        return f"CSKS needs glibc 2.31 or later, and this machine has {release or 'another C library'}. {_DOCKER}"
    return ""


def gpu_objection(cards: list[str]) -> str:
    """Each card is a line of nvidia-smi's, with its driver's version and its compute capability."""
    for driver, _, capability in (card.partition(",") for card in cards):
        if _version(capability) < _CAPABILITY:
            return "torch needs a GPU from Turing (GTX 16, RTX 20, T4) on, and this one is older."
        if _version(driver) < _DRIVER:
            return (
                f"torch needs NVIDIA's driver 580, and this is {driver}. To use the GPU, upgrade it and delete .venv."
            )
    return ""


def _cards() -> list[str]:
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []


def main() -> None:
    system, release = platform.system(), platform.mac_ver()[0] or platform.libc_ver()[1]
    if lacking := objection(platform.python_version(), system, platform.machine(), release):
        sys.exit(lacking)
    if unusable := gpu_objection(cards := _cards()):
        print(f"{unusable} CSKS will run on the CPU, and Ollama can run its target on the GPU.", file=sys.stderr)
    print("cpu" if system == "Linux" and (unusable or not cards) else "default")


if __name__ == "__main__":
    main()
