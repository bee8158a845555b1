"""Looks over the machine and a home, and says what to do about each fault. It downloads and loads no model."""

import os
import platform
import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import psutil

from csks_core.answering.profiles import settings_for
from csks_core.models.backends import check_backend
from csks_core.models.files.hub import cache_folder, is_downloaded
from csks_core.models.onnx import kernel
from csks_core.models.pytorch.gpu import gpu_objection
from csks_core.servers import is_loopback
from csks_core.settings import Settings
from csks_core.steering.pairs import Pair
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.files import is_hidden
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.workspace import Workspace
from retrieval.readers.pdf import INSTALL_OCR, has_ocr

_LEAST_FREE_GB = 1
_FIRST_START_GB = 6  # the default models, and their graphs


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "note", "fault"]
    found: str
    advice: str = ""


def examine(**given: Any) -> Iterator[Finding]:
    """With the settings that these arguments give. A check that cannot be made is a fault, and the others go on."""
    yield from _attempted("hardware", _hardware)
    try:
        settings = settings_for(**given)
        check_backend(settings.backend)
    except USER_ERRORS as error:
        yield _fault("settings", error)
        return
    yield Finding("settings", "ok", f"The home is {settings.home}.")
    yield from _attempted("space", partial(_space, settings))
    try:
        workspace = Workspace(settings)
    except USER_ERRORS as error:
        yield _fault("store", error)
        yield from _attempted("models", partial(_models, settings, served=False))
        return
    server = workspace.indexer.server()
    yield from _attempted("models", partial(_models, settings.changed(**workspace.models.for_jobs()), bool(server)))
    for name, check in {"store": _store, "index": _index, "pairs": _pairs, "jobs": _jobs, "server": _server}.items():
        yield from _attempted(name, partial(check, workspace))
    if not has_ocr():
        yield Finding("scans", "note", "Scanned pages and pictures cannot be read.", f"{INSTALL_OCR}.")


def _attempted(name: str, check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except USER_ERRORS as error:
        yield _fault(name, error)


def _fault(name: str, error: Exception) -> Finding:
    """An error's first sentence is its cause, and the rest the way out."""
    cause, stop, advice = str(error).partition(". ")
    return Finding(name, "fault", cause + stop.strip(), advice)


def _hardware() -> Iterator[Finding]:
    import torch

    memory, instructions = psutil.virtual_memory(), torch.backends.cpu.get_cpu_capability()
    gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    found = (
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, {os.cpu_count()} cores "
        f"({instructions}), {memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB free, "
        f"{', '.join(f'{gpu.name} with {gpu.total_memory / 1e9:.0f} GB' for gpu in gpus) or 'no GPU'}."
    )
    if shutil.which("nvidia-smi") and (objection := gpu_objection()):
        yield Finding("hardware", "note", found, objection)
    elif not gpus and shutil.which("nvidia-smi"):
        yield Finding("hardware", "note", found, "An NVIDIA driver is here. To use its GPU, install torch for CUDA.")
    else:
        yield Finding("hardware", "ok", found)


def _space(settings: Settings) -> Iterator[Finding]:
    coming = 0 if settings.remote or is_downloaded(settings.target) else _FIRST_START_GB
    places = {
        "the home": (settings.home, 0, "CSKS_HOME"),
        "converted models": (settings.cache, coming, "CSKS_CACHE"),
        "downloads": (cache_folder(), coming, "HF_HOME"),
    }
    for what, (folder, more, variable) in places.items():
        present = next(path for path in (folder, *folder.parents) if path.exists())
        free, needed = shutil.disk_usage(present).free / 1e9, max(more, _LEAST_FREE_GB)
        found = f"{free:,.1f} GB is free for {what}, in {folder}."
        if not (present.is_dir() and os.access(present, os.W_OK)):
            yield Finding("space", "fault", f"{present} is no folder that you can write to.", f"Set {variable}.")
        elif free < needed:
            yield Finding("space", "fault", found, f"Free at least {needed} GB there, or set {variable}.")
        else:
            yield Finding("space", "ok", found)


def _models(settings: Settings, served: bool) -> Iterator[Finding]:
    pair = Pair.named_in(settings)
    local = {"proxies' base": pair.base} | ({} if settings.remote else {"target": settings.target})
    checks = {
        role: name for role in ("judge", "reader") if (name := getattr(settings, role)).lower() not in ("", "none")
    }
    for role, model in (local | {"embedder": settings.embedder, "reranker": settings.reranker} | checks).items():
        if is_downloaded(model):
            yield Finding("models", "ok", f"The {role} {model} is here.")
        elif Path(model).expanduser().is_absolute() or Path(model).is_dir():
            yield Finding("models", "fault", f"The {role} {model} is no model's folder.", "Correct that setting.")
        else:
            first_use = "Ask a grounded question" if role == "reader" else "Start"
            yield Finding(
                "models", "note", f"The {role} {model} is not downloaded.", f"{first_use} once with a connection."
            )
    if all(map(is_downloaded, local.values())):
        yield from _attempted("backend", partial(_backend, settings, pair, served))
    else:
        yield Finding("backend", "note", f"It is set to {settings.backend}.", "Look again once the models are here.")


def _backend(settings: Settings, pair: Pair, served: bool) -> Iterator[Finding]:
    from csks_core.models.loading import check_memory, load_models

    models = load_models(settings.changed(check_memory=False), pair.base, pair.adapters)
    if remote := models.remote:
        yield Finding("models", "ok", f"The target {remote.model} answers, as {remote.api}. {remote.cautions()[0]}")
    place, needed = "GPU" if models.proxies.on_gpu else "CPU", sum(model.needed_bytes for model in models.local)
    found = f"{models.backend}, on the {place}, with the pair {pair.name}. The models take about {needed / 1e9:.1f} GB."
    if place == "CPU" and models.backend == "transformers":
        yield Finding("backend", "note", found, "That is slow. Use onnx if it can run these models.")
    else:
        yield Finding("backend", "ok", found)
    if settings.quantise and any(model.backend == "onnx" for model in models.local):
        yield _kernel()
    if not served:  # A running server has its memory already.
        check_memory(settings.changed(check_memory=True), models.local)


def _kernel() -> Finding:
    if not (objection := kernel.objection()):
        return Finding("kernel", "ok", "The fast kernel can be used.")
    found = f"The fast kernel cannot be used: {objection}. ONNX Runtime's own is used."
    if "compiler" in objection:
        return Finding("kernel", "note", found, "Install gcc and libc6-dev, or your system's C compiler and headers.")
    return Finding("kernel", "ok", found)


def _store(workspace: Workspace) -> Iterator[Finding]:
    database = workspace.home.database
    with database.reading() as session:
        damage = database.kind.damage(session)
    if damage:
        yield Finding("store", "fault", f"{database.name} is damaged: {damage}.", database.kind.repair)
        return
    documents = workspace.documents.find(user=OWNER)
    counts = f"Documents: {len(documents):,}. Passages: {sum(document.passages for document in documents):,}."
    yield Finding("store", "ok", f"{database.name} is sound. {counts}")
    if os.name != "nt" and (folder := workspace.home.folder).stat().st_mode & 0o007:
        yield Finding("store", "note", "Other users of this machine can read the home.", f"Run `chmod 700 {folder}`.")


def _index(workspace: Workspace) -> Iterator[Finding]:
    """A search opens a collection's indexes, compares them with the database, and brings them level."""
    collections = {document.collection for document in workspace.documents.find(user=OWNER)}
    damaged = workspace.indexer.is_cut_short()
    for collection in collections:
        workspace.search_of(OWNER)(Query("doctor", 1, collection, mode="keyword"))
    if damaged and collections:
        yield Finding("index", "note", "It was not whole, and has been built again.", "Check the disk if that recurs.")
        return
    yield Finding("index", "ok", "Every collection can be searched." if collections else "There is nothing to index.")


def _pairs(workspace: Workspace) -> Iterator[Finding]:
    for folder in sorted(workspace.pairs.folder.glob("*/")):
        try:
            if not is_hidden(folder.name):
                Pair.open(folder)
        except USER_ERRORS as error:
            yield Finding("pairs", "fault", _fault("", error).found, f"Import it again, or remove {folder}.")


def _jobs(workspace: Workspace) -> Iterator[Finding]:
    jobs, supervisor = workspace.jobs.find(), workspace.jobs.supervisor
    waiting = [job for job in jobs if job.active]
    if waiting and not (supervisor.any_tends() or supervisor.worker_runs()):
        found = f"Job {waiting[-1].id} waits, and nothing runs jobs."
        yield Finding("jobs", "note", found, "Start `csks serve` or `csks worker`.")
    elif jobs and jobs[0].status == "failed":
        yield Finding("jobs", "note", f"Job {jobs[0].id} failed.", f"`csks jobs log {jobs[0].id}` says why.")
    else:
        yield Finding("jobs", "ok", f"Running or waiting: {len(waiting):,}.")


def _server(workspace: Workspace) -> Iterator[Finding]:
    host, port = workspace.settings.host, workspace.settings.port
    if server := workspace.indexer.server():
        yield Finding("server", "ok", f"It runs at {server.url}.")
    elif not (is_loopback(host) or workspace.accounts.exist()):
        yield Finding("server", "fault", f"The host {host} needs accounts.", "Run `csks users add NAME`.")
    else:
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
            yield Finding("server", "ok", f"None runs, and port {port} is free.")
        except OSError:
            yield Finding("server", "note", f"Port {port} of {host} is not free.", "Serve with another --port.")
