"""What to search for when a question is part of a conversation."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from csks_text.languages import UNSPACED, language, word_count, words
from csks_text.references import question_refers_back
from retrieval.overlap import overlap

History = Sequence[tuple[str, str]]  # earlier questions, each with its answer

# A follow-up with no other words than these asks about the answer before it, and names no subject.
_ABOUT_THE_ANSWER = frozenset(
    """
    a about again ahead all also am an and answer any anything are based be because bit brief briefly but by can carry
    case certain cite clarify clearly come continue correct could d detail detailed details did do does don elaborate
    else english evidence exactly example examples expand explain explanation few for from further get give go going
    got happen happened happens has have hmm how i important in info information instance interesting is it just keep
    know let like little ll longer m make matter me mean means meant more much next no not now of oh ok okay on one
    other out plain please possible provide put quote re really reason reasons repeat rephrase right s say sentence
    sentences share short shorter should show simple simpler simply so some something source sources specific step
    steps such summarise summarize summary sure t talk tell terms than thank thanks that the then there these think this
    those to true two understand up us want was way we well what when where which who why with words would wrong yes you
    your
    bitte das dazu darüber davon ein beispiel erklär erkläre erklären erzähl erzähle du kannst genauer ist mehr mir sag
    so warum weiter wieso wirklich
    continúa cuéntame dame detalles dime ejemplo eso explica explícalo favor más por puedes qué sobre un
    cela ça continue davantage dis dites en exemple explique expliquez moi peux plus pourquoi tu vous pouvez
    altro ancora di dimmi esempio perché più spiega conte diga explique fale isso mais porquê quê
    meer vertel waarom больше дальше ещё еще мне объясни подробнее пожалуйста почему пример расскажи расскажите этом об
    """.split()
)
_UNSPACED_ABOUT_THE_ANSWER = re.compile(
    "为什么|為什麼|告诉|告訴|详细|詳細|具体|具體|解释|解釋|继续|繼續|说明|說明|介绍|介紹|展开|展開|总结|總結|例子|信息|真的|确定|確定|"
    "然后|然後|什么|什麼|意思|可以|[请請再更多说說讲講一点點些下我你能吗嗎呢吧啊这這那样樣个個是会會举舉例还還有的地]|"
    "もっと|もう少し|詳しく|教えて|説明して|続けて|ください|下さい|なぜ|どうして|本当|ですか|それ[はを]?|"
    "자세히|설명해|알려|말해|주세요|계속|왜요?|그런가요|[더좀줘]|ทำไม|บอก|อธิบาย|เพิ่มเติม|อีก|หน่อย|ครับ|ค่ะ"
)
_SHORT = 3  # words


class FollowUp(NamedTuple):
    """A question, and the conversation before it."""

    question: str
    history: History

    def with_a_subject(self) -> "FollowUp":
        """In place of "Why?" or "Tell me more", the question that it follows. So it finds the very same passages."""
        questions = [*(earlier for earlier, _ in self.history), self.question]
        last = len(self.history)
        while last and _names_no_subject(questions[last]) and questions[last - 1].strip():
            last -= 1
        return FollowUp(questions[last], self.history[:last])

    def refers_back(self) -> bool:
        return bool(self.history) and (word_count(self.question) <= 2 or question_refers_back(self.question))

    def queries(self) -> list[str]:
        """The first query decides what is relevant; a second only helps to order it.

        A follow-up that cannot stand alone is searched for with the conversation, back to the last question that could.
        """
        if not self.history:
            return [self.question]
        earlier = [turn.question[:300] for turn in reversed(self.followed())]
        in_conversation = " ".join([*earlier, self.history[-1][1][:200], self.question])
        return [in_conversation] if self.refers_back() else [self.question, in_conversation]

    def followed(self) -> list["FollowUp"]:
        """The last question that had a subject and, if it could not stand alone, the last one that could."""
        if not self.history:
            return []
        last = first = self._previous()
        while first.refers_back():
            first = first._previous()
        return [turn for turn in ([last] if last is first else [last, first]) if turn.question.strip()]

    def stays_on(self, texts: Sequence[str]) -> bool:
        """For a question that found nothing by itself: whether it is still about these passages."""
        listed = language(self.question) == "english" or re.search(f"[{UNSPACED}]", self.question)
        if not listed and word_count(self.question) <= _SHORT:  # It may be "Tell me more" in another language.
            return True
        subject = re.sub(r"\w+", lambda word: "" if word[0].lower() in _ABOUT_THE_ANSWER else word[0], self.question)
        return overlap(subject, " ".join([*self.history[-1], *texts])) >= 0.5

    def _previous(self) -> "FollowUp":
        return FollowUp(self.history[-1][0], self.history[:-1]).with_a_subject()


def _names_no_subject(question: str) -> bool:
    left = _UNSPACED_ABOUT_THE_ANSWER.sub(" ", question)
    return _ABOUT_THE_ANSWER.issuperset(words(left)) and not re.search(f"[{UNSPACED}]", left)
