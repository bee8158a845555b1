"""`csks users`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from csks_core.cli.options import Home, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from csks_core.workspace.access.accounts import Accounts

app = typer.Typer(
    help="Manage accounts. Once there is one, the web app asks everyone to sign in.", no_args_is_help=True
)

Oidc = Annotated[bool, typer.Option("--oidc", help="No password: they sign in at the OpenID Connect provider.")]


@app.command("list")
def list_users(home: Home = None, as_json: Json = False) -> None:
    """List the accounts."""
    _print(open_workspace(home).accounts, as_json)


@app.command()
def add(
    name: str,
    admin: Annotated[bool, typer.Option("--admin", help="The first account is always an admin's.")] = False,
    oidc: Oidc = False,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Make an account. The password is asked for, or read from standard input."""
    accounts = open_workspace(home).accounts
    accounts.add(name, None if oidc else _password(), admin)
    _print(accounts, as_json)


@app.command()
def password(name: str, oidc: Oidc = False, home: Home = None) -> None:
    """Set a new password, sign the user out everywhere, and revoke their API keys."""
    open_workspace(home).accounts.set_password(name, None if oidc else _password())
    done = "The account now signs in at the provider." if oidc else "The password is changed."
    say(f"{done} Its API keys are revoked.")


@app.command()
def role(name: str, role: Literal["admin", "user"], home: Home = None, as_json: Json = False) -> None:
    """Make someone an admin, or a plain user. It counts from their next click."""
    accounts = open_workspace(home).accounts
    accounts.set_admin(name, role == "admin")
    _print(accounts, as_json)


@app.command()
def remove(name: str, home: Home = None, as_json: Json = False) -> None:
    """Remove an account. Its documents and history stay."""
    accounts = open_workspace(home).accounts
    accounts.remove(name)
    _print(accounts, as_json)


def _password() -> str:
    """Never a flag, which other users of the machine could read."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


def _print(accounts: "Accounts", as_json: bool) -> None:
    rows = [
        {
            "name": user.name,
            "role": "admin" if user.admin else "user",
            "sign_in": "password" if user.has_password else "oidc",
        }
        for user in accounts.all()
    ]
    if as_json:
        print_json(users=rows)
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        say("No accounts, so the web app serves this machine alone. `csks users add NAME` makes one.")
