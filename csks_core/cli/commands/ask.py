"""`csks ask` and `csks search`."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from csks_core.cli import options
from csks_core.cli.terminal import print_hit, print_json, say, with_progress
from csks_core.steering.request import OFFERED
from csks_core.steering.trust import DEFAULT_TRUST, format_alpha

if TYPE_CHECKING:
    from csks_core.workspace.answering.replies import Reply
    from csks_core.workspace.workspace import Workspace


def _with_request_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command a flag for each option of a request. One that is not given is None."""
    first, *others, _ = inspect.signature(command).parameters.values()
    for name, option in OFFERED.items():
        names = ["-k"] * (name == "k") + [f"--{name.replace('_', '-')}"]
        flag = Annotated[option.type | None, typer.Option(*names, help=option.metadata["about"])]  # type: ignore[name-defined]
        others.append(first.replace(name=name, default=None, annotation=flag))
    command.__signature__ = inspect.Signature([first, *others])  # type: ignore[attr-defined]
    return command


@_with_request_options
def ask(
    question: Annotated[str, typer.Argument(help="What to ask.")],
    alpha: Annotated[
        str | None, typer.Option(help="A number (above 0 trusts the passages), 'auto', 'source' or 'calibrated'.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="Text to ask about, in place of the documents.")] = None,
    trust: Annotated[float, typer.Option(help="The trust of --context, from 0 to 1.")] = DEFAULT_TRUST,
    collection: options.Collection = "default",
    sources: options.OnlySources = None,
    follow_up: Annotated[bool, typer.Option("--follow-up", help="Continue from the last question.")] = False,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also answer at five values of α.")] = False,
    show_prompt: Annotated[bool, typer.Option("--show-prompt", help="Print the exact prompt.")] = False,
    profile: options.Profile = None,
    target: options.Target = None,
    pair: options.Pair = None,
    backend: options.Backend = None,
    home: options.Home = None,
    as_json: options.Json = False,
    **request: Any,
) -> None:
    """Answer a question three ways: steered, unsteered and without documents.

    α, k, the method and the system prompt are the profile's unless given. With no profile, α is automatic.
    """

    def run(workspace: "Workspace") -> None:
        asked = workspace.profiles.question(
            question,
            alpha=alpha,
            context=context,
            context_trust=trust,
            collection=collection,
            sources=tuple(sources or ()),
            history=workspace.history.latest().reply.conversation() if follow_up else (),
            sweep=sweep,
            **request,
        )
        with closing(workspace.ask(asked)) as replies:
            if as_json:
                print_json(**deque(replies, maxlen=1)[0].comparison())
            else:
                _print_reply(_stream(replies), show_prompt)

    options.offering_small_target(run, home, profile=profile, target=target, pair=pair, backend=backend)


def search(
    query: Annotated[str, typer.Argument(help="A question, a name or a part number.")],
    k: Annotated[int, typer.Option("-k", "--k", help="How many passages.")] = 5,
    collection: options.Collection = "default",
    sources: options.OnlySources = None,
    mode: Annotated[Literal["reranked", "fused", "dense", "keyword"], typer.Option(help="The ranking.")] = "reranked",
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Show the passages that a question would find, with their scores."""
    from csks_core.workspace.corpus.search import Query

    hits = options.open_workspace(home).search(Query(query, k, collection, tuple(sources or ()), mode=mode))
    if as_json:
        print_json(passages=[asdict(hit) for hit in hits])
        return
    for hit in hits:
        print_hit(hit, "" if hit.relevant else "not relevant")
    if not hits:
        say("No passage matches.")


def _stream(replies: Iterable["Reply"]) -> "Reply":
    """Print the steered answer as it is written, and return the finished reply."""
    from csks_core.workspace.home import Progress

    replies = iter(replies)
    reading = (r if r.status in ("writing", "finished") else Progress("Reading", r.prompt_read) for r in replies)
    with closing(with_progress(reading)) as written:
        reply = next(written)
    say(f"Steered (α = {format_alpha(reply.alpha)})", bold=True)
    shown = 0
    for reply in replies:
        say(reply.steered.text[shown:], end_line=False)
        shown = len(reply.steered.text)
    say(reply.steered.text[shown:])
    return reply


def _print_reply(reply: "Reply", show_prompt: bool) -> None:
    columns = [("Unsteered", reply.unsteered), ("Without documents", reply.closed_book)]
    for title, answer in [*columns, *((f"α = {format_alpha(alpha)}", answer) for alpha, answer in reply.sweep)]:
        say(f"\n{title}", bold=True)
        say(answer.text)
    say("\n" + "\n".join([reply.alpha_reason, *reply.warnings(), *reply.notes]) + "\n")
    for cited in reply.passages:
        print_hit(cited.hit, "" if cited.use == "used" else cited.use)
    if show_prompt:
        say("\nPrompt", bold=True)
        say(reply.prompt)
