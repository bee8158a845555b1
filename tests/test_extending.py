"""A new rule, backend, file type, data set or tab is one piece, and one line that registers it."""

from dataclasses import replace

import gradio as gr

from csks_core import Steerer
from csks_core.evaluation import datasets
from csks_core.evaluation.formats import Format
from csks_core.evaluation.items import Item
from csks_core.models.backends import BACKENDS, Backend
from csks_core.steering.methods import METHODS, Method
from csks_core.steering.rules import Rule, View
from csks_core.web import roles
from csks_core.web.page import app as page
from csks_core.workspace.access.users import OWNER
from retrieval.readers import READERS
from retrieval.sections import Content, Section
from tests.cacheless import CachelessModel
from tests.using import add, ask, files, found


def test_a_rule(workspace, monkeypatch):
    def only_token_70(e, _):
        return e.xp.where(e.xp.arange(len(e.c)) == 70, e.c, -e.xp.inf)

    monkeypatch.setitem(METHODS, "seventy", Method("one token", Rule(only_token_70, lambda _: (View.CONTEXT,)), "dial"))
    assert len(set(ask(workspace, "Who?", context="Ada.", alpha=1, method="seventy").steered.text)) == 1


def test_a_backend(tiny_models, steerer, monkeypatch):
    monkeypatch.setitem(BACKENDS, "mine", Backend(lambda weights, _: CachelessModel(weights)))
    own, options = Steerer.load(**tiny_models(), backend="mine"), {"method": "csks-no-negative", "max_new_tokens": 6}
    asked = [("Who?", "Ada.", [-3, 0, 3]), ("Where?", "Ada.", [3])]  # The second starts from the first one's prefix.
    assert own.backend == "mine"
    assert [own.compare(*one, **options) for one in asked] == [steerer.compare(*one, **options) for one in asked]


def test_a_file_type(csks, workspace, tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".rev", lambda data: Content([Section(data.decode()[::-1])]))
    files(tmp_path / "odd", {"a.rev": ".tlob enO"})
    csks("ingest", "odd")
    assert found(workspace, "bolt") == ["One bolt."]


def test_a_data_set(workspace, monkeypatch):
    riddles = Format("riddles", frozenset({"riddle", "key"}), lambda row, _: Item(row.text("riddle"), row.texts("key")))
    monkeypatch.setattr(datasets, "FORMATS", (riddles, *datasets.FORMATS))
    (item,) = workspace.datasets.add("r.csv", b"Riddle;Key\nWhat runs?;A river\n").items
    assert replace(item, place="") == Item("What runs?", ("A river",))


def test_a_tab(workspace, monkeypatch):
    class CountTab:
        def __init__(self, shared):
            with gr.Tab("Count", visible=False) as self.tab:
                self.tab.select(
                    roles.for_admins(lambda: len(shared.workspace.documents.find(user=OWNER))), None, gr.Number()
                )

    monkeypatch.setattr(page, "TABS", (*page.TABS, CountTab))
    add(workspace, {"a.txt": "One bolt."})
    events = page.build_page(workspace).fns.values()
    (count,) = (event for event in events if "CountTab" in getattr(event.fn, "__qualname__", ""))
    (greet,) = (event for event in events if event.name == "greet")
    assert count.fn() == 1 and greet.outputs[-1].label == "Count"
