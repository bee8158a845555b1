import pytest

from csks_core.settings import Settings
from tests.answering.leave import REAL, reading
from tests.scripted import scripted_steerer


@pytest.fixture
def load(tiny_models, monkeypatch):
    def steerer(target=reading, **checks):
        shared = {"cache": Settings.load().cache} if checks == REAL else {}
        return scripted_steerer(monkeypatch, tiny_models() | shared | checks, target, target, target)

    return steerer
