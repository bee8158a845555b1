"""Tells English from other languages: by script, and by words such as "the" and "und"."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

# Ranges for a regular expression's character class.
IDEOGRAPHS = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
HIRAGANA = "\u3041-\u3096\u3099\u309a\u309d-\u309f"
_KATAKANA_AND_HANGUL = "\u30a1-\u30fa\u30fc-\u30ff\uac00-\ud7a3"
# Thai, Lao, Tibetan, Burmese and Khmer, whose characters are letters and not syllables
UNSPACED_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
# Korean has spaces, but joins its particles to the word before, so it is searched in the same way.
UNSPACED = IDEOGRAPHS + HIRAGANA + _KATAKANA_AND_HANGUL + UNSPACED_LETTERS
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0971-\u0dff"  # `\w` lacks Indic vowel signs.

Language = Literal["english", "other latin", "other script", "unknown"]

_WORD = re.compile(rf"(?:(?![{UNSPACED}])[^\W_]|[{_MARKS}])+")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_NOT_LATIN = re.compile("[^\u0000-\u036f\u1e00-\u1eff]{2}")  # Two, since English has a Greek letter now and then.
_SAMPLE = 2000  # characters
_SAMPLED_TEXTS = 50

_ONLY_ENGLISH = frozenset(
    "the of and are were what which who whom whose where when why how does did have with that this these those from "
    "it its they their there you your she his been would should could can not about".split()
)
_ALSO_ENGLISH = frozenset("a an i in is on to do was has had be by for at as or no so if me my we he her will".split())
_STOP_WORDS = {
    name: TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(name)).build()
    for name in (
        "danish dutch finnish french german hungarian italian norwegian portuguese russian spanish swedish".split()
    )
}
# What tantivy's lists lack: some languages, and some words that ask a question.
_MORE_STOP_WORDS = {
    "czech": "je se na že pro jak kdo co kde kdy kolik proč jsou byl nebo od ve ze který jaký jaká jaké",
    "french": "quel quelle quels quelles combien comment pourquoi quand où quoi les est sont",
    "german": "wer wen wem wann warum wieso wieviel wofür womit",
    "indonesian": "yang dan di ke dari untuk dengan ini itu adalah apa siapa berapa kapan mana bagaimana tidak pada",
    "polish": "w z na się jest są nie że od dla jak kto co gdzie kiedy ile czy jaki jaka jakie dlaczego oraz przez",
    "portuguese": "é são quanto quanta quantos quantas onde porque quais",
    "romanian": "și şi în la cu de pe este sunt care ce cine unde când cât cum pentru din nu",
    "russian": "сколько какой каков какова какие каком почему чём это",
    "spanish": "cuál cuáles cuánto cuánta cuántos cuántas quién quiénes dónde cuándo cómo",
    "turkish": "ve bir bu için ile da de ne kim nerede nasıl neden kaç mi mı mu mü hangi nedir kadar olarak",
    "vietnamese": "là của và có không được trong cho các những một gì ai đâu nào bao nhiêu",
}


def words(text: str) -> list[str]:
    """Those of scripts that have spaces, in lower case."""
    return _WORD.findall(text.lower())


def word_count(text: str) -> float:
    """Without spaces, a word is taken to have two characters, or four letters."""
    unspaced = _UNSPACED_CHARACTER.findall(text)
    letters = len(re.findall(f"[{UNSPACED_LETTERS}]", text))
    return len(_UNSPACED_CHARACTER.sub(" ", re.sub(r"[^\w\s]", "", text)).split()) + len(unspaced) / 2 - letters / 4


def is_stop_word(word: str) -> bool:
    """In any language that has a list."""
    return word in _ONLY_ENGLISH or word in _ALSO_ENGLISH or bool(_stop_word_of(word))


def language(text: str) -> Language:
    """Names, figures and keywords are of no known language."""
    text = text[:_SAMPLE]
    spaced = [word for word in words(text) if not any(map(str.isdigit, word))]
    latin = [word for word in spaced if not _NOT_LATIN.search(word)]
    others = len(spaced) - len(latin) + len(_UNSPACED_CHARACTER.findall(text)) / 2
    if others and others >= 0.4 * (others + len(latin)):
        return "other script"
    english = sum(word in _ONLY_ENGLISH for word in latin)
    telling = {word for word in latin if len(word) > 1} - _ONLY_ENGLISH - _ALSO_ENGLISH
    signs = Counter(name for word in latin if word in telling for name in _stop_word_of(word))
    foreign = max(signs.values(), default=0) + sum(not word.isascii() for word in latin) / 2
    if foreign >= max(2, 0.15 * len(latin), 2 * english):
        return "other latin"
    return "english" if english or (not foreign and _ALSO_ENGLISH.intersection(latin)) else "unknown"


def much_is_foreign(texts: Sequence[str]) -> bool:
    """Whether a third of the text is in other languages than English, going by a sample."""
    sample = texts[:: len(texts) // _SAMPLED_TEXTS + 1]
    foreign = sum(word_count(text) for text in sample if language(text) in ("other latin", "other script"))
    return 3 * foreign > sum(map(word_count, sample))


@lru_cache(maxsize=20_000)
def _stop_word_of(word: str) -> frozenset[str]:
    listed = {name for name, analyzer in _STOP_WORDS.items() if not analyzer.analyze(word)}
    return frozenset(listed | {name for name, own in _MORE_STOP_WORDS.items() if f" {word} " in f" {own} "})
