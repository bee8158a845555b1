"""Short ways to do what a user does."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import contextmanager, suppress
from threading import Thread

import psutil

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.server_link import ServerLink

CSKS = [sys.executable, "-m", "csks_core"]
HEAVY = {"torch", "transformers", "sentence_transformers", "peft", "onnx", "scipy.linalg"}  # for converting only
LISTING_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(log):
    """The modules that a process with `LISTING_IMPORTS` has listed."""
    return set(re.findall(r"^import time:.*\| +(\S+)$", log, re.MULTILINE))


def files(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    made = [File(folder / name.replace("/", "_"), name) for name in contents]
    for file, content in zip(made, contents.values(), strict=True):
        file.path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return made


def write(folder, contents):
    """Write texts to their paths in the folder, and return it. None deletes a file."""
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink(missing_ok=True) if text is None else (folder / name).write_text(text, encoding="utf-8")
    return folder


def add(workspace, contents, **destination):
    """Ingest files, given by name, and return their outcomes by name."""
    events = workspace.ingest(
        files(workspace.settings.home.parent / "files", contents), Destination(**destination), OWNER
    )
    return {event.name: event for event in events if isinstance(event, Outcome)}


def found(workspace, text, k=20, mode="keyword", **scope):
    return [hit.text for hit in workspace.search_of(OWNER)(Query(text, k, mode=mode, **scope))]


def ask(workspace, text, **options):
    return deque(workspace.ask(Question(text, **{"max_new_tokens": 8} | options), OWNER), maxlen=1)[0]


def variables(settings):
    return {f"CSKS_{name.upper()}": str(value) for name, value in settings.model_dump(exclude_unset=True).items()}


def wait_for(condition, process, seconds=600):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def follow_until(workspace, job_id, condition):
    assert any(map(condition, workspace.jobs.follow(job_id))), "the job finished first"


def finish(workspace, job_id):
    deque(workspace.jobs.follow(job_id), maxlen=0)


def workers():
    """The job workers that this test started, itself or through a server."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * ("csks_core.workspace.jobs.worker" in child.cmdline())
    return found


@contextmanager
def serving(settings, command=(*CSKS, "serve"), port=0):
    """A real server on a free loopback port. No traceback or warning may reach its log."""
    log = settings.home.with_suffix(f".{secrets.token_hex(4)}.log")
    with log.open("wb") as output:
        server = subprocess.Popen([*command, "--port", str(port)], env=os.environ | variables(settings), stderr=output)
    try:
        url = wait_for(lambda: re.search(rb"ready at (\S+)\s", log.read_bytes()), server)[1].decode()
        yield ServerLink.find(settings.home) or ServerLink(url, {})
    finally:
        server.terminate()
        server.wait()
        print(log.read_text(encoding="utf-8"))
    assert not re.search("Traceback|Warning:", log.read_text(encoding="utf-8"))


@contextmanager
def api_in_thread(workspace):
    """The API alone, behind its gate and its limits. It starts far sooner than a whole server."""
    import uvicorn
    from fastapi import FastAPI

    from csks_core.web.api.app import mount_api
    from csks_core.web.server.access import Gate
    from csks_core.web.server.limits import Limits

    app = FastAPI()
    mount_api(app, workspace)
    config = uvicorn.Config(Gate(Limits(app, workspace.settings), workspace, "token"), log_level="warning")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(config)
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = True
            thread.join()
