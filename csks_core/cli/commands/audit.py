"""`csks audit` and `csks findings`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from csks_core.cli import following
from csks_core.cli.options import Backend, Collection, Detach, Home, Json, Pair, Seed, Target, open_workspace
from csks_core.cli.terminal import print_json, print_table, say, write_file
from csks_core.workspace.access.users import OWNER

if TYPE_CHECKING:
    from csks_core.workspace.auditing.findings import Finding
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="Read and settle what audits have found, and draft a test set.", no_args_is_help=True)

_MINUTES = "How long to look for passages that contradict the target's memory. 0 only compares documents."
_DECISION = "The side that holds; both, if each does; neither, if it is no conflict; or open, to undo."


def audit(
    collection: Collection = "default",
    minutes: Annotated[float, typer.Option(help=_MINUTES)] = 5,
    target: Target = None,
    pair: Pair = None,
    backend: Backend = None,
    detach: Detach = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Find where documents contradict each other, or the target's memory. It reads only what is new."""
    workspace = open_workspace(home, target=target, pair=pair, backend=backend)
    job_id = workspace.audits.start(collection, minutes, workspace.models.for_jobs())
    if following.see_through(workspace, job_id, detach, as_json, "job"):
        say("\n".join(line.text for line in workspace.jobs.log(job_id)[2:-1]), err=True)
        _print(workspace, collection, as_json, job=job_id)


@app.command("list")
def list_findings(collection: Collection = "default", home: Home = None, as_json: Json = False) -> None:
    """List a collection's findings, and what they say of each source."""
    _print(open_workspace(home), collection, as_json)


@app.command()
def settle(
    finding: Annotated[int, typer.Argument(metavar="ID", help="As `csks findings list` shows it.", min=1, max=2**62)],
    decision: Annotated[Literal["first", "second", "both", "neither", "open"], typer.Argument(help=_DECISION)],
    home: Home = None,
) -> None:
    """Settle a finding. A quote that is overruled wins no answer, until either text changes."""
    open_workspace(home).findings.settle(finding, None if decision == "open" else decision)
    say(f"Finding {finding} is {'open' if decision == 'open' else 'settled'}.")


@app.command()
def draft(
    collection: Collection = "default",
    questions: Annotated[int, typer.Option(help="How many to draft from passages.")] = 30,
    output: Annotated[Path | None, typer.Option(help="Also write the set to this .jsonl file.")] = None,
    seed: Seed = 0,
    detach: Detach = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Have the target write a test set from the passages and the settled findings."""
    workspace = open_workspace(home)
    job_id = workspace.audits.draft(
        collection, questions, workspace.models.for_jobs(), output.stem if output else "", seed
    )
    if not following.see_through(workspace, job_id, detach, as_json, "job"):
        return
    dataset = workspace.datasets.open(workspace.datasets.made_by(job_id))
    if output:
        write_file(output, [workspace.datasets.export(dataset.name)[1].decode()], quietly=as_json)
    if as_json:
        print_json(job=job_id, name=dataset.name, questions=workspace.datasets.records(dataset.name))
    else:
        print_table(
            ["kind", "question", "answer"], [[one.part, one.question, "".join(one.answers)] for one in dataset.items]
        )
        say(f"{dataset.summary()} A model wrote them, so read them before you rely on them.")


def _print(workspace: "Workspace", collection: str, as_json: bool, **more: object) -> None:
    from csks_core.workspace.auditing.findings import HEADINGS, section_of

    if as_json:
        print_json(**more, **workspace.audits.report(collection, OWNER))
        return
    found = workspace.findings.of(collection, OWNER)
    for section, own in groupby(found, section_of):
        say(f"\n{HEADINGS[section]}", bold=True)
        for finding in own:
            _print_finding(finding)
    if standings := workspace.findings.standings(found):
        say()
        rows = [
            [
                one.source,
                f"{one.trust:g}",
                one.contradicted,
                one.overruled,
                "" if one.suggested_trust is None else f"{one.suggested_trust:g}",
            ]
            for one in standings
        ]
        print_table(["source", "trust", "contradicted", "overruled", "suggested trust"], rows)
    say("\n`csks findings settle ID first` says which side holds." if found else "There are no findings.")


def _print_finding(finding: "Finding") -> None:
    say(f"\n{finding.id}. " + (f"Settled: {finding.decision}" if finding.decision else "Open"))
    for name, side in zip(("first", "second"), finding.sides, strict=False):
        place = ", ".join(
            filter(None, [side.document, side.location, f"trust {side.trust:g}", "overruled" * side.overruled])
        )
        say(f"  {name:<8}“{' '.join(side.quote.split())}” [{place}]")
    answers = {
        "asked": finding.question,
        "second": finding.remembered,
        "plain": finding.plain,
        "steered": finding.steered,
    }
    for name, text in answers.items() if finding.question else ():
        say(f"  {name:<8}{' '.join(text.split())}" + " [the model's memory]" * (name == "second"))
