"""The conversation on the Ask tab. The browser holds it, so it outlives the server's memory of the page."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import TypeAdapter, ValidationError

from csks_core.answering.trust import Alpha
from csks_core.errors import InvalidInputError
from csks_core.workspace.answering.replies import Question, Reply
from csks_core.workspace.answering.reply_format import REPEATED, StoredReply


@dataclass(frozen=True)
class Conversation:
    """The dial, a follow-up and the sweep start from its reply's own question, and not from what the form holds now."""

    reply: StoredReply | None = None
    typed: str = ""  # what the question box held when that reply was asked for
    own: "Conversation | None" = None  # the user's, while a sample or a question from the history is in its place

    @classmethod
    def read(cls, text: str | None) -> "Conversation":
        try:
            return _CONVERSATION.validate_json(text or "{}")
        except ValidationError:  # The browser kept it from a later release.
            return cls()

    def text(self) -> str:
        return _CONVERSATION.dump_json(self, exclude={"reply": REPEATED}).decode()

    def answered(self, typed: str) -> Reply | None:
        """The reply that the dial acts on. There is none once a new question is typed."""
        return None if typed.strip() and typed != self.typed else self.reply

    def lent(self, typed: str) -> Self:
        """Ready for a sample, or a question from the history."""
        return replace(self, typed=typed, own=self.own or self)

    def stopped(self) -> Self:
        if self.reply is None or self.reply.status == "finished":
            return self
        return replace(self, reply=replace(self.reply, status="stopped"))

    def follow_up(self, text: str, form: Question) -> Question:
        """It has the form's settings, unless the conversation began with settings of its own."""
        if (reply := self.reply) is None:
            return replace(form, text=text)
        if not (reply.steered.finish_reason or reply.status == "stopped"):
            raise InvalidInputError("The steered answer is still being written. Wait for it, or press Stop.")
        history = reply.conversation() if reply.steered.text else reply.question.history
        return replace(reply.question if self.own else form, text=text, history=history, sweep=False)


_CONVERSATION = TypeAdapter(Conversation)


def at_alpha(question: Question, alpha: Alpha) -> Question:
    """With another α and the same passages: those that were set aside for their trust stay aside."""
    weigh_trust = question.weigh_trust or isinstance(question.alpha, str)
    return replace(question, alpha=alpha, weigh_trust=weigh_trust, sweep=False)


def with_differences(reply: Reply, earlier: Reply | None) -> Reply:
    """With a note on each thing besides α that sets it apart from an earlier answer to the same question."""
    asked = (reply.question.text, reply.question.history)
    if not (earlier and earlier.prompt and reply.prompt and asked == (earlier.question.text, earlier.question.history)):
        return reply
    read, was_read = (
        {one.steered.passages[own].text: one.steered.read[own] for own in one.shown("used")} for one in (reply, earlier)
    )
    now, then = read.keys(), was_read.keys()
    counts = [f"{len(texts)} {word}" for texts, word in ((now - then, "more"), (then - now, "left out")) if texts]
    notes = {
        f"The passages differ from last time ({', '.join(counts)}), so the unsteered answer may too.": now != then,
        "Other parts of the passages were read last time, so the unsteered answer may differ too.": (
            now == then and read != was_read
        ),
        f"Last time, other models answered: {earlier.models}.": reply.models != earlier.models,
    }
    return replace(reply, notes=(*reply.notes, *(note for note, applies in notes.items() if applies)))
