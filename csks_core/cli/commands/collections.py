"""`csks collections`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from csks_core.cli.options import Home, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.names import collection_name

if TYPE_CHECKING:
    from csks_core.workspace.workspace import Workspace

app = typer.Typer(help="Say which accounts may use each collection.", no_args_is_help=True)


@app.command("list")
def list_collections(home: Home = None, as_json: Json = False) -> None:
    """List the collections, with the accounts that each is limited to."""
    _print(open_workspace(home), as_json)


@app.command()
def limit(
    name: str,
    users: Annotated[list[str] | None, typer.Argument(help="With none, only admins may use it.")] = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Limit a collection to admins and these accounts, in place of any others. It need not have documents yet."""
    workspace = open_workspace(home)
    _warn_if_unknown(workspace, name)
    workspace.limits.set(name, users or [])
    _print(workspace, as_json)


@app.command("open")
def open_collection(name: str, home: Home = None, as_json: Json = False) -> None:
    """Let every account use a collection again."""
    workspace = open_workspace(home)
    _warn_if_unknown(workspace, name)
    workspace.limits.set(name, None)
    _print(workspace, as_json)


def _warn_if_unknown(workspace: "Workspace", name: str) -> None:
    if collection_name(name) not in (known := workspace.documents.collections(OWNER)):
        say(f"There is no collection '{name}' yet. This changes nothing for {', '.join(known)}.", err=True)


def _print(workspace: "Workspace", as_json: bool) -> None:
    limits, names = workspace.limits.all(), workspace.documents.collections(OWNER)
    counts = Counter(document.collection for document in workspace.documents.find(user=OWNER))
    if as_json:
        print_json(collections=[{"name": n, "documents": counts[n], "members": limits.get(n)} for n in names])
    else:
        users = {name: ", ".join(["admins", *members]) for name, members in limits.items()}
        print_table(["name", "documents", "open to"], [[n, counts[n], users.get(n, "everyone")] for n in names])
