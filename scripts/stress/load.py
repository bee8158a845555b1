"""Many clients at once ask, upload, search, mark and disconnect, while jobs run and a synced, audited folder changes.

With --cores no job runs, the folder is not synced, and the clients work in bursts, so that the server takes only so
much of a machine.

Each client has an account, and a collection that is limited to it. Every answer must equal the one that its question
got on the idle server, and every search must find exactly the documents that the client has at that moment.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import httpx2

from csks_core.settings import Settings
from csks_core.workspace.access.users import User
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.workspace import Workspace
from scripts.stress.harness import Served, file_texts, finish, print_rows, serving, stored_texts

ALPHAS = (-1.5, 1.5)
SYNCED = "synced"  # a folder, its source and its collection, which only admins may use
SYNC_SECONDS = 300  # that it may lag behind its folder at the end
PARTS = 6  # of the run, for the server's memory


class Client:
    def __init__(self, url: str, user: User, key: str) -> None:
        self.http = httpx2.Client(base_url=f"{url}/v1", headers={"Authorization": f"Bearer {key}"}, timeout=600)
        self.user, self.random = user, random.Random(user.name)
        self.question = f"What is the code of locker {user.id}?"
        self.fact = f"The code of locker {user.id} is {self.random.randrange(1000, 10_000)}."
        self.documents: dict[str, str] = {}  # texts by name
        self.expected = {
            alpha: self._text(self.http.post("/chat/completions", json=self._chat(alpha))) for alpha in ALPHAS
        }
        self.grounded = self._text(self.http.post("/chat/completions", json=self._chat(1.5, grounded=True)))
        self.compared, self.busy = 0, 0
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.faults: list[str] = []

    def run(self, end: float, working: Event) -> None:
        weights = {self.ask: 2, self.stream: 2, self.compare: 1, self.disconnect: 2, self.chat_app: 1, self.ground: 1}
        weights |= {self.upload: 4, self.search: 4, self.delete: 2, self.filter: 1, self.mark: 1, self.collections: 1}
        while working.wait() and (began := time.monotonic()) < end:
            action = self.random.choices(list(weights), list(weights.values()))[0]
            try:
                action()
                self.seconds[action.__name__].append(time.monotonic() - began)
            except httpx2.HTTPStatusError as error:
                if error.response.status_code == 429:
                    self.busy += 1
                    time.sleep(int(error.response.headers["Retry-After"]))
                else:
                    self.faults.append(f"{action.__name__}: {error.response.status_code} {error.response.text}")
            except httpx2.TransportError as error:
                self.faults.append(f"{action.__name__}: {error!r}")
                return

    def ask(self) -> None:
        alpha = self.random.choice(ALPHAS)
        self._same(
            "answer", self._text(self.http.post("/chat/completions", json=self._chat(alpha))), self.expected[alpha]
        )

    def stream(self) -> None:
        alpha = self.random.choice(ALPHAS)
        reply = self.http.post("/chat/completions", json=self._chat(alpha, stream=True)).raise_for_status()
        chunks = [json.loads(line[5:]) for line in reply.text.splitlines() if line.startswith("data: {")]
        text = "".join(choice["delta"].get("content", "") for chunk in chunks for choice in chunk.get("choices", ()))
        self._same("stream", text, self.expected[alpha])

    def chat_app(self) -> None:
        """With α in the model's name, and the passage wrapped as Open WebUI wraps it."""
        alpha = self.random.choice(ALPHAS)
        wrapped = f'<context><source id="1" name="lockers.txt">{self.fact}</source></context>\n{self.question}'
        asked = {"model": f"csks:{alpha}:plain", "messages": [{"role": "user", "content": wrapped}], "max_tokens": 16}
        self._same("wrapped answer", self._text(self.http.post("/chat/completions", json=asked)), self.expected[alpha])

    def ground(self) -> None:
        reply = self.http.post("/chat/completions", json=self._chat(1.5, grounded=True))
        self._same("grounded answer", self._text(reply), self.grounded)

    def mark(self) -> None:
        entries = self.http.get("/history").raise_for_status().json()["history"]
        self._same("history", {entry["question"] for entry in entries}, {self.question})
        feedback = {"right_answer": str(self.random.getrandbits(40))}
        reply = self.http.post(f"/history/{self.random.choice(entries)['id']}/feedback", json=feedback)
        self._same("mark", reply.raise_for_status().json()["right_answer"], feedback["right_answer"])

    def collections(self) -> None:
        listed = self.http.get("/collections").raise_for_status().json()["collections"]
        self._same("view of others' collections", {one["name"] for one in listed} - {self.user.name, "default"}, set())
        refusal = self.http.post("/search", json={"query": "parcel", "collection": SYNCED})
        self._same("search of a closed collection", refusal.status_code, httpx2.codes.FORBIDDEN)

    def compare(self) -> None:
        alpha = self.random.choice(ALPHAS)
        asked = {"question": self.question, "documents": [self.fact], "alpha": alpha, "max_tokens": 16}
        reply = self.http.post("/compare", json=asked).raise_for_status().json()
        self.compared += 1
        self._same("comparison", reply["steered"], self.expected[alpha])

    def disconnect(self) -> None:
        """While it waits, or after a few pieces of the answer."""
        long = self._chat(1.0, stream=True, max_tokens=200, temperature=1.0)
        patience = self.random.choice([0.2, 2, 600])
        with (
            suppress(httpx2.TimeoutException),
            self.http.stream("POST", "/chat/completions", json=long, timeout=patience) as reply,
        ):
            if reply.is_error:
                reply.read()
            for _ in zip(range(self.random.randrange(8)), reply.raise_for_status().iter_lines(), strict=False):
                pass

    def upload(self) -> None:
        name = f"{self.random.randrange(6)}.txt"
        text = f"Parcel {self.random.getrandbits(40)} is in locker {self.user.id}."
        reply = self.http.post("/documents", files={"files": (name, text)}, data={"collection": self.user.name})
        (outcome,) = reply.raise_for_status().json()["documents"]
        self._same("upload", outcome["status"], "replaced" if name in self.documents else "added")
        self.documents[name] = text

    def search(self) -> None:
        if not self.documents:
            self.upload()
        mode = self.random.choice(["reranked", "dense", "keyword"])
        query = {"query": "parcel", "k": 20, "collection": self.user.name, "mode": mode}
        hits = self.http.post("/search", json=query).raise_for_status().json()["passages"]
        self._same(f"{mode} search", {hit["document"]: hit["text"] for hit in hits}, self.documents)

    def filter(self) -> None:
        document, where = self._document(), {"label": f"x{self.random.getrandbits(40)}"}
        self.http.patch(f"/documents/{document['id']}/fields", json=where).raise_for_status()
        reply = self.http.post("/search", json={"query": "parcel", "collection": self.user.name, "where": where})
        hits = reply.raise_for_status().json()["passages"]
        self._same("search by a field", [hit["document"] for hit in hits], [document["name"]])

    def delete(self) -> None:
        document = self._document()
        self.http.delete(f"/documents/{document['id']}").raise_for_status()
        del self.documents[document["name"]]

    def _document(self) -> Any:
        if not self.documents:
            self.upload()
        listed = self.http.get("/documents", params={"collection": self.user.name}).raise_for_status().json()
        return self.random.choice(listed["documents"])

    def _chat(self, alpha: float, **more: Any) -> dict[str, Any]:
        messages = [{"role": "user", "content": self.question}]
        return {"messages": messages, "documents": [self.fact], "alpha": alpha, "max_tokens": 16} | more

    def _text(self, reply: httpx2.Response) -> str:
        return str(reply.raise_for_status().json()["choices"][0]["message"]["content"])

    def _same(self, what: str, found: object, expected: object) -> None:
        if found != expected:
            self.faults.append(f"{self.user.name}'s {what} was {found!r}, and not {expected!r}")


def watch(
    workspace: Workspace, server: Served, admin: httpx2.Client, end: float, cores: float | None, working: Event
) -> list[float]:
    """Keep an evaluation running and the folder changing, or hold the clients back. Note the server's memory."""
    memory, began, used = list[float](), time.monotonic(), sum(server.process.cpu_times()[:2])
    while (now := time.monotonic()) < end:
        rested = not cores or sum(server.process.cpu_times()[:2]) - used <= cores * (now - began)
        (working.set if rested else working.clear)()
        admin.get(f"{server.url}/metrics").raise_for_status()
        admin.get("/history/overview").raise_for_status()
        sheet = f"question,answer\nWho runs depot {len(memory)}?,Ada\n"
        admin.post("/datasets", files={"files": ("depots.csv", sheet)}).raise_for_status()
        if admin.get("/datasets/depots.csv/file").text != sheet:
            raise SystemExit("A data set did not come back as it was uploaded.")
        if len(memory) % 2:
            admin.delete("/datasets/depots.csv").raise_for_status()
        if not cores:
            folder = Path(admin.get("/syncs/1").raise_for_status().json()["folder"])
            (folder / f"{len(memory) % 7}.txt").write_text(f"Crate {len(memory)} has come.", encoding="utf-8")
            (folder / f"{(len(memory) + 2) % 7}.txt").unlink(missing_ok=True)
            if len(memory) % 10 == 0:  # beside the watch's own runs
                admin.post("/syncs/1/run").raise_for_status()
        if not cores and not any(job.active for job in workspace.evaluations.all()):
            admin.post("/evaluations", json={"data": "starter", "methods": ["csks"], "limit": 2}).raise_for_status()
        memory.append(server.process.memory_info().rss / 1e6)
        time.sleep(2)
    working.set()
    return memory


def catches_up(workspace: Workspace, folder: Path) -> bool:
    end = time.monotonic() + SYNC_SECONDS
    while not (level := stored_texts(workspace, SYNCED) == file_texts(folder)) and time.monotonic() < end:
        time.sleep(1)
    return level


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--cores", type=float, help="the most that the server may use, on average")
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="csks-load-"))
    workspace = Workspace(Settings.load(home=folder / "home"))
    admin, *users = (workspace.accounts.add(f"user{n}", "a long password") for n in range(arguments.clients + 1))
    for collection, members in {SYNCED: [], **{user.name: [user.name] for user in users}}.items():
        workspace.limits.set(collection, members)
    (folder / SYNCED).mkdir()
    if not arguments.cores:
        workspace.syncs.set_up(SyncRequest(folder / SYNCED, Destination(SYNCED, SYNCED), audits=True))
    with (
        serving(folder / "home", folder / "server.log", log_api=True, log_api_compare=False) as server,
        ThreadPoolExecutor(len(users)) as pool,
    ):
        clients = [Client(server.url, user, workspace.keys.add(user)) for user in users]
        headers = {"Authorization": f"Bearer {workspace.keys.add(admin)}"}
        end, working = time.monotonic() + 60 * arguments.minutes, Event()
        running = [pool.submit(client.run, end, working) for client in clients]
        as_admin = httpx2.Client(base_url=f"{server.url}/v1", headers=headers, timeout=600)
        memory = watch(workspace, server, as_admin, end, arguments.cores, working)
        for one in running:
            one.result()
        faults = [] if catches_up(workspace, folder / SYNCED) else ["The synced documents differ from their files."]
        faults += [*server.complaints(), *(fault for client in clients for fault in client.faults)]
    for client in clients:
        asked = Counter(
            entry.reply.question.text for entry in workspace.history_of(client.user).find(limit=10**6, via="ask")
        )
        if asked != Counter({client.question: client.compared}):
            faults.append(f"{client.user.name} compared {client.compared} times, and has this history: {asked}")
    faults += [f"Job {job.id} failed. {job.error}" for job in workspace.jobs.find() if job.error]

    actions = sorted({action for client in clients for action in client.seconds})
    times = {action: [seconds for client in clients for seconds in client.seconds[action]] for action in actions}
    rows = [[action, len(own), f"{statistics.median(own):.1f}", f"{max(own):.1f}"] for action, own in times.items()]
    print_rows(["Action", "Done", "Median, s", "Longest, s"], rows)
    parts = [memory[len(memory) * n // PARTS : len(memory) * (n + 1) // PARTS] for n in range(PARTS)]
    print("The server's median memory in each sixth, MB:", *(f"{statistics.median(part):.0f}" for part in parts))
    late = memory[len(memory) // 2 :]
    slope = statistics.linear_regression(range(len(late)), late).slope * len(memory) / arguments.minutes
    print(f"Its trend over the second half: {slope:+.1f} MB a minute. The most: {max(memory):.0f} MB.")
    answered = sum(len(workspace.evaluations.get(job.id).report.outcomes) for job in workspace.evaluations.all())
    distinct = len({client.expected[ALPHAS[-1]] for client in clients})
    print(
        f"Told to wait: {sum(c.busy for c in clients)}. The job's questions: {answered}. Distinct answers: {distinct}."
    )
    finish(faults)


if __name__ == "__main__":
    main()
