import gc
import json
import os
import secrets
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from csks_core import Steerer
from csks_core.cli.main import main
from csks_core.models.files import preparing
from csks_core.settings import Settings
from csks_core.workspace.encoders import load_embedder, load_reranker
from csks_core.workspace.workspace import Workspace
from tests import servers
from tests.using import files, variables

hypothesis_settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
hypothesis_settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--large", action="store_true", help="also run the slowest tests, one of which takes 12 GB of memory"
    )
    parser.addoption("--servers", action="store_true", help="keep each test's data in PostgreSQL and a Chroma server")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The tests' imports make a million objects that stay, and every full collection would look through them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(config, items):
    """A file stays on one core, and the slow files go first, so that the cores end together."""
    items.sort(key=lambda item: (not item.get_closest_marker("full"), item.path.parent.name not in ("cli", "jobs")))
    for item in items:
        if item.get_closest_marker("large") and not config.getoption("large"):
            item.add_marker(pytest.mark.skip("It is run with --large."))
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}/{item.path.stem}"))


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_user(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("CSKS_") and name != "CSKS_CACHE"]:
        del os.environ[name]
    os.environ["OLLAMA_HOST"] = f"127.0.0.1:{servers.free_port()}"  # and not the user's own
    os.environ["CSKS_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ["CSKS_THREADS"] = os.environ.get("OMP_NUM_THREADS", "0")


@pytest.fixture(scope="session", autouse=True)
def _converting_here():
    """A child process would import torch again for every tiny model."""
    with pytest.MonkeyPatch.context() as patch:
        in_child = preparing.in_child
        patch.setattr(preparing, "in_child", preparing.make)
        yield in_child


@pytest.fixture
def converting_in_a_child(_converting_here, monkeypatch):
    monkeypatch.setattr(preparing, "in_child", _converting_here)


@pytest.fixture(scope="session", name="tiny")
def _tiny():
    """It imports torch, which the process that hands out the tests can do without."""
    return import_module("tests.tiny")


@pytest.fixture(scope="session")
def tiny_models(tiny, tmp_path_factory):
    """The settings for a family's tiny target and pair."""
    folder = tmp_path_factory.mktemp("models")
    # A random reader would find disputes, and a random judge contradictions.
    shared = {"cache": folder / "cache", "quantise": False, "reader": "none", "judge": "none"}

    @cache
    def build(family):
        target = tiny.language_model(folder / family, family, padding=8 if family == "qwen2" else 0)
        pair = tiny.pair(folder / f"{family}-pair", family)
        return {"target": str(target), "pair": str(pair.folder), **shared}

    return lambda family="llama": build(family)  # The cache would take a default for another family, and build again.


@pytest.fixture(scope="session")
def stranger(tiny, tiny_models, tmp_path_factory):
    """The settings for the tiny pair, and a target with another tokenizer and template."""
    return tiny_models() | {"target": str(tiny.stranger(tmp_path_factory.mktemp("stranger")))}


@pytest.fixture(scope="session")
def tiny_encoders(tiny, tiny_models, _tiny_steerer, tmp_path_factory):
    """All is converted here, so that no command or server that a test starts has to import torch."""
    folder = tmp_path_factory.mktemp("encoders")
    made = {"embedder": tiny.encoder(folder / "embedder"), "reranker": tiny.encoder(folder / "reranker", reranker=True)}
    settings = Settings.load(**tiny_models(), **made, backend="onnx")
    load_embedder(settings), load_reranker(settings)
    return made


@pytest.fixture(scope="session")
def encoder_settings(tiny_models, tiny_encoders):
    return Settings.load(**tiny_models(), **tiny_encoders, backend="onnx")


@pytest.fixture(scope="session")
def _tiny_steerer(tiny_models):
    (steerer := Steerer.load(**tiny_models(), backend="onnx")).preload()
    return steerer


@pytest.fixture
def steerer(_tiny_steerer):
    _tiny_steerer.forget()
    return _tiny_steerer


@pytest.fixture(scope="session")
def _servers():
    with servers.postgres() as database, servers.chroma(servers.free_port()) as chroma:
        yield database, chroma


@pytest.fixture
def server_urls(_servers):
    """The settings for an empty database, and a Chroma server that other tests use too."""
    (database, chroma), name = _servers, f"test_{secrets.token_hex(6)}"
    servers.execute(f"{database}/postgres", f"CREATE DATABASE {name}")
    yield {"database_url": f"{database}/{name}", "chroma_url": chroma}
    servers.execute(f"{database}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def urls(request):
    return request.getfixturevalue("server_urls") if request.config.getoption("servers") else {}


@pytest.fixture
def settings(tmp_path, tiny_models, tiny_encoders, urls):
    return Settings.load(home=tmp_path / "home", backend="onnx", **tiny_models(), **tiny_encoders, **urls)


@pytest.fixture
def workspace(settings):
    return Workspace(settings)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("Other people's sample files are kept outside the project, in ../shared, which is absent.")
    return folder


@pytest.fixture(scope="session")
def shared_documents(shared_data):
    return shared_data / "documents"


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
