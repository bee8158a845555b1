"""`csks calibrate` and `csks calibrations`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.answering.trust import format_alpha
from csks_core.cli import following, options
from csks_core.cli.commands.jobs import print_jobs
from csks_core.cli.options import Home, JobId, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say
from csks_core.errors import InvalidInputError
from csks_core.workspace.access.users import OWNER

if TYPE_CHECKING:
    from csks_core.workspace.runs.calibrations import Calibration
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="Read and apply past calibrations.", no_args_is_help=True)

Output = Annotated[Path | None, typer.Option(help="Where to write the profile. [default: in the home]")]


def calibrate(
    data: Annotated[str | None, typer.Argument(metavar="[FILE]", help="Questions and their right answers.")] = None,
    marked: Annotated[bool, typer.Option("--history", help="Use the answers marked in the history instead.")] = False,
    collection: Annotated[str, typer.Option(help="Searched for questions that have no passages.")] = "default",
    k: Annotated[int | None, typer.Option("-k", "--k", help="The most passages to read.")] = None,
    method: Annotated[str | None, typer.Option(help="As in `csks ask`.")] = None,
    system: Annotated[str | None, typer.Option(help="The system prompt.")] = None,
    max_new_tokens: Annotated[
        int | None,
        typer.Option(help="How much of each answer is written and marked. [default: 32, or 256 with must or must_not]"),
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Take a seeded sample of this many of the file's rows.")] = None,
    grounded: Annotated[
        bool | None,
        typer.Option("--grounded/--no-grounded", help="Make answers grounded, and find their least support."),
    ] = None,
    output: Output = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Apply the result, if it finds an α that helps or a least support.")
    ] = False,
    target: options.Target = None,
    pair: options.Pair = None,
    backend: options.Backend = None,
    detach: options.Detach = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Find the α that answers your questions best, and write it to a profile."""
    from csks_core.workspace.runs.calibrations import Asking

    if marked == (data is not None):
        raise InvalidInputError("Give either a file of questions and right answers, or --history.")
    if detach and (apply or output):
        raise InvalidInputError("--detach leaves no result to write or apply. Use `csks calibrations` afterwards.")
    workspace = open_workspace(home, target=target, pair=pair, backend=backend)
    calibrations, how = workspace.calibrations, Asking(collection, method, system, k, max_new_tokens, grounded)
    if data is None:
        run_id = calibrations.start_from_marks(workspace.history_of(OWNER).marked(), how, workspace.models.for_jobs())
    else:
        run_id = calibrations.start(workspace.datasets.find(data), how, workspace.models.for_jobs(), limit)
    if following.see_through(workspace, run_id, detach, as_json, "run"):
        _report(workspace, run_id, output, as_json, apply)


@app.command("list")
def list_calibrations(home: Home = None, as_json: Json = False) -> None:
    """List the calibrations, the newest first."""
    print_jobs(open_workspace(home).calibrations.all(), as_json)


@app.command()
def show(run: JobId, output: Output = None, home: Home = None, as_json: Json = False) -> None:
    """Print a calibration's result so far, and write its profile if it has finished."""
    _report(open_workspace(home), run, output, as_json)


@app.command("apply")
def apply_calibration(run: JobId, home: Home = None) -> None:
    """Make its values of α and its least support the default, from the next question on."""
    open_workspace(home).calibrations.apply(run)
    say(f"Applied calibration {run}.")


@app.command()
def reset(home: Home = None) -> None:
    """Go back to automatic α and the default prompt. Grounding stays as it is."""
    open_workspace(home).profiles.reset()
    say("α is automatic again. Grounding is as it was.")


def _report(workspace: "Workspace", run_id: int, output: Path | None, as_json: bool, apply: bool = False) -> None:
    calibration = workspace.calibrations.get(run_id)
    path = workspace.calibrations.save(run_id, output) if calibration.profile else None
    helps = calibration.can_apply
    if apply and helps:
        workspace.calibrations.apply(run_id)
    if as_json:
        print_json(**calibration.summary(), profile=path, applied=apply and helps)
        return
    _print(calibration)
    say(f"\nThe profile is {path}." if path else f"\nCalibration {run_id} is {calibration.job.status}.")
    if helps:
        say("It is applied." if apply else f"`csks calibrations apply {run_id}` applies it.")


def _print(calibration: "Calibration") -> None:
    from csks_core.evaluation.calibration import advice
    from csks_core.evaluation.calibration.sweeps import ALPHAS
    from csks_core.evaluation.calibration.threshold import DECISIONS

    if not (found := calibration.found):
        return
    say(advice.headline(found), bold=True)
    say("\n".join([*advice.reasons(found), *calibration.notes, ""]))
    print_table(advice.COMPARED, advice.compared(found))
    say()
    print_table(advice.BY_SOURCE, advice.by_source(found))
    say()
    curves = {"All sources": found.overall, **found.sources}.items()
    rows = [[name, *(f"{one.value:.0f}" for one in scope.curve())] for name, scope in curves]
    print_table(["Right at α =", *map(format_alpha, ALPHAS)], rows)
    for title, changed in (("Fixed", found.changed(True)), ("Broken", found.changed(False))):
        say(f"\n{title}: {len(changed):,}", bold=True)
        for sweep, alpha in changed:
            right = ". ".join(f"{label}: {text}" for label, text in sweep.expected.described().items())
            say(f"{sweep.expected.question} ({right})")
            say(f"    α = 0: {sweep.at(0).text!r}\n    α = {format_alpha(alpha)}: {sweep.at(alpha).text!r}")
    if threshold := calibration.threshold:
        say(f"\n{threshold.headline()}", bold=True)
        say(f"{threshold.reason()}\n")
        print_table(DECISIONS, threshold.rows())
        say()
        points = threshold.curve[:: -(-len(threshold.curve) // 10) or 1]
        rows = [[f"{one.min_support:g}", f"{one.answered:.0f}", str(one.right)] for one in points]
        print_table(["Least support", "Answered, of 100", "Right, of 100 answered"], rows)
