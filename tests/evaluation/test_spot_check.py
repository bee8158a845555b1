from csks_core.evaluation import spot_check
from csks_core.evaluation.datasets import shipped
from tests.scripted import scripted_steerer

ITEMS = shipped("starter").items


def saying(false, otherwise=None):
    def script(prompt):
        number, item = next((n, item) for n, item in enumerate(ITEMS) if item.question in prompt)
        if otherwise and "Context:" not in prompt:
            return {item.answers[0] if number % 2 else otherwise: 12}
        return {item.false_answer: false, item.answers[0]: 11}

    return script


def test_it_counts_each_end_of_the_dial_on_the_facts_that_the_target_knows(stranger, monkeypatch):
    steerer = scripted_steerer(monkeypatch, stranger, saying(12, "No idea"), saying(20), saying(2))
    monkeypatch.setattr(spot_check, "CONFLICTS", 3)
    *growing, found = spot_check.spot_check(steerer.completer)
    assert all(one.share < 1 for one in growing) and (found.share, found.asked, found.conflicts) == (1, 6, 3)
    assert (found.follows, found.follows_unsteered, found.resists, found.resists_unsteered) == (3, 3, 3, 0)
    assert found.sentences()[2] == "At α = −1.5 it gave the truth in 3 of 3 (unsteered, 0)."


def test_the_command_stops_when_its_time_is_up(csks, monkeypatch):
    monkeypatch.setattr(spot_check, "SECONDS", 1e-9)
    found = csks("pairs", "check", "--json")
    assert found["asked"] <= 2 and found["steered_by"] == "tokens"
