"""A question as a user puts it, and the reply as they see it and as the history keeps it.

Stored replies are read back into these classes: a new field needs a default. `reply_format.py` upgrades old ones.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from csks_core.answering.answers import Answer, PassageUse
from csks_core.answering.request import DEFAULT_K, RequestOptions
from csks_core.answering.trust import Alpha
from csks_core.passages import DEFAULT_TRUST, Passage
from csks_core.settings import ModelSettings
from csks_core.verifying.findings import Citation, Quote
from csks_core.workspace.corpus.fields import Fields, as_typed
from csks_core.workspace.names import DEFAULT_COLLECTION

SWEEP = (-2.0, -1.0, 0.0, 1.0, 2.0)
COLUMNS = ("steered", "unsteered", "closed_book")
PASTED, GIVEN = "pasted context", "given with the question"

_LISTED: tuple[PassageUse, ...] = ("used", "set aside", "dropped", "not relevant")


@dataclass(frozen=True)
class Question(RequestOptions):
    """The options of a request, with what is asked and where its passages come from."""

    text: str
    alpha: Alpha = "auto"
    context: str | None = None  # pasted in place of retrieval
    context_trust: float = DEFAULT_TRUST
    collection: str = DEFAULT_COLLECTION
    sources: tuple[str, ...] = ()
    sweep: bool = False  # also answer at five values of α
    documents: tuple[Passage, ...] | None = None  # from the caller's own retriever
    beside_search: bool = field(default=False, kw_only=True)  # `documents` are ranked with what the search finds.
    where: Fields = ()  # Only documents with these fields are searched.
    k: int = field(default=DEFAULT_K, kw_only=True)  # of those that a search finds

    @property
    def searches(self) -> bool:
        return self.context is None and (self.documents is None or self.beside_search)


@dataclass(frozen=True)
class Reply:
    question: Question
    status: Literal["searching", "reading", "writing", "finished", "stopped"] = "searching"
    prompt_read: float = 0.0
    steered: Answer = field(default_factory=Answer)  # It has the passages, for all of the answers.
    unsteered: Answer = field(default_factory=Answer)
    closed_book: Answer = field(default_factory=Answer)
    sweep: tuple[tuple[float, Answer], ...] = ()
    notes: tuple[str, ...] = ()  # the steered answer's, and the app's own
    prompt: str = ""
    models: str = ""
    seconds: float = 0.0
    prompt_tokens: int = 0
    loaded_with: ModelSettings = field(default_factory=ModelSettings)
    history_id: int | None = None  # of its entry, once it is logged

    def shown(self, *uses: PassageUse) -> list[int]:
        """The positions of the passages that are listed, or of those with these uses: first the ones that were read."""
        own = self.steered.passage_uses
        return [position for use in uses or _LISTED for position in range(len(own)) if own[position] == use]

    def passage(self, position: int) -> Passage:
        """With a name for its document, even if it came with the question."""
        passage = self.steered.passages[position]
        return replace(passage, document=passage.document or (GIVEN if self.question.context is None else PASTED))

    def used(self, use: PassageUse = "used") -> list[Passage]:
        return list(map(self.passage, self.shown(use)))

    def nearest(self) -> list[Passage]:
        """What an answer that declines shows in its place."""
        return list(map(self.passage, self.shown())) if self.steered.abstained else []

    def conversation(self) -> tuple[tuple[str, str], ...]:
        """The history for a follow-up. The steered answer is the one that a conversation keeps."""
        return (*self.question.history, (self.question.text, self.steered.text))

    def followed_up(self, given: Mapping[str, object]) -> dict[str, object]:
        """A follow-up's fields. It reads from where this question did, unless those `given` name another place.

        It is grounded if this one was.
        """
        scope = ["collection", "sources", "where"]
        if "context" in given or given.get("collection", self.question.collection) != self.question.collection:
            kept = []
        else:
            kept = scope if given.keys() & scope else [*scope, "context", "context_trust", "documents", "beside_search"]
        if self.question.grounded:
            kept += ["grounded", "decline", "min_support"]
        return {name: getattr(self.question, name) for name in kept} | {"history": self.conversation(), **given}

    def warnings(self) -> list[str]:
        """What a reader should know before believing the steered answer."""
        flags = {
            "This answer rests on a low-trust source.": self.steered.low_trust,
            "The documents and the model's memory disagree.": self.steered.conflict,
            "The documents disagree with each other.": bool(self.steered.disagreement),
        }
        return [warning for warning, raised in flags.items() if raised]

    def citation_lines(self, column: Answer | None = None) -> list[str]:
        """For a person: each sentence of the steered answer, or of that column's, and what supports it."""
        own, lines = column or self.steered, []
        for one in own.citations:
            quote = "" if one.passage is None else f"[{self.place(one)}] “{one.quote}”"
            found = f"{why_unsupported(one)} {quote}"
            lines.append(" ".join(f"{own.text[one.start : one.end]} → {found}".split()))
        return lines

    def disagreement_lines(self) -> list[str]:
        lines = []
        for one in self.steered.disagreement:
            facts = [self.place(one), f"trust {one.trust:g}", *as_typed(one.fields.items())]
            if one.preferred:
                facts.append("preferred")
            lines.append(" ".join(f"{one.answer} [{', '.join(facts)}]".split()))
        return lines

    def place(self, quote: Quote) -> str:
        own = self.passage(quote.passage or 0)
        return ", ".join(filter(None, [own.document, own.location or (f"page {own.page}" if own.page else "")]))

    def quotes(self, quotes: Iterable[Quote]) -> list[dict[str, Any]]:
        """For JSON, whose `passage` counts through the passages as they are listed."""
        listed = {position: number for number, position in enumerate(self.shown())}
        return [asdict(one) | {"passage": None if one.passage is None else listed[one.passage]} for one in quotes]

    def steering(self) -> dict[str, Any]:
        """For JSON: what the steered answer rests on."""
        own = {
            name: getattr(self.steered, name)
            for name in ("alpha", "alpha_reason", "low_trust", "conflict", "steered_by")
        }
        read = [
            asdict(self.passage(position)) | {"read": self.steered.read[position]} for position in self.shown("used")
        ]
        others = {"set_aside": [*map(asdict, self.used("set aside"))], "nearest": [*map(asdict, self.nearest())]}
        return own | {"notes": self.notes} | self.checks() | {"passages": read} | others

    def checks(self) -> dict[str, Any]:
        """For JSON: what was found by checking the steered answer."""
        own = self.steered
        found = {"citations": self.quotes(own.citations), "disagreement": self.quotes(own.disagreement)}
        return found | {"grounded": self.question.grounded, "abstained": own.abstained, "support": own.support}

    def checked(self) -> dict[str, Any]:
        """For JSON: what was found by checking an answer that came with the question."""
        found = {name: self.checks()[name] for name in ("citations", "support", "disagreement")}
        return found | {"notes": self.notes, "passages": [asdict(self.passage(one)) for one in self.shown()]}

    def comparison(self) -> dict[str, Any]:
        """For JSON: that, and all of the answers."""
        columns = {name: getattr(self, name) for name in COLUMNS}
        answers = {name: own.text for name, own in columns.items()}
        answers["thoughts"] = {name: own.thoughts for name, own in columns.items() if own.thoughts}
        sweep = [{"alpha": alpha, "answer": answer.text} for alpha, answer in self.sweep]
        more: dict[str, Any] = {"finish_reason": self.steered.finish_reason, "sweep": sweep, "prompt": self.prompt}
        more["unsteered_citations"] = self.quotes(self.unsteered.citations)
        more["unsteered_abstained"] = self.unsteered.abstained
        return answers | self.steering() | more


def why_unsupported(citation: Citation) -> str:
    """It is empty for a sentence that is supported."""
    if citation.status != "unsupported":
        return {"contradicted": "contradicted by", "unchecked": "not checked for meaning; like"}.get(
            citation.status, ""
        )
    lacking = ", ".join(f"“{literal}”" for literal in citation.missing)
    return f"unsupported: no passage has {lacking}" if lacking else "unsupported"
