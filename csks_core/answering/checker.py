"""Checks any model's answer against its passages. It loads no target."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from csks_core.answering.answers import Answer, PassageUse
from csks_core.answering.request import Passages, Request, RequestOptions, well_formed
from csks_core.errors import InvalidInputError
from csks_core.settings import Settings
from csks_core.verifying.checks import ModelVerifier
from csks_core.verifying.models import CheckModels
from csks_core.work import showing
from csks_text.words import sentences

MAX_ANSWER_CHARACTERS, MAX_PASSAGE_CHARACTERS = 20_000, 400_000
_COMPARED = 12  # the first passages, whose own answers are looked for


class Checker:
    def __init__(self, settings: Settings) -> None:
        self.models = CheckModels(settings)

    @classmethod
    def load(cls, **settings: Any) -> "Checker":
        return cls(Settings.load(**settings))

    def check(self, question: str, passages: Passages, answer: str) -> Answer:
        """The answer with its `citations`, its `support`, and the passages' own answers if there is `disagreement`."""
        return deque(self.stream(question, passages, answer), maxlen=1)[0]

    def stream(self, question: str, passages: Passages, answer: str) -> Iterator[Answer]:
        """The same, with one more sentence cited each time. The last has a `finish_reason`."""
        request, answer = Request.of(question, passages, [0], RequestOptions()), check_answer(answer)
        given, among = request.passages, request.readable
        if (length := sum(len(one.text) for one in given)) > MAX_PASSAGE_CHARACTERS:
            raise InvalidInputError(
                f"The passages have {length:,} characters. Give {MAX_PASSAGE_CHARACTERS:,} at most."
            )
        unused: list[PassageUse] = ["set aside" if one.is_overruled else "not relevant" for one in given]
        uses: list[PassageUse] = ["used" if position in among else use for position, use in enumerate(unused)]
        found = Answer(answer, passages=given, passage_uses=tuple(uses), read=(None,) * len(given))
        verifier = ModelVerifier(self.models, request.parsed, given)
        for _, end in sentences(answer):
            yield (found := replace(found, citations=verifier.citations(answer[:end], among)))
        claims = yield from showing(found, verifier.disagreement(among[:_COMPARED]))
        supported = {one.start: one.supported for one in found.citations}.values()
        share = 0.0 if any(one.contradicted for one in found.citations) else sum(supported) / max(len(supported), 1)
        support = share and share * verifier.verdict(answer, among).support
        notes = tuple(verifier.notes(answer, among))
        yield replace(found, finish_reason="stop", support=support, disagreement=claims, notes=notes)


def check_answer(answer: str) -> str:
    if not isinstance(answer, str) or not answer.strip():
        raise InvalidInputError("The answer is empty. Give the text to check.")
    if len(answer) > MAX_ANSWER_CHARACTERS:
        raise InvalidInputError(f"The answer has {len(answer):,} characters. Give {MAX_ANSWER_CHARACTERS:,} at most.")
    return well_formed(answer)
