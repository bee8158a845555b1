"""Jupyter notebooks: their text, their code, and what the code printed."""

from collections.abc import Iterator
from typing import Any

from retrieval.readers.decoding import decode
from retrieval.readers.html import read_markdown
from retrieval.sections import Content

_LONGEST_OUTPUT = 3000  # characters


def read_notebook(data: bytes) -> Content:
    import nbformat

    notebook, warnings = nbformat.convert(nbformat.reader.reads(decode(data)), 4), list[str]()
    language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "")
    parts = []
    for cell in notebook.cells:
        parts.append(_fenced(cell.source, language) if cell.cell_type == "code" else cell.source)
        parts += (text for output in cell.get("outputs", ()) for text in _shown(output, warnings))
    content = read_markdown("\n\n".join(parts).encode(errors="ignore") or b" ")
    content.warnings.extend(warnings)
    return content


def _shown(output: Any, warnings: list[str]) -> Iterator[str]:
    """A table is kept as one. Of a long log, the start will do."""
    forms = output.get("data", {})
    if any(form.startswith("image/") for form in forms):
        warnings.append("The pictures that its code drew were not read.")
    elif "<table" in (markup := forms.get("text/html", "")):
        yield " ".join(markup[markup.index("<table") : markup.rfind("</table>") + 8].split())
    elif (
        text := output.get("text")
        or forms.get("text/plain")
        or ": ".join(map(output.get, ("ename", "evalue"), ["", ""]))
    ):
        warnings += [f"Outputs were cut at {_LONGEST_OUTPUT:,} characters."] * (len(text) > _LONGEST_OUTPUT)
        yield _fenced(text[:_LONGEST_OUTPUT].strip(": "), "")


def _fenced(text: str, language: str) -> str:
    return f"~~~~~~~~{language}\n{text}\n~~~~~~~~"
