"""Which models are loaded, and that no cache outlives its answer."""

from contextlib import closing, suppress
from itertools import count, islice

import pytest

from csks_core import Steerer
from csks_core.models.backends import BACKENDS, Backend
from csks_core.settings import Settings
from tests.cacheless import CachelessModel

PASSAGES = ["Acme's CEO is Ada Obi.", "Acme makes anvils in Leeds."]


@pytest.fixture
def loaded(monkeypatch):
    found = {}

    def load(weights, _):
        role = "proxies" if weights.adapters else "base" if weights.model.endswith("base") else "target"
        return found.setdefault(role, CachelessModel(weights))

    monkeypatch.setitem(BACKENDS, f"cacheless {id(found)}", Backend(load))
    return found


@pytest.fixture
def lazy(tiny_models, loaded, tmp_path):
    return Steerer(Settings.load(**tiny_models(), backend=f"cacheless {id(loaded)}", cache_tokens=next(_UNSHARED)))


_UNSHARED = count(1000)


@pytest.mark.parametrize(
    ("method", "alpha", "roles"),
    [
        ("cad", 1, {"target"}),
        ("csks", 0, {"target"}),
        ("csks", 1, {"target", "proxies"}),
        ("positive", 1, {"proxies"}),
        ("csks-no-negative", 1, {"target", "proxies", "base"}),
    ],
)
def test_a_method_loads_only_the_models_that_it_reads(lazy, loaded, method, alpha, roles):
    lazy.answer("Who?", PASSAGES, alpha, method=method, max_new_tokens=2)
    assert loaded.keys() == roles


@pytest.mark.parametrize("ending", ["stop", "error"])
def test_every_cache_is_released_wherever_an_answer_ends(lazy, loaded, ending):
    def growing(question):
        return closing(lazy.stream_comparison(question, PASSAGES, [-2, 0, 2], max_new_tokens=4))

    def fail_later():
        if next(passes) == moment:
            raise RuntimeError

    lazy.preload()
    for moment in range(1, 50, 3):
        with growing("Who?") as comparisons:  # It leaves prefixes for the next to start from.
            list(islice(comparisons, 7))
        passes = count(1 if ending == "error" else 100)
        for model in loaded.values():
            model.before_pass = fail_later
        with suppress(RuntimeError), growing("Where is it?") as comparisons:
            list(islice(comparisons, moment if ending == "stop" else None))
        assert loaded["target"].held
        lazy.forget()
        assert {role: model.held for role, model in loaded.items()} == {"target": {}, "proxies": {}}, moment
        passes = count(100)
