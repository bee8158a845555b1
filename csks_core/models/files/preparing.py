"""Makes a folder of the cache once. It appears whole or not at all, and is made again if it is cut short.

The work needs torch or transformers, which take seconds to import and never give their memory back. So it is done in a
child process, which runs this module.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from csks_core import errors
from csks_core.atomic import is_whole, record_sizes

_ERROR = "\0"  # before the child's error, to tell it from what a library prints


def prepared(folder: Path, model: str, maker: str, *arguments: Any) -> Path:
    """`maker` is a `module:function`, which is called with an empty folder, the model and the arguments, as JSON."""
    if is_whole(folder):
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "conversion.lock"):
        if not is_whole(folder):  # Another process may have made it while this one waited.
            for leftover in (folder, *folder.parent.glob("partial-*")):
                shutil.rmtree(leftover, ignore_errors=True)
            with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as scratch:
                (output := Path(scratch, "made")).mkdir()
                in_child(json.dumps([maker, output, model, *arguments], default=str))
                for path in output.iterdir():
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
                record_sizes(output, list(output.iterdir()))
                output.rename(folder)
    return folder


def stamps(files: Iterable[Path]) -> str:
    """What changes when one of the files does."""
    return "".join(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in sorted(files))


def failure(output: Path, model: str, cause: str) -> errors.ConversionError:
    return errors.ConversionError(
        f"Converting {model} failed: {cause.rstrip('.')}. Nothing half-made was kept in {output.parents[1]}, so it is "
        "safe to try again."
    )


def make(job: str) -> None:
    maker, output, model, *arguments = json.loads(job)
    module, function = maker.split(":")
    try:
        getattr(import_module(module), function)(Path(output), model, *arguments)
    except errors.CsksError:
        raise
    except Exception as error:  # A full disk or a damaged file fails in each library's own way.
        raise failure(Path(output), model, str(error).strip()[:500] or repr(error)) from error


def in_child(job: str) -> None:
    """Its progress bars go to this process's terminal. Its error comes by a pipe, since a full disk would lose it."""
    command = [sys.executable, "-m", __name__, job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        said = child.stdout.read() if child.stdout else b""
        if not child.wait():
            return
    if _ERROR.encode() in said:
        kind, message = json.loads(said.rpartition(_ERROR.encode())[2].splitlines()[0])
        raise getattr(errors, kind, errors.CsksError)(message)
    _, output, model, *_ = json.loads(job)
    raise failure(Path(output), model, "the process was killed, which is usually for lack of memory")


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing is ever written, so this returns when the pipe closes.
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Quantising is many small operations. On a busy machine, threads that spin between them starve each other.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if os.name != "nt":  # There a read that waits holds up the loading of every library that touches that stream.
        Thread(target=_end_with_the_parent, daemon=True).start()
    try:
        make(sys.argv[1])
    except errors.CsksError as error:
        print(_ERROR + json.dumps([type(error).__name__, str(error)]))
        sys.exit(1)
