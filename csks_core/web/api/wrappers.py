"""The ways in which chat apps wrap passages in a message. A new one is a function and a line in `WRAPPERS`.

A message may have megabytes, so each pattern here takes time in proportion to it.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from csks_core.workspace.answering.retrieving import paragraphs
from csks_core.workspace.corpus.addresses import web_address


class Wrapped(NamedTuple):
    text: str
    name: str = ""  # of its file, or of the app's own group of files
    id: str = ""
    file: str = ""  # which of that group it is from, where there are several
    url: str = ""
    found: bool = False  # A tool or a web search found it, and the user did not attach it.


@dataclass(frozen=True)
class Unwrapped:
    text: str  # what is left of the message
    passages: tuple[Wrapped, ...] = ()
    instructions: str = ""  # that the app put before the user's own words


_SOURCES_OPEN = re.compile(r'<context>\s{0,99}(?=<source\s(?:id|name)=")')
_SOURCES_CLOSE = re.compile(r"</source>\s{0,99}</context>")
_NEXT_SOURCE = re.compile(r'</source>\s{0,99}(?:</context>\s{0,99}<context>\s{0,99})?(?=<source\s(?:id|name)=")')
# Open WebUI does not escape a name, which may hold quotes and angle brackets.
_SOURCE = re.compile(r'<source(\s.{0,4000}?")\s{0,9}>')
_ATTRIBUTE = re.compile(r'\s([\w-]{1,99})="(.*?)"(?=\s[\w-]{1,99}="|$)')
_ATTACHED = re.compile(r"^<attached_files>\n(?:<file .{0,4000}/>\n){1,200}</attached_files>$", re.MULTILINE)
_TASK = "### Task:"

_MARKER = re.compile(r"\[(END )?CONTEXT (\d{1,6})\]:?")
_METADATA = re.compile(r"\s{0,99}<document_metadata>\n(.{0,4000}?)</document_metadata>", re.DOTALL)

_ATTACHED_DOCUMENTS = re.compile(r'<attached_documents>\n(?=<document name=")')
_DOCUMENTS_END = "\n</document>\n</attached_documents>"
_DOCUMENT = re.compile(r'<document name="(.{0,2000})">\n')

_TAG = re.compile(r"(<context(?:\s[^<>]{0,500})?>|</context\s{0,9}>)", re.IGNORECASE)
_NAMED = re.compile(r"[^\s.!?]{0,40}( [^\s.!?]{1,40})?|\.\.\.")  # what is put between tags only to speak of them


def open_webui(message: str) -> Unwrapped:
    """Its template, with `<source id name>` elements inside `<context>`, and then what the user wrote."""
    message = _ATTACHED.sub("", message)
    opening = _SOURCES_OPEN.search(message)
    closings = list(_SOURCES_CLOSE.finditer(message, opening.end())) if opening else []
    if not (opening and closings) or _ends_in_code(message[: opening.start()]):
        return Unwrapped(message)
    passages = []
    for element in _NEXT_SOURCE.split(message[opening.end() : closings[-1].start()]):
        tag = _SOURCE.match(element)
        attributes = dict(_ATTRIBUTE.findall(tag[1])) if tag else {}
        text = element[tag.end() :] if tag else element
        name = attributes.get("name", "")
        url = name if web_address(name) else ""  # It names a web page by its address.
        passages.append(Wrapped(text.strip(), name, attributes.get("id", ""), url=url, found=bool(url)))
    files = Counter(name for name, _ in {(one.name, one.id) for one in passages})  # An id is a file's.
    passages = [one._replace(file=one.id) if one.name and files[one.name] > 1 else one for one in passages]
    before, after = message[: opening.start()], message[closings[-1].end() :]
    own, _, template = before.partition(_TASK)
    if "<source" in template:  # It asks for citations of the elements, which the target is not shown.
        before = own
    repeated, closed, asked = after.partition("</user_query>")  # An older template holds the question too.
    if closed and "<user_query>" in repeated:
        after = asked.strip() or repeated.partition("<user_query>")[2]
    return Unwrapped(after, tuple(passages), before.strip()) if after.strip() else Unwrapped(before, tuple(passages))


def anything_llm(message: str) -> Unwrapped:
    """Each passage is between `[CONTEXT n]:` and `[END CONTEXT n]`. A long prompt may have lost some of the marks."""
    passages, outside, start = [], [], 0
    number: str | None = None  # of the passage that is open
    markers = list(_MARKER.finditer(message))
    wraps = any(marker[1] for marker in markers) and not _ends_in_code(message[: markers[0].start()])
    for marker in markers if wraps else ():
        text = message[start : marker.start()]
        if number is None and not marker[1]:
            outside.append(text.rstrip().removesuffix("Context:"))
        else:
            header = _METADATA.match(text)
            name = header and re.search("^sourceDocument: (.*)", header[1], re.MULTILINE)
            passages.append(
                Wrapped(text[header.end() if header else 0 :].strip(), name[1] if name else "", number or "")
            )
        number, start = None if marker[1] else marker[2], marker.end()
    return Unwrapped("".join([*outside, message[start:]]), tuple(passages))


def attached_documents(message: str) -> Unwrapped:
    """AnythingLLM's agent puts whole files after the user's words. Each of their paragraphs is a passage."""
    opening, (before, closed, after) = _ATTACHED_DOCUMENTS.search(message), message.rpartition(_DOCUMENTS_END)
    if not (opening and closed and opening.end() < len(before)) or _ends_in_code(message[: opening.start()]):
        return Unwrapped(message)
    passages = []
    for element in re.split(r'\n</document>\n(?=<document name=")', before[opening.end() :]):
        name, text = (tag[1], element[tag.end() :]) if (tag := _DOCUMENT.match(element)) else ("", element)
        passages += [Wrapped(paragraph, name) for paragraph in paragraphs(text)]
    return Unwrapped(message[: opening.start()] + after, tuple(passages))


def context_tags(message: str) -> Unwrapped:
    """Each paragraph between `<context>` and `</context>` is a passage.

    Tags are text if one lacks its partner, if they are in code, or if they hold only a word within a sentence.
    """
    pieces, contexts, code = _TAG.split(message), [], _Code()
    for opening in range(1, len(pieces) - 2, 2):
        before, tag, inner, closing, after = pieces[opening - 1 : opening + 4]
        in_code = code.read(before)
        named = (
            _NAMED.fullmatch(inner) and before[-2:-1].isalnum() and before[-1] == " " and after[:1] not in ("\n", "")
        )
        if tag[1:2] not in ("/", "") and closing[1] == "/" and not (in_code or named):
            contexts.append(inner)
            pieces[opening : opening + 3] = ["", "", ""]
    return Unwrapped("".join(pieces), tuple(map(Wrapped, paragraphs("\n\n".join(dict.fromkeys(contexts))))))


def tool_results(message: str) -> tuple[Wrapped, ...]:
    """A web search's results, if it is a JSON list of those. Otherwise its paragraphs."""
    try:
        listed = json.loads(message)
    except (ValueError, RecursionError):
        listed = None
    listed = listed.get("results") if isinstance(listed, dict) else listed
    found = []
    for result in listed if isinstance(listed, list) else ():
        own = (
            {key: value for key, value in result.items() if isinstance(value, str)} if isinstance(result, dict) else {}
        )
        text, url = own.get("content") or own.get("snippet") or own.get("text"), own.get("url") or own.get("link", "")
        found.append(Wrapped(text, own.get("title", ""), url=url, found=True) if text and web_address(url) else None)
    if found and all(found):
        return tuple(filter(None, found))
    return tuple(Wrapped(text, found=True) for text in paragraphs(message))


class _Code:
    """Follows Markdown's fences and code spans through a text that comes in pieces."""

    def __init__(self) -> None:
        self._fenced, self._span = False, ""

    def read(self, text: str) -> bool:
        """Whether it ends in code."""
        for mark in re.findall(r"\n[ \t]{0,9}(?:```|~~~)|\A```|`{1,9}|\n", text):
            if mark.strip() in ("```", "~~~") and not self._span:
                self._fenced = not self._fenced
            elif mark[0] == "\n" or mark == self._span:
                self._span = ""
            elif not self._fenced:
                self._span = self._span or mark
        return self._fenced or bool(self._span)


def _ends_in_code(text: str) -> bool:
    return _Code().read(text)


# Each reads what those before it have left.
WRAPPERS: dict[str, Callable[[str], Unwrapped]] = {
    "Open WebUI": open_webui,
    "AnythingLLM's agent": attached_documents,
    "AnythingLLM": anything_llm,
    "<context>": context_tags,
}


def unwrap(parts: list[str]) -> Unwrapped:
    """Of a message's parts. Open WebUI wraps each of them, and another client's tags may span several."""
    passages, instructions = list[Wrapped](), list[str]()

    def left_of(text: str) -> str:
        for wrapper in WRAPPERS.values():
            found = wrapper(text)
            passages.extend(found.passages)
            instructions.append(found.instructions)
            text = found.text
        return text

    text = left_of("\n".join(map(left_of, parts) if parts[1:] else parts))
    return Unwrapped(text, tuple(passages), "\n\n".join(filter(None, dict.fromkeys(instructions))))


def is_chore(message: str) -> bool:
    """Whether an app asks this for itself, as Open WebUI does for a chat's title, tags and search queries."""
    about_a_chat = "</chat_history>" in message or "</text>" in message
    return (
        message.startswith(_TASK) and about_a_chat and not _SOURCES_OPEN.search(message.partition("<chat_history>")[0])
    )
