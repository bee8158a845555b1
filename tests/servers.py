"""A real PostgreSQL and a real Chroma server, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path

import httpx2
import psycopg

from tests.using import wait_for

PASSWORD = "p%40ss-word"  # as an address spells p@ss-word


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, ready, **options):
    def answers():
        with suppress(httpx2.TransportError, psycopg.OperationalError):
            return ready()

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(answers, process)
            yield
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def postgres():
    """Its address, without a database's name."""
    places = [os.environ["PATH"], f"{sys.prefix}/postgres/bin", *glob("/usr/lib/postgresql/*/bin")]
    initdb = shutil.which("initdb", path=os.pathsep.join(places))
    assert initdb, "This needs PostgreSQL, which `scripts/test --full` installs."
    with tempfile.TemporaryDirectory() as folder:
        data, port, options = f"{folder}/data", free_port(), {"cwd": folder, "stderr": subprocess.DEVNULL}
        Path(folder, "password").write_text("p@ss-word")
        if os.geteuid() == 0:  # It refuses to run as root.
            shutil.chown(folder, options.setdefault("user", "nobody"))
        made = [initdb, data, "--username=csks", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        subprocess.run([*made, "--encoding=UTF8", "--no-locale"], check=True, stdout=subprocess.DEVNULL, **options)
        command = [Path(initdb).with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        url = f"postgresql://csks:{PASSWORD}@127.0.0.1:{port}"
        with running([*command, "--timezone=Asia/Tokyo"], lambda: execute(f"{url}/postgres", "SELECT 1"), **options):
            yield url


@contextmanager
def chroma(port):
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder, "--host", "127.0.0.1"]
        with running([*command, "--port", str(port)], lambda: httpx2.get(f"{url}/api/v2/heartbeat").is_success):
            yield url


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(statement).statusmessage
