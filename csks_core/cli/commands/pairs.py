"""`csks pairs`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from csks_core.cli.options import Home, Json, Target, open_workspace
from csks_core.cli.terminal import print_json, print_table, say, with_progress

if TYPE_CHECKING:
    from csks_core.steering.pairs import Pair
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="List, switch, import and export proxy pairs.", no_args_is_help=True)

_ABOUT = ("recipe", "data")


@app.command("list")
def list_pairs(home: Home = None, as_json: Json = False) -> None:
    """List the pairs, and the one in use."""
    _list(open_workspace(home), as_json)


@app.command()
def targets(home: Home = None, as_json: Json = False) -> None:
    """List targets with what they need on this machine, and the models that Ollama has."""
    from csks_core.models.suggestions import in_ollama, suggestions

    present, known = open_workspace(home).models.for_jobs()["target"], suggestions()
    served = [f"ollama:{model.name}" for model in in_ollama() or ()]
    if as_json:
        print_json(target=present, targets=[one._asdict() for one in known], ollama=served)
        return
    rows = [
        [one.target, one.memory, one.speed, *("yes" if own else "no" for own in (one.fits, one.run))] for one in known
    ]
    print_table(["target", "memory", "expected speed", "fits here", "run by us"], rows)
    if served:
        say(f"Ollama has {', '.join(served)}.")
    say(f"The target is {present}.")


@app.command()
def check(target: Target = None, home: Home = None, as_json: Json = False) -> None:
    """See in about a minute how well the pair in use steers a target: a few conflicts at each end of the dial."""
    from csks_core.workspace.home import Progress

    checks = open_workspace(home).models.check(target)
    (found,) = with_progress(one if one.share == 1 else Progress("Checking", one.share) for one in checks)
    if as_json:
        print_json(**asdict(found))
    else:
        say("\n".join(found.sentences()))


@app.command()
def show(name: str, home: Home = None, as_json: Json = False) -> None:
    """Print a pair's data, settings and scores."""
    pair = open_workspace(home).pairs.get(name)
    if as_json:
        print_json(pairs=[_described(pair)])
    else:
        print_pair(pair)


@app.command()
def use(name: str, target: Target = None, home: Home = None, as_json: Json = False) -> None:
    """Switch to a pair, in a running server too. If it cannot answer, nothing changes."""
    from csks_core.workspace.answering.models_in_use import Switch

    workspace = open_workspace(home)
    list(with_progress(workspace.models.switch(Switch(target, name))))
    _list(workspace, as_json)


@app.command("import")
def import_pair(
    paths: Annotated[list[Path], typer.Argument(help="A pair's folder or zip file; or P's peft folder, then N's.")],
    name: Annotated[str, typer.Option(help="[default: its own]")] = "",
    base: Annotated[str, typer.Option(help="The base model. [default: the one that it names]")] = "",
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Copy a pair of peft LoRA adapters into the home. Only safetensors are read."""
    workspace = open_workspace(home)
    say(f"Imported {workspace.pairs.add(paths, name, base).name}.", err=True)
    _list(workspace, as_json)


@app.command()
def export(
    name: str, path: Annotated[Path, typer.Argument(help="A new folder, or a .zip file.")], home: Home = None
) -> None:
    """Write a pair as two standard peft folders."""
    open_workspace(home).pairs.export(name, path)
    say(f"Wrote {path}.")


@app.command()
def remove(name: str, home: Home = None, as_json: Json = False) -> None:
    """Delete a pair that is not in use."""
    workspace = open_workspace(home)
    workspace.remove_pair(name)
    _list(workspace, as_json)


def print_pair(pair: "Pair") -> None:
    from csks_core.training.scoring import score_table

    say(f"{pair.name}, on {pair.base}", bold=True)
    say("\n".join(f"{key}: {value}" for key, value in pair.training.items()) or "Its training is not recorded.")
    header, rows = score_table(pair.scores)
    if rows:
        say(f"\nSteering {pair.scores.get('target')}. Out of 100, with 95% intervals.")
        print_table(header, rows)
    if verdict := pair.scores.get("verdict"):
        say(str(verdict), bold=True)


def _list(workspace: "Workspace", as_json: bool) -> None:
    active = workspace.models.pair_folder()
    rows: list[dict[str, Any]] = [
        _described(pair) | {"active": pair.folder == active} for pair in workspace.pairs.all()
    ]
    if as_json:
        print_json(pairs=rows)
        return
    about = [
        [r["name"], "in use" if r["active"] else "", r["base"], *(r["training"].get(k, "") for k in _ABOUT)]
        for r in rows
    ]
    print_table(["name", "", "base", *_ABOUT], about)


def _described(pair: "Pair") -> dict[str, Any]:
    return pair.manifest() | {"path": pair.folder}
