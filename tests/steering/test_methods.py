"""Each method against values worked out by hand, and through the one loop."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from csks_core import Steerer
from csks_core.errors import InvalidInputError, UnsupportedModelError
from csks_core.models.pytorch import bnb
from csks_core.models.pytorch.eager import EagerModel
from csks_core.steering.baselines import ircan
from csks_core.steering.baselines import ircan_hooks as neurons
from csks_core.steering.methods import METHODS, dials, rule_for
from csks_core.steering.rules import LogProbs, View

QUESTION, PASSAGE = "Who runs Acme?", "Ada runs Acme."
C, U, P, N, BASE = [0.5, 0.4, 0.1], [0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.6, 0.2, 0.2], [0.25, 0.5, 0.25]
TOLD, WARNED, SCALED = [0.3, 0.6, 0.1], [0.7, 0.2, 0.1], [0.2, 0.7, 0.1]
JSD = (  # against the middle, [0.65, 0.25, 0.1]
    0.5 * math.log(0.5 / 0.65) + 0.4 * math.log(0.4 / 0.25) + 0.8 * math.log(0.8 / 0.65) + 0.1 * math.log(0.1 / 0.25)
) / 2
GATE = (math.log(0.6 / 0.1) - 1) / (3 - 1)  # P rejects the target's favourite only mildly.


def weights(method, alpha, c=C, u=U, array=np.asarray):
    """The rule's scores as unnormalised probabilities. It is given only the views that it asks for."""
    views = {
        View.CONTEXT: [c],
        View.MEMORY: [u],
        View.PROXIES: [P, N],
        View.BASE: [BASE],
        View.BELIEVING: [TOLD],
        View.DOUBTING: [WARNED],
        View.ALTERED: [SCALED],
        View.REREAD: [TOLD],
    }
    rule = rule_for(method, alpha, neurons=((0, 0),))
    evidence = LogProbs({view: array(np.log(np.array(views[view], np.float32))) for view in rule.views(alpha)})
    return np.exp(np.asarray(rule.scores(evidence, alpha)))


BY_HAND = [
    ("origin", 2, C),
    ("prompt", 1, TOLD),
    ("prompt", -1, WARNED),
    ("cad", 1, [0.25 / 0.8, 0.16 / 0.1, 0.01 / 0.1]),
    ("cad", -1, U),
    ("adacad", 0, [0.5 * 0.625**JSD, 0.4 * 4**JSD, 0.1]),
    ("coiecd", 1, [0.5 * 0.625, 0.4 * 4, 0.1]),
    ("ck-plug", 0.5, [(0.8 * 0.625) ** 0.5, (0.1 * 4) ** 0.5, 0.1**0.5]),
    ("mean", 0, [0.4**0.5, 0.2, 0.1]),
    ("ircan", 0, SCALED),
    ("positive", 0, P),
    ("csks-no-negative", 1, [0.5 * 0.4, 0.4 * 1.6, 0.1 * 0.4]),
    ("csks-paper", 1, [0.5 / 6, 0.4 * 4, 0.05]),
    ("csks", 1, [0.5 * (0.11 / 0.61) ** 0.8, 0.4 * (0.81 / 0.21) ** 0.8, 0.1 * (0.11 / 0.21) ** 0.8]),
    ("csks", -1, [0.8, 0.1, 0.1]),  # 3, 0.1 and 0.2, held between c and u
    ("csks-gated", 1, [0.5 * (0.11 / 0.61) ** GATE, 0.4 * (0.81 / 0.21) ** GATE, 0.1 * (0.11 / 0.21) ** GATE]),
    ("csks-gated", -0.15, [0.5 * 6**0.15, 0.4 * 0.25**0.15, 0.1]),  # further than a tenth of the way to u
    # The second token challenges the first. Rereading gives it 2.5 times the odds, and the pair 24 times.
    ("csks-reread", 2, [0.5, 0.4 * 2.5**2 * 24, 0.1]),
    ("csks-reread", 0.5, [0.5, 0.4 * 2.5**0.5, 0.1]),
    ("csks-reread", -0.15, [0.5 * 6**0.15, 0.4 * 0.25**0.15, 0.1]),
]


@pytest.mark.parametrize(("method", "alpha", "expected"), BY_HAND)
@pytest.mark.parametrize("array", [np.asarray, torch.as_tensor], ids=["numpy", "torch"])
def test_a_method_gives_the_values_worked_out_by_hand(method, alpha, expected, array):
    np.testing.assert_allclose(weights(method, alpha, array=array), expected, rtol=1e-5)


def test_every_method_has_values_worked_out_by_hand():
    assert {method for method, *_ in BY_HAND} == set(METHODS)


def test_coiecd_starts_from_memory_for_a_lone_top_token_and_for_the_middle():
    c, u = [0.85, 0.12, 0.02, 0.01], [0.25] * 4  # The last two are under four times the least.
    np.testing.assert_allclose(weights("coiecd", 1, c, u), [0.85, 0.12, 0.02 * 0.08, 0.01 * 0.04], rtol=1e-5)


def test_ck_plug_leaves_a_confident_context_alone_and_drops_unlikely_tokens():
    np.testing.assert_allclose(weights("ck-plug", 0.5, [0.98, 0.01, 0.01], [0.4, 0.3, 0.3]), [0.98, 0.01, 0.01], 1e-5)
    falling = [0.5**rank for rank in range(1, 13)]
    assert (weights("ck-plug", 0.5, falling, falling) > 0).tolist() == [True] * 10 + [False] * 2


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"ircan"}))
def test_a_method_gives_the_same_answer_alone_as_beside_others(steerer, method):
    together = steerer.compare(QUESTION, PASSAGE, [-1, 0, 1], method=method, max_new_tokens=5).answers
    steerer.forget()
    assert steerer.answer(QUESTION, PASSAGE, 1, method=method, max_new_tokens=5).tokens == together[1].tokens
    if method in dials():
        assert together[0].tokens == steerer.answer(QUESTION, PASSAGE, 1, method="origin", max_new_tokens=5).tokens


def test_ircan_keeps_the_strongest_neurons_and_then_the_most_frequent():
    assert ircan.strongest(np.array([[0.05, 1.0, -3], [0.5, 0.1, 0.09]], np.float32)) == ((0, 1), (1, 0), (1, 1))
    assert len(ircan.strongest(np.ones((3, 30), np.float32))) == 20
    found = ircan.most_frequent([[(0, unit) for unit in range(20)], [(0, 19), (5, 5)], [(5, 5), (0, 19)]])
    assert (found[:2], len(found)) == (((0, 19), (5, 5)), 14)


@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma2"])
def test_attributions_are_integrated_gradients_of_whole_forward_passes(tiny_models, family):
    network = AutoModelForCausalLM.from_pretrained(tiny_models(family)["target"], attn_implementation="eager")
    network.requires_grad_(False)
    with_context, without, token = [5, 90, 17, 33, 8, 41], [33, 8, 41], 7

    def run(tokens, layer, put=None):
        seen = []

        def hook(_, inputs):
            seen.append(inputs[0][0, -1])
            return inputs[0] if put is None else torch.cat([inputs[0][:, :-1], put[None, None]], 1)

        with network.model.layers[layer].mlp.down_proj.register_forward_pre_hook(hook):
            return network(torch.tensor([tokens])).logits[0, -1].softmax(-1)[token], seen[0]

    found = list(neurons.attributions(network, with_context, without, token))
    for layer in range(2):
        low, high = run(without, layer)[1], run(with_context, layer)[1]
        points = [(low + (high - low) * step / 20).requires_grad_() for step in range(1, 21)]
        slopes = [torch.autograd.grad(run(with_context, layer, point)[0], point)[0] for point in points]
        expected = (high - low) * torch.stack(slopes).mean(0)
        torch.testing.assert_close(found[layer], expected, rtol=0, atol=float(expected.abs().max()) / 1000)


def test_ircan_on_nf4_changes_the_answer_and_leaves_the_target_as_it_was(tiny_models):
    steerer = Steerer.load(**tiny_models() | {"quantise": True}, backend="transformers")
    plain = steerer.answer(QUESTION, PASSAGE, 0, max_new_tokens=8).tokens
    found = steerer.find_neurons([(QUESTION, PASSAGE, "Ada"), ("Where is Acme?", "Acme is in Leeds.", "Leeds")])
    assert steerer.answer(QUESTION, PASSAGE, 1, method="ircan", neurons=found, max_new_tokens=8).tokens != plain
    steerer.forget()
    assert steerer.answer(QUESTION, PASSAGE, 0, max_new_tokens=8).tokens == plain


def test_nf4_weights_are_the_same_while_they_are_differentiated(tiny_models):
    network = EagerModel.load(Path(tiny_models()["target"]), None, (), four_bit=True).network
    tokens = torch.tensor([[5, 90, 17, 33]])
    before = network(tokens).logits
    with bnb.differentiable(network):
        torch.testing.assert_close(network(tokens).logits, before, rtol=0, atol=0.15)  # The fast kernel is bfloat16.
    assert torch.equal(network(tokens).logits, before)


def test_ircan_says_what_it_needs(steerer):
    with pytest.raises(InvalidInputError, match="find_neurons"):
        steerer.answer(QUESTION, PASSAGE, 1, method="ircan")
    with pytest.raises(UnsupportedModelError, match="--backend transformers"):
        steerer.find_neurons([(QUESTION, PASSAGE, "Ada")])
