"""`csks test`."""

import json
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli import following, options
from csks_core.cli.terminal import print_json, say
from csks_core.errors import BadDataError, InvalidInputError
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.exports import exporting

if TYPE_CHECKING:
    from csks_core.evaluation.gate import Gate
    from csks_core.workspace.workspace import Workspace

FAILED, COULD_NOT_RUN = 1, 2

_BASELINE = "Fail on answers that were right in this run, or in this file from --json, and now are not."


def test(
    data: options.Data,
    collection: options.Collection = "default",
    fail_under: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Fail if fewer answers are right.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(metavar="RUN_OR_FILE", help=_BASELINE)] = None,
    junit: Annotated[Path | None, typer.Option(help="Write the answers to this file, as JUnit XML.")] = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Ask each question as this home answers it. Exits with 1 if the gate fails, and with 2 if it cannot run."""
    try:
        passed = _run(options.open_workspace(home), data, collection, fail_under, baseline, junit, as_json)
    except typer.Exit:
        raise
    except Exception as error:  # Whatever it is, it must not be taken for a failed gate.
        say(f"Error: {error}" if isinstance(error, USER_ERRORS) else traceback.format_exc(), err=True)
        raise typer.Exit(COULD_NOT_RUN) from error
    if not passed:
        raise typer.Exit(FAILED)


def _run(
    workspace: "Workspace",
    data: str,
    collection: str,
    least: float | None,
    baseline: str | None,
    junit: Path | None,
    as_json: bool,
) -> bool:
    from csks_core.evaluation.gate import Gate, checked
    from csks_core.workspace.runs.comparing import baseline_answers

    if least is not None and not 0 <= least <= 100:
        raise InvalidInputError(f"--fail-under is {least:g}. Give a percentage from 0 to 100.")
    dataset, limit = workspace.datasets.find(data), workspace.settings.max_file_mb * 1_000_000
    earlier = baseline_answers(workspace.evaluations, baseline, limit) if baseline else {}
    run_id = workspace.evaluations.start_as_home(dataset, collection, workspace.models.for_jobs())
    following.follow(workspace, run_id)
    run, search = workspace.evaluations.get(run_id), workspace.search_of(OWNER)
    answers = [
        checked(run.outcomes[n], earlier, lambda text: search.has(collection, text)) for n in sorted(run.outcomes)
    ]
    if baseline and all(one.before is None for one in answers):
        raise BadDataError(f"The baseline {baseline} has none of these questions. Give a run of the same file.")
    gate = Gate(answers, least)
    if junit:
        with exporting(junit) as file:
            file.write(gate.junit(dataset.name).encode())
    if as_json:
        verdict = {
            "passed": gate.passed,
            "percent": round(gate.percent, 2),
            "regressions": [*map(asdict, gate.regressions)],
        }
        print_json(**verdict, **json.loads("".join(run.export("json"))))
    else:
        _print(gate, run_id, bool(baseline))
    return gate.passed


def _print(gate: "Gate", run_id: int, has_baseline: bool) -> None:
    for one in sorted((one for one in gate.answers if not one.right), key=lambda one: one.regressed):
        say(f"{'Regression' if one.regressed else 'Wrong'}: {one.question} ({one.place})", bold=True)
        say("".join(f"    {line}\n" for line in one.lines()))
    said = [
        f"Run {run_id}: {sum(one.right for one in gate.answers)} of {len(gate.answers)} are right, {gate.percent:.0f}%."
    ]
    said += [f"That is under {gate.fail_under:g}%."] if gate.is_under else []
    said += [f"Regressions: {len(gate.regressions)}."] if has_baseline else []
    is_set = has_baseline or gate.fail_under is not None
    verdict = "The gate passed." if gate.passed else "The gate failed."
    say(" ".join([*said, verdict if is_set else "Give --fail-under or --baseline to fail a build on it."]), bold=True)
