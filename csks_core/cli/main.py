"""Gathers the commands, and turns a user's error into a message and exit status 1."""

import logging
import os
import sys
from collections.abc import Callable, Sequence

import typer

from csks_core.cli.commands import (
    ask,
    audit,
    calibrate,
    check,
    collections,
    datasets,
    documents,
    gate,
    history,
    ingest,
    jobs,
    keys,
    pairs,
    runs,
    serve,
    sources,
    sync,
    train,
    upkeep,
    users,
)
from csks_core.cli.terminal import say
from csks_core.workspace import USER_ERRORS

app = typer.Typer(
    name="csks",
    help="A dial for how far a language model trusts its documents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: dict[str, Callable[..., None]] = {
    "serve": serve.serve,
    "ask": ask.ask,
    "check": check.check,
    "search": ask.search,
    "grounding": ask.grounding,
    "ingest": ingest.ingest,
    "sync": sync.sync,
    "import-chroma": ingest.import_chroma,
    "reindex": ingest.reindex,
    "audit": audit.audit,
    "test": gate.test,
    "mcp": serve.mcp,
    "eval": runs.evaluate,
    "calibrate": calibrate.calibrate,
    "train": train.train,
    "worker": serve.worker,
    "doctor": upkeep.doctor,
    "backup": upkeep.backup,
    "restore": upkeep.restore,
    "migrate": upkeep.migrate,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(documents.app, name="documents")
app.add_typer(sources.app, name="sources")
app.add_typer(collections.app, name="collections")
app.add_typer(sync.app, name="syncs")
app.add_typer(history.app, name="history")
app.add_typer(audit.app, name="findings")
app.add_typer(runs.app, name="runs")
app.add_typer(calibrate.app, name="calibrations")
app.add_typer(datasets.app, name="datasets")
app.add_typer(pairs.app, name="pairs")
app.add_typer(jobs.app, name="jobs")
app.add_typer(users.app, name="users")
app.add_typer(keys.app, name="keys")


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    logging.basicConfig(format="%(message)s")
    for stream in (sys.stdout, sys.stderr):  # A Windows pipe's code page has no α.
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="csks")
    except USER_ERRORS as error:
        say(f"Error: {error}", err=True)
        sys.exit(1)
