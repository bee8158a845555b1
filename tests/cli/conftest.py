import json

import pytest

from csks_core.cli.main import main
from tests.using import files, variables


@pytest.fixture
def csks(settings, monkeypatch, capfd, tmp_path):
    """Runs a command, and gives its standard output, parsed if it is JSON; or if it is to fail, all of its output."""
    for name, value in variables(settings).items():
        monkeypatch.setenv(name, value)
    files(tmp_path / "docs", {"ceo.txt": "Ada runs Acme.", "plant.md": "Acme's plant is in Leeds.", "x.bin": "?"})
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        output = capfd.readouterr()
        assert ended.value.code == status, output.err
        return json.loads(output.out) if "--json" in arguments else output.out + (output.err if status else "")

    return run
