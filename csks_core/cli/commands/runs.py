"""`csks eval` and `csks runs`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from csks_core.cli import following, options
from csks_core.cli.commands.jobs import print_jobs
from csks_core.cli.options import Detach, Home, JobId, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say, write_file
from csks_core.errors import InvalidInputError

if TYPE_CHECKING:
    from csks_core.workspace.runs.evaluations import Export, Run
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="Read, compare, export and repeat evaluations.", no_args_is_help=True)


def evaluate(
    data: options.Data,
    methods: Annotated[str | None, typer.Option(help="M,M or 'all'. [default: origin,prompt,cad,csks-reread]")] = None,
    alphas: Annotated[str | None, typer.Option(help="A,A. [default: -1.5,-0.5,0,0.5,1.5]")] = None,
    limit: options.Limit = None,
    form: Annotated[
        Literal["letters", "written"] | None, typer.Option(help="[default: letters, where the data has options]")
    ] = None,
    seed: options.Seed = 0,
    collection: Annotated[str, typer.Option(help="Searched for questions that have no passages.")] = "default",
    grounded: Annotated[
        bool, typer.Option("--grounded", help="Score declining, even if every question has an answer.")
    ] = False,
    min_support: Annotated[
        float | None, typer.Option(help="Score declining at this least support. [default: the profile's]")
    ] = None,
    target: options.Target = None,
    pair: options.Pair = None,
    backend: options.Backend = None,
    detach: Detach = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Measure methods and values of α on a set of questions."""
    from csks_core.evaluation.plans import DEFAULT_ALPHAS, DEFAULT_METHODS, listed, make_plan

    workspace = open_workspace(home, target=target, pair=pair, backend=backend)
    asked = grounded or min_support is not None
    plan = make_plan(
        workspace.datasets.find(data),
        DEFAULT_METHODS if methods is None else listed(methods),
        DEFAULT_ALPHAS if alphas is None else listed(alphas),
        form or ("written" if asked else None),
        limit,
        seed,
        collection,
    )
    least = workspace.profiles.current().min_support if min_support is None else min_support
    _see_through(
        workspace, workspace.evaluations.start(plan, workspace.models.for_jobs(), asked, least), detach, as_json
    )


@app.command("list")
def list_runs(home: Home = None, as_json: Json = False) -> None:
    """List the evaluations, the newest first."""
    print_jobs(open_workspace(home).evaluations.all(), as_json)


@app.command()
def show(run: JobId, home: Home = None, as_json: Json = False) -> None:
    """Print a run's results so far, and what it recorded."""
    _print(open_workspace(home).evaluations.get(run), as_json)


@app.command()
def diff(first: JobId, second: JobId, home: Home = None, as_json: Json = False) -> None:
    """Compare two runs: their figures, what they recorded, and the answers that are right in only one."""
    from csks_core.evaluation.reports import arm_name
    from csks_core.workspace.runs.comparing import Compared, gain_words

    evaluations = open_workspace(home).evaluations
    compared = Compared(evaluations.get(first), evaluations.get(second))
    figures = [(arm, metric, *compared.figures(metric, arm)) for arm in compared.arms for metric in compared.metrics]
    if as_json:
        listed = [
            {
                **arm._asdict(),
                "metric": metric.name,
                "first": ours.value,
                "second": theirs.value,
                "gain": gain._asdict(),
            }
            for arm, metric, ours, theirs, gain in figures
        ]
        answers = [
            {"question": one.question, **one.arm._asdict(), "answers": one.answers, "right": one.right}
            for one in compared.changes()
        ]
        print_json(runs=[first, second], figures=listed, differs=compared.records(), answers=answers)
        return
    names = [f"Run {first}", f"Run {second}"]
    rows = [
        [arm_name(arm), metric.label, ours, theirs, gain_words(gain)] for arm, metric, ours, theirs, gain in figures
    ]
    print_table(["Method", "Figure", *names, f"Run {first}'s gain"], rows) if rows else say(
        "They share no figure and method."
    )
    say()
    differs = [[name, *(str(value)[:40] for value in values)] for name, values in compared.records().items()]
    print_table(["What differs", *names], differs) if differs else say("They recorded the same settings.")
    for one in compared.changes():
        say(f"\n{one.question} ({arm_name(one.arm)})", bold=True)
        for name, text, right in zip(names, one.answers, one.right, strict=True):
            say(f"    {name}, {'right' if right else 'wrong'}: {' '.join(text.split())}")


@app.command()
def export(
    run: JobId,
    file: Annotated[Path, typer.Argument(help="A .json file gets everything, and a .csv file every answer.")],
    figures: Annotated[bool, typer.Option("--figures", help="Put the figures into the CSV instead.")] = False,
    home: Home = None,
) -> None:
    """Write a run as JSON or CSV."""
    kinds: dict[str, Export] = {".json": "json", ".csv": "figures" if figures else "answers"}
    if not (kind := kinds.get(file.suffix.lower())):
        raise InvalidInputError(f"{file} must end in .json or .csv.")
    write_file(file, open_workspace(home).evaluations.get(run).export(kind))


@app.command()
def repeat(run: JobId, detach: Detach = False, home: Home = None, as_json: Json = False) -> None:
    """Run the same questions, methods and models again."""
    workspace = open_workspace(home)
    _see_through(workspace, workspace.evaluations.repeat(run), detach, as_json)


def _see_through(workspace: "Workspace", run_id: int, detach: bool, as_json: bool) -> None:
    if following.see_through(workspace, run_id, detach, as_json, "run"):
        _print(workspace.evaluations.get(run_id), as_json)


def _print(run: "Run", as_json: bool) -> None:
    if as_json:
        print_json(**run.summary())
        return
    say(f"Run {run.job.id} ({run.job.status}): {run.job.title}", bold=True)
    say("\n".join([*run.report.findings(), *run.notes()]))
    for table in run.report.tables():
        say(f"\n{table.title}", bold=True)
        say(f"{table.about} Out of 100, with 95% intervals.".strip())
        print_table(*run.report.cells(table.metrics))
    say("\nRecorded", bold=True)
    say("\n".join(f"{name}: {value!r}" for name, value in run.record().items() if value is not None))
