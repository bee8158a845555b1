"""What an audit takes for a disagreement, with the default judge and embedder."""

import pytest

from csks_core.passages import Passage
from csks_core.settings import Settings
from csks_core.verifying.contradictions import Comparer
from csks_core.verifying.models import CheckModels
from csks_core.workspace.encoders import load_embedder
from csks_text.structure import Structure

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def compare():
    comparer = Comparer(
        CheckModels(settings := Settings.load()).judge.load(), load_embedder(settings).embed_passages, lambda *_: False
    )

    def passage(text):
        heading, _, body = text.partition("#")
        return Passage(f"{heading}\n{body}", structure=Structure(headings=(heading,))) if body else Passage(text)

    return lambda *texts: [(one.first, one.second) for one in comparer(*map(passage, texts), False)]


@pytest.mark.parametrize(
    "texts",
    [
        ("Staff get 20 days of annual leave.", "Annual leave for employees is 25 days."),
        ("Refunds are paid within 30 days.", "Refunds are paid within two weeks."),
        ("Contractors may use the gym.", "The gym is closed to contractors."),
        (
            "Each callback is a function that is invoked with two parameters: the\n`Context` and the value.",
            "A callback is invoked with three parameters.",
        ),
    ],
)
def test_a_contradiction_is_found_with_its_whole_sentences(compare, texts):
    assert compare(*texts) == [texts]


@pytest.mark.parametrize(
    "texts",
    [
        ("Refunds are paid within 14 days.", "We pay refunds within two weeks."),
        ("The Kestrel kettle has a warranty of two years.", "The Osprey toaster has a warranty of five years."),
        ("Kestrel kettle#The warranty lasts two years.", "Osprey toaster#The warranty lasts five years."),
        ("Gunicorn#It does not support Windows directly.", "Waitress#It supports Windows directly."),
        ("Staff get 20 days of annual leave.", "Staff get 10 days of sick leave."),
        ("Staff get 20 days of leave.", "Contractors get 10 days of leave."),
        (":caption: ``shop/blog.py``", ":caption: ``shop/db.py``"),
        ("Read the :ref:`quickstart` for an overview.", "Read the :doc:`/quickstart` for an overview."),
        ("The source code is at https://a.example/v1.", "The source code is at https://b.example/v2."),
    ],
)
def test_the_same_fact_in_other_words_and_two_subjects_facts_are_not(compare, texts):
    assert compare(*texts) == []
