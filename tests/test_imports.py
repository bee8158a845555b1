import subprocess
import sys

import pytest

HELP = "from csks_core.cli.main import app; app(['--help'], standalone_mode=False)"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from csks_core import Steerer", ["gradio", "chromadb", "sqlalchemy"]),
        (HELP, ["torch", "gradio", "sqlalchemy"]),
    ],
    ids=["library", "help"],
)
def test_nothing_heavy_is_loaded_without_need(code, unwanted):
    listing = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert "csks_core.errors" in loaded
    assert not set(unwanted) & set(loaded)


def test_the_transformers_backend_asks_the_hub_for_no_kernel():
    code = (
        "import sys; from csks_core.models import bnb; bnb.import_offline(); "
        "assert 'bitsandbytes' in sys.modules and 'kernels' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
