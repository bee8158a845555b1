import json
import shutil
import zipfile
from collections import deque
from dataclasses import replace
from pathlib import Path

import pytest
from peft import PeftModel
from transformers import AutoModelForCausalLM

from csks_core import Steerer
from csks_core.errors import CsksError, NotEnoughMemoryError
from csks_core.settings import Settings
from csks_core.steering.pairs import CONFIG, WEIGHTS, Pair
from csks_core.training.hardware import Hardware
from csks_core.training.plans import Choices
from csks_core.web.page.views import pair_views
from csks_core.workspace.answering.models_in_use import Switch
from tests import tiny
from tests.using import ask


@pytest.fixture
def outside(settings, tmp_path):
    """A pair's folder that is not the home's."""
    return Path(shutil.copytree(settings.pair, tmp_path / "theirs", ignore=shutil.ignore_patterns("base")))


def switch(workspace, **models):
    deque(workspace.models.switch(Switch(**models)), maxlen=0)


def names(workspace):
    return [pair.name for pair in workspace.pairs.all()]


def test_a_pair_comes_in_and_goes_out_as_standard_peft_folders(workspace, outside, tmp_path):
    pairs, digest = workspace.pairs, Pair.open(outside).digest()
    assert pairs.add([outside]).name == "tiny llama"
    pairs.export("TINY llama", tmp_path / "out.zip")
    pairs.export("tiny llama", tmp_path / "out")
    zipped = Path(shutil.make_archive(tmp_path / "folder", "zip", tmp_path, "out"))
    sources = {"a": [tmp_path / "out.zip"], "b": [zipped], "c": [outside / "positive", outside / "negative"]}
    assert {pairs.add(paths, name).digest() for name, paths in sources.items()} == {digest}
    assert names(workspace) == ["starter-2", "starter", "a", "b", "c", "tiny llama"]
    loaded = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(pairs.get("c").base), tmp_path / "out/negative"
    )
    assert loaded.peft_config["default"].r == 3
    with pytest.raises(CsksError, match="cannot be written"):
        pairs.export("a", tmp_path / "out")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "negative" / WEIGHTS).rename(f / "negative/adapter_model.bin"), "negative adapter is a pickle"),
        (lambda f: (f / "positive" / WEIGHTS).write_bytes(b"\x80\x04junk" * 9), "positive adapter .* damaged"),
        (lambda f: (f / "positive" / CONFIG).write_text('{"peft_type": "IA3"}'), "not a LoRA"),
        (lambda f: (f / "positive" / CONFIG).write_text(" " * 2_000_000), "too much"),
        (lambda f: (f / "positive" / CONFIG).unlink(), "has no adapter_config"),
        (lambda f: shutil.rmtree(f / "negative"), "two peft folders"),
        (lambda f: shutil.rmtree(f), "cannot be read"),
        (lambda f: (f / "pair.json").write_text('{"format": 99}'), "newer CSKS"),
        (lambda f: (f / "pair.json").write_text('{"format": 1, "name": "../up", "base": "b"}'), "cannot name a pair"),
        (lambda f: (f / "pair.json").write_text('{"format": 1, "name": "Starter", "base": "b"}'), "already a pair"),
    ],
)
def test_a_bad_pair_is_refused_and_leaves_nothing(workspace, outside, damage, message):
    damage(outside)
    with pytest.raises(CsksError, match=message):
        workspace.pairs.add([outside])
    assert list(workspace.pairs.folder.glob("*")) == []


def test_only_a_pairs_own_files_are_taken_from_a_zip(workspace, outside, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "pair", "zip", outside))
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("../../stray.txt", "x")
    workspace.pairs.add([archive])
    assert list(tmp_path.rglob("stray.txt")) == []


def test_a_switch_shares_the_target_is_saved_and_protects_its_pair(workspace, outside, settings):
    before = workspace.models.steerer()
    workspace.pairs.add([outside / "negative", outside / "positive"], "swapped")
    switch(workspace, pair="Swapped")
    after = workspace.models.steerer()
    assert after.pair.name == "swapped" and after._runner.target is before._runner.target
    options = {"method": "csks-paper", "max_new_tokens": 8}
    assert after.answer("Who?", ["Ada."], 2, **options).text == before.answer("Who?", ["Ada."], -2, **options).text
    assert Steerer.load(home=settings.home, backend="onnx", cache=settings.cache, quantise=False).pair == after.pair
    with pytest.raises(CsksError, match="in use"):
        workspace.remove_pair("swapped")
    switch(workspace, pair=str(outside))
    workspace.remove_pair("swapped")
    assert names(workspace) == ["starter-2", "starter"]


def test_a_failed_switch_leaves_the_old_models_answering(workspace, outside, tmp_path):
    before = ask(workspace, "Who?", context="Ada.", alpha=1).steered.text
    (other := tiny.language_model(tmp_path / "other")).joinpath("chat_template.jinja").unlink()
    wide = tiny.language_model(tmp_path / "wide", hidden_size=128)
    workspace.pairs.add([outside], "misfit", str(wide))
    for models, message in [
        ({"target": str(other)}, "no chat template"),
        ({"pair": "gone"}, "No proxy pair"),
        ({"pair": "misfit"}, "wide|misfit"),
    ]:
        with pytest.raises(CsksError, match=message):
            switch(workspace, **models)
    assert ask(workspace, "Who?", context="Ada.", alpha=1).steered.text == before
    assert Settings.load(home=workspace.settings.home).pair == "starter-2"


def test_a_training_that_cannot_fit_the_target_or_the_memory_is_refused_before_it_starts(
    workspace, tmp_path, monkeypatch
):
    def estimate(**choices):
        plan = workspace.trainings.plan(Choices("a", examples=40, **choices), None, workspace.models.for_jobs())
        return workspace.trainings.estimate(plan, workspace.models.for_jobs())

    assert (estimate().steps, estimate(steps=7).steps) == (5, 7)
    assert estimate(base=str(tiny.language_model(tmp_path / "other", vocabulary=500)), steps=3).steps == 3
    with pytest.raises(CsksError, match="nor a hub name"):
        estimate(target="/no/such/folder")
    monkeypatch.setattr(Hardware, "free_bytes", lambda _: 1e6)
    with pytest.raises(NotEnoughMemoryError, match="Lower the batch size"):
        estimate()


def test_a_switch_does_not_undo_a_setting_that_changed_while_its_models_loaded(workspace, monkeypatch):
    monkeypatch.setattr(Steerer, "answer", lambda *_, **__: workspace.home.change_settings(passage_tokens=48))
    workspace.models.use({"context_tokens": 128})
    assert (workspace.settings.context_tokens, workspace.settings.passage_tokens) == (128, 48)


def test_a_manifest_without_scores_or_with_strange_ones_is_listed(workspace, outside):
    manifest = json.loads((outside / "pair.json").read_bytes())
    strange = {"training": {"data": "<img>"}, "scores": {"columns": {"a": {"follows": "x"}, "b": 3}}}
    (outside / "pair.json").write_text(json.dumps(manifest | strange))
    workspace.pairs.add([outside])
    page = pair_views.pairs(workspace.pairs.all(), None)
    assert "&lt;img&gt;" in page and "<img" not in page


def test_a_manifest_with_half_of_a_character_is_refused(workspace, tmp_path):
    workspace.pairs.export("starter", tmp_path / "pair")
    (tmp_path / "pair" / "pair.json").write_text(r'{"format": 1, "name": "a", "base": "\ud800"}')
    with pytest.raises(CsksError, match="must be a JSON object"):
        workspace.pairs.add([tmp_path / "pair"])


def test_a_pair_that_is_still_training_keeps_its_name_and_cannot_be_deleted(workspace, outside):
    trainings, models = workspace.trainings, workspace.models.for_jobs()
    plan = trainings.plan(Choices("mine", examples=40), None, models)
    job = workspace.jobs.submit("training", "Train mine", plan, models)
    with pytest.raises(CsksError, match=f"Job {job} is already training"):
        workspace.pairs.add([outside], "Mine")
    workspace.pairs.keep(replace(Pair.open(outside), name="mine"))  # as the job does, before it scores the pair
    with pytest.raises(CsksError, match=f"Job {job} is still training or scoring"):
        workspace.remove_pair("mine")
    workspace.jobs.cancel(job)
    workspace.remove_pair("mine")
    assert names(workspace) == ["starter-2", "starter"]
