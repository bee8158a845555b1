from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from semantic_text_splitter import TextSplitter

from retrieval.sections import Section
from retrieval.splitting import WHOLE_CODE, split
from tests.retrieval.reading import read

CODE = "def area(r):\n    if r < 0:\n        raise ValueError(r)\n\n    return 3 * r * r"


def pieces(text, size=60, **more):
    return list(split([Section(text, **more)], TextSplitter(size)))


def test_a_block_of_code_is_never_cut_and_stays_next_to_the_line_that_leads_to_it():
    content = read("a.md", f"# Tools\n\nCall it like this:\n\n```python\n{CODE}\n```\n\nAnother matter.")
    lead, code, rest = split(content.sections, TextSplitter(30))
    assert code.text == f"Tools\n```python\n{CODE}\n```"
    assert lead.ends_mid_thought and code.starts_mid_thought and not rest.starts_mid_thought


def test_a_source_file_is_cut_between_its_definitions():
    functions = [CODE.replace("area", name) for name in ("one", "two", "three")]
    assert [piece.text for piece in pieces("\n\n\n".join(functions), 40, kind="code")] == functions


def test_code_too_long_to_keep_whole_is_cut_between_lines_that_keep_their_indent():
    lines = ["def long():", *(f"    step_{number}()" for number in range(WHOLE_CODE // 10))]
    found = pieces("\n".join(lines), 200, kind="code")
    assert [line for piece in found for line in piece.text.split("\n")] == lines
    assert len(found) > 1 and all(piece.starts_mid_thought for piece in found[1:])


def test_a_small_table_is_never_cut():
    table = "\n".join(f"Depot {number} | {number}" for number in range(20))
    assert [piece.text for piece in pieces(table, kind="table")] == [table]


def test_wrapped_prose_is_cut_between_sentences_and_not_at_its_line_breaks():
    found = pieces("The deposit is returned\nwithin eleven days. Lockers are\nemptied each June.")
    assert [piece.text for piece in found] == [
        "The deposit is returned\nwithin eleven days.",
        "Lockers are\nemptied each June.",
    ]


def test_a_cut_is_mid_thought_within_a_paragraph_or_before_a_line_that_refers_back():
    text = "Keys are lent at the desk. A deposit is taken.\n\nLockers are emptied in June.\n\nThis is done by night."
    assert [piece.starts_mid_thought for piece in pieces(text, 30)] == [False, True, False, True]


@given(
    st.lists(st.sampled_from(["Ab cd.", "ef", " ", "\n", "\n\n", "```\n", "    x = 1\n"]), max_size=60), st.booleans()
)
def test_no_character_is_lost_and_neighbours_agree(parts, is_code):
    text = "".join(f"{part}{number}" if part.isalpha() else part for number, part in enumerate(parts))
    found = pieces(text, 20, heading="Title", kind="code" if is_code else "prose")
    assert all(piece.text.startswith("Title\n") for piece in found)
    assert set(text.split()) == {word for piece in found for word in piece.text.removeprefix("Title\n").split()}
    assert all(one.ends_mid_thought == other.starts_mid_thought for one, other in pairwise(found))
    assert not any(piece.starts_mid_thought for piece in found[:1])
