"""`csks ingest`, `csks import-chroma` and `csks reindex`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli.following import attending
from csks_core.cli.options import Collection, Home, IncludeCode, Json, Meta, open_workspace
from csks_core.cli.terminal import print_json, say, with_progress
from csks_core.workspace.access.users import OWNER

if TYPE_CHECKING:
    from csks_core.workspace.corpus.ingestion import Outcome
    from csks_core.workspace.home import Progress

Source = Annotated[str | None, typer.Option(help="The source that they belong to. [default: uploads]")]
Trust = Annotated[float | None, typer.Option(help="From 0 to 1: the trust of --source, or without it of these files.")]


def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Files and folders.", readable=False)],
    source: Source = None,
    trust: Trust = None,
    collection: Collection = "default",
    home: Home = None,
    as_json: Json = False,
    meta: Meta = None,
    include_code: IncludeCode = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a document of the same name, even if it came from another path.")
    ] = False,
) -> None:
    """Add files. One that has changed replaces its old version. A large batch runs as a job."""
    from csks_core.workspace.corpus.batches import is_large
    from csks_core.workspace.corpus.fields import parse_fields
    from csks_core.workspace.corpus.files import find_files
    from csks_core.workspace.corpus.ingestion import Destination

    destination = Destination(collection, source, trust, parse_fields(meta), "replace" if replace else "update")
    workspace, files = open_workspace(home), find_files(paths, include_code)
    if not is_large(files):
        _report(workspace.ingest(files, destination, OWNER), as_json)
        return
    job_id = workspace.batches.start(files, destination, OWNER)
    with attending(workspace, job_id):
        _report(workspace.batches.follow(job_id), as_json)


def import_chroma(
    folder: Annotated[Path, typer.Argument(help="The folder that holds chroma.sqlite3.")],
    name: Annotated[str | None, typer.Argument(help="The Chroma collection, where there are several.")] = None,
    source: Source = None,
    trust: Trust = None,
    collection: Collection = "default",
    home: Home = None,
    as_json: Json = False,
    meta: Meta = None,
) -> None:
    """Copy the texts of an existing Chroma collection, leaving it unchanged."""
    from csks_core.workspace.corpus.fields import parse_fields
    from csks_core.workspace.corpus.ingestion import Destination

    destination = Destination(collection, source, trust, parse_fields(meta))
    _report(open_workspace(home).import_chroma(folder, name, destination), as_json)


def reindex(
    home: Home = None,
    as_json: Json = False,
    multilingual: Annotated[
        bool | None,
        typer.Option("--multilingual/--no-multilingual", help="First switch to multilingual models, or back."),
    ] = None,
) -> None:
    """Rebuild the indexes from the database, with the present embedder and passage size."""
    workspace = open_workspace(home)
    now = workspace.settings
    switching = workspace.configure_passages(now.embedder, now.passage_tokens, multilingual)
    for _ in with_progress(workspace.reindex() if multilingual is None else switching):
        pass
    documents = workspace.documents.find(user=OWNER)
    passages = sum(document.passages for document in documents)
    if as_json:
        print_json(documents=len(documents), passages=passages)
    else:
        say(f"Reindexed. Documents: {len(documents):,}. Passages: {passages:,}.")


def _report(events: Iterable["Progress | Outcome"], as_json: bool) -> None:
    from csks_core.workspace.corpus.ingestion import NOT_ENGLISH

    outcomes = []
    for outcome in with_progress(events):
        outcomes.append(outcome)
        if not as_json:
            say(outcome.line(), err=bool(outcome.error))
    if as_json:
        print_json(documents=[asdict(outcome) for outcome in outcomes])
    if not as_json and any(NOT_ENGLISH in outcome.warnings for outcome in outcomes):
        say("`csks reindex --multilingual` switches to the multilingual models.")
    if any(outcome.error for outcome in outcomes):
        raise typer.Exit(1)
