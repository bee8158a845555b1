"""What `scripts/setup` says of a machine, and where it takes torch from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.check_machine import gpu_objection, objection

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        (("3.15.0", "Linux", "x86_64", "2.39"), "Python 3.11 to 3.14"),
        (("3.9.6", "Darwin", "arm64", "15.1"), "Python 3.11 to 3.14"),
        (("3.12.1", "Darwin", "arm64", "13.6.1"), "macOS 14"),
        (("3.12.1", "Darwin", "x86_64", "15.1"), "Intel Mac"),
        (("3.12.1", "Linux", "x86_64", "2.28"), "glibc 2.31"),
        (("3.12.1", "Linux", "x86_64", ""), "another C library"),
    ],
)
def test_a_machine_without_wheels_is_told_what_it_needs(machine, words):
    assert words in objection(*machine)
    assert objection("3.14.2", "Linux", "aarch64", "2.31") == objection("3.11.0", "Darwin", "arm64", "26.0") == ""


def test_an_old_card_or_driver_is_named():
    assert "Turing" in gpu_objection(["580.65.06, 6.1"]) and "driver 580" in gpu_objection(["550.54.15, 8.6"])
    assert not gpu_objection(["580.65.06, 7.5", "580.65.06, 12.0"])


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has two builds.")
@pytest.mark.parametrize(("card", "cpu_build"), [("", True), ("580.1, 6.1", True), ("580.1, 8.6", False)])
def test_without_a_usable_gpu_the_cpu_build_is_tried_before_pypis(tmp_path, card, cpu_build):
    """Its pip only notes what it is asked, and reaches nothing but PyPI."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts", ignore=shutil.ignore_patterns("results", "data"))
    for name in ("constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / ".venv" / "bin").mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    for name, text in {"pip": 'echo "$*" >>asked; [[ "$*" != *index* ]]', "nvidia-smi": f"printf '{card}'"}.items():
        (programs / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (programs / name).chmod(0o755)
    variables = {"PATH": f"{programs}:{os.environ['PATH']}"}
    said = subprocess.run([tmp_path / "scripts" / "setup"], env=variables, check=True, capture_output=True, text=True)
    *_, torch, package = asked = (tmp_path / "asked").read_text().splitlines()
    assert any("/whl/cpu" in line for line in asked) == ("from PyPI" in said.stderr) == cpu_build
    assert "torch==" in torch and "--editable" in package
