"""How much of a question a passage has, by its words alone. It judges what the reranker cannot read."""

import re
import unicodedata

from csks_text.languages import HIRAGANA, UNSPACED, UNSPACED_LETTERS, is_stop_word, words
from retrieval.terms import identifiers, usual_width

# A word weighs as much as its letters, since a longer one is rarer.
_HEAVIEST_WORD, _CODE, _SYLLABLE = 8, 12, 3
_STEM = 5  # Words that start with the same letters are one word, in another form.

# The stop words of scripts without spaces. Japanese writes its grammar in hiragana.
_UNSPACED_STOP_WORDS = re.compile(
    "为什么|為什麼|什么时候|什麼時候|是不是|有没有|有沒有|什么|什麼|怎么样|怎麼樣|怎么|怎麼|怎样|怎樣|如何|多少|多久|多长时间|多长|多長|"
    "多大|哪里|哪裡|哪个|哪個|哪些|哪儿|请问|請問|可以|是否|需要|应该|應該|一下|[这這那][个個些]|[我你他她它][们們]?|"
    f"[的是了吗嗎呢吧啊在有和与與及或能会會要谁誰哪几幾该該何]|[{HIRAGANA}]|"
    r"무엇|얼마나?|어디|언제|누구|어떻게|왜|(입니까|인가요|습니까|나요|에서|[은는이가을를의에])\b|"
    "อะไร|เท่าไหร่|เท่าไร|ที่ไหน|เมื่อไร|อย่างไร|ทำไม|ใคร|ไหม|กี่|คือ|ของ|ครับ|ค่ะ"
)
_RUN = re.compile(f"[{UNSPACED}]+")
_LETTERS = re.compile(f"[{UNSPACED_LETTERS}]")


def overlap(question: str, text: str) -> float:
    """The share of the question's words that the text has, from 0 to 1. Stop words do not count."""
    question, text = usual_width(question), usual_width(text)
    codes, own_codes, stems = identifiers(question), identifiers(text), set(map(_stem, words(text)))
    weighed = [(_CODE, code in own_codes) for code in codes]
    weighed += [
        (min(len(word), _HEAVIEST_WORD), _stem(word) in stems)
        for word in set(words(question))
        if not is_stop_word(word) and not any(word in code for code in codes)
    ]
    for run in _RUN.findall(_UNSPACED_STOP_WORDS.sub(" ", question)):
        weight, size = (1, 4) if _LETTERS.match(run) else (_SYLLABLE, 2)
        starts = [start for start in range(max(len(run) - size, 0) + 1) if run[start : start + size] in text]
        covered = {start + step for start in starts for step in range(size)}
        weighed += [(weight, place in covered) for place in range(len(run))]
    return sum(weight for weight, found in weighed if found) / max(sum(weight for weight, _ in weighed), 1)


def _stem(word: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f")
    return plain if plain.isdigit() else plain[:_STEM]
