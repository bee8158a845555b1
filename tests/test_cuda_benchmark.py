import re

import pytest

from csks_core.models.eager import EagerModel
from scripts.benchmarks.speed import cuda


def test_it_checks_trains_and_times_at_tiny_size(capsys):
    cuda.main(["--tiny"])
    printed = capsys.readouterr().out
    assert " of 32 steered tokens" in printed and "In 8 steps P's loss" in printed and "NF4 target" in printed
    assert len(re.findall(r"to the unsteered \(target 1.15\) \| \d", printed)) == 2


def test_its_check_notices_proxies_that_have_changed_places(monkeypatch):
    forward = EagerModel._forward
    monkeypatch.setattr(EagerModel, "_forward", lambda *given: forward(*given).flip(0))
    with pytest.raises(SystemExit, match="do not bear the reference out"):
        cuda.main(["--tiny"])
