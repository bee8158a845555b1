"""`csks ask`, `csks grounding` and `csks search`."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from csks_core.answering.request import OFFERED
from csks_core.answering.trust import format_alpha
from csks_core.cli import options
from csks_core.cli.terminal import print_json, print_passage, say, with_progress
from csks_core.errors import InvalidInputError
from csks_core.passages import DEFAULT_TRUST
from csks_core.workspace.access.users import OWNER

if TYPE_CHECKING:
    from csks_core.workspace.answering.replies import Reply
    from csks_core.workspace.workspace import Workspace


def _with_request_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command a flag for each option of a request. One that is not given is None."""
    first, *others, _ = inspect.signature(command).parameters.values()
    for name, option in OFFERED.items():
        word = name.replace("_", "-")
        long = f"--{word}/--no-{word}" if option.type is bool else f"--{word}"
        names = ["-k", long] if name == "k" else [long]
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
    trust: Annotated[
        float | None, typer.Option(help=f"The trust of --context, from 0 to 1. [default: {DEFAULT_TRUST}]")
    ] = None,
    collection: Annotated[str | None, typer.Option(help="The collection of documents. [default: default]")] = None,
    sources: options.OnlySources = None,
    where: options.Where = None,
    follow_up: Annotated[
        bool, typer.Option("--follow-up", help="Continue from the last question, with its passages.")
    ] = False,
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
    from csks_core.workspace.corpus.fields import parse_fields

    if where and context is not None:
        raise InvalidInputError("--where narrows a search, and --context takes the search's place. Give one of them.")
    origin = {"context": context, "context_trust": trust, "collection": collection}
    given = origin | {"sources": sources and tuple(sources), "where": where and parse_fields(where)}

    def run(workspace: "Workspace") -> None:
        own: dict[str, Any] = {name: value for name, value in given.items() if value not in (None, [])}
        own = workspace.history_of(OWNER).latest().reply.followed_up(own) if follow_up else own
        chosen = {name: value for name, value in request.items() if value is not None}
        asked = workspace.profiles.question(question, alpha=alpha, sweep=sweep, **own | chosen)
        with closing(workspace.ask(asked, OWNER)) as replies:
            if as_json:
                print_json(**deque(replies, maxlen=1)[0].comparison())
            else:
                _print_reply(_stream(replies), show_prompt)

    options.offering_small_target(run, home, profile=profile, target=target, pair=pair, backend=backend)


def grounding(
    default: Annotated[
        Literal["on", "off", "profile"] | None,
        typer.Argument(help="Whether questions are grounded unless they say. 'profile' leaves a collection to that."),
    ] = None,
    collection: Annotated[str | None, typer.Option(help="Set it for this collection alone.")] = None,
    decline: Annotated[str | None, typer.Option(help="The sentence with which an answer declines.")] = None,
    min_support: Annotated[float | None, typer.Option(help="The support, from 0 to 1, that an answer needs.")] = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Show or set the defaults of grounded answers, which say only what the documents support."""
    if collection is None and default == "profile":
        raise InvalidInputError("'profile' is for a collection's default. Give --collection too.")
    if collection is not None and (decline, min_support) != (None, None):
        raise InvalidInputError("--decline and --min-support hold for every collection. Set them without --collection.")
    profiles, grounded = options.open_workspace(home).profiles, {"on": True, "off": False}.get(default or "")
    if collection is None:
        profiles.set_grounding(grounded, decline, min_support)
    elif default:
        profiles.set_grounded(collection, grounded)
    profile, own = profiles.current(), profiles.grounded_collections()
    if as_json:
        print_json(**profile.model_dump(include={"grounded", "decline", "min_support"}), collections=own)
        return
    for name, on in [("By default", profile.grounded), *((f"In “{name}”", on) for name, on in own.items())]:
        say(f"{name}, answers are {'' if on else 'not '}grounded.")
    say(f"A grounded answer needs a support of {profile.min_support:g}, or else says: {profile.decline}")


def search(
    query: Annotated[str, typer.Argument(help="A question, a name or a part number.")],
    k: Annotated[int, typer.Option("-k", "--k", help="How many passages.")] = 5,
    collection: options.Collection = "default",
    sources: options.OnlySources = None,
    where: options.Where = None,
    mode: Annotated[Literal["reranked", "fused", "dense", "keyword"], typer.Option(help="The ranking.")] = "reranked",
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Show the passages that a question would find, with their scores."""
    from csks_core.workspace.corpus.fields import parse_fields
    from csks_core.workspace.corpus.search import Query

    asked = Query(query, k, collection, tuple(sources or ()), mode=mode, where=parse_fields(where))
    hits = options.open_workspace(home).search_of(OWNER)(asked)
    if as_json:
        print_json(passages=[asdict(hit) for hit in hits])
        return
    for hit in hits:
        print_passage(hit, "" if hit.relevant else "not relevant")
    if not hits:
        say("No passage matches.")


def _stream(replies: Iterable["Reply"]) -> "Reply":
    """Print the steered answer as it is written, and return the finished reply."""
    from csks_core.workspace.home import Progress

    replies = iter(replies)
    reading = (r if _has_begun(r) else Progress("Reading", r.prompt_read) for r in replies)
    with closing(with_progress(reading)) as written:
        reply = next(written)
    say(f"Steered (α = {format_alpha(reply.steered.alpha)})", bold=True)
    shown = 0
    for reply in replies:
        say(reply.steered.text[shown:], end_line=False)
        shown = len(reply.steered.text)
    say(reply.steered.text[shown:])
    return reply


def _has_begun(reply: "Reply") -> bool:
    """A grounded answer's α is not settled until its first sentence has been checked."""
    writing = reply.status == "writing" and (bool(reply.steered.text) or not reply.question.grounded)
    return writing or reply.status == "finished"


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        say(f"    {line}")


def _print_reply(reply: "Reply", show_prompt: bool) -> None:
    _print_lines(reply.citation_lines())
    if reply.steered.disagreement:
        say("\nThe documents disagree", bold=True)
        _print_lines(reply.disagreement_lines())
    columns = [("Unsteered", reply.unsteered), ("Without documents", reply.closed_book)]
    for title, answer in [*columns, *((f"α = {format_alpha(alpha)}", answer) for alpha, answer in reply.sweep)]:
        say(f"\n{title}", bold=True)
        say(answer.text)
        _print_lines(reply.citation_lines(answer) if answer is reply.unsteered else [])
    if reply.steered.thoughts:
        say("\nThoughts, unsteered", bold=True)
        say(reply.steered.thoughts)
    how = reply.steered.alpha_reason + (
        f" It was steered by {reply.steered.steered_by}." if reply.steered.alpha else ""
    )
    say("\n".join(["", how, *reply.warnings(), *reply.notes, ""]))
    if reply.steered.abstained and reply.shown():
        say("Nearest passages", bold=True)
    for position in reply.shown():
        use = reply.steered.passage_uses[position]
        print_passage(reply.passage(position), "" if use == "used" else use)
    if show_prompt:
        say("\nPrompt", bold=True)
        say(reply.prompt)
