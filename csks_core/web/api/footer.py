"""The evidence for an answer as a few lines of Markdown, for chat apps, which show none of a reply's extra fields."""

import re
from collections.abc import Iterator
from typing import Any

from csks_core.verifying.findings import Quote
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.corpus.addresses import web_address

_START = "\n\n---\n*Checked by CSKS*\n"
_AS_SENT_BACK = re.compile(r"\s{0,9}\n---\r?\n\*Checked by CSKS\*")
_LISTED, _CHARACTERS = 3, 80  # of each kind of warning, and of a quote in one


def footer(reply: Reply) -> str:
    """It is empty where there is nothing to tell, as for an answer that declines."""
    answer, sources = reply.steered, dict[str, str]()
    for one in answer.citations:
        if one.supported or one.unchecked:
            sources.setdefault(reply.place(one), _address(reply, one))
    numbered = [f"{n}. {_text(place)}{link and f' <{link}>'}" for n, (place, link) in enumerate(sources.items(), 1)]
    blocks = ["\n".join(numbered), "\n".join(f"- {warning}" for warning in dict.fromkeys(_warnings(reply)))]
    if answer.abstained or not any(blocks):
        return ""
    fences = re.findall(r"^[ \t]*(`{3,}|~{3,})", answer.text, re.MULTILINE)
    closing = f"\n{fences[-1]}" if len(fences) % 2 else ""  # The answer was cut in its code.
    return closing + _START + "".join(f"\n{block}\n" for block in blocks if block).rstrip()


def without_footer(message: str) -> str:
    """An earlier answer as the model wrote it. A model that reads a footer writes one of its own."""
    return _AS_SENT_BACK.split(message, maxsplit=1)[0]


def annotations(reply: Reply) -> list[dict[str, Any]]:
    """OpenAI's, for the supported sentences whose passages have an address."""
    cited = ((one, _address(reply, one)) for one in reply.steered.citations if one.supported)
    found = dict.fromkeys((one.start, one.end, address, reply.place(one)) for one, address in cited if address)
    fields = ("start_index", "end_index", "url", "title")
    return [{"type": "url_citation", "url_citation": dict(zip(fields, one, strict=True))} for one in found]


def _warnings(reply: Reply) -> Iterator[str]:
    answer = reply.steered
    if not reply.used():
        cause = (
            "Nothing relevant was found" if reply.question.searches or answer.passages else "The app sent no documents"
        )
        yield f"{cause}; this is from the model's memory."
        return
    if missing := list(dict.fromkeys(literal for one in answer.citations for literal in one.missing)):
        yield f"Not in your documents: {_some(missing)}"
    bare = (one for one in answer.citations if one.status == "unsupported" and not one.missing)
    if unsupported := [answer.text[one.start : one.end] for one in bare]:
        yield f"No passage supports: {_some(unsupported)}"
    for citation in [one for one in answer.citations if one.contradicted][:_LISTED]:
        yield f"{_text(reply.place(citation))} says otherwise: {_text(citation.quote, 2 * _CHARACTERS)}"
    if answer.disagreement:
        first = {one.answer.casefold(): one for one in reversed(answer.disagreement)}.values()
        said = (
            f"{_text(reply.place(one))} says {_text(one.answer, _CHARACTERS)}"
            for one in answer.disagreement
            if one in first
        )
        yield f"The documents disagree: {'; '.join(said)}"
    if answer.partial:
        yield answer.partial
    if answer.low_trust:
        yield "From a low-trust source."
    if any(one.unchecked for one in answer.citations):
        yield "Not checked for meaning."


def _some(texts: list[str]) -> str:
    more = f", and {len(texts) - _LISTED} more" if texts[_LISTED:] else ""
    return ", ".join(_text(text, _CHARACTERS) for text in texts[:_LISTED]) + more


def _text(text: str, longest: int = 300) -> str:
    """As a code span, in which Markdown reads no markup and makes no link."""
    line = " ".join(text.replace("`", "").split())
    return f"`{line if len(line) <= longest else line[: longest - 1] + '…'}`" if line else "`…`"


def _address(reply: Reply, quote: Quote) -> str:
    return web_address(reply.passage(quote.passage or 0).fields.get("url", ""))
