"""Questions as people ask them, with the default search models."""

import json

import pytest

from csks_core.settings import ENGLISH, Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.workspace import Workspace
from tests.using import add

pytestmark = pytest.mark.full

DOCUMENTS = {
    "terms.md": "# Terms\n\nThe Chief Berthing Inspector (CBI) signs all permits.\n\n"
    "# People\n\nThe CBI is Runa Holt.\n\n# Safety\n\nA personal flotation device, or PFD, is a life jacket.\n\n"
    "# Stores\n\nPersonal flotation devices are kept in shed 4.",
    "dues.md": "# Dues\n\nMooring costs 18 euros a night for visiting yachts.",
    "kiel.md": "# Kiel week\n\nIn Kiel a berth is 31 euros.",
    "codes.md": "# Codes\n\n## PX-210\n\nThe pump is dry.\n\n## PX-201\n\nThe valve is stuck.",
    "cafe.md": "# Cafe\n\nThe cafe opens at 7:45. Its insurance certificate expires in August.",
    "Offer_Lindqvist_2024.txt": "We will dredge the basin. The price is 9,400 euros.",
    "Offer_Moreau_2024.txt": "We will dredge the channel. The price is 7,100 euros.",
    "minutes 03.txt": "The members voted to repaint the lighthouse. Bo will buy the paint.",
}


@pytest.fixture(scope="module")
def harbour(tmp_path_factory):
    workspace = Workspace(Settings.load(home=tmp_path_factory.mktemp("harbour") / "home", **ENGLISH))
    with workspace.indexer.owner():
        add(workspace, DOCUMENTS)
        yield workspace


def read(workspace, text, translate=None, **options):
    found = retrieving.retrieve(Question(text, **options), workspace.search_of(OWNER), translate)
    return [passage for passage in found if passage.relevant]


@pytest.mark.parametrize(
    ("question", "wanted", "unwanted"),
    [
        ("When does the insurence certifcate expire?", ["August"], []),
        ("what does morring cost for yahcts", ["18 euros"], []),
        ("my panel shows px210, what is wrong", ["pump is dry"], ["valve"]),
        ("Who is the chief berthing inspector?", ["Runa Holt", "(CBI)"], []),
        ("Where are the PFDs kept?", ["shed 4"], []),
        ("When does the cafe open, and what does mooring cost?", ["7:45", "18 euros"], []),
        ("When does the cafe open? Who is the CBI?", ["7:45", "Runa Holt"], []),
        ("What does mooring cost a night for visiting yachts in Kiel?", ["18 euros", "31 euros"], []),
        ("What does minutes 03.txt say?", ["lighthouse"], ["euros"]),
        ("What is the price in the Lindqvist offer?", ["Lindqvist", "9,400"], ["7,100"]),
        ("Summarise the Moreau offer", ["channel"], ["basin"]),
        ("Who buys the paint, according to MINUTES 03.TXT?", ["Bo will"], []),
    ],
)
def test_the_answering_passages_are_read(harbour, question, wanted, unwanted):
    text = " ".join(passage.text for passage in read(harbour, question)[:4])
    assert [part for part in (*wanted, *unwanted) if part in text] == wanted


@pytest.mark.parametrize(
    "question", ["Who painted the Mona Lisa?", "What does morning mean?", "Summarise the French revolution."]
)
def test_a_question_about_something_else_still_finds_nothing(harbour, question):
    assert read(harbour, question) == []


@pytest.mark.parametrize(
    ("question", "history", "document"),
    [
        ("Summarise this document.", (), "minutes 03.txt"),
        ("what are the main points?", (("When does the cafe open?", "At 7:45."),), "cafe.md"),
        ("Give me the key points of that file", (("What does terms.md say?", "Terms."),), "terms.md"),
        ("What is the file I uploaded about?", (("When does the cafe open?", "At 7:45."),), "minutes 03.txt"),
    ],
)
def test_this_document_is_the_one_discussed_or_else_the_latest(harbour, question, history, document):
    assert {(one.document, one.via) for one in read(harbour, question, history=history)} == {(document, "document")}


def test_a_question_in_another_language_is_translated_only_if_it_finds_nothing(harbour):
    (found,) = read(harbour, "¿A qué hora abre la cafetería?", lambda _: "When does the cafe open?")
    assert "7:45" in found.text and found.remarks() == ["found as “When does the cafe open?”"]
    assert read(harbour, "Who painted the Mona Lisa?", lambda _: pytest.fail("It was translated.")) == []


def test_copies_do_not_crowd_out_what_differs(harbour):
    copies = {f"{n}.md": f"# Fuel (copy {n})\n\nDiesel costs 2 euros a litre at the fuel dock." for n in range(30)}
    add(harbour, copies | {"notice.md": "From June a litre of diesel is 3 euros."}, collection="fuel")
    assert "notice.md" in {
        one.document for one in read(harbour, "What does a litre of diesel cost at the fuel dock?", collection="fuel")
    }


def test_the_samples_of_what_users_have_reported(harbour, shared_data):
    for case in json.loads((shared_data / "reported" / "questions.json").read_bytes()):
        add(harbour, case["documents"], collection=case["kind"])
        text = " ".join(one.text for one in read(harbour, case["question"], collection=case["kind"]))
        assert any(part in text for part in case["any"]), case["kind"]
