"""What the stress scripts share: the `csks` command in a home of its own, a server, and a verdict."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import psutil

from csks_core.errors import NotFoundError
from csks_core.workspace.access.users import OWNER

if TYPE_CHECKING:
    from csks_core.workspace.workspace import Workspace

CSKS = [sys.executable, "-m", "csks_core"]


class Served(NamedTuple):
    url: str
    process: psutil.Process
    log: Path

    def complaints(self) -> list[str]:
        found = re.findall("^.*(?:Traceback|database is locked).*", self.log.read_text(encoding="utf-8"), re.MULTILINE)
        return [f"The server's log, {self.log}, has: {line}" for line in found]


def environment(home: Path, **settings: object) -> dict[str, str]:
    """The models are those that the caller's own CSKS_* variables name."""
    return os.environ | {f"CSKS_{name.upper()}": str(value) for name, value in (settings | {"home": home}).items()}


def csks(home: Path, *arguments: object, **settings: object) -> Any:
    """What the command prints with --json."""
    command = [*CSKS, *map(str, arguments), "--json"]
    ended = subprocess.run(command, env=environment(home, **settings), capture_output=True, text=True, check=False)
    if ended.returncode:
        raise SystemExit(f"csks {arguments} failed:\n{ended.stdout}{ended.stderr}")
    return json.loads(ended.stdout)


@contextmanager
def started(home: Path, log: Path, *arguments: object, **settings: object) -> Iterator[subprocess.Popen[bytes]]:
    """A command, which is killed at the end with all that it started, as by `kill -9`."""
    command, variables = [*CSKS, *map(str, arguments)], environment(home, **settings)
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=variables, stdout=output, stderr=output, start_new_session=True) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def serving(home: Path, log: Path, **settings: object) -> Iterator[Served]:
    with started(home, log, "serve", "--port", 0, "--host", "127.0.0.1", **settings) as server:
        if not (ready := until(lambda: re.search(rb"ready at (\S+)\s", log.read_bytes()), server)):
            raise SystemExit(f"The server did not start:\n{log.read_text(encoding='utf-8')}")
        yield Served(ready[1].decode(), psutil.Process(server.pid), log)


def until(condition: Callable[[], Any], process: subprocess.Popen[bytes], pause: float = 0.05) -> Any:
    """Its first true value, or a false one if the process ends before that."""
    while not (found := condition()) and process.poll() is None:
        time.sleep(pause)
    return found


def stored_texts(workspace: "Workspace", source: str) -> dict[str, str]:
    """Each of a source's documents, by its name."""
    texts, documents = {}, workspace.documents
    for one in documents.find(source=source, user=OWNER):
        with suppress(NotFoundError):  # A sync has just replaced or removed it.
            texts[one.name] = "\n".join(
                passage.text for passage in documents.passages(one.id, 0, one.passages, user=OWNER)
            )
    return texts


def file_texts(folder: Path) -> dict[str, str]:
    """The same, of the documents that a sync should make of a folder's short text files."""
    return {path.relative_to(folder.parent).as_posix(): path.read_text("utf-8") for path in folder.glob("*.txt")}


def print_rows(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def finish(faults: Sequence[str]) -> NoReturn:
    print(f"Faults: {len(faults):,}", *faults[:30], sep="\n")
    sys.exit(bool(faults))
