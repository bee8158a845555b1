import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import errors
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus import fields
from csks_core.workspace.corpus.fields import as_typed, matching, parse_fields
from csks_core.workspace.corpus.search import Query
from retrieval import readers
from retrieval.sections import Content, Section
from tests.using import add, found


def typed(*texts):
    return parse_fields(texts)


@pytest.mark.parametrize("mode", ["reranked", "fused", "dense", "keyword"])
def test_a_search_is_narrowed_before_the_best_are_taken(workspace, mode):
    add(workspace, {"many.csv": "Name,Kind\n" + "".join(f"fee {n},fee\n" for n in range(150))})
    for version, fee in (("1", 40), ("2", 55), ("3", 60)):
        add(workspace, {f"{version}.txt": f"The yearly fee is {fee}."}, fields=typed(f"Version={version}", "team=ops"))
    (hit,) = workspace.search_of(OWNER)(Query("fee", mode=mode, where=typed("VERSION = 2", "team=OPS")))
    assert (hit.text, hit.fields) == ("The yearly fee is 55.", {"version": "2", "team": "ops"})
    assert len(found(workspace, "fee", mode=mode, where=typed("version=1", "version=3"))) == 2


def test_a_more_trusted_copy_outside_the_fields_does_not_stand_in(workspace):
    add(workspace, {"old.txt": "The fee is 40."}, trust=0.9, fields=typed("version=1"))
    add(workspace, {"new.txt": "The fee is 40."}, trust=0.2, fields=typed("version=2"))
    assert [hit.document for hit in workspace.search_of(OWNER)(Query("fee", where=typed("version=2")))] == ["new.txt"]


def test_fields_that_no_document_has_are_refused_with_those_that_exist(workspace):
    add(workspace, {"a.txt": "One bolt."}, source="wiki", fields=typed("version=1"))
    add(workspace, {"b.txt": "Two bolts."}, source="forum", fields=typed("version=2"))
    for scope, advice in (
        ({"where": typed("version=3")}, "version=3. The values of 'version' are: 1, 2"),
        ({"where": typed("versoin=1")}, "The fields are: version"),
        ({"where": typed("version=2"), "sources": ("wiki",)}, "are: 1\\."),
    ):
        with pytest.raises(errors.NotFoundError, match=advice):
            found(workspace, "bolt", **scope)


def test_given_fields_win_over_the_files_and_outlive_its_changes(workspace, monkeypatch):
    def read(data):
        return Content([Section("One bolt.")], fields=dict(typed(*data.decode().split())))

    def now():
        return workspace.documents.named("a.txt").fields

    monkeypatch.setitem(readers.READERS, ".txt", read)
    add(workspace, {"a.txt": "version=1 date=2020 draft=yes"}, fields=typed("version=9", "tag=a", "tag=b", "draft="))
    assert now() == {"version": "9", "date": "2020", "tag": "a, b"}
    document = workspace.documents.named("a.txt")
    passages = workspace.documents.passages(document.id, user=OWNER)
    outcome = add(workspace, {"a.txt": "version=1 date=2020 draft=yes"}, fields=typed("team=ops", "tag="))["a.txt"]
    assert (outcome.status, now()) == ("unchanged", {"version": "9", "date": "2020", "team": "ops"})
    workspace.documents.set_fields(document.id, typed("version=8", "date=2020"), OWNER)
    assert found(workspace, "bolt", where=typed("version=8")) == ["One bolt."]
    assert workspace.documents.passages(document.id, user=OWNER)[0].id == passages[0].id
    add(workspace, {"a.txt": "version=2 date=2021 draft=yes"})
    list(workspace.configure_passages(workspace.settings.embedder, 40))
    assert now() == {"version": "8", "date": "2021"}


@pytest.mark.parametrize("wanted", ["2024-03-01", "2024/3/1", "1 March 2024", "mar 1st, 2024"])
def test_a_date_matches_however_it_is_spelled(wanted):
    dates = {1: "2024-03-01", 2: "March 1, 2024", 3: "2024-01-03", 4: "03/01/2024"}
    assert matching({id_: {"date": date} for id_, date in dates.items()}, typed(f"date={wanted}")) == [1, 2]


def test_an_item_matches_its_list_and_a_version_no_other():
    documents = {1: {"v": "1.1"}, 2: {"v": "1.10"}, 3: {"v": "0.9, 1.1"}, 4: {"v": "1,1"}, 5: {}}
    assert matching(documents, typed("v=1.1")) == [1, 3]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [(["version"], "KEY=VALUE"), (["=2"], "KEY=VALUE"), (["a=" + "b" * 1001], "too long"), (["a=b"] * 101, "100")],
)
def test_a_bad_field_is_refused_with_its_cause(texts, cause):
    with pytest.raises(errors.InvalidInputError, match=cause):
        parse_fields(texts)


def test_a_files_field_past_the_limit_is_named_and_the_others_are_kept():
    kept, (warning,) = fields.from_file({"abstract": "a" * 2000, "version": "2"})
    assert kept == {"version": "2"} and "abstract" in warning


@given(st.text(st.characters(), max_size=30))
def test_any_value_is_shown_as_it_can_be_typed_again(value):
    pairs = typed(f"key=x{value}")
    assert typed(*as_typed(pairs)) == pairs
    assert matching({1: dict(pairs)}, pairs) == [1]
