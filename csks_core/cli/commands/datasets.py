"""`csks datasets`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli import following, options
from csks_core.cli.options import Data, Detach, Home, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="List, fetch, build, export and remove sets of questions.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="As `csks datasets list` shows it.")]


@app.command("list")
def list_datasets(home: Home = None, as_json: Json = False) -> None:
    """List this home's sets, and the public ones that can be fetched."""
    from csks_core.evaluation.public import PUBLIC_SETS

    present = open_workspace(home).datasets.names()
    rows = [
        {"name": name, "present": name in present, "about": PUBLIC_SETS[name].about if name in PUBLIC_SETS else ""}
        for name in dict.fromkeys([*present, *PUBLIC_SETS])
    ]
    if as_json:
        print_json(datasets=rows)
    else:
        print_table(["name", "", ""], [[r["name"], "here" if r["present"] else "to fetch", r["about"]] for r in rows])


@app.command()
def show(data: Data, home: Home = None, as_json: Json = False) -> None:
    """Check a set, and print its format, size and hash. No model is loaded."""
    from csks_core.evaluation.items import digest

    dataset = open_workspace(home).datasets.find(data)
    if as_json:
        print_json(format=dataset.format, questions=len(dataset.items), hash=digest(dataset.items), notes=dataset.notes)
    else:
        say("\n".join([dataset.summary(), f"Hash: {digest(dataset.items)}", *dataset.notes]))


@app.command()
def fetch(name: Name, detach: Detach = False, home: Home = None, as_json: Json = False) -> None:
    """Download a public set from its publisher."""
    workspace = open_workspace(home)
    _see_through(workspace, workspace.datasets.fetch(name), detach, as_json)


@app.command()
def build(
    data: Data,
    name: Annotated[str, typer.Option(help="The new set's name.")],
    items: Annotated[int | None, typer.Option(help="Stop once this many are made.")] = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    writer_url: options.WriterUrl = "",
    writer_model: options.WriterModel = "",
    infinigram: Annotated[bool, typer.Option("--infinigram", help="Send subjects to Infini-gram for counts.")] = False,
    infinigram_url: Annotated[str, typer.Option(help="Send them to this Infini-gram server instead.")] = "",
    target: options.Target = None,
    pair: options.Pair = None,
    backend: options.Backend = None,
    detach: Detach = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Make ranked conflicts from the questions that the target knows."""
    from csks_core.evaluation.building.services import INFINIGRAM_URL
    from csks_core.workspace.runs.datasets import Build

    workspace = open_workspace(home, target=target, pair=pair, backend=backend)
    spec = Build(name, items, seed, writer_url, writer_model, infinigram_url or (INFINIGRAM_URL if infinigram else ""))
    job_id = workspace.datasets.build(workspace.datasets.find(data), spec, workspace.models.for_jobs(), limit)
    _see_through(workspace, job_id, detach, as_json)


@app.command()
def export(
    name: Name,
    folder: Annotated[Path, typer.Argument(help="Where to put it.", exists=True, file_okay=False)] = Path(),
    home: Home = None,
) -> None:
    """Copy a set out of the home: its file, or a zip if it is several."""
    from csks_core.workspace.exports import exporting

    file_name, content = open_workspace(home).datasets.export(name)
    with exporting(path := folder / file_name, overwrite=False) as file:
        file.write(content)
    say(f"Wrote {path}.")


@app.command()
def remove(name: Name, home: Home = None) -> None:
    """Delete a set. Runs that used it keep their results."""
    datasets = open_workspace(home).datasets
    datasets.remove(found := datasets.named(name))
    say(f"Removed {found}.")


def _see_through(workspace: "Workspace", job_id: int, detach: bool, as_json: bool) -> None:
    if not following.see_through(workspace, job_id, detach, as_json, "job"):
        return
    dataset = workspace.datasets.open(workspace.datasets.made_by(job_id))
    if as_json:
        path = workspace.datasets.folder / dataset.name
        print_json(job=job_id, dataset=dataset.name, path=path, questions=len(dataset.items))
    else:
        say(f"{dataset.summary()} `csks eval {dataset.name}` runs it.")
