"""The default judge and reader, through `Steerer.check`."""

import pytest

from csks_core import Checker, CsksError, Steerer

pytestmark = pytest.mark.full

PRICES = "| Product | Sold | Price |\n|---|---|---|\n| Water | 90 | 11 |\n| Milk | 80 | 13 |"
RENAMED = "`model_validate()` builds a model from an object's attributes. *Formerly known as* `from_orm()`."


def statuses(found):
    return [one.status for one in found.citations]


@pytest.mark.parametrize(
    ("question", "passage", "true", "false"),
    [
        ("How long is the warranty?", "The warranty lasts five years.", "It lasts 60 months.", "It lasts five months."),
        ("What is the dose?", "The dose is 5 mg.", "5 milligrams", "5 g"),
        ("How is it stored?", "Store it at −20 °C.", "Store it at minus 20 °C.", "Store it at 20 °C."),
        ("What is the fee?", "The fee is €40.", "40 euros", "$40"),
        ("Who bought whom?", "Acme bought Beta.", "Beta was bought by Acme.", "Beta bought Acme."),
        ("Can contractors use the gym?", "Contractors are forbidden to use the gym.", "No.", "Yes."),
        ("Can the lid go in the dishwasher?", "Kestrel kettle\nThe lid is not dishwasher safe.", "No.", "Yes."),
        ("How do I build a model from an object?", RENAMED, "Use `model_validate`.", "Use `from_orm`."),
        ("Are batteries covered?", "Batteries are not covered.", "Batteries aren't covered.", "Batteries are covered."),
        ("What is the price of water?", PRICES, "The price of Water is 11.", "The price of Water is 90."),
    ],
)
def test_a_paraphrase_is_supported_and_its_false_twin_is_contradicted_with_the_quote(question, passage, true, false):
    kept, refused = (Steerer.check(question, [passage], answer) for answer in (true, false))
    assert set(statuses(kept)) == {"supported"} and kept.support > refused.support == 0
    assert statuses(refused) == ["contradicted"] and "" != refused.citations[0].quote in passage


@pytest.mark.parametrize("answer", ["The minimum Python version is 3.10.", "3.10"])
@pytest.mark.parametrize(
    "passage",
    [
        "To lock for another interpreter, run `uv pip compile requirements.in --python-version 3.10`.",
        "```bash\npip download --python-version 3.10 --only-binary=:all: pydantic\n```",
    ],
)
def test_a_figure_in_an_example_is_no_rule(passage, answer):
    found = Steerer.check("What is the minimum Python version?", [passage], answer)
    assert (statuses(found), found.support) == (["unsupported"], 0)


def test_code_is_supported_by_its_names_and_its_lead_in_and_comments_are_not_marked():
    question, passage = (
        "How do I integrate y by the trapezoidal rule?",
        "NumPy 2.0: trapz has been renamed to trapezoid.",
    )
    said = "Here's an example:\n```python\n# Add up Every slice\narea = np.%s(y)\n```"
    new, old, invented = (Steerer.check(question, passage, said % name) for name in ("trapezoid", "trapz", "trapeze"))
    assert statuses(new) == ["supported"] and new.support >= 0.5 and not old.citations[0].supported
    assert [one.missing for one in invented.citations] == [("np.trapeze",)]


@pytest.mark.parametrize("passage", ["The gym opens at six.", "Employees may use the gym."])
@pytest.mark.parametrize("answer", ["Yes.", "No."])
def test_a_passage_that_does_not_say_supports_neither_yes_nor_no(passage, answer):
    assert statuses(Steerer.check("Can contractors use the gym?", passage, answer)) == ["unsupported"]


def test_a_bare_answer_that_goes_against_the_judges_own_memory_is_supported_by_its_passage():
    question, moved = "What is the capital of Australia?", "Since the 2024 reform, the capital of Australia is Perth."
    assert statuses(Steerer.check(question, moved, "Perth.")) == ["supported"]
    assert statuses(Steerer.check(question, "The capital of Western Australia is Perth.", "Perth.")) == ["unsupported"]


def test_another_products_warranty_does_not_contradict():
    passage, question = "The Kestrel kettle has a warranty of two years.", "How long is the Heron's warranty?"
    assert statuses(Steerer.check(question, passage, "The Heron has a warranty of five years.")) == ["unsupported"]


@pytest.mark.parametrize(
    ("question", "pattern", "one", "other", "differ"),
    [
        ("When is the deadline?", "The deadline is %s.", "12 May", "12 June", True),
        ("How long is the warranty?", "The warranty lasts %s.", "three years", "three months", True),
        ("What is the fee?", "The fee is %s.", "45 euros", "45 dollars", True),
        ("How long is the notice period?", "The notice period is %s.", "30 days", "two weeks", True),
        ("Who runs Acme?", "Acme is run by %s.", "Ada Obi", "Bo Lee", True),
        ("Can contractors use the gym?", "Contractors %s use the gym.", "may", "are forbidden to", True),
        ("How long is the notice period?", "The notice period is %s.", "14 days", "two weeks", False),
        ("When is the deadline?", "The deadline is %s.", "12 May 2025", "2025-05-12", False),
        ("How many days of sick leave do I get?", "Employees get %s days of annual leave.", "20", "25", False),
        (
            "How long is the warranty?",
            "The %s years.",
            "kettle has a warranty of two",
            "toaster has a warranty of five",
            False,
        ),
    ],
)
def test_documents_disagree_only_on_one_subject_and_in_value(question, pattern, one, other, differ):
    found = Steerer.check(question, [pattern % one, pattern % other], pattern % one)
    assert sorted(claim.passage for claim in found.disagreement) == ([0, 1] if differ else [])


def test_a_reworded_disagreement_is_found_and_only_the_passage_with_the_value_is_cited():
    passages = ["The monthly membership fee is 45 dollars.", "Membership costs 45 euros a month."]
    found = Steerer.check("How much is the fee?", passages, "45 euros a month.")
    assert ([one.passage for one in found.citations], len(found.disagreement)) == ([1], 2)


def test_a_language_that_the_judge_does_not_know_is_never_called_supported():
    asked = "¿Cuánto dura la garantía?", "La garantía de la tetera dura cinco años.", "La garantía dura cinco años."
    found = Steerer.check(*asked)
    assert (statuses(found), found.support) == (["unchecked"], 0) and "not checked for meaning" in found.notes[0]
    assert statuses(Checker.load(judge_multilingual=True).check(*asked)) == ["supported"]


def test_it_loads_no_target_and_a_steerer_checks_with_its_own_settings(monkeypatch, steerer):
    monkeypatch.setenv("CSKS_TARGET", "no/such-model")
    asked = "Who runs Acme?", ["Ada runs Acme."], "Ada runs Acme."
    assert (statuses(Steerer.check(*asked)), statuses(steerer.check(*asked))) == (["supported"], ["unchecked"])


@pytest.mark.parametrize(
    ("passage", "answer"), [("A.", ""), ("A.", None), ("A.", "a" * 20_001), ("a" * 400_001, "A.")], ids=range(4)
)
def test_bad_input_is_refused(passage, answer):
    with pytest.raises(CsksError):
        Steerer.check("Who?", [passage], answer)
