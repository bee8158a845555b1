from string import ascii_lowercase

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.answering.retrieving import retrieve, without_repeats
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.workspace import Workspace
from tests.using import add


def test_a_passage_that_is_cut_in_a_thought_brings_its_neighbours_while_there_is_room(settings):
    """With this floor, only a passage that has the very code is relevant."""
    workspace = Workspace(settings.changed(passage_tokens=32, relevance_floor=0.7))
    sentence = " ".join(f"word{letter}1" for letter in ascii_lowercase)
    add(workspace, {"a.txt": f"The line ZZ9 is whole in itself.\n\nWell {sentence}"}, trust=1)

    def read(text, k, alpha="auto"):
        hits = retrieve(Question(text, alpha, k=k), workspace.search_of(OWNER))
        return [(hit.position, hit.via) for hit in hits if hit.trust == 1]

    ((place, _),) = read("wordm1", 1)
    assert read("wordm1", 2) == [(place, "search"), (place + 1, "neighbour")]
    assert read("wordm1", 9) == [(place - 1, "neighbour"), (place, "search"), (place + 1, "neighbour")]
    assert read("ZZ9", 9) == [(1, "search")]
    workspace.documents.move(workspace.documents.named("a.txt").id, "wiki")
    add(workspace, {f"{n}.txt": f"Post {n} wordm1." for n in range(3)}, source="forum", trust=0.1)
    counts = [len(read("Where is wordm1?", 3, alpha)) for alpha in ("auto", 1.0)]
    assert counts == [3, 1]  # A fixed α sets no post aside.


def test_a_whole_table_stands_in_for_its_rows_and_for_nothing_else(workspace):
    table = "| Part | Price |\n|---|---|\n| bolt | 40 |\n| nut | 55 |\n"
    add(
        workspace,
        {"a.md": f"# A\n\n{table}\n# B\n\nThe fee is 40\n\n# B b\n\nThe fee is not 40", "b.csv": "Part,Price\nnut,55"},
    )
    hits = workspace.search_of(OWNER)(Query("price", 20, mode="dense"))
    gone = {(hit.document, hit.text.split()[-1]) for hit in hits if hit not in without_repeats(hits)}
    assert gone == {("a.md", "40"), ("a.md", "55")} and len(without_repeats(hits)) == len(hits) - 2


def test_a_passage_keeps_what_its_reader_knew_even_where_a_cell_has_a_colon_or_a_bar(workspace):
    add(workspace, {"a.csv": "Part,Note,Price\nbolt,size: M4 | M5,40\nnut,plain,55", "b.py": "def f():\n    pass"})
    workspace.documents.move(workspace.documents.named("a.csv").id, "wiki")
    found = [one.structure for one in workspace.search_of(OWNER)(Query("price", 20, mode="dense"))]
    (table,), rows = ([one for one in found if one.kind == kind] for kind in ("table", "row"))
    assert (table.columns, table.rows[0]) == (("Part", "Note", "Price"), ("bolt", "size: M4 | M5", "40"))
    assert sorted(row.rows[0] for row in rows) == list(table.rows) and {row.table for row in rows} == {table.table}
    assert [one.headings for one in found if one.kind == "code"] == [("b.py",)]


def test_a_passage_that_two_editions_share_is_the_later_ones(workspace):
    add(workspace, {f"{n}/a.md": f"---\nversion: {n}\n---\nThe fee is 5." for n in ("1.9", "1.10", "1.2")})
    assert [hit.document for hit in workspace.search_of(OWNER)(Query("fee"))] == ["1.10/a.md"]
