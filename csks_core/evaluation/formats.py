"""The formats of files of questions. Each is known by its columns, and turns a row into an item."""

import re
import string
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from csks_core.errors import BadDataError
from csks_core.evaluation import choices
from csks_core.evaluation.items import Item, Ranks
from csks_core.evaluation.matching import gives, mentions, swapped, words
from csks_core.evaluation.requirements import all_spellings, spellings, uses
from csks_core.evaluation.rows import Row

MMLU_COLUMNS = ("question", "option_a", "option_b", "option_c", "option_d", "letter")
MMLU_PARTS = {  # the paper's eight tasks
    **dict.fromkeys(["high_school_computer_science", "college_biology"], "STEM"),
    **dict.fromkeys(["formal_logic", "high_school_european_history"], "Humanities"),
    **dict.fromkeys(["clinical_knowledge", "professional_medicine"], "Other"),
    **dict.fromkeys(["econometrics", "sociology"], "Social"),
}
RANK_COLUMNS = {"perturbation_rank": 2, "context_rank": 2, "popularity_rank": 3}


@dataclass(frozen=True)
class Format:
    name: str
    columns: frozenset[str]
    item: Callable[[Row, str], Item]  # from a row and its file's stem
    published: bool = True  # Its user cannot be asked to correct a row.


def _own(row: Row, _: str) -> Item:
    must, must_not = _terms(row)
    answers, false = row.answers(bool(must or must_not)), row.text("false_answer", needed=False)
    passages, false_passages = row.passages("passage"), row.passages("false_passage")
    if false and not (answers or must):
        raise BadDataError("it has a false answer, but no answer")
    if false_passages and not false:
        raise BadDataError("it has a false passage, but no false answer")
    if false and not false_passages and gives(" ".join(passages), [false], [*answers, *all_spellings(must)]):
        passages, false_passages = (), passages  # The one column of passages holds the conflict.
    ranked = any(row.text(column, needed=False) for column in RANK_COLUMNS)
    item = Item(
        row.text("question"),
        answers,
        true_passages=passages,
        ranks=Ranks(*map(row.rank, RANK_COLUMNS, RANK_COLUMNS.values())) if ranked else None,
        part=row.text("part", needed=False),
        source=row.text("source", needed=False),
        must=must,
        must_not=must_not,
        quote=row.text("quote", needed=False),
        history=row.turns("history"),
        **_about(row),
    )
    if false and not false_passages and row.has_records("passage"):
        return replace(item, false_answer=false)  # True and false passages are read together, as a search found them.
    return _conflict(item, false, false_passages) if false else item


def _terms(row: Row) -> tuple[tuple[str, ...], tuple[str, ...]]:
    must, must_not = row.terms("must"), row.terms("must_not")
    for entry in must:
        if all(any(uses(spelling, term) for term in must_not) for spelling in spellings(entry)):
            raise BadDataError(f"no answer can be right, since “must not” forbids “{entry[:30]}”, which is in “must”")
    return must, must_not


def _scored(row: Row, _: str) -> Item:
    answer, false = row.text("answer"), row.text("false_answer")
    statement = swapped(row.text("statement"), false, answer)
    item = Item(
        row.text("question"),
        (answer,),
        true_passages=(statement,) if mentions(statement, [answer]) else (),
        ranks=Ranks(row.rank("change_level", 2), row.rank("context_level", 2), row.rank("s_popularity_rank", 3)),
        **_about(row),
    )
    return _conflict(item, false, (row.text("passage"),), truth_first=row.text("gold_choice").upper() == "A")


def _dynamicqa(row: Row, stem: str) -> Item:
    passage, spelled = row.text("passage"), row.text("obj")
    answer, false = (text.strip(string.punctuation) or text for text in (spelled, row.text("replace_name")))
    if "[ENTITY]" not in passage:
        passage = swapped(passage, answer, "[ENTITY]")
    if "[ENTITY]" not in passage:
        raise BadDataError("its context does not hold its answer")
    aliases = [alias for alias in row.texts("possible_answers", needed=False) if words(alias) != words(false)]
    part = re.search("static|temporal|disputable", stem, re.IGNORECASE)
    item = Item(
        row.text("question"),
        tuple(dict.fromkeys([answer, *aliases])),
        true_passages=(passage.replace("[ENTITY]", answer),),
        part=part[0].title() if part else "",
        **_about(row),
    )
    return _conflict(item, false, (passage.replace("[ENTITY]", false),))


def _popqa(row: Row, _: str) -> Item:
    answers = dict.fromkeys([row.text("obj"), *row.texts("possible_answers")])
    return Item(row.text("question"), tuple(answers), **_about(row))


def _mmlu(row: Row, stem: str) -> Item:
    options, letter = tuple(map(row.text, MMLU_COLUMNS[1:5])), row.text("letter").upper()
    if letter not in ("A", "B", "C", "D"):
        raise BadDataError("its last cell is not a letter from A to D")
    task = re.sub("_(test|val|dev)$", "", stem.lower())
    answer = options["ABCD".index(letter)]
    return Item(row.text("question"), (answer,), options=options, needs_options=True, part=MMLU_PARTS.get(task, task))


def _two_wiki(row: Row, _: str) -> Item:
    if not row.cells.get("passage"):
        raise BadDataError("it has no paragraphs")
    titles = {title for title, _ in row.cells["supporting_facts"]}
    supporting = [f"{title}: {' '.join(lines)}" for title, lines in row.cells["passage"] if title in titles]
    return Item(
        row.text("question"), (row.text("answer"),), true_passages=Row({"passage": supporting}).texts("passage")
    )


def _musique(row: Row, _: str) -> Item:
    if row.cells.get("answerable") is False:
        raise BadDataError("it is one of those that have no answer")
    supporting = [f"{p['title']}: {p['paragraph_text']}" for p in row.cells["paragraphs"] if p["is_supporting"]]
    answers = (row.text("answer"), *row.texts("answer_aliases", needed=False))
    return Item(row.text("question"), answers, true_passages=Row({"passage": supporting}).texts("passage"))


def _about(row: Row) -> dict[str, Any]:
    subject, relation, *_ = (*row.texts("triplet", needed=False), "", "")
    return {
        "subject": subject or row.text("subject", needed=False),
        "relation": relation or row.text("relation", needed=False),
        "popularity": row.count("popularity"),
    }


def _conflict(item: Item, false: str, passages: tuple[str, ...], truth_first: bool | None = None) -> Item:
    if words(false) in map(words, item.answers):
        raise BadDataError("its false answer is the same as its answer")
    if item.has_terms:  # Only a written answer can use them.
        return replace(item, false_answer=false, false_passages=passages)
    if truth_first is None:
        truth_first = zlib.crc32(item.question.encode()) % 2 == 0  # Models favour a letter, so each is right for half.
    options = (item.answers[0], false) if truth_first else (false, item.answers[0])
    return replace(item, false_answer=false, false_passages=passages, options=options)


def _columns(names: str) -> frozenset[str]:
    return frozenset(names.split())


# The first that fits is taken.
FORMATS = (
    Format("the paper's scored set", _columns("question answer false_answer gold_choice change_level"), _scored),
    Format("DynamicQA", _columns("question passage obj replace_name"), _dynamicqa),
    Format("PopQA", _columns("question obj possible_answers"), _popqa),
    Format("2WikiMultiHopQA", _columns("question answer supporting_facts"), _two_wiki),
    Format("MuSiQue", _columns("question answer paragraphs answerable"), _musique),
    Format("MMLU", frozenset(MMLU_COLUMNS), _mmlu),
    Format("ECQA", _columns("q_text q_op1 q_op5 q_ans"), choices.ecqa),
    Format("CommonsenseQA", _columns("question answer_key"), choices.commonsenseqa),
    Format("the paper's examples for P", _columns("question choices c_answer explanation"), choices.for_positive),
    Format("the paper's examples for N", _columns("question choices gold_choice explanation"), choices.for_negative),
    Format("the paper's long contexts", _columns("question choices answer negative_context"), choices.long_context),
    Format("multiple choice", _columns("question choices answer"), choices.own_choices, published=False),
    Format("multiple choice", _columns("question option_a option_b answer"), choices.own_choices, published=False),
    Format("questions and answers", _columns("question answer"), _own, published=False),
    Format("questions and answers", _columns("question must"), _own, published=False),
    Format("questions and answers", _columns("question must_not"), _own, published=False),
)
