"""Writes docs/generated/commands.md from the commands' own help."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from csks_core.cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "generated" / "commands.md"

_KINDS = {"str": "TEXT", "int": "N", "float": "NUMBER", "path": "PATH"}
_OPENING = """\
# Commands

`scripts/write_commands.py` writes this page from `--help`. [The command line](../reference/cli.md) says what the
commands print. Every command takes `--home FOLDER`, which is the folder that holds your data.
"""


def commands(command: Any = None, path: str = "csks") -> Iterator[tuple[str, Any]]:
    """Each command that does something, with the words that call it."""
    command = command or typer.main.get_command(app)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")
    if not hasattr(command, "commands"):
        yield path, command


def page() -> str:
    return "\n".join([_OPENING, *(_section(path, command) for path, command in commands())])


def _section(path: str, command: Any) -> str:
    context = typer.Context(command)
    records = (parameter.get_help_record(context) for parameter in command.params if parameter.name != "home")
    rows = [f"| `{_cell(flag)}` | {_cell(about)} |\n" for flag, about in filter(None, records)]
    about = re.sub(r"\n +", "\n", command.help.strip())
    return f"## {path}\n\n{about}\n" + ("\n| | |\n|---|---|\n" + "".join(rows) if rows else "")


def _cell(text: str) -> str:
    text = re.sub(r"<(?:list\[)?(str|int|float|path)[^>]*>", lambda kind: _KINDS[kind[1]], text)
    return " ".join(text.replace("\\[", "[").split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
