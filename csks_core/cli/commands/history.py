"""`csks history`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from csks_core.answering.trust import format_alpha
from csks_core.cli.options import Home, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say, write_file
from csks_core.errors import InvalidInputError
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.names import shortened

app = typer.Typer(help="Look back over past questions.", no_args_is_help=True)

_WORDS = "Only entries with these words."


@app.command("list")
def list_entries(
    words: Annotated[str, typer.Argument(help=_WORDS)] = "",
    limit: Annotated[int, typer.Option(help="How many.", min=1, max=100_000)] = 20,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """List the newest questions."""
    entries = open_workspace(home).history_of(OWNER).find(words, limit)
    if as_json:
        print_json(history=[entry.record() for entry in entries])
        return
    rows = [
        [
            entry.id,
            f"{entry.asked_at.astimezone():%Y-%m-%d %H:%M %Z}",
            format_alpha(entry.reply.steered.alpha),
            *(shortened(text, 50) for text in (entry.reply.question.text, entry.reply.steered.text)),
        ]
        for entry in entries
    ]
    print_table(["id", "asked", "α", "question", "steered answer"], rows)


@app.command()
def mark(
    entry: Annotated[int, typer.Argument(help="The id that `csks history list` shows.", min=1, max=2**62)],
    better: Annotated[
        Literal["steered", "unsteered", "closed_book"] | None, typer.Option(help="The better answer.")
    ] = None,
    right_answer: Annotated[str, typer.Option(help="Part several spellings with |.")] = "",
    wrong: Annotated[bool, typer.Option("--wrong", help="The steered answer is wrong.")] = False,
    home: Home = None,
) -> None:
    """Mark the better answer, or give the right one. This replaces any earlier mark."""
    open_workspace(home).history_of(OWNER).mark(entry, better, right_answer, wrong or None)
    say("Marked.")


@app.command()
def delete(
    entries: Annotated[list[int] | None, typer.Argument(help="Ids from `csks history list`.", min=1, max=2**62)] = None,
    words: Annotated[str, typer.Option(help=_WORDS)] = "",
    before: Annotated[datetime | None, typer.Option(help="Only entries from before this local time.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every entry.")] = False,
    home: Home = None,
) -> None:
    """Delete entries. This cannot be undone."""
    if sum(map(bool, (entries, words.strip() or before, everything))) != 1:
        raise InvalidInputError("Say which entries to delete: by their ids, by --words and --before, or with --all.")
    history = open_workspace(home).history_of(OWNER)
    ids: list[int | None] = [history.get(entry).id for entry in entries or ()]
    count = sum(history.remove_all(id=own, words=words, until=before) for own in ids or [None])
    say(f"Entries deleted: {count:,}.")


@app.command()
def dataset(home: Home = None) -> None:
    """Keep the marked answers as a data set, to calibrate on."""
    workspace = open_workspace(home)
    say(workspace.datasets.add_marked(workspace.history_of(OWNER).marked()).summary())


@app.command()
def export(file: Path, words: Annotated[str, typer.Option(help=_WORDS)] = "", home: Home = None) -> None:
    """Write the history as CSV."""
    write_file(file, open_workspace(home).history_of(OWNER).csv_lines(words))
