"""Goes just past each stated limit, which must be refused within the caps; and reads ten times a usual file."""

import argparse
import ctypes
import io
import json
import resource
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context, set_forkserver_preload
from pathlib import Path
from typing import Any

import docx
import httpx2
import openpyxl
import pptx
import pypdfium2

from csks_core.answering.request import MAX_PASSAGES
from csks_core.settings import Settings
from csks_core.web.server.limits import JSON_MB
from csks_core.workspace.names import MAX_NAME
from retrieval import readers
from retrieval.errors import UnreadableFileError
from retrieval.readers import html, json_files, office, pdf
from retrieval.sections import MAX_CELLS, MAX_SECTIONS
from scripts.stress.harness import CSKS, environment, finish, print_rows, serving

CAP_SECONDS, CAP_MB = 30, 1500
LONGEST_MESSAGE = 500
MOST_GROWTH = 15  # for ten times the input, with room for noise
FILE_BYTES = Settings.model_fields["max_file_mb"].default * 1_000_000
RATE = 300  # a minute, so that a client can reach it

_SENTENCE = "Bay {0} holds crate {0}, which was counted on a Tuesday by the night shift."


def _saved(document: Any) -> bytes:
    document.save(data := io.BytesIO())
    return data.getvalue()


def _lines(pattern: str, count: int) -> bytes:
    return "".join(pattern.format(_SENTENCE.format(number), number) for number in range(count)).encode()


def _pdf(pages: int) -> bytes:
    document = pypdfium2.PdfDocument.new()
    for _ in range(pages):
        document.new_page(595, 842).close()
    return _saved(document)


def _printed(pages: int) -> bytes:
    """Pages of forty lines each."""
    document = pypdfium2.PdfDocument.new()
    for number in range(pages):
        page = document.new_page(595, 842)
        for line in range(40):
            text = pypdfium2.raw.FPDFPageObj_NewTextObj(document, b"Helvetica", 11)
            letters = ctypes.create_string_buffer(f"{_SENTENCE.format(40 * number + line)}\0".encode("utf-16-le"))
            pypdfium2.raw.FPDFText_SetText(text, ctypes.cast(letters, pypdfium2.raw.FPDF_WIDESTRING))
            pypdfium2.raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 72, 720 - 15 * line)
            pypdfium2.raw.FPDFPage_InsertObject(page, text)
        page.gen_content()
        page.close()
    return _saved(document)


def _slides(count: int) -> bytes:
    deck = pptx.Presentation()
    for number in range(count):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = f"Bay {number}", _SENTENCE.format(number)
    return _saved(deck)


def _book(chapters: int) -> bytes:
    with zipfile.ZipFile(made := io.BytesIO(), "w") as book:
        items = _lines('<item id="{1}" href="{1}.xhtml"/>', chapters), _lines('<itemref idref="{1}"/>', chapters)
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="book.opf"/></container>')
        book.writestr("book.opf", b"<package><manifest>%b</manifest><spine>%b</spine></package>" % items)
        for number in range(chapters):
            book.writestr(f"{number}.xhtml", b"<h1>Part %d</h1>%b" % (number, _lines("<p>{0}</p>", 100)))
    return made.getvalue()


def _word(paragraphs: int) -> bytes:
    document = docx.Document()
    for number in range(paragraphs):
        document.add_paragraph(_SENTENCE.format(number))
    return _saved(document)


def _workbook(row: bytes, rows: int) -> bytes:
    """With this XML for each row."""
    made, sheet = io.BytesIO(), "xl/worksheets/sheet1.xml"
    with (
        zipfile.ZipFile(io.BytesIO(_saved(openpyxl.Workbook()))) as empty,
        zipfile.ZipFile(made, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as full,
    ):
        for name in empty.namelist():
            content = empty.read(name)
            if name == sheet:
                content = content.replace(b"<sheetData/>", b"<sheetData></sheetData>")
                content = content.replace(b"<sheetData>", b"<sheetData>" + b"<row>%b</row>" % row * rows)
            full.writestr(name, content)
    return made.getvalue()


_CELL = b"<c><v>17</v></c>"
TOO_MUCH: dict[str, tuple[str, Callable[[], bytes]]] = {
    "File size": (".txt", lambda: b"a" * (FILE_BYTES + 1)),
    "Unpacked size": (".xlsx", lambda: _workbook(b" " * 10**6, office.MAX_UNPACKED_MB + 1)),
    "Pages": (".pdf", lambda: _pdf(pdf.MAX_PAGES + 1)),
    "Nesting, HTML": (".html", lambda: b"<div>" * (html.MAX_NESTING + 1) + b"deep"),
    "Nesting, JSON": (
        ".jsonl",
        lambda: b'{"a":' * (json_files.MAX_NESTING + 1) + b"1" + b"}" * (json_files.MAX_NESTING + 1),
    ),
    "Rows, CSV": (".csv", lambda: b"crate,bay\n" * (FILE_BYTES // 10)),
    "Rows, JSON Lines": (".jsonl", lambda: b'{"a": 10}\n' * (FILE_BYTES // 10)),
    "Rows, JSON": (".json", lambda: b"[%b{}]" % (b'{"a": 10},' * (MAX_SECTIONS + 1))),
    "Cells, JSON": (".json", lambda: b"[%b{}]" % (b'{"a": 10},' * (FILE_BYTES // 10 - 1))),
    "Rows, Excel": (".xlsx", lambda: _workbook(_CELL * 2, MAX_SECTIONS + 1)),
    "Sections, HTML": (".html", lambda: b"<h2>a</h2><p>b</p>" * (MAX_SECTIONS + 1)),
    "Sections, Markdown": (".md", lambda: b"# a\nb\n" * (MAX_SECTIONS + 1)),
    "Cells, CSV": (".csv", lambda: (b"1," * 1000 + b"\n") * (MAX_CELLS // 1000 + 1)),
    "Cells, Excel": (".xlsx", lambda: _workbook(_CELL * 1000, MAX_CELLS // 1000 + 1)),
}
USUAL: dict[str, tuple[int, Callable[[int], bytes]]] = {
    ".txt": (10_000, lambda count: _lines("{0}\n\n", count)),
    ".md": (2000, lambda count: _lines("## Bay {1}\n\n{0}\n\n", count)),
    ".html": (2000, lambda count: _lines("<h2>Bay {1}</h2><p>{0}</p>", count)),
    ".csv": (5000, lambda count: b"Note;Bay\n" + _lines("{0};{1}\n", count)),
    ".jsonl": (5000, lambda count: _lines('{{"note": "{0}", "bay": {1}}}\n', count)),
    ".json": (5000, lambda count: b"[%b{}]" % _lines('{{"note": "{0}", "bay": {1}}},', count)),
    ".eml": (10_000, lambda count: b"Subject: Bays\n\n" + _lines("{0}\n\n", count)),
    ".epub": (20, _book),
    ".pdf": (20, _printed),
    ".pptx": (100, _slides),
    ".docx": (1000, _word),
    ".xlsx": (2000, lambda count: _workbook(_CELL * 6, count)),
}


def _read(path: Path) -> tuple[float, float, str]:
    """The seconds, the most megabytes that the process took, and the refusal."""
    with suppress(UnreadableFileError):
        readers.read(path.name, b"a")  # Its library is imported.
    began, refusal = time.process_time(), ""
    try:
        readers.read(path.name, readers.load_bytes(path, FILE_BYTES))
    except UnreadableFileError as error:
        refusal = str(error)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, refusal


def read_alone(suffix: str, content: bytes, folder: Path) -> tuple[float, float, str]:
    (path := folder / f"file{suffix}").write_bytes(content)
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_read, path).result()


def files(folder: Path) -> Iterator[str]:
    rows: list[list[object]] = []
    for limit, (suffix, make) in TOO_MUCH.items():
        seconds, megabytes, refusal = read_alone(suffix, make(), folder)
        rows.append([limit, f"{seconds:.1f}", f"{megabytes:,.0f}", refusal])
        if "over" not in refusal and "limit" not in refusal:
            yield f"{limit} was not refused as past a limit."
        if seconds > CAP_SECONDS or megabytes > CAP_MB:
            yield f"{limit} took more than the caps."
    print_rows(["Past the limit on", "Seconds", "Memory, MB", "It says"], rows)


def growth(folder: Path) -> Iterator[str]:
    rows = []
    for suffix, (usual, make) in USUAL.items():
        contents = make(usual), make(10 * usual)
        one, ten = (min(read_alone(suffix, content, folder) for _ in range(3)) for content in contents)
        rows.append([suffix, f"{usual:,}", f"{one[0]:.2f}", f"{ten[0] / one[0]:.1f}", f"{one[1]:.0f}", f"{ten[1]:.0f}"])
        if one[2] or ten[2] or ten[0] > MOST_GROWTH * one[0] or ten[1] > MOST_GROWTH * one[1]:
            yield f"Ten times the usual {suffix} file was refused, or cost too much. {one[2] or ten[2]}"
    print_rows(
        ["Type", "Rows, paragraphs or pages", "Seconds", "For ten times that, ×", "Memory, MB", "Then, MB"], rows
    )


def requests(folder: Path) -> Iterator[str]:
    # Imported above, these would count toward the readers' memory.
    from csks_core.evaluation.rows import MAX_CELL
    from csks_core.steering.decoding.constraint import MAX_SCHEMA
    from csks_core.workspace.answering.history import MAX_RIGHT_ANSWER
    from csks_core.workspace.corpus.fields import MAX_FIELDS

    def chat(question: str = "Who?", **more: object) -> dict[str, object]:
        return {"messages": [{"role": "user", "content": question}], **more}

    with serving(folder / "home", folder / "log", requests_per_minute=RATE) as server:
        http, rows = httpx2.Client(base_url=server.url, timeout=CAP_SECONDS), []
        chats, source = "POST /v1/chat/completions", '<source id="1">a</source>'
        http.post("/v1/documents", files={"files": ("a.txt", "Ada runs Acme.")}).raise_for_status()
        http.post("/v1/compare", json={"question": "Who?", "documents": ["Ada."], "max_tokens": 1}).raise_for_status()
        schema = {"type": "json_schema", "json_schema": {"schema": {"description": "a" * MAX_SCHEMA}}}
        asked: dict[str, tuple[str, object]] = {
            "Question length": (chats, chat("why " * 3_000_000)),
            "Question length, wrapped": (chats, chat(f"<context>{source * 200_000}</context>{'why ' * 1_000_000}")),
            "Passages": (chats, chat(documents=["a"] * (MAX_PASSAGES + 1))),
            "JSON schema": (chats, chat(response_format=schema)),
            "Fields": ("PATCH /v1/documents/1/fields", {f"key{number}": "a" for number in range(MAX_FIELDS + 1)}),
            "A source's name": ("POST /v1/sources", {"name": "a" * (MAX_NAME + 1)}),
            "A collection's name": (f"PATCH /v1/collections/{'a' * (MAX_NAME + 1)}", {"members": []}),
            "A sync's path": ("POST /v1/syncs", {"folder": f"{folder}{'/a' * 5_000_000}", "source": "stock"}),
            "A data set's name": ("POST /v1/datasets", (f"{'a' * MAX_NAME}.csv", "question,answer\nWho?,Ada")),
            "A data set's cell": ("POST /v1/datasets", ("a.csv", f"question,answer\nWho?,{'a' * (MAX_CELL + 1)}")),
            "A page of the history": ("GET /v1/history?limit=501", None),
            "A right answer": ("POST /v1/history/1/feedback", {"right_answer": "a" * (MAX_RIGHT_ANSWER + 1)}),
            "Request size, API": ("POST /v1/search", {"query": "a" * JSON_MB * 10**6}),
            "Request size, page": ("POST /gradio_api/queue/join", {"data": ["a" * JSON_MB * 10**6]}),
            "Request rate": ("POST /v1/search", {"query": ""}),
        }
        for limit, (route, body) in asked.items():
            method, path = route.split()
            sent: dict[str, Any] = {"files": {"files": body}} if isinstance(body, tuple) else {"json": body}
            before = server.process.memory_info().rss
            for _ in range(2 * RATE if limit == "Request rate" else 1):
                reply = http.request(method, path, **sent)
            grown, seconds = (server.process.memory_info().rss - before) / 1e6, reply.elapsed.total_seconds()
            said = reply.json().get("error", {}).get("message", "")
            rows.append([limit, f"{seconds:.2f}", f"{grown:+.0f}", f"{reply.status_code}: {said}"])
            if reply.status_code not in ((429,) if limit == "Request rate" else (400, 413)) or grown > CAP_MB:
                yield f"{limit} was not refused within the caps."
            if len(said) > LONGEST_MESSAGE:
                yield f"{limit} was refused with {len(said):,} characters."
        yield from server.complaints()
    print_rows(["Past the limit on", "Seconds", "The server's memory, MB", "It says"], rows)


def sync(folder: Path) -> Iterator[str]:
    """One file that is past a limit must not hold up the others, and neither must a link that leads back."""
    (deep := folder.joinpath("files", *["a" * 200] * 11)).mkdir(parents=True)
    for path in (deep / "deep.txt", folder / "files" / "fine.txt"):
        path.write_text(_SENTENCE.format(1), encoding="utf-8")
    with (folder / "files" / "large.txt").open("wb") as large:
        large.truncate(FILE_BYTES + 1)
    (folder / "files" / "loop").symlink_to(folder / "files")
    command = [*CSKS, "sync", str(folder / "files"), "--source", "stock", "--json"]
    printed = subprocess.run(command, env=environment(folder / "synced"), stdout=subprocess.PIPE, check=False).stdout
    found = {Path(one["name"]).name: one for one in json.loads(printed)["documents"]}
    print_rows(["File", "Status", "It says"], ([name, one["status"], one["error"]] for name, one in found.items()))
    expected = {"deep.txt": "failed", "large.txt": "failed", "fine.txt": "added"}
    if {name: one["status"] for name, one in found.items()} != expected:
        yield "A sync did not refuse just the files that are past a limit."


def main() -> None:
    parts = {part.__name__: part for part in (files, growth, requests, sync)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="*", default=list(parts))
    set_forkserver_preload(["docx", "httpx", "openpyxl", "pptx", "csks_core.web.server.limits", "retrieval.readers"])
    with tempfile.TemporaryDirectory() as folder:
        # The readers' processes are forked from one that starts now, and is small.
        read_alone(".txt", b"a", Path(folder))
        finish([fault for name in parser.parse_args().only for fault in parts[name](Path(folder))])


if __name__ == "__main__":
    main()
