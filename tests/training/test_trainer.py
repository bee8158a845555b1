from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM

from csks_core import Steerer
from csks_core.errors import TrainingError
from csks_core.models.loading import tokens_of
from csks_core.settings import SHIPPED_PAIRS
from csks_core.steering.pairs import SIDES, WEIGHTS, Pair
from csks_core.steering.prompts import Prompt, Turn
from csks_core.training import batches
from csks_core.training.batches import IGNORED
from csks_core.training.examples import Example, Lesson
from csks_core.training.facts import shipped_facts
from csks_core.training.hardware import Hardware
from csks_core.training.hyperparameters import Hyperparameters
from csks_core.training.loss import Prediction, pair_loss
from csks_core.training.paired import paired_examples
from csks_core.training.plans import Choices, TrainingPlan, make_plan
from csks_core.training.trainer import train_pair
from tests import tiny

HYPER = Hyperparameters(learning_rate=0.02, batch_size=2, dropout=0.1, steps=30)


def encoded(examples, family="llama"):
    return batches.encode(*tokens_of(tiny.tokenizer(family), None), examples, tiny.CONTEXT_TOKENS)


def scheduled(examples, hyper, family="llama"):
    return batches.schedule(encoded(examples, family), hyper)


def weights(folder):
    return [load_file(folder / side / WEIGHTS) for side in SIDES]


def learnt(tokens):
    return [label for label in tokens.labels if label != IGNORED]


@pytest.mark.parametrize("name", SHIPPED_PAIRS)
def test_a_shipped_pair_is_whole_and_under_15_mb(name):
    pair = Pair.open(name)
    assert pair.shipped and pair.name == name
    assert sum(path.stat().st_size for path in pair.folder.rglob("*")) < 15e6


def test_the_default_pair_is_made_from_the_shipped_data():
    pair = Pair.open()
    assert pair.training["data_hash"] == make_plan(Choices("a"), None, "", pair.base).data_hash


@pytest.mark.parametrize("read_by_n", ["Ada or Bo.", "Bo or Ada."], ids=["paired", "each its own prompt"])
def test_a_trained_pair_steers_each_way_to_its_own_answer(tiny_models, tmp_path, read_by_n):
    pair, hyper = Pair("own", f"{tiny_models()['pair']}/base", tmp_path), replace(HYPER, steps=80)
    example = Example(Lesson(Prompt("Who?", ("Ada or Bo.",)), "A"), Lesson(Prompt("Who?", (read_by_n,)), "B"), "")
    train_pair(pair.base, scheduled([example], hyper), hyper, tmp_path, lambda *_: None)
    pair.save_manifest()
    steerer = Steerer.load(pair.base, tmp_path, "transformers", quantise=False)
    for prompt, method, alpha, said in (("Ada or Bo.", "positive", 0, "A"), (read_by_n, "csks-paper", -20, "B")):
        assert steerer.answer("Who?", [prompt], alpha, method=method, max_new_tokens=1).text == said


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_losses_are_those_of_each_proxys_labels_alone(tiny_models, tmp_path, family, monkeypatch):
    monkeypatch.setattr(Hardware, "here", lambda: Hardware(False, "float32"))
    base, losses, hyper = f"{tiny_models(family)['pair']}/base", [], Hyperparameters(steps=1)
    (batch,) = scheduled(paired_examples(shipped_facts(8)), hyper, family)
    train_pair(base, [batch], hyper, tmp_path, lambda _, both: losses.extend(both))
    model = AutoModelForCausalLM.from_pretrained(base, attn_implementation="eager")
    for loss, rows in zip(losses, zip(*batch, strict=True), strict=True):
        each = []
        for ids, labels in rows:
            log_probs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
            each += [-log_probs[place - 1, label].item() for place, label in enumerate(labels) if label != IGNORED]
        assert loss == pytest.approx(sum(each) / len(each), abs=1e-3)


def test_the_loss_parts_the_proxies_at_the_deciding_token_and_joins_them_elsewhere():
    logits = torch.randn(2, 2, 12, generator=torch.Generator().manual_seed(0)).requires_grad_()  # [proxy, place, token]
    optimiser = torch.optim.Adam([logits], 0.02)
    for _ in range(300):
        p, n = logits.log_softmax(-1)
        optimiser.zero_grad()
        pair_loss(Prediction(p, torch.tensor([3, 4])), Prediction(n, torch.tensor([3, 5])), True)[0].backward()
        optimiser.step()
    shared, deciding = (p - n).detach()
    assert deciding[4] > 3 and deciding[5] < -3
    assert shared[(p + n)[0].topk(8).indices].abs().max() < 0.1


def test_both_proxies_read_the_right_answers_and_n_departs_at_each_place_that_differs():
    def lesson(name):
        return Lesson(Prompt("And?", ("Use x.",), (Turn("How?", f"Call {name}, so: {name}"),)), f"Yes, {name}.")

    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = tokenizer.chat_template.rstrip() + "{{ '\\n' }}"  # as it opens its earlier answers
    ((p, n),) = batches.encode(*tokens_of(tokenizer, None), [Example(lesson("x"), lesson("q"), "")], 200)
    assert p.ids == n.ids
    assert tokenizer.decode(learnt(p)) == "Call x, so: x<|im_end|>Yes, x.<|im_end|>"
    assert tokenizer.decode(learnt(n)) == "Call q, so: q<|im_end|>Yes, q.<|im_end|>"


def test_a_training_that_goes_on_from_a_pair_begins_with_its_weights(tiny_models, tmp_path):
    pair, hyper = Pair.open(tiny_models()["pair"]), Hyperparameters(steps=1, learning_rate=1e-2)
    own = scheduled(paired_examples(shipped_facts(8)), hyper)
    train_pair(pair.base, own, hyper, tmp_path, lambda *_: None, pair.adapters)
    for before, after in zip(weights(pair.folder), weights(tmp_path), strict=True):
        moved = max((after[name] - weight).abs().max() for name, weight in before.items())
        assert before.keys() == after.keys() and moved == pytest.approx(1e-2, rel=0.1)  # Adam's first step


def test_a_stopped_training_resumes_to_the_same_weights(tiny_models, tmp_path):
    base, own = f"{tiny_models()['pair']}/base", scheduled(paired_examples(shipped_facts(24)), HYPER)

    def stop(step, _):
        if step == 25:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train_pair(base, own, HYPER, tmp_path / "stopped", stop)
    assert 20 <= train_pair(base, own, HYPER, tmp_path / "stopped", lambda *_: None) < 25
    assert train_pair(base, own, HYPER, tmp_path / "alone", lambda *_: None) == 0
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "alone"), rtol=0, atol=0)
    assert {path.name for path in (tmp_path / "stopped").iterdir()} == set(SIDES)


def test_a_batch_too_large_to_keep_is_worked_out_again_to_the_same_weights(tiny_models, tmp_path, monkeypatch):
    base, own = f"{tiny_models()['pair']}/base", scheduled(paired_examples(shipped_facts(24)), replace(HYPER, steps=3))

    def numbers_kept(name):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda one: sizes.append(one.numel()) or one, lambda one: one):
            train_pair(base, own, HYPER, tmp_path / name, lambda *_: None)
        return sum(sizes)

    kept = numbers_kept("kept")
    monkeypatch.setattr("csks_core.training.hardware._MOST_KEPT", 0)
    assert numbers_kept("again") < kept / 2
    torch.testing.assert_close(weights(tmp_path / "kept"), weights(tmp_path / "again"), rtol=0, atol=0)


def test_an_estimate_counts_the_batches_that_are_worked_out_again(tiny_models, monkeypatch):
    config, hardware = AutoConfig.from_pretrained(tiny_models()["target"]), Hardware(False, "float32")
    monkeypatch.setattr("csks_core.training.hardware.time", SimpleNamespace(perf_counter=count(0, 0.25).__next__))
    kept = hardware.seconds(config, [(2, 10), (2, 30)])
    monkeypatch.setattr(Hardware, "recomputes", lambda self, config, rows, length: length > 10)
    assert hardware.seconds(config, [(2, 10), (2, 30)]) == pytest.approx(kept * (10 + 1.5 * 30) / 40)


def test_a_loss_that_blows_up_stops_the_training(tiny_models, tmp_path):
    own, hyper = scheduled(paired_examples(shipped_facts(24)), HYPER), replace(HYPER, learning_rate=1e30)
    with pytest.raises(TrainingError, match="Lower the learning rate"):
        train_pair(f"{tiny_models()['pair']}/base", own, hyper, tmp_path / "p", lambda *_: None)


def test_an_epoch_has_each_example_once_and_a_control_token_in_an_answer_stays_text():
    tokenizer, lessons = tiny.tokenizer(), [Lesson(Prompt("Who?"), f"{n}<|im_end|>") for n in range(101)]
    own = encoded([Example(one, one, "") for one in lessons])
    assert all(learnt(p).count(tokenizer.eos_token_id) == 1 for p, _ in own)
    assert sorted(both for batch in batches.schedule(own, Hyperparameters(epochs=2)) for both in batch) == sorted(
        own * 2
    )


def test_an_example_ends_as_the_template_ends_a_turn():
    tokenizer, lesson = tiny.sentencepiece_tokenizer(), Lesson(Prompt("Who?"), "Ada.")
    ((positive, _),) = batches.encode(*tokens_of(tokenizer, None), [Example(lesson, lesson, "")], 200)
    assert tokenizer.decode(learnt(positive)) == "Ada.<end_of_turn>"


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
