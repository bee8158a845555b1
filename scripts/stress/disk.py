"""Fills the disk under a running server, again and again, and frees it.

Each request must succeed or be refused with a message, and all that succeeded must be there afterwards, with no repair.
Give it a small file system of its own, such as one from `mount -t tmpfs -o size=64m tmpfs FOLDER`.
"""

import argparse
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx2

from csks_core.workspace.answering.history import NOT_LOGGED
from scripts.stress.harness import CSKS, csks, environment, finish, print_rows, serving

MOST_MB = 500
LEFT_FREE = (0, 4_000, 30_000, 100_000, 300_000, 1_000_000)  # bytes, a round each


def fill(ballast: Path, left: int) -> None:
    with suppress(OSError), ballast.open("wb") as file:
        file.write(bytes(max(shutil.disk_usage(ballast.parent).free - left, 0)))


class User:
    def __init__(self) -> None:
        self.http, self.random = httpx2.Client(timeout=300), random.Random(0)
        self.stored: list[str] = []
        self.asked = 0
        self.statuses, self.messages = Counter[int](), set[str]()
        self.faults: list[str] = []

    def work(self) -> None:
        for _ in range(12):
            code = f"K{self.random.getrandbits(32)}"
            text = "".join(f"Crate {code} is in bay {bay}.\n\n" * 20 for bay in range(3))
            if self.took(self.http.post("/documents", files={"files": (f"{code}.txt", text)})):
                self.stored.append(code)
        asked = {"question": "Who runs Acme?", "documents": ["Ada does."], "max_tokens": 2}
        if self.took(reply := self.http.post("/compare", json=asked)):
            self.asked += NOT_LOGGED not in reply.json()["notes"]
        else:
            self.faults.append(f"An answer failed: {reply.text[:300]}")
        self.took(self.http.post("/audits", json={"minutes": 0}))
        self.took(self.http.post("/search", json={"query": "crate", "mode": "dense"}))

    def took(self, reply: httpx2.Response) -> bool:
        self.statuses[reply.status_code] += 1
        if reply.status_code == 500:
            self.faults.append(f"{reply.url.path} answered 500.")
        elif reply.is_error:
            self.messages.add(reply.json()["error"]["message"])
        return reply.is_success and not any(one["error"] for one in reply.json().get("documents", ()))

    def check(self, when: str) -> None:
        for code in self.stored:
            reply = self.http.post("/search", json={"query": code, "mode": "keyword", "k": 1})
            if [hit["document"] for hit in reply.json().get("passages", ())] != [f"{code}.txt"]:
                self.faults.append(f"{when}, {code} is not found: {reply.text[:300]}")
                return
        if not (reply := self.http.post("/search", json={"query": "crate", "mode": "dense"})).is_success:
            self.faults.append(f"{when}, a dense search fails: {reply.text[:300]}")


def refused(home: Path, *arguments: object, **settings: object) -> str:
    """The command's last words."""
    command, variables = [*CSKS, *map(str, arguments)], environment(home, **settings)
    ended = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    clear = ended.returncode == 1 and "Traceback" not in ended.stderr
    return ended.stderr.strip().splitlines()[-1] if clear else f"Status {ended.returncode}: {ended.stderr[-600:]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    disk, user = parser.parse_args().folder, User()
    if shutil.disk_usage(disk).total > MOST_MB * 1e6:
        parser.error(f"{disk} is on a file system of over {MOST_MB} MB, which is probably not the one to fill")
    logs = Path(tempfile.mkdtemp(prefix="csks-disk-"))
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        home, ballast = Path(folder, "home"), Path(folder, "ballast")
        with serving(home, logs / "first.log") as server:
            user.http.base_url = httpx2.URL(f"{server.url}/v1")
            user.work()
            for left in LEFT_FREE:
                fill(ballast, left)
                user.work()
                ballast.unlink()
                user.check(f"After a round with {left:,} bytes free")
            fill(ballast, 0)
            user.work()
            user.faults += server.complaints()
        commands = [("backup", Path(folder, "backup.zip")), ("eval", "starter"), ("audit",)]
        commands.append(("history", "export", Path(folder, "history.csv")))
        said = [refused(home, *command) for command in commands]
        ballast.unlink()
        user.faults += [f"{path.name} is left half written." for path in Path(folder).glob("*.*")]
        said.append(refused(home, "ask", "Who?", "--context", "Ada.", cache=Path(folder, "cache")))
        user.faults += [words for words in said if not re.match("Error: .*(disk is full|No space left)", words)]
        with serving(home, logs / "second.log", run_jobs=False) as server:
            user.http.base_url = httpx2.URL(f"{server.url}/v1")
            user.check("After a kill on the full disk")
            if len(csks(home, "history", "list", "--limit", 1000)["history"]) < user.asked:
                user.faults.append("An answer is missing from the history.")
    print_rows(["Status", "Requests"], sorted(user.statuses.items()))
    print(f"Documents stored: {len(user.stored)}.", *sorted(user.messages), *said, sep="\n")
    finish(user.faults)


if __name__ == "__main__":
    main()
