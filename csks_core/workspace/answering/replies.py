"""A question as a user puts it, and the reply as they see it and as the history keeps it.

Stored replies are read back into these classes: a new field needs a default, and an old one may not change its meaning.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from csks_core.settings import ModelSettings
from csks_core.steering.answers import PassageUse, SteeredBy
from csks_core.steering.checking.findings import Citation, Claim, Quote
from csks_core.steering.compression import Spans
from csks_core.steering.request import DEFAULT_K, RequestOptions
from csks_core.steering.trust import DEFAULT_TRUST, Alpha, Passage
from csks_core.workspace.corpus.fields import Fields, as_typed
from csks_core.workspace.corpus.search import Hit
from csks_core.workspace.names import DEFAULT_COLLECTION

SWEEP = (-2.0, -1.0, 0.0, 1.0, 2.0)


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
    documents: tuple[Passage, ...] | None = None  # from the caller's own retriever, in place of ours
    where: Fields = ()  # Only documents with these fields are searched.
    k: int = field(default=DEFAULT_K, kw_only=True)  # of those that a search finds

    @property
    def searches(self) -> bool:
        return self.context is None and self.documents is None


@dataclass(frozen=True)
class Cited:
    hit: Hit
    use: PassageUse | Literal["not relevant"]
    read: Spans | None = None  # the parts of its text that the models read, where that was not all of it


@dataclass(frozen=True)
class Text:
    """One column's answer."""

    text: str = ""
    finish_reason: Literal["stop", "length"] | None = None
    tokens: int = 0
    thoughts: str = ""  # a reasoning model's, where thinking is on
    citations: tuple[Citation, ...] = ()  # Their positions are in the reply's `passages`.
    abstained: bool = False
    support: float | None = None


@dataclass(frozen=True)
class Reply:
    question: Question
    status: Literal["searching", "reading", "writing", "finished", "stopped"] = "searching"
    prompt_read: float = 0.0
    alpha: float = 0.0
    alpha_reason: str = ""
    steered: Text = Text()
    unsteered: Text = Text()
    closed_book: Text = Text()
    sweep: tuple[tuple[float, Text], ...] = ()
    passages: tuple[Cited, ...] = ()  # those used, then those set aside, then the others
    notes: tuple[str, ...] = ()
    low_trust: bool = False
    conflict: bool = False
    prompt: str = ""
    models: str = ""
    seconds: float = 0.0
    prompt_tokens: int = 0
    loaded_with: ModelSettings = field(default_factory=ModelSettings)
    steered_by: SteeredBy = "tokens"
    disagreement: tuple[Claim, ...] = ()
    history_id: int | None = None  # of its entry, once it is logged

    @property
    def citations(self) -> tuple[Citation, ...]:
        return self.steered.citations

    @property
    def abstained(self) -> bool:
        return self.steered.abstained

    def nearest(self) -> list[Hit]:
        """What an answer that declines shows in its place."""
        return [cited.hit for cited in self.passages] if self.abstained else []

    def used(self, use: str = "used") -> list[Hit]:
        return [cited.hit for cited in self.passages if cited.use == use]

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
            kept = scope if given.keys() & scope else [*scope, "context", "context_trust", "documents"]
        kept += ["grounded", "decline", "min_support"] * self.question.grounded
        return {name: getattr(self.question, name) for name in kept} | {"history": self.conversation(), **given}

    def warnings(self) -> list[str]:
        """What a reader should know before believing the steered answer."""
        flags = {
            "This answer rests on a low-trust source.": self.low_trust,
            "The documents and the model's memory disagree.": self.conflict,
            "The documents disagree with each other.": bool(self.disagreement),
        }
        return [warning for warning, raised in flags.items() if raised]

    def citation_lines(self, column: Text | None = None) -> list[str]:
        """For a person: each sentence of the steered answer, or of that column's, and what supports it."""
        own, lines = column or self.steered, []
        for one in own.citations:
            found = f"[{self.place(one)}] “{one.quote}”" if one.supported else why_unsupported(one)
            lines.append(" ".join(f"{own.text[one.start : one.end]} → {found}".split()))
        return lines

    def disagreement_lines(self) -> list[str]:
        lines = []
        for one in self.disagreement:
            facts = [
                self.place(one),
                f"trust {one.trust:g}",
                *as_typed(one.fields.items()),
                *["preferred"] * one.preferred,
            ]
            lines.append(" ".join(f"{one.answer} [{', '.join(facts)}]".split()))
        return lines

    def place(self, quote: Quote) -> str:
        hit = self.passages[quote.passage or 0].hit
        return ", ".join(filter(None, [hit.document, hit.location or (f"page {hit.page}" if hit.page else "")]))

    def steering(self) -> dict[str, Any]:
        """For JSON: what the steered answer rests on."""
        passages = {"passages": self.used(), "set_aside": self.used("set aside"), "nearest": self.nearest()}
        flags = {name: getattr(self, name) for name in ("alpha", "alpha_reason", "notes", "low_trust", "conflict")}
        flags["steered_by"] = self.steered_by
        listed = {name: list(map(asdict, hits)) for name, hits in passages.items()}
        for passage, cited in zip(listed["passages"], self.passages, strict=False):
            passage["read"] = cited.read
        return flags | self.checks() | listed

    def checks(self) -> dict[str, Any]:
        """For JSON: what was found by checking the steered answer."""
        found = {name: list(map(asdict, getattr(self, name))) for name in ("citations", "disagreement")}
        flags = {"grounded": self.question.grounded, "abstained": self.abstained, "support": self.steered.support}
        return found | flags

    def comparison(self) -> dict[str, Any]:
        """For JSON: that, and all of the answers."""
        columns = {name: getattr(self, name) for name in ("steered", "unsteered", "closed_book")}
        answers = {name: own.text for name, own in columns.items()}
        answers["thoughts"] = {name: own.thoughts for name, own in columns.items() if own.thoughts}
        sweep = [{"alpha": alpha, "answer": answer.text} for alpha, answer in self.sweep]
        more: dict[str, Any] = {"finish_reason": self.steered.finish_reason, "sweep": sweep, "prompt": self.prompt}
        more["unsteered_citations"] = list(map(asdict, self.unsteered.citations))
        more["unsteered_abstained"] = self.unsteered.abstained
        return answers | self.steering() | more


def why_unsupported(citation: Citation) -> str:
    lacking = ", ".join(f"“{literal}”" for literal in citation.missing)
    return f"unsupported: no passage has {lacking}" if lacking else "unsupported"
