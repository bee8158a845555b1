"""Printing: results on standard output, progress on standard error."""

import json
import re
import textwrap
from collections.abc import Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from csks_core.workspace.exports import exporting

if TYPE_CHECKING:
    from csks_core.passages import Passage
    from csks_core.workspace.home import Progress

T = TypeVar("T")

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A document or a model must not command the terminal.


def say(text: str = "", err: bool = False, end_line: bool = True, bold: bool = False) -> None:
    typer.secho(_CONTROLS.sub("", text), err=err, nl=end_line, bold=bold or None)


def print_json(**fields: Any) -> None:
    typer.echo(json.dumps(fields, default=str))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip(), bold=not number)


def write_file(path: Path, text: Iterable[str], quietly: bool = False) -> None:
    with exporting(path) as output:
        output.writelines(line.encode() for line in text)
    say(f"Wrote {path}.", err=quietly)


def listed_fields(fields: Mapping[str, str]) -> str:
    return "; ".join(f"{key}={value}" for key, value in fields.items())


def print_passage(hit: "Passage", mark: str = "") -> None:
    facts = [hit.location, hit.source and f"source {hit.source}", f"trust {hit.trust:g}"]
    facts += ["" if hit.score is None else f"score {hit.score:.2f}", *hit.remarks(), mark]
    say(f"{hit.document} ({', '.join(filter(None, facts))})", bold=True)
    if hit.fields:
        say(f"    [{listed_fields(hit.fields)}]")
    say(textwrap.indent(hit.text, "    "))


def with_progress(events: Iterable["Progress | T"]) -> Generator[T, None, None]:
    """Draw the progress events as a bar, and pass the others on."""
    from tqdm import tqdm

    from csks_core.workspace.home import Progress

    with tqdm(total=1, bar_format="{percentage:3.0f}%|{bar:24}| {desc}", leave=False, disable=None) as bar:
        for event in events:
            if isinstance(event, Progress):
                bar.n = event.share
                bar.set_description_str(event.label)
            else:
                bar.clear()
                yield event
