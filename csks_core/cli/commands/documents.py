"""`csks documents`."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli.options import Home, Json, OnlyCollection, OnlySource, open_workspace
from csks_core.cli.terminal import listed_fields, print_json, print_table, say
from csks_core.workspace.access.users import OWNER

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
    _print(open_workspace(home).documents.find(collection, source, words, user=OWNER), as_json)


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
    for number, passage in enumerate(documents.passages(document.id, 0, document.passages, user=OWNER), 1):
        say(f"{number}. {passage.location}".strip(), bold=True)
        say(textwrap.indent("\n".join([passage.text, *(f"[{one.words()}]" for one in passage.overruled)]), "    "))


def _changing(change: Callable[..., None]) -> None:
    """Add a command that finds a document, makes this change with its own arguments, and prints the result."""

    def command(
        name: Name,
        collection: OnlyCollection = None,
        source: OnlySource = None,
        home: Home = None,
        as_json: Json = False,
        **arguments: object,
    ) -> None:
        documents = open_workspace(home).documents
        document = documents.named(name, collection, source)
        change(documents, document.id, **arguments)
        _print([documents.get(document.id, OWNER)], as_json)

    name, *flags, _ = inspect.signature(command).parameters.values()
    _, _, *own = inspect.signature(change).parameters.values()
    command.__signature__ = inspect.Signature([name, *own, *flags])  # type: ignore[attr-defined]
    app.command(change.__name__, help=change.__doc__)(command)


@_changing
def move(documents: "Documents", document_id: int, to: Annotated[str, typer.Argument(help="The new source.")]) -> None:
    """Move a document to another source."""
    documents.move(document_id, to)


@_changing
def trust(
    documents: "Documents",
    document_id: int,
    value: Annotated[float | None, typer.Argument(help="From 0 to 1. Without it, the source's trust applies.")] = None,
) -> None:
    """Give a document a trust of its own."""
    documents.set_trust(document_id, value)


@_changing
def fields(
    documents: "Documents",
    document_id: int,
    changes: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="KEY= removes one.")] = None,
) -> None:
    """Give a document fields. It keeps its others."""
    from csks_core.workspace.corpus.fields import parse_fields

    documents.change_fields(document_id, parse_fields(changes), OWNER)


@app.command()
def remove(
    name: Name, collection: OnlyCollection = None, source: OnlySource = None, home: Home = None, as_json: Json = False
) -> None:
    """Delete a document from the database and the indexes."""
    documents = open_workspace(home).documents
    document = documents.named(name, collection, source)
    documents.remove(document.id, OWNER)
    if as_json:
        _print([document], as_json)
    else:
        say(f"Removed {document.name} from the source {document.source}.")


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
