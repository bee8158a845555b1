"""`csks doctor`, `csks backup`, `csks restore` and `csks migrate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from csks_core.cli.options import Backend, Home, Json, Pair, Profile, Target, open_workspace
from csks_core.cli.terminal import print_json, say, with_progress
from csks_core.workspace.access.users import OWNER


def doctor(
    profile: Profile = None,
    target: Target = None,
    pair: Pair = None,
    backend: Backend = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Check the hardware, the models, the free space and the store. It exits 1 if there is a fault."""
    from csks_core.workspace.upkeep.doctor import examine

    findings = []
    for finding in examine(home=home, profile=profile, target=target, pair=pair, backend=backend):
        findings.append(finding)
        if not as_json:
            say(f"{finding.status:<5}  {finding.check:<8}  {finding.found}", bold=finding.status == "fault")
            say(finding.advice and f"{'':<17}{finding.advice}", end_line=bool(finding.advice))
    healthy = all(finding.status != "fault" for finding in findings)
    if as_json:
        print_json(healthy=healthy, checks=list(map(asdict, findings)))
    raise typer.Exit(0 if healthy else 1)


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write.")], home: Home = None, as_json: Json = False
) -> None:
    """Write all of the home's data to one file. The server may go on running."""
    from csks_core.workspace.upkeep.backups import back_up

    list(with_progress(back_up(open_workspace(home), path := file.expanduser().resolve())))
    if as_json:
        print_json(backup=path, bytes=path.stat().st_size)
    else:
        say(f"Wrote {path}, {path.stat().st_size / 1e6:,.1f} MB.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `csks backup` wrote.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace the home's data, after backing it up.")] = False,
    with_access: Annotated[
        bool, typer.Option("--with-access", help="Also bring back its accounts, passwords, keys and limits.")
    ] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Bring the home's data back to a backup. A running server sees it at once."""
    from csks_core.workspace.upkeep import backups

    workspace, before, differences = open_workspace(home), None, []
    for event in with_progress(backups.restore(workspace, file.expanduser(), replace, with_access)):
        if isinstance(event, Path):
            say(f"What the home held is kept in {(before := event)}.", err=True)
        elif differences := event.differences:
            kept = "This home's access rules are kept; --with-access takes the backup's."
            say(
                "\n  ".join([kept if event.kept else "The backup's access rules are in force.", *differences]), err=True
            )
    documents = len(workspace.documents.find(user=OWNER))
    if as_json:
        print_json(documents=documents, previous=before, access_differences=differences)
    else:
        say(f"Restored. Documents: {documents:,}. The target is {workspace.settings.target}.")


def migrate(
    database_url: Annotated[str | None, typer.Option(help="An empty database: postgresql://USER@HOST/NAME.")] = None,
    chroma_url: Annotated[str | None, typer.Option(help="A `chroma run` server: http://HOST:8000.")] = None,
    home: Home = None,
) -> None:
    """Move the home's database and index to servers, and save their addresses in its settings."""
    from csks_core.settings import SETTINGS_FILE, Settings
    from csks_core.workspace.upkeep.moving import move_to_servers

    settings = Settings.load(home=home, database_url=database_url, chroma_url=chroma_url)
    list(with_progress(move_to_servers(settings)))
    say(f"Moved. {settings.home / SETTINGS_FILE} now names the servers; the home's old files are as they were.")
