"""`csks keys`."""

from dataclasses import asdict
from typing import Annotated

import typer

from csks_core.cli.options import Home, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say
from csks_core.workspace.access.users import OWNER

app = typer.Typer(help="Manage API keys, which the API asks for once there are accounts.", no_args_is_help=True)


@app.command()
def add(
    user: Annotated[str, typer.Argument(help="The account that the key acts as.")],
    label: Annotated[str, typer.Option(help="What it is for.")] = "",
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    workspace = open_workspace(home)
    secret = workspace.keys.add(workspace.accounts.get(user), label)
    if as_json:
        print_json(key=secret)
    else:
        say(secret)


@app.command("list")
def list_keys(home: Home = None, as_json: Json = False) -> None:
    """List the keys."""
    keys = open_workspace(home).keys.visible_to(OWNER)
    if as_json:
        print_json(keys=[asdict(key) for key in keys])
    elif keys:
        rows = [[key.id, key.user, key.label, f"…{key.ending}", f"{key.created_at:%Y-%m-%d}"] for key in keys]
        print_table(["id", "user", "label", "key", "made"], rows)
    else:
        say("No keys. `csks keys add USER` makes one.")


@app.command()
def revoke(
    key: Annotated[int, typer.Argument(metavar="ID", help="As `csks keys list` shows it.")], home: Home = None
) -> None:
    """Refuse a key from its next request on."""
    open_workspace(home).keys.revoke(key, OWNER)
    say(f"Revoked key {key}.")
