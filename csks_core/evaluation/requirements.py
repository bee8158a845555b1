"""Marks an answer by the terms that it must and must not use. To warn against a term is not to use it."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"  # A script without spaces has no word boundaries.
_SPELLING = re.compile(r"(?:`[^`]+`|[^|])+")
_FENCED = re.compile(r"(```|~~~)[`~]*(?:([\w+#-]*)[ \t]*\n)?(.*?)(?:\1[`~]*|\Z)", re.DOTALL)

# Code. Each pattern matches strings too, so that a comment's sign inside one is passed over.
_STRING = r""""[^"\n]*"|'[^'\n]*'"""
_BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)|<!--(?s:.*?)(?:-->|\Z)"
_USUAL_COMMENT = re.compile(rf"{_STRING}|(?<![^\s;{{])(#+(?!\S).*|//.*|{_BLOCK_COMMENT})")
_HASH_COMMENT = re.compile(rf"{_STRING}|(?<!\S)(#(?!!).*)")
_DASH_COMMENT = re.compile(rf"{_STRING}|(?<![^\s;])(--.*|{_BLOCK_COMMENT})")
_COMMENTS = {
    **dict.fromkeys("python py python3 bash sh shell zsh yaml yml toml ruby r dockerfile".split(), _HASH_COMMENT),
    **dict.fromkeys("sql lua haskell".split(), _DASH_COMMENT),
}
_WAY = r"(?: (?:way|code|api|syntax|style|version|method|approach|usage|example|behaviou?r|do|use|this|it|like))*"
_OLD = r"old|older|before|previous(?:ly)?|formerly|deprecated|removed|legacy|outdated|obsolete|wrong|bad|incorrect"
_OLD_LABEL = re.compile(
    rf"(?:the |this (?:is |was )?(?:the )?)?(?:{_OLD}|don't|do not|avoid|instead of|replace|no longer works"
    rf"|(?:doesn't|does not|won't) work){_WAY}(?: ?$| ?[:(,.!/–—-]| (?:in|since|with|using|and) |(?: \w+)? v?\d)"
    rf"|[❌✗🚫]|.*\((?:{_OLD}){_WAY}\):?$"
)
_NEW_LABEL = re.compile(r"(?:the )?(?:new|after|now|current|correct|good|recommended|modern|do this|use this)\b|[✅✓]")

# Prose. The patterns read tokens, each followed by one space. Any piece of code is the token "_".
_TOKEN = re.compile(
    r"(?P<code>`[^`\n]+`|\w+(?:[./@=-]+\w+)*\((?:[^()\n]|\([^()\n]*\))*\))"
    r"|(?P<stop>[.!?](?![\w(])|\n(?=[ \t]*(?:[\nA-Z*#•|-]|\d+[.)]))|\s-+\s|[;—–|])"
    r"|\w+(?:(?:[.'/@=-]+|,(?=\d{3}))\w+)*|[-=]>|[,:()→]"
)
_REACH = 16  # tokens on each side of a term
_USE = r"(?:use|call|run|import|write|set|pass|install|choose|try|prefer)"
_USING = rf"(?:{_USE}|using|calling|running|need|needs|rely on|recommend|support|supports|have|has|accepts?)"
_NOT = r"(?:(?<!why )not|never|cannot|\w+n't|no longer|no need (?:to|for))"
_ENDS_CLAUSE = (
    rf"{_USE}|you|we|it|is|are|was|were|has|have|can|should|will|but|so|because|since|as|if|when|unless|until|which"
    r"|that|then|now|instead|except|than|without|while|favou?r|after|before|within"
)
_WORD = rf"(?:(?!(?:{_ENDS_CLAUSE}) )\w\S* )"
_NAME = rf"(?:(?!(?:to|with|by|in|on|for|from|of|at|into|using|via|and|or) ){_WORD})"
_NAMES = rf"{_NAME}{{0,3}}(?:(?:and|or|nor) {_NAME}{{0,3}}){{0,3}}"
_THE = r"(?:(?:the|a|an|old|older|deprecated|legacy) )*"
_GONE = r"(?:removed|deprecated|renamed|replaced|superseded|dropped|discontinued|retired|obsolete|outdated|discouraged)"
_ALLOWED = r"(?:possible|available|supported|recommended|valid|needed|necessary|required|allowed|correct|safe)"
_CHANGED = r"(?:chang|renam|mov|migrat|switch|upgrad|increas|decreas|rais|reduc|lower|extend|shorten)\w*"
_DISOWNED_BEFORE = re.compile(
    rf"(?<!\S)(?:(?:instead of|rather than|in place of"
    rf"|(?<!if you )(?<!if you do ){_NOT} (?:(?!only)\w+ly |ever |(?:{_ALLOWED} )?to )?{_USING}(?: to {_USE})?"
    rf"|(?:avoid|stop|without) (?:using|calling|running|the use of)) {_WORD}*"
    rf"|(?:{_NOT}|no|neither|avoid|unlike|(?:up|down|away) from|{_CHANGED} {_WORD}{{0,4}}from|used to be|\( was) {_THE}"
    rf"(?:\S+ (?:or|nor) )*"
    rf"|(?:replac(?:e|es|ing)|supersedes|(?:replacement|substitute|successor|alternative|new name) (?:for|of|to))"
    rf" {_NAMES}"
    rf"|(?<!is )(?<!was )(?<!are )(?<!were )(?<!been )(?:{_GONE}|deprecates) {_THE}(?:support for )?"
    rf"(?:(?:method|function|option|_ and|_ or) )?"
    rf"|(?:formerly|previously|used to|in (?:older|earlier|previous) versions(?: of \S+)?) (?:, )?"
    rf"(?:(?:{_USE}|you|it|this|was|would|could|used|called|named|known|as) )*{_THE}"
    rf"|(?:old|former|previous) (?:{_NAME}{{1,2}}(?:was|of) )?"
    rf"|(?:{_OLD}){_WAY} : )$"
)
_DISOWNED_AFTER = re.compile(
    rf"(?!(?:the|a|an) ){_NAMES}(?:, {_NAMES}(?=, |and |or )(?:, )?(?:and|or) {_NAMES})?"
    rf"(?:(?:in|of|from|on) {_NAME}{{1,3}})?"
    r"(?:(?:, |\( )?(?:which|that) |\( )?"
    r"(?:(?:(?:is|are|was|were|has|have|had|been|being|will|be|got|now|since|also|considered|\w+ly) )+"
    rf"(?:{_GONE}|gone|unsupported|changed to|moved to|the old)"
    rf"|(?:(?:is|are|was|does|do|will|should|must|can) )?{_NOT} (?:be |a )?"
    rf"(?:exists?|works?|used|{_ALLOWED})"
    r"|is now (?:called|named|_)|became) "
    rf"|\( (?:now )?(?:{_GONE}|old) |(?:->|→) _ "
)
# After these words a term is not the subject of "is deprecated".
_NOT_THE_SUBJECT = re.compile(rf"(?<!\S)(?:{_USE}|(?:by|recommend|suggest) using|than|after|before|within|in) {_THE}$")
_RECOMMENDED_THOUGH_OLD = re.compile(rf"(?:^|[.,:] |(?:can|should|just|still|so) ){_USE} {_THE}(?:old|deprecated) $")
# The commas of "a, b or c" end no clause.
_LIST = re.compile(r"(?:, \w\S* )+(?:, (?:and|or|nor)|or|nor) \w\S* (?!(?:is|are|can|should|will|works?) )")


def meets(text: str, must: Sequence[str], must_not: Sequence[str]) -> bool:
    """Whether the text uses every entry of `must`, and none of `must_not`."""
    return not any(faults(text, must, must_not))


def faults(text: str, must: Sequence[str], must_not: Sequence[str]) -> tuple[list[str], list[str]]:
    """The entries of `must` that the text lacks, and those of `must_not` that it uses."""
    missing = [term for term in must if spellings(term) and not uses(text, term)]
    return missing, [term for term in must_not if uses(text, term)]


def uses(text: str, term: str) -> bool:
    """Whether one of the term's spellings is in code that would run, or in a clause that does not disown it."""
    if not (patterns := list(map(_pattern, spellings(term)))):
        return False
    sought, text, start = re.compile("|".join(patterns), re.IGNORECASE), _plain(text), 0
    for block in _FENCED.finditer(text):
        if _in_prose(text[start : block.start()], sought) or _in_code(block[3], block[2] or "", sought):
            return True
        start = block.end()
    return _in_prose(text[start:], sought)


def spellings(term: str) -> list[str]:
    """`|` parts them, except between backticks, which are not themselves sought."""
    found = (" ".join(spelling.replace("`", "").split()) for spelling in _SPELLING.findall(_plain(term)))
    return list(filter(None, found))


def all_spellings(terms: Sequence[str]) -> list[str]:
    return [spelling for term in terms for spelling in spellings(term)]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("’", "'").replace("\r\n", "\n")


def _pattern(spelling: str) -> str:
    first, last = spelling[0], spelling[-1]
    start = rf"(?<!{_LETTER})" if re.match(_LETTER, first) else ""
    end = rf"(?!{_LETTER})" if re.match(_LETTER, last) else ""
    if first.isdigit():  # 30 is not in 1.30, 30.5 or 30,000.
        start += r"(?<!\d\.)(?!(?<=\d,)\d{3}(?!\d))"
    if last.isdigit():
        end += r"(?!\.\d|,\d{3}(?!\d))"
    return start + r"\s+".join(map(re.escape, spelling.split())) + end


def _in_code(code: str, language: str, sought: re.Pattern[str]) -> bool:
    idle = bytearray(len(code))
    for start, end in _idle_spans(code, language):
        idle[start:end] = b"\1" * (end - start)
    return any(not idle[found.start()] for found in sought.finditer(code))


def _idle_spans(code: str, language: str) -> Iterator[tuple[int, int]]:
    """The comments, and the lines that one of them labels as the old way.

    Those lines reach to the label of the new way. Where none follows, they reach to a blank line or the next comment.
    """
    comments = [found for found in _COMMENTS.get(language.lower(), _USUAL_COMMENT).finditer(code) if found[1]]
    headings, previous = [], 0
    for comment in comments:
        yield comment.start() + 1, comment.end()  # A term may be a comment itself, such as a linter's directive.
        if not code[previous : comment.start()].rpartition("\n")[2].strip():
            headings.append(comment)
        previous = comment.end()
    old = None
    for index, heading in enumerate(headings, 1):
        label = " ".join(heading[1][:200].lower().split()).strip("#/*<!->= ")
        if _OLD_LABEL.match(label) and not re.search(r"\w\(|=", label):  # Such a comment holds the old code itself.
            old = heading.end() if old is None else old
            below = code[heading.end() : headings[index].start() if index < len(headings) else None]
            lines = re.split(r"(?<=\S)[ \t]*\n[ \t]*\n", below, maxsplit=1)[0]
            yield heading.end(), heading.end() + len(lines)
        elif old is not None and _NEW_LABEL.match(label):
            yield old, heading.start()
            old = None


def _in_prose(prose: str, sought: re.Pattern[str]) -> bool:
    tokens = list(_TOKEN.finditer(prose))
    starts, ends = [token.start() for token in tokens], [token.end() for token in tokens]
    said = ["_ " if token["code"] else ". " if token["stop"] else f"{token[0].lower()} " for token in tokens]
    for found in sought.finditer(prose):
        first, last = bisect_right(ends, found.start()), bisect_left(starts, found.end())
        if not _disowned("".join(said[max(first - _REACH, 0) : first]), "".join(said[last : last + _REACH])):
            return True
    return False


def _disowned(before: str, after: str) -> bool:
    around = _LIST.sub(lambda listed: re.sub(r", (?:and |or |nor )?", "or ", listed[0]), f"{before}_\0 {after}")
    before, after = around.split("_\0 ")
    if _DISOWNED_BEFORE.search(before):
        return not _RECOMMENDED_THOUGH_OLD.search(before)
    return bool(_DISOWNED_AFTER.match(after)) and not _NOT_THE_SUBJECT.search(before)
