"""`csks documents`."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli.options import Home, Json, OnlyCollection, OnlySource, open_workspace
from csks_core.cli.terminal import listed_fields, print_json, print_table, say

if TYPE_CHECKING:
    from csks_core.workspace.corpus.documents import Document, Documents

app = typer.Typer(help="List, read, move and remove documents, and set their fields.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The document's path, or its last parts. It must fit only one.")]

_FIELDS = ("name", "source", "collection", "trust", "passages")


@app.command("list")
def list_documents(
    words: Annotated[str, typer.Argument(help="Only those with these words in their name or fields.")] = "",
    collection: OnlyCollection = None,
    source: OnlySource = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """List the documents."""
    _print(open_workspace(home).documents.find(collection, source, words), as_json)


@app.command()
def show(name: Name, collection: OnlyCollection = None, source: OnlySource = None, home: Home = None) -> None:
    """Print a document's fields, warnings and passages."""
    from csks_core.workspace.corpus.documents import cautions

    documents = open_workspace(home).documents
    document = documents.named(name, collection, source)
    if document.fields:
        say(f"Fields: {listed_fields(document.fields)}")
    for caution in cautions(document):
        say(f"Warning: {caution}")
    for number, passage in enumerate(documents.passages(document.id, 0, document.passages), 1):
        say(f"{number}. {passage.location}".strip(), bold=True)
        say(textwrap.indent(passage.text, "    "))


@app.command()
def move(
    name: Name,
    to: Annotated[str, typer.Argument(help="The new source.")],
    collection: OnlyCollection = None,
    source: OnlySource = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Move a document to another source."""
    with _changing(name, collection, source, home, as_json) as (documents, document_id):
        documents.move(document_id, to)


@app.command()
def trust(
    name: Name,
    value: Annotated[float | None, typer.Argument(help="From 0 to 1. Without it, the source's trust applies.")] = None,
    collection: OnlyCollection = None,
    source: OnlySource = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Give a document a trust of its own."""
    with _changing(name, collection, source, home, as_json) as (documents, document_id):
        documents.set_trust(document_id, value)


@app.command()
def fields(
    name: Name,
    changes: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="KEY= removes one.")] = None,
    collection: OnlyCollection = None,
    source: OnlySource = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Give a document fields. It keeps its others."""
    from csks_core.workspace.corpus.fields import parse_fields

    with _changing(name, collection, source, home, as_json) as (documents, document_id):
        documents.change_fields(document_id, parse_fields(changes))


@app.command()
def remove(
    name: Name, collection: OnlyCollection = None, source: OnlySource = None, home: Home = None, as_json: Json = False
) -> None:
    """Delete a document from the database and the indexes."""
    documents = open_workspace(home).documents
    document = documents.named(name, collection, source)
    documents.remove(document.id)
    if as_json:
        _print([document], as_json)
    else:
        say(f"Removed {document.name} from the source {document.source}.")


@contextmanager
def _changing(
    name: str, collection: str | None, source: str | None, home: Path | None, as_json: bool
) -> Iterator[tuple["Documents", int]]:
    """Find the document, and print it as the change has left it."""
    documents = open_workspace(home).documents
    document = documents.named(name, collection, source)
    yield documents, document.id
    _print([documents.get(document.id)], as_json)


def _print(documents: list["Document"], as_json: bool) -> None:
    from csks_core.workspace.corpus.documents import state

    if as_json:
        names = (*_FIELDS, "added_at", "fields", "warnings", "outdated")
        print_json(documents=[{name: getattr(document, name) for name in names} for document in documents])
    elif documents:
        rows = [[*(getattr(d, name) for name in _FIELDS), state(d), listed_fields(d.fields)] for d in documents]
        print_table([*_FIELDS, "notes", "fields"], rows)
        if any(map(state, documents)):
            say("`csks documents show NAME` explains a note.", err=True)
    else:
        say("No documents. Add some with `csks ingest PATH`.")
