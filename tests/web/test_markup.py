import ast
from pathlib import Path

from csks_core.web.markup import without_commands

ROOT = Path(__file__).parents[2]
TERMINAL_ONLY = ("cli/", "upkeep/", "web/startup.py", "web/server/")


def raised_messages():
    """Of the code that the page can reach, with an x for each value."""
    for path in (path for package in ("csks_core", "retrieval") for path in (ROOT / package).rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if "`csks " not in source or any(part in path.as_posix() for part in TERMINAL_ONLY):
            continue
        for raising in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise)):
            texts = (
                node for node in ast.walk(raising) if isinstance(node, ast.Constant) and isinstance(node.value, str)
            )
            yield "x".join(node.value for node in sorted(texts, key=lambda node: (node.lineno, node.col_offset)))


def test_no_error_tells_a_browsers_user_to_run_a_command():
    with_commands = [message for message in raised_messages() if "`csks " in message]
    assert len(with_commands) > 10
    assert [message for message in with_commands if "`csks" in without_commands(message)] == []
    assert without_commands("There is no job 3. `csks jobs list` shows them all.") == "There is no job 3."
