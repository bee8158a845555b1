import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from csks_core.models.onnx.activations import input_powers
from csks_core.models.onnx.quantise import BLOCK, input_gains, quantise
from csks_core.models.onnx.weights import Checkpoint
from tests import tiny


def unpack(packed, bits):
    return (packed if bits == 8 else torch.stack([packed & 15, packed >> 4], -1).flatten(-2)).float()


def rounded(weight, bits, gains=None):
    codes, scales, zero_points = quantise(weight, bits, gains)
    blocks = -(-weight.shape[1] // BLOCK)
    levels = unpack(codes, bits) - unpack(zero_points, bits)[:, :blocks, None]
    return (levels * scales[..., None]).flatten(1)[:, : weight.shape[1]]


@given(st.integers(1, 9), st.integers(1, 200), st.sampled_from([4, 8]), st.sampled_from([0.0, 1e-4, 30.0]))
def test_rounding_errs_by_less_than_a_step_on_average(outputs, inputs, bits, size):
    weight = size * torch.randn(outputs, inputs, generator=torch.Generator().manual_seed(inputs))
    assert (rounded(weight, bits) - weight).square().mean().sqrt() <= weight.abs().max() / (2**bits - 1)


def test_gains_lower_the_error_of_the_output_where_a_few_inputs_are_strong():
    torch.manual_seed(0)
    weight, inputs = torch.randn(64, 256), torch.randn(500, 256) * torch.where(torch.arange(256) % 50 == 0, 20, 1)
    gains = input_gains(inputs.square().mean(0))
    plain, aware = inputs @ rounded(weight, 4).T, (inputs / gains) @ rounded(weight, 4, gains).T
    assert (aware - inputs @ weight.T).square().mean() < (plain - inputs @ weight.T).square().mean() / 2


@pytest.mark.parametrize("family", ["llama", "gemma2", "granitemoehybrid"])
def test_the_powers_read_a_layer_at_a_time_are_those_of_the_whole_model(tmp_path, family):
    folder, tokens, expected = tiny.language_model(tmp_path / "model", family), [5, 90, 17, 33, 8], {}
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
    for name, layer in network.model.named_modules(prefix="model"):
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(
                lambda _, x, name=name: expected.update({name: x[0][0, 1:].square().mean(0)})
            )
    network(torch.tensor([tokens]), use_cache=False)
    torch.testing.assert_close(
        input_powers(network.config, Checkpoint([folder / "model.safetensors"]), tokens), expected
    )
