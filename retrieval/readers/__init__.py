"""Reads a file into sections. A new kind of file is one function and one line in `READERS`."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from retrieval.errors import EmptyFileError, UnreadableFileError
from retrieval.readers import html, json_files, notebooks, office, package, pdf, plain, rtf, subtitles, tables
from retrieval.readers.office import old_formats
from retrieval.sections import HEADING_SEPARATOR, MAX_HEADING, Content, heading_path, within_limit

T = TypeVar("T")

READER_VERSION = 4  # Raise it when the readers make something else of a file, and it is read anew when next added.

_SOURCE = (
    ".py .pyi .js .mjs .cjs .jsx .ts .tsx .vue .svelte .java .kt .kts .scala .groovy .gradle .c .h .cc .cpp .cxx .hpp "
    ".cs .fs .vb .go .rs .swift .m .mm .rb .php .pl .lua .r .jl .dart .ex .exs .erl .hs .clj .sql .sh .bash .zsh .ps1 "
    ".bat .cmd .css .scss .less .proto .graphql .cmake .mk .tex"
).split()
_CONFIG = ".yaml .yml .toml .ini .cfg .conf .config .properties .env .xml .tf .hcl .jsonc .json5".split()
# These can hold secrets, so those in a folder are read only on request.
CODE_TYPES = frozenset([".json", *_SOURCE, *_CONFIG])
CODE_NAMES = frozenset("makefile dockerfile containerfile jenkinsfile gemfile rakefile procfile".split())

READERS: dict[str, Callable[[bytes], Content]] = {
    ".pdf": pdf.read_pdf,
    **dict.fromkeys([".docx", ".docm"], office.read_word),
    **dict.fromkeys([".pptx", ".pptm"], office.read_slides),
    **dict.fromkeys([".xlsx", ".xlsm"], office.read_workbook),
    ".xls": old_formats.read_old_workbook,
    ".doc": old_formats.read_old_word,
    ".ppt": old_formats.read_old_slides,
    **dict.fromkeys([".odt", ".ods", ".odp"], html.read_open_document),
    ".rtf": rtf.read_rtf,
    ".ipynb": notebooks.read_notebook,
    **dict.fromkeys([".srt", ".vtt", ".ass", ".ssa"], subtitles.read_subtitles),
    **dict.fromkeys([".mhtml", ".mht"], html.read_web_archive),
    ".msg": lambda data: html.read_outlook(data, _read_attachment),
    **dict.fromkeys([".html", ".htm", ".xhtml"], html.read_html),
    **dict.fromkeys([".md", ".markdown"], html.read_markdown),
    **dict.fromkeys([".txt", ".text", ".rst"], plain.read_text),
    ".epub": html.read_epub,
    ".eml": lambda data: html.read_mail(data, _read_attachment),
    ".log": plain.read_log,
    **dict.fromkeys([".csv", ".tsv"], tables.read_csv),
    **dict.fromkeys([".jsonl", ".ndjson"], json_files.read_json_lines),
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".tif", ".tiff"], pdf.read_image),
    **dict.fromkeys([*_SOURCE, *_CONFIG], plain.read_code),
    ".json": json_files.read_json,
}

# Control characters other than tab and line feed, and the invisible marks that editors and PDFs leave inside words.
_INVISIBLE = dict.fromkeys(
    [*range(9), *range(14, 32), *range(0x7F, 0xA0), 0xAD, 0x200B, 0xFEFF, 0xFFFE, *range(0xD800, 0xE000)]
)
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CLEANING = _INVISIBLE | {0xA0: " ", 0x202F: " "} | _LIGATURES
# What a file's bytes show for certain, whatever its name. The rest only where its name promises one of these.
_BINARY = {*".pdf .docx .pptx .xlsx .xls .doc .ppt .odt .ods .odp .rtf .msg .epub .zip .ps".split()}
_MARKED_UP = {".html", ".mht", ".eml", ".csv", ".tsv", ".txt"}
# Files in one kind of container are told apart by their names, which are right more often.
_CONTAINERS = (
    {*".zip .docx .docm .pptx .pptm .xlsx .xlsm .odt .ods .odp .epub".split()},
    {".doc", ".xls", ".ppt", ".msg"},
)
_ZIP = "The file is a zip archive. Add it under a name that ends in .zip, and it is read as a folder."
_NOT_SUPPORTED = "The file is not text, and files of its type are not supported. Save it as one of: {}.".format(
    ", ".join(suffix for suffix in READERS if suffix not in CODE_TYPES)
)
_SUFFIXES = {"outlook": ".msg", "postscript": ".ps"}
_COLOURS = re.compile(r"\x1b\[[\d;]*m")  # a terminal's, in a saved log


def load_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if not path.is_file():
            cause = "The folder has no files" if path.is_dir() else "There is no such file"
            raise UnreadableFileError(f"{cause}. Check the path.")
        if (size := path.stat().st_size) > max_bytes:
            raise package.too_large(size, max_bytes)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFileError(f"The file cannot be opened: {error.strerror}. Check its permissions.") from error


def read(name: str, data: bytes) -> Content:
    """The sections of a file. One of an unknown kind is read if it is text."""
    suffix = _suffix(name, data)
    if suffix in (".zip", ".ps"):
        raise UnreadableFileError(_ZIP if suffix == ".zip" else _NOT_SUPPORTED)
    unknown = plain.read_code if Path(name).name.lower() in CODE_NAMES else _read_unknown
    content = parse(f"file{suffix}", data, READERS if suffix in READERS else {suffix: unknown})
    is_code = any(section.kind == "code" for section in content.sections[:1])
    return tidy(replace(content, title=Path(name).name) if is_code else content)


def _suffix(name: str, data: bytes) -> str:
    """Wikis save a web page as ".doc", and banks a table of HTML as ".xls"."""
    named, label = Path(name).suffix.lower(), str(_magika().identify_bytes(data).output.label)
    found = _SUFFIXES.get(label, f".{label}")
    if READERS.get(found) is READERS.get(named, False) or any({found, named} <= own for own in _CONTAINERS):
        return named
    is_text = found != ".txt" or named in (".doc", ".xls", ".rtf")
    if found in _BINARY or (found in _MARKED_UP and is_text and (named in _BINARY or named not in READERS)):
        return ".csv" if found == ".txt" and named == ".xls" else found
    return named


@cache
def _magika() -> Any:
    from magika import Magika

    return Magika()


def _read_attachment(name: str, data: bytes) -> Content:
    """An attachment was not asked for by name, so it is read only if it would be in a folder."""
    suffix = Path(name).suffix.lower()
    if (
        suffix not in READERS
        or suffix in CODE_TYPES
        or suffix in (".eml", ".msg")
        or _suffix(name, data) in (".eml", ".msg")
    ):
        raise UnreadableFileError("Save it, and add it on its own.")
    return read(name, data)


def _read_unknown(data: bytes) -> Content:
    try:
        return plain.read_text(data)
    except UnreadableFileError as error:
        raise UnreadableFileError(_NOT_SUPPORTED) from error


def parse(name: str, data: bytes, parsers: Mapping[str, Callable[[bytes], T]]) -> T:
    """What the parser for the name's suffix makes of the file."""
    suffix = Path(name).suffix.lower()
    if suffix not in parsers:
        raise UnreadableFileError(
            f"Files of type '{suffix or name}' are not supported. Save it as one of: {', '.join(parsers)}."
        )
    if not data:
        raise EmptyFileError("The file is empty. Check that it was saved.")
    try:
        return parsers[suffix](data)
    except UnreadableFileError:
        raise
    except Exception as error:  # Each parser has its own exceptions for damaged input, and none lists them all.
        raise UnreadableFileError(
            f"The file is damaged, or is not really a {suffix} file ({str(error)[:160] or type(error).__name__}). "
            "Open it and save it again."
        ) from error


def tidy(content: Content) -> Content:
    """Give the same text however it was saved, put the title in each heading, and refuse content with no text."""
    title = textwrap.shorten(_clean(content.title[: 10 * MAX_HEADING]), MAX_HEADING, placeholder="…")
    titled = cache(lambda heading: _titled(title, _clean(heading))[: 5 * MAX_HEADING])
    numbers: dict[int, int] = {}
    cleaned = (
        replace(
            s,
            text=_clean(s.text),
            heading=titled(s.heading),
            location=_clean(s.location),
            table=s.table and numbers.setdefault(s.table, len(numbers) + 1),
            columns=[*map(_clean, s.columns)],
            rows=[[*map(_clean, row)] for row in s.rows],
        )
        for s in within_limit(content.sections, lambda section: section.kind != "table")
    )
    sections = [section for section in cleaned if section.text]
    if not sections:
        causes = " ".join(content.warnings) or "Check that it is the right one."
        raise (UnreadableFileError if content.warnings else EmptyFileError)(
            f"The file is empty: it has no text. {causes}"
        )
    fields = {_clean(key): _clean(value) for key, value in content.fields.items()}
    return Content(sections, [*map(_clean, dict.fromkeys(content.warnings))], title, fields)


def _titled(title: str, heading: str) -> str:
    """A first heading that the title repeats, as "Kettles" in "Kettles | Acme", is said once."""
    first, _, rest = heading.partition(HEADING_SEPARATOR)
    repeated = first.casefold() in (title.casefold(), *re.split(" [-–—|·:]+ |: ", title.casefold()))
    return heading_path(title, rest if repeated else heading)


def _clean(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text.strip()
    lines = unicodedata.normalize("NFC", _COLOURS.sub("", text).translate(_CLEANING)).splitlines()
    return "\n".join(line.rstrip() for line in lines).strip()
