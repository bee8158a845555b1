"""`csks sources`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from csks_core.answering.trust import TrustCurve, format_alpha
from csks_core.cli.options import Home, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say
from csks_core.passages import DEFAULT_TRUST
from csks_core.workspace.access.users import OWNER

if TYPE_CHECKING:
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="Say how far each source is trusted.", no_args_is_help=True)


@app.command("list")
def list_sources(home: Home = None, as_json: Json = False) -> None:
    """List the sources, with the α that each one's trust gives."""
    _print(open_workspace(home), as_json)


@app.command()
def add(
    name: str,
    trust: Annotated[float, typer.Option(help="From 0 to 1.")] = DEFAULT_TRUST,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Make a source without documents. It gives its trust to a chat app's files of the same name."""
    workspace = open_workspace(home)
    workspace.sources.add(name, trust)
    _print(workspace, as_json)


@app.command()
def trust(
    name: str, value: Annotated[float, typer.Argument(help="From 0 to 1.")], home: Home = None, as_json: Json = False
) -> None:
    """Set a source's trust. It counts from the next question."""
    workspace = open_workspace(home)
    workspace.sources.set_trust(name, value)
    _print(workspace, as_json)


@app.command()
def addresses(
    name: str,
    claimed: Annotated[list[str] | None, typer.Argument(help="Such as example.com or example.org/docs.")] = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Set the domains and addresses whose web results take a source's trust. With none, it claims none."""
    workspace = open_workspace(home)
    workspace.sources.set_addresses(name, claimed or ())
    _print(workspace, as_json)


@app.command()
def remove(name: str, home: Home = None, as_json: Json = False) -> None:
    """Remove a source that has no documents."""
    workspace = open_workspace(home)
    workspace.sources.remove(name)
    _print(workspace, as_json)


@app.command()
def curve(
    points: Annotated[list[str] | None, typer.Argument(help="TRUST:ALPHA points, such as 0:-1.5 0.5:0 1:1.5.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Bring the default back.")] = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Show or set the curve from trust to α."""
    profiles = open_workspace(home).profiles
    if points or reset:
        profiles.set_curve(TrustCurve.parse([point.split(":") for point in points]) if points else None)
    if as_json:
        print_json(curve=[{"trust": trust, "alpha": alpha} for trust, alpha in profiles.curve().points])
    else:
        print_table(["trust", "α"], [[f"{trust:g}", format_alpha(alpha)] for trust, alpha in profiles.curve().points])


def _print(workspace: "Workspace", as_json: bool) -> None:
    alpha, sources = workspace.profiles.curve(), workspace.sources
    rows: list[dict[str, Any]] = [
        {"name": s.name, "trust": s.trust, "alpha": alpha(s.trust), "documents": s.documents, "addresses": s.addresses}
        for s in sources.all(OWNER)
    ]
    if as_json:
        print_json(sources=rows)
    elif rows:
        print_table(list(rows[0]), [[*[*row.values()][:-1], " ".join(row["addresses"])] for row in rows])
    else:
        say("No sources. `csks ingest PATH --source NAME` makes one.")
