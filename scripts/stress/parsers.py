"""Feeds our parsers damaged copies of real input. Each must be read, or refused with a message, and quickly.

A reader turns any exception into "the file is damaged". Where one began in our own code, that is a fault too.
"""

import argparse
import io
import json
import random
import shutil
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from csks_core.answering.profiles import Profile
from csks_core.answering.trust import TrustCurve, parse_alpha
from csks_core.evaluation.datasets import from_sheets
from csks_core.evaluation.plans import listed
from csks_core.settings import Settings
from csks_core.web.api.chat_request import ChatRequest
from csks_core.web.server.errors import ApiError
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.upkeep import backups
from csks_core.workspace.workspace import Workspace
from retrieval import readers
from retrieval.readers import pdf
from retrieval.readers.records import RECORD_READERS, read_records
from scripts.stress.harness import finish, print_rows

ROOT = Path(__file__).parents[2]
SLOW_SECONDS = 5
SEED_BYTES = 100_000

_PIECES = (
    b'"|,|;|\t|\n|\r|\0|[|]|{|}|null|[]|{}|""|-1|1e999|NaN|true|\xff\xfe|\\ud800|\xe2\x80\xa8|../|A. |<table>|<tr>|'
    b'<td rowspan="99" colspan="0">|</td>|<h1>|<pre>|<context>|</context>|99999999999999999999|\xc2\xb2'
).split(b"|")
_VALUES: tuple[object, ...] = (
    None,
    "",
    " ",
    0,
    -1,
    1.5,
    True,
    [],
    {},
    [[]],
    [None],
    ["a", 1],
    {"a": {}},
    "\ud800",
    10**30,
)
_CHAT = {
    "model": "csks:1.5",
    "stop": ["\n"],
    "documents": None,
    "messages": [
        {"role": "system", "content": "<context>Ada runs Acme.</context>"},
        {"role": "user", "content": [{"type": "text", "text": "Who?"}]},
    ],
}

Parser = Callable[[bytes], object]


def mutated(data: bytes, rng: random.Random) -> bytes:
    """A package is mostly changed within one of its parts, and JSON mostly in one of its values."""
    if data.startswith(b"PK") and rng.random() < 0.9:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(made := io.BytesIO(), "w") as new:
            chosen = rng.choice(old.namelist())
            for name in old.namelist():
                new.writestr(name, mutated(old.read(name), rng) if name == chosen else old.read(name))
        return made.getvalue()
    if data.startswith((b"{", b"[")) and rng.random() < 0.7:
        try:
            return json.dumps(_changed(json.loads(data), rng)).encode()
        except ValueError:
            pass
    changed = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(changed) + 1)
        stop = start + rng.choice([0, 0, 1, 8, 200, len(changed)])
        changed[start:stop] = rng.choice([b"", rng.randbytes(2), rng.choice(_PIECES), data[start:stop] * 3])
    return bytes(changed)


def _changed(value: object, rng: random.Random) -> object:
    if isinstance(value, dict) and value and rng.random() < 0.95:
        key = rng.choice(list(value))
        return value | {key: _changed(value[key], rng)}
    if isinstance(value, list) and value and rng.random() < 0.8:
        index = rng.randrange(len(value))
        return [*value[:index], _changed(value[index], rng), *value[index + 1 :]]
    return rng.choice(_VALUES)


def _start_of(path: Path) -> bytes:
    """Its first records, or nothing where a file is too large and cannot be cut."""
    data = path.read_bytes()
    if path.suffix == ".json" and data.lstrip().startswith(b"["):
        return json.dumps(json.loads(data)[:3]).encode()
    if path.suffix == ".jsonl" or (path.suffix == ".json" and data.rstrip().partition(b"\n")[0].endswith(b"}")):
        return data.splitlines()[0]
    binary = path.suffix in (".pdf", ".ipynb", ".rtf") or b"\0" in data
    return b"" if binary and len(data) > SEED_BYTES else data[: SEED_BYTES if binary or "htm" in path.suffix else 3000]


def cases(samples: list[Path], folder: Path) -> Iterator[tuple[str, bytes, Parser]]:
    workspace, file = Workspace(Settings.load(home=folder / "home")), folder / "input"

    def saved(data: bytes) -> Path:
        file.write_bytes(data)
        return file

    def restore(data: bytes) -> None:
        shutil.rmtree(folder / "restored", ignore_errors=True)
        empty = Workspace(Settings.load(home=folder / "restored"))
        try:
            deque(backups.restore(empty, saved(data)), maxlen=0)
        finally:
            empty.home.database.close()

    def import_pair(data: bytes) -> None:
        workspace.pairs.remove(workspace.pairs.add([saved(data)], "copy").name, ())

    def document(name: str) -> Parser:
        return lambda data: readers.read(name, data)

    def questions(name: str) -> Parser:
        return lambda data: from_sheets(name, read_records(name, data))

    for path in (path for sample in samples for path in sorted(sample.rglob("*.*"))):
        if path.suffix in readers.READERS and path.suffix != ".png" and (seed := _start_of(path)):
            yield f"documents, {path.suffix}", seed, document(path.name)
        if path.suffix in RECORD_READERS and (seed := _start_of(path)):
            yield f"questions, {path.suffix}", seed, questions(path.name)
    profile = Profile(alpha=1.0, sources={"forum": -1}, models={"pair": "starter"}).text().encode()
    yield "profiles", profile, lambda data: Profile.read(saved(data))
    workspace.pairs.export("starter", folder / "pair.zip")
    yield "pairs", (folder / "pair.zip").read_bytes(), import_pair
    workspace.sources.add("handbook")
    deque(backups.back_up(workspace, folder / "backup.zip"), maxlen=0)
    yield "backups", (folder / "backup.zip").read_bytes(), restore
    yield "chat requests", json.dumps(_CHAT).encode(), lambda d: ChatRequest.model_validate_json(d).asked(workspace)
    yield "lists of α", b"-1,5; 0; 1.5", lambda d: [parse_alpha(one) for one in listed(d.decode(errors="replace"))]

    def curve(data: bytes) -> float:
        return TrustCurve.parse(point.split(":") for point in data.decode(errors="replace").split())(0.3)

    yield "trust curves", b"0:-1.5 0,5:0 1:1.5", curve


def fault(error: BaseException) -> str:
    """Nothing, for a refusal that was meant."""
    if isinstance(error, (*USER_ERRORS, ApiError, ValidationError)):
        cause = error.__cause__
        if not (cause and "is damaged, or is not really" in str(error)) or isinstance(cause, UnicodeError):
            return ""
        if not traceback.extract_tb(cause.__traceback__)[-1].filename.startswith(str(ROOT / "retrieval")):
            return ""
        error = cause
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="*", help="folders of documents and of files of questions")
    parser.add_argument("--seconds", type=float, default=10, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="csks-fuzz-"))
    warnings.simplefilter("ignore")
    pdf.has_ocr = lambda: False  # It takes seconds a page, and is no parser of ours.
    by_parser: dict[str, list[tuple[bytes, Parser]]] = {}
    for name, seed, parse in cases([ROOT / "examples", *arguments.samples], folder):
        by_parser.setdefault(name, []).append((seed, parse))
    faults, rows = dict[str, Path](), []
    for name, seeds in sorted(by_parser.items()):
        rng, counts, slowest, spent = random.Random(f"{arguments.seed} {name}"), Counter[str](), 0.0, 0.0
        while spent < arguments.seconds:
            seed, parse = rng.choice(seeds)
            data, began, found = mutated(seed, rng), time.process_time(), ""
            try:
                parse(data)
                counts["read"] += 1
            except Exception as error:
                counts["refused"] += 1
                found = fault(error)
            spent, slowest = spent + (seconds := time.process_time() - began), max(slowest, seconds)
            if found := found or ("It was slow" if seconds > SLOW_SECONDS else ""):
                faults.setdefault(f"{name}: {found}", folder / f"fault-{len(faults)}").write_bytes(data)
        rows.append([name, f"{counts['read']:,}", f"{counts['refused']:,}", f"{slowest:.2f}"])
    print_rows(["Parser", "Read", "Refused", "Slowest, s"], rows)
    finish([f"{found}, for {path}" for found, path in faults.items()])


if __name__ == "__main__":
    main()
