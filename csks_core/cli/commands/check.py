"""`csks check`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from csks_core.cli import options
from csks_core.cli.terminal import print_json, say, with_progress
from csks_core.errors import InvalidInputError
from csks_core.passages import Passage
from csks_core.workspace.access.users import OWNER


def check(
    question: Annotated[str, typer.Argument(help="What was asked.")],
    answer: Annotated[str, typer.Argument(help="The answer, from any model. '-' reads it from standard input.")],
    context: Annotated[
        list[str] | None, typer.Option(help="A passage, in place of the documents. Repeat it for each.")
    ] = None,
    collection: Annotated[str | None, typer.Option(help="The collection of documents. [default: default]")] = None,
    sources: options.OnlySources = None,
    where: options.Where = None,
    k: Annotated[int | None, typer.Option("-k", "--k", help="How many of a search's passages to check it by.")] = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Check any model's answer against passages or a collection. It loads no target."""
    from csks_core.workspace.corpus.fields import parse_fields
    from csks_core.workspace.home import Progress

    if context and (collection or sources or where or k is not None):
        raise InvalidInputError(
            "--context takes a search's place. Give it without --collection, --source, --where or -k."
        )
    workspace, text = options.open_workspace(home), sys.stdin.read() if answer == "-" else answer
    given = tuple(map(Passage, context)) if context else None
    scope = {"collection": collection, "sources": tuple(sources or ()), "where": parse_fields(where), "k": k}
    with closing(workspace.check(workspace.profiles.question(question, documents=given, **scope), text, OWNER)) as work:
        (reply,) = with_progress(
            one if one.status == "finished" else Progress("Checking", one.prompt_read) for one in work
        )
    if as_json:
        print_json(**reply.checked())
        return
    for line in reply.citation_lines():
        say(line)
    if reply.steered.disagreement:
        say("\nThe documents disagree", bold=True)
        say("\n".join(reply.disagreement_lines()))
    say("\n".join(["", f"Support: {reply.steered.support:.2f}", *reply.notes]))
