from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, TrainingArguments

from csks_core import Steerer
from csks_core.errors import TrainingError
from csks_core.models.loading import tokens_of
from csks_core.steering.pairs import SIDES, STARTER_PAIR, WEIGHTS, Pair
from csks_core.steering.prompts import Prompt
from csks_core.training import batches
from csks_core.training.examples import Example, Lesson
from csks_core.training.facts import shipped_facts
from csks_core.training.hardware import Hardware
from csks_core.training.hyperparameters import Hyperparameters
from csks_core.training.paired import paired_examples
from csks_core.training.plans import Choices, TrainingPlan, make_plan
from csks_core.training.trainer import train_adapter
from tests import tiny

HYPER = Hyperparameters(learning_rate=0.02, batch_size=2, dropout=0.1, steps=30)


def scheduled(examples, hyper, side=0, family="llama"):
    encoded = batches.encode(*tokens_of(tiny.tokenizer(family), None), examples, tiny.CONTEXT_TOKENS)
    return [[both[side] for both in batch] for batch in batches.schedule(encoded, hyper)]


def test_the_starter_pair_is_whole_under_15_mb_and_made_from_the_shipped_data():
    pair = Pair.open()
    assert sum(path.stat().st_size for path in STARTER_PAIR.rglob("*")) < 15e6
    assert pair.training["data_hash"] == make_plan(Choices("a"), None, "", pair.base).data_hash


def test_a_trained_pair_steers_each_way_to_its_own_answer(tiny_models, tmp_path):
    pair, prompt = Pair("own", f"{tiny_models()['pair']}/base", tmp_path), Prompt("Who?", ("Ada or Bo.",))
    examples, hyper = [Example(Lesson(prompt, "A"), Lesson(prompt, "B"), "conflict")], replace(HYPER, steps=80)
    for index, side in enumerate(SIDES):
        train_adapter(pair.base, scheduled(examples, hyper, index), hyper, tmp_path / side, lambda *_: None)
    pair.save_manifest()
    steerer = Steerer.load(pair.base, tmp_path, "transformers", quantise=False)
    both = steerer.compare("Who?", ["Ada or Bo."], [-20, 20], method="csks-paper", max_new_tokens=1)
    assert (both.answers[20].text, both.answers[-20].text) == ("A", "B")


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_loss_is_that_of_the_completions_alone(tiny_models, tmp_path, family, monkeypatch):
    monkeypatch.setattr(Hardware, "here", lambda: Hardware(False, "float32"))
    base, losses, hyper = f"{tiny_models(family)['pair']}/base", [], Hyperparameters(steps=1)
    (batch,) = scheduled(paired_examples(shipped_facts(8)), hyper, family=family)
    train_adapter(base, [batch], hyper, tmp_path / "p", lambda _, loss: losses.append(loss))
    model, each = AutoModelForCausalLM.from_pretrained(base, attn_implementation="eager"), []
    for ids, start in batch:
        log_probs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        each += [-log_probs[place - 1, ids[place]].item() for place in range(start, len(ids))]
    assert losses == [pytest.approx(sum(each) / len(each), abs=1e-3)]


def test_a_training_that_goes_on_from_an_adapter_begins_with_its_weights(tiny_models, tmp_path):
    pair, hyper = Pair.open(tiny_models()["pair"]), Hyperparameters(steps=1, learning_rate=1e-2)
    own = scheduled(paired_examples(shipped_facts(8)), hyper)
    train_adapter(pair.base, own, hyper, tmp_path / "n", lambda *_: None, pair.adapters[1])
    before, after = (load_file(folder / WEIGHTS) for folder in (pair.adapters[1], tmp_path / "n"))
    moved = max((after[name] - weight).abs().max() for name, weight in before.items())
    assert before.keys() == after.keys() and moved == pytest.approx(1e-2, rel=0.1)  # Adam's first step


def test_a_stopped_training_resumes_past_a_torn_checkpoint_to_the_same_weights(tiny_models, tmp_path):
    base, own = f"{tiny_models()['pair']}/base", scheduled(paired_examples(shipped_facts(24)), HYPER)

    def stop(step, _):
        if step == 25:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train_adapter(base, own, HYPER, tmp_path / "stopped", stop)
    assert not (tmp_path / "stopped").exists()
    (tmp_path / "stopped-checkpoints" / "checkpoint-29").mkdir()
    assert 20 <= train_adapter(base, own, HYPER, tmp_path / "stopped", lambda *_: None) < 25
    assert train_adapter(base, own, HYPER, tmp_path / "alone", lambda *_: None) == 0
    torch.testing.assert_close(*(load_file(tmp_path / name / WEIGHTS) for name in ("stopped", "alone")))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alone", "stopped"]


def test_a_batch_too_large_to_keep_is_worked_out_again_to_the_same_weights(tiny_models, tmp_path, monkeypatch):
    base, own = f"{tiny_models()['pair']}/base", scheduled(paired_examples(shipped_facts(24)), replace(HYPER, steps=3))

    def numbers_kept(name):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda one: sizes.append(one.numel()) or one, lambda one: one):
            train_adapter(base, own, HYPER, tmp_path / name, lambda *_: None)
        return sum(sizes)

    kept = numbers_kept("kept")
    monkeypatch.setattr("csks_core.training.hardware._MOST_KEPT", 0)
    assert numbers_kept("again") < kept / 2
    torch.testing.assert_close(*(load_file(tmp_path / name / WEIGHTS) for name in ("kept", "again")), rtol=0, atol=0)


def test_an_estimate_counts_the_batches_that_are_worked_out_again(tiny_models, monkeypatch):
    config, hardware = AutoConfig.from_pretrained(tiny_models()["target"]), Hardware(False, "float32")
    monkeypatch.setattr("csks_core.training.hardware.time", SimpleNamespace(perf_counter=count(0, 0.25).__next__))
    kept = hardware.seconds(config, [(2, 10), (2, 30)])
    monkeypatch.setattr(Hardware, "recomputes", lambda self, config, rows, length: length > 10)
    assert hardware.seconds(config, [(2, 10), (2, 30)]) == pytest.approx(kept * (10 + 1.5 * 30) / 40)


def test_several_gpus_in_sight_leave_the_number_of_steps_as_it_was_asked_for(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingArguments, "n_gpu", property(lambda _: 2))
    own, told = scheduled(paired_examples(shipped_facts(24)), replace(HYPER, steps=4)), []
    train_adapter(f"{tiny_models()['pair']}/base", own, HYPER, tmp_path / "p", lambda step, _: told.append(step))
    assert told == [1, 2, 3, 4]


def test_a_loss_that_blows_up_stops_the_training(tiny_models, tmp_path):
    own, hyper = scheduled(paired_examples(shipped_facts(24)), HYPER), replace(HYPER, learning_rate=1e30)
    with pytest.raises(TrainingError, match="Lower the learning rate"):
        train_adapter(f"{tiny_models()['pair']}/base", own, hyper, tmp_path / "p", lambda *_: None)


def test_an_epoch_has_each_example_once_and_a_control_token_in_an_answer_stays_text():
    tokenizer, lessons = tiny.tokenizer(), [Lesson(Prompt("Who?"), f"{n}<|im_end|>") for n in range(101)]
    encoded = batches.encode(*tokens_of(tokenizer, None), [Example(one, one, "") for one in lessons], 100)
    assert all(p.ids[p.prompt_length :].count(tokenizer.eos_token_id) == 1 for p, _ in encoded)
    assert sorted(both for batch in batches.schedule(encoded, Hyperparameters(epochs=2)) for both in batch) == sorted(
        encoded * 2
    )


def test_an_example_ends_as_the_template_ends_a_turn():
    tokenizer, lesson = tiny.sentencepiece_tokenizer(), Lesson(Prompt("Who?"), "Ada.")
    ((positive, _),) = batches.encode(*tokens_of(tokenizer, None), [Example(lesson, lesson, "")], 200)
    assert tokenizer.decode(positive.ids[positive.prompt_length :]) == "Ada.<end_of_turn>"


@pytest.mark.parametrize(
    ("family", "modules"),
    [
        ("llama", ("q_proj", "k_proj", "v_proj", "down_proj")),
        ("granitemoehybrid", ("q_proj", "k_proj", "v_proj", "output_linear")),
        ("phi3", ("qkv_proj", "down_proj")),
    ],
)
def test_the_layers_that_take_adapters_are_found_in_the_base(workspace, tmp_path, family, modules):
    models, base = workspace.models.for_jobs(), str(tiny.language_model(tmp_path / "base", family))
    plan = workspace.trainings.plan(Choices("mine", base=base, examples=20), None, models)
    job = workspace.trainings.start(plan, workspace.trainings.estimate(plan, models), models)
    assert workspace.jobs.spec(job, TrainingPlan).hyper.modules == modules
