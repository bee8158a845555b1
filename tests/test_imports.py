import os
import subprocess
import sys

import pytest

from tests.using import CSKS, HEAVY, LISTING_IMPORTS, imported

HELP = "from csks_core.cli.main import app; app(['--help'], standalone_mode=False)"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from csks_core import Steerer", ["gradio", "chromadb", "sqlalchemy", "torch", "transformers"]),
        (HELP, ["torch", "gradio", "sqlalchemy"]),
    ],
    ids=["library", "help"],
)
def test_nothing_heavy_is_loaded_without_need(code, unwanted):
    listing = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert "csks_core.errors" in loaded
    assert not set(unwanted) & set(loaded)


@pytest.mark.parametrize("command", ["ingest docs", "search Acme"])
def test_a_command_that_embeds_loads_no_torch(csks, command):
    csks("ingest", "docs/ceo.txt")
    log = subprocess.run([*CSKS, *command.split()], env=os.environ | LISTING_IMPORTS, capture_output=True, check=True)
    assert "onnxruntime" in (loaded := imported(log.stderr.decode())) and not {*HEAVY, "gradio"} & loaded


def test_the_transformers_backend_asks_the_hub_for_no_kernel():
    code = (
        "import sys; from csks_core.models.pytorch import bnb; bnb.import_offline(); "
        "assert 'bitsandbytes' in sys.modules and 'kernels' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
