"""Flags that several commands share, and the workspace that they open."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csks_core.errors import NotEnoughMemoryError

if TYPE_CHECKING:
    from csks_core.workspace.workspace import Workspace

Home = Annotated[Path | None, typer.Option(help="The folder that holds your data.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Collection = Annotated[str, typer.Option(help="The collection of documents.")]
OnlyCollection = Annotated[str | None, typer.Option(help="Only in this collection.")]
OnlySource = Annotated[str | None, typer.Option(help="Only in this source.")]
OnlySources = Annotated[list[str] | None, typer.Option("--source", help="Only in this source. May be repeated.")]
Meta = Annotated[
    list[str] | None,
    typer.Option(
        "--meta", metavar="KEY=VALUE", help="Give each document this field. KEY= removes it. May be repeated."
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="KEY=VALUE", help="Only in documents with this field. May be repeated."),
]
IncludeCode = Annotated[
    bool,
    typer.Option("--include-code", help="Also read a folder's JSON, source and config files, which can hold secrets."),
]
Target = Annotated[str | None, typer.Option(help="The model that answers: a hub name, a folder, ollama:NAME or a URL.")]
Profile = Annotated[str | None, typer.Option(help="A profile's file, which gives the models, the prompt and α.")]
Pair = Annotated[str | None, typer.Option(help="The proxy pair: a name from `csks pairs list`, or a folder.")]
Backend = Annotated[str | None, typer.Option(help="auto, onnx or transformers.")]
Data = Annotated[str, typer.Argument(metavar="FILE", help="A file, a folder, or a name from `csks datasets list`.")]
JobId = Annotated[int, typer.Argument(metavar="ID", help="As `csks jobs list` shows it.", min=1, max=2**62)]
Detach = Annotated[bool, typer.Option("--detach", help="Queue the job and return, without following it.")]
WriterUrl = Annotated[str, typer.Option(help="An OpenAI-compatible server that writes, in the target's place.")]
WriterModel = Annotated[str, typer.Option(help="Its model.")]
Seed = Annotated[int, typer.Option(help="Of every random choice.")]
Limit = Annotated[int | None, typer.Option(help="Take a seeded sample of this many questions, across ranks.")]


def open_workspace(home: Path | None, **settings: Any) -> "Workspace":
    from csks_core.answering.profiles import settings_for
    from csks_core.workspace.workspace import Workspace

    return Workspace(settings_for(home=home, **settings))


def offering_small_target(run: Callable[["Workspace"], None], home: Path | None, **settings: Any) -> None:
    """Run a command that loads the models. Where they do not fit, ask a person about the smaller target."""
    try:
        run(open_workspace(home, **settings))
    except NotEnoughMemoryError as error:
        if not (error.smaller_target and sys.stdin.isatty()):
            raise
        typer.echo(error, err=True)
        typer.confirm(f"Use {error.smaller_target} this time?", default=True, abort=True, err=True)
        run(open_workspace(home, **settings | {"target": error.smaller_target}))
