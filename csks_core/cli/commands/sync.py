"""`csks sync` and `csks syncs`."""

import signal
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli import following
from csks_core.cli.options import Collection, Home, Json, Meta, open_workspace
from csks_core.cli.terminal import print_json, print_table, say, with_progress
from csks_core.errors import InvalidInputError
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.names import collection_name

if TYPE_CHECKING:
    from collections.abc import Iterable

    from csks_core.workspace.syncing.planning import Change
    from csks_core.workspace.syncing.requests import SyncRequest
    from csks_core.workspace.syncing.syncs import Syncs
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="List and remove the folders that sources follow.", no_args_is_help=True)

SyncId = Annotated[int, typer.Argument(metavar="ID", help="As `csks syncs list` shows it.")]

_AUDIT = "Audit the collection after each sync that changes it. [default: as last time, or not]"
_CODE = "Also read JSON, source and config files, which can hold secrets. [default: as last time, or not]"


def sync(
    folder: Annotated[Path, typer.Argument(help="Its subfolders are read too.", readable=False)],
    source: Annotated[str, typer.Option(help="The source that follows it.")],
    collection: Collection = "default",
    trust: Annotated[float | None, typer.Option(help="From 0 to 1: the source's trust.")] = None,
    meta: Meta = None,
    include_code: Annotated[bool | None, typer.Option("--include-code/--no-include-code", help=_CODE)] = None,
    audit: Annotated[bool | None, typer.Option("--audit/--no-audit", help=_AUDIT)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, and sync whenever the folder changes.")] = False,
    adopt: Annotated[bool, typer.Option("--adopt", help="Take over what was ingested from this folder.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Remove documents though it looks unmounted.")] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Make a source match a folder: add, replace, move and remove its documents."""
    from csks_core.workspace.corpus.fields import parse_fields
    from csks_core.workspace.corpus.ingestion import Destination
    from csks_core.workspace.syncing.requests import SyncRequest

    if watch and dry_run:
        raise InvalidInputError("Give --watch or --dry-run, not both.")
    request = SyncRequest(
        folder, Destination(collection, source, trust, parse_fields(meta)), include_code, adopt, force, audits=audit
    )
    workspace = open_workspace(home)
    syncs = workspace.syncs
    if watch:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            _watch(workspace, request, as_json)
        return
    changes = _report(with_progress(syncs.run(request, dry_run)), as_json, dry_run)
    _see_audit_through(workspace, collection)
    if any(change.error for change in changes):
        raise typer.Exit(1)


@app.command("list")
def list_syncs(home: Home = None, as_json: Json = False) -> None:
    """List the synced folders."""
    _print(open_workspace(home).syncs, as_json)


@app.command("watch")
def watch_sync(
    sync_id: SyncId,
    off: Annotated[bool, typer.Option("--off", help="Sync it only when asked to.")] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Have the server keep a sync up to date."""
    syncs = open_workspace(home).syncs
    syncs.set_watched(sync_id, not off)
    _print(syncs, as_json)


@app.command()
def remove(
    sync_id: SyncId,
    documents: Annotated[bool, typer.Option("--documents", help="Also delete the documents that it added.")] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Stop following a folder. Its files are never touched."""
    syncs = open_workspace(home).syncs
    syncs.remove(sync_id, documents)
    _print(syncs, as_json)


def _see_audit_through(workspace: "Workspace", collection: str) -> None:
    """One that the sync has started, where nothing else would run it."""
    job = workspace.audits.latest(collection_name(collection))
    if (
        job
        and job.status == "queued"
        and any(one.audits for one in workspace.syncs.all())
        and not workspace.jobs.supervisor.any_tends()
    ):
        following.follow(workspace, job.id)
        say(f"{workspace.jobs.log(job.id)[-2].text} `csks findings list` shows them.", err=True)


def _watch(workspace: "Workspace", request: "SyncRequest", as_json: bool) -> None:
    """After the first run it says only what is new, and an error does not end it."""
    runs, said = workspace.syncs.watch(request, Event()), ""
    standing = set(_report(with_progress(next(runs)), as_json))
    say(f"Watching {request.folder}. Ctrl-C stops.", err=True)
    for run in runs:
        try:
            changes, said = list(with_progress(run)), ""
        except USER_ERRORS as error:
            if said != (said := f"Error: {error}"):
                say(said, err=True)
            continue
        if news := [one for one in changes if one.made or (one.status != "unchanged" and one not in standing)]:
            _report(news, as_json)
        standing = set(changes)
        _see_audit_through(workspace, request.destination.collection or "")


def _report(changes: "Iterable[Change]", as_json: bool, dry_run: bool = False) -> list["Change"]:
    from csks_core.workspace.syncing.planning import tally

    done = []
    for change in changes:
        done.append(change)
        if not as_json and change.status != "unchanged":
            say(change.line().removesuffix(": "), err=bool(change.error))
    if as_json:
        print_json(documents=[asdict(change) for change in done], dry_run=dry_run)
    else:
        say(f"Nothing was changed. A sync would give: {tally(done)}." if dry_run else f"Synced: {tally(done)}.")
    return done


def _print(syncs: "Syncs", as_json: bool) -> None:
    from csks_core.workspace.syncing.syncs import sync_record

    found = syncs.all()
    if as_json:
        print_json(syncs=list(map(sync_record, found)))
    elif found:
        rows = [
            [
                *(one.id, one.folder, one.source, one.collection, "yes" if one.watched else "no"),
                f"{one.synced_at.astimezone():%Y-%m-%d %H:%M}" if one.synced_at else "not yet",
                one.error or "",
            ]
            for one in found
        ]
        print_table(["id", "folder", "source", "collection", "watched", "synced", ""], rows)
    else:
        say("No folders are synced. `csks sync FOLDER --source NAME` syncs one.")
