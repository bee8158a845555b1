"""The default models, once they are cached, are loaded without a word to any other machine."""

import subprocess
import sys

import pytest

from csks_core.settings import Settings
from csks_core.workspace.workspace import Workspace

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("the default target")]

LOADING = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        print(event, arguments, flush=True)
        os._exit(1)

sys.addaudithook(refuse)
from csks_core.settings import Settings
from csks_core.workspace.workspace import Workspace

Workspace(Settings.load(home=sys.argv[1])).models.load()
print("loaded")
"""


def test_cached_models_load_without_the_network(tmp_path):
    Workspace(Settings.load(home=tmp_path)).models.load()
    ended = subprocess.run([sys.executable, "-c", LOADING, tmp_path], capture_output=True, text=True, check=False)
    assert ended.stdout == "loaded\n", ended.stderr
