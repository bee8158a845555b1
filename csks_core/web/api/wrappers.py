"""The ways in which chat apps wrap passages in a message. A new one is a function and a line in `WRAPPERS`.

A message may have megabytes, so each pattern here takes time in proportion to it.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from csks_core.workspace.answering.retrieving import paragraphs


class Wrapped(NamedTuple):
    text: str
    name: str = ""  # of its file, or of the app's own group of files
    id: str = ""
    file: str = ""  # which of that group it is from, where there are several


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

_TAG = re.compile(r"(<context(?:\s[^<>]{0,500})?>|</context\s{0,9}>)", re.IGNORECASE)


def open_webui(message: str) -> Unwrapped:
    """Its template, with `<source id name>` elements inside `<context>`, and then what the user wrote."""
    message = _ATTACHED.sub("", message)
    opening = _SOURCES_OPEN.search(message)
    closings = list(_SOURCES_CLOSE.finditer(message, opening.end())) if opening else []
    if not (opening and closings):
        return Unwrapped(message)
    passages = []
    for element in _NEXT_SOURCE.split(message[opening.end() : closings[-1].start()]):
        tag = _SOURCE.match(element)
        attributes = dict(_ATTRIBUTE.findall(tag[1])) if tag else {}
        text = element[tag.end() :] if tag else element
        passages.append(Wrapped(text.strip(), attributes.get("name", ""), attributes.get("id", "")))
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
    for marker in markers if any(marker[1] for marker in markers) else ():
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


def context_tags(message: str) -> Unwrapped:
    """Each paragraph between `<context>` and `</context>` is a passage. A tag without its partner is text."""
    pieces, contexts = _TAG.split(message), []
    for opening in range(1, len(pieces) - 2, 2):
        if pieces[opening][1:2] not in ("/", "") and pieces[opening + 2][1] == "/":
            contexts.append(pieces[opening + 1])
            pieces[opening : opening + 3] = ["", "", ""]
    return Unwrapped("".join(pieces), tuple(map(Wrapped, paragraphs("\n\n".join(dict.fromkeys(contexts))))))


# Each reads what those before it have left.
WRAPPERS: dict[str, Callable[[str], Unwrapped]] = {
    "Open WebUI": open_webui,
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
