"""Whether a sentence leans on what was said before it."""

import re

_PRONOUNS = "it|its|they|them|their|theirs|he|him|his|she|her|hers|these|those"
_POINTERS = "this|such"
_CONNECTIVES = "that|however|but|otherwise|instead|therefore|thus|except|unless|if not|also|then|the (latter|former)"

_IN_A_QUESTION = re.compile(
    rf"\b({_PRONOUNS}|same|else|former|latter|the above)\b"
    r"|\b(this|that|there|then|one)\W*$"
    r"|\b(is|was|does|did|would|of|for|about|in|on|with|which|explain|put|say|translate|summari[sz]e) (this|that|one)\b"
    r"|^\W*(and|but|also|so|what about|how about)\b"
    r"|(?<!其)[它他她]|[这這那][个個些样樣]|呢\W*$|それ|その|彼|그것|그거|그는|그녀"
    r"|\b(dafür|davon|damit|dazu|darüber|eso|esto|ello|cela|ça|isso|его|её|это|этого|этом)\b",
    re.IGNORECASE,
)


def question_refers_back(question: str) -> bool:
    return bool(_IN_A_QUESTION.search(question))


def statement_refers_back(sentence: str, within: int) -> bool:
    """It opens with a connective, or has a pronoun `within` so many words of its start."""
    opening = rf"\W*((\w+\W+){{0,{within - 1}}}?({_PRONOUNS}|{_POINTERS})|{_CONNECTIVES})\b"
    return bool(re.match(opening, sentence, re.IGNORECASE))
