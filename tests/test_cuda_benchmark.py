import pytest

from csks_core.models.pytorch.eager import EagerModel
from scripts.benchmarks.speed import cuda


def test_it_trains_and_times_at_tiny_size_and_its_steering_agrees_with_the_reference(monkeypatch):
    found, check = [], cuda.check
    monkeypatch.setattr(cuda, "check", lambda folder: found.append(check(folder)) or found[0])
    cuda.main(["--tiny"])
    ((tokens, agreed, moved, _),) = found
    assert agreed == tokens and moved


def test_its_check_notices_proxies_that_have_changed_places(monkeypatch):
    forward = EagerModel._forward
    monkeypatch.setattr(EagerModel, "_forward", lambda *given: forward(*given).flip(0))
    with pytest.raises(SystemExit, match="do not bear the reference out"):
        cuda.main(["--tiny"])
