import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from csks_core import errors
from csks_core.settings import ENGLISH, MULTILINGUAL, Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.workspace import Workspace
from tests import tiny
from tests.using import add, found


def test_an_empty_collection_says_what_to_do(workspace):
    with pytest.raises(errors.EmptyCollectionError, match="Upload some"):
        found(workspace, "bolt")
    add(workspace, {"a.txt": "One bolt."}, collection="Pièces détachées")
    with pytest.raises(errors.EmptyCollectionError, match="pièces détachées"):
        found(workspace, "bolt")
    assert found(workspace, "bolt", collection="PIÈCES  détachées") == ["One bolt."]


def test_an_unknown_source_lists_the_known_ones(workspace):
    add(workspace, {"a.txt": "One bolt."}, source="wiki")
    with pytest.raises(errors.NotFoundError, match="The sources are: wiki"):
        found(workspace, "bolt", sources=("wiky",))


@pytest.mark.parametrize("mode", ["reranked", "fused", "dense", "keyword"])
def test_copies_collapse_to_the_most_trusted_and_conflicts_never_do(workspace, mode):
    conflicts = {"b.txt": "The fee is not 40.", "c.txt": "The fee is 41."}
    add(workspace, {"a.txt": "the  FEE is 40.", **conflicts}, source="forum", trust=0.2)
    add(workspace, {"a.txt": "The fee is 40."}, source="handbook", trust=0.9)
    hits = workspace.search_of(OWNER)(Query("fee", mode=mode))
    assert {(hit.text, hit.trust) for hit in hits} == {("The fee is 40.", 0.9), *((t, 0.2) for t in conflicts.values())}
    assert "the  FEE is 40." in found(workspace, "fee", mode=mode, sources=("forum",))


def test_a_change_of_trust_counts_at_once_and_embeds_nothing(workspace):
    add(workspace, {"a.txt": "One bolt.", "b.txt": "Two bolts."}, source="wiki")
    document = workspace.documents.named("a.txt")
    stored = workspace.documents.passages(document.id, user=OWNER)[0].id

    def trusts():
        return {hit.document: hit.trust for hit in workspace.search_of(OWNER)(Query("bolt"))}

    assert trusts() == {"a.txt": 0.7, "b.txt": 0.7}
    workspace.documents.set_trust(document.id, 0)
    workspace.sources.set_trust("wiki", 0.4)
    assert trusts() == {"a.txt": 0, "b.txt": 0.4}
    workspace.documents.set_trust(document.id, None)
    assert trusts() == {"a.txt": 0.4, "b.txt": 0.4}
    assert workspace.documents.passages(document.id, user=OWNER)[0].id == stored


def test_a_hit_names_its_passage_and_its_place_in_the_document(workspace):
    add(workspace, {"a.txt": "A washer.", "b.jsonl": '"A nut."\n"A bolt."\n"A pin."'})
    document = workspace.documents.named("b.jsonl")
    for source in ("uploads", "wiki"):  # A move enters the passages again, under new ids.
        workspace.documents.move(document.id, source)
        (hit,) = workspace.search_of(OWNER)(Query("bolt", mode="keyword"))
        stored = workspace.documents.passages(document.id, user=OWNER)
        assert [passage.position for passage in stored] == [1, 2, 3]
        assert (hit.id, hit.document_id, hit.position) == (str(stored[1].id), document.id, 2)


def test_keyword_search_reads_scripts_that_have_no_spaces(workspace):
    texts = {
        "a.txt": "本公司的KT-900型水泵保修期为三年。",
        "b.txt": "员工每年有二十天带薪假期。",
        "c.txt": "ปั๊มน้ำรับประกันสามปี",
    }
    add(workspace, texts)
    for query, name in (
        ("KT-900", "a.txt"),
        ("kt900多少钱", "a.txt"),
        ("泵", "a.txt"),
        ("带薪", "b.txt"),
        ("ประกัน", "c.txt"),
    ):
        assert found(workspace, query) == [texts[name]]


def test_a_document_in_another_language_suggests_the_multilingual_models(workspace):
    outcomes = add(
        workspace, {"zh.txt": "水泵的保修期为三年。", "en.txt": "The warranty (保修) of the pump is three years."}
    )
    assert "Multilingual models" in outcomes["zh.txt"].summary() and not outcomes["en.txt"].warnings
    assert workspace.documents.named("zh.txt").warnings == ()
    assert relevant(workspace, "保修期是多久？")[0].document == "zh.txt"
    assert relevant(workspace, "法国的首都是哪里？") == []


def test_one_setting_switches_both_models_and_back(settings, tiny_encoders, tmp_path, monkeypatch):
    for role, name in tiny_encoders.items():
        monkeypatch.setitem(ENGLISH, role, name)
        monkeypatch.setitem(MULTILINGUAL, role, tiny.encoder(tmp_path / role, role == "reranker", width=48))
    workspace = Workspace(settings)
    add(workspace, {"a.txt": "One bolt."})
    for on, expected in ((True, MULTILINGUAL), (False, ENGLISH)):
        list(workspace.configure_passages(workspace.settings.embedder, 160, on))
        for now in (workspace.settings, Settings.load(home=settings.home, reranker=settings.reranker)):
            assert {role: getattr(now, role) for role in expected} == expected
        assert workspace.documents.named("a.txt").embedder == expected["embedder"]
        assert found(workspace, "bolt", mode="reranked") == ["One bolt."]
    assert settings.changed(multilingual=True, embedder="my/own").embedder == "my/own"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.sampled_from(['"', "(", "*", " AND ", " -", "id:", "'; --", "\\", "\0", "\udcff"])).map("".join))
def test_no_text_in_a_query_is_syntax(workspace, syntax):
    add(workspace, {"a.txt": "One bolt.", "b.txt": "A nut."})
    assert found(workspace, f"{syntax} bolt") == ["One bolt."]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    workspace = Workspace(Settings.load(home=tmp_path_factory.mktemp("real") / "home"))
    parts = "".join(f"XK-{4400 + n}-B,Filter for the series {n % 7} pump,{n + 10} euros\n" for n in range(300))
    people = {
        "ada.txt": "Ada Obianwu has led the company since 2019. Before that Obianwu ran a shipyard in Gdansk.",
        "bo.txt": "Bo Lindgren heads the design studio. Before that Lindgren ran a print shop in Malmo.",
        "leave.txt": "Staff get 27 days of paid leave a year.",
    }
    add(workspace, {"parts.csv": f"Part,Description,Price\n{parts}", **people})
    with workspace.indexer.owner():
        yield workspace


def relevant(workspace, text, **scope):
    return [hit for hit in workspace.search_of(OWNER)(Query(text, **scope)) if hit.relevant]


@pytest.mark.full
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("How much does XK-4571-B cost?", "Part: XK-4571-B"),
        ("xk4571b", "Part: XK-4571-B"),
        ("Lindgren", "Bo Lindgren"),
        ("How much vacation do employees get?", "Staff get 27"),
    ],
)
def test_part_numbers_names_and_paraphrases_are_found(real, query, expected):
    assert relevant(real, query)[0].text.startswith(expected)


@pytest.mark.full
def test_nothing_is_relevant_to_a_question_about_something_else(real):
    assert relevant(real, "Who painted the Mona Lisa?") == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("earlier", "document"),
    [(("Who leads the company?", "Ada Obianwu."), "ada.txt"), (("Who heads design?", "Bo Lindgren."), "bo.txt")],
)
def test_a_follow_up_retrieves_with_the_conversation_in_view(real, earlier, document):
    assert relevant(real, "What did they run before that?", history=(earlier,))[0].document == document


@pytest.mark.full
@pytest.mark.parametrize("follow_up", ["Tell me more", "why?", "Is that negotiable?", "Tell me more about the staff"])
def test_a_follow_up_keeps_the_passages_that_it_follows(real, follow_up):
    history = (("How much vacation do employees get?", "A month or so."), ("Are you sure?", "Yes."))
    assert relevant(real, follow_up, history=history)[0].document == "leave.txt"


@pytest.mark.full
def test_a_new_subject_keeps_no_passage(real):
    assert relevant(real, "Who painted the Mona Lisa?", history=(("Who heads design?", "Bo Lindgren."),)) == []
