import torch
from hypothesis import given
from hypothesis import strategies as st

from csks_core.models.onnx.quantise import BLOCK, quantise


def unpack(packed, bits):
    return (packed if bits == 8 else torch.stack([packed & 15, packed >> 4], -1).flatten(-2)).float()


@given(st.integers(1, 9), st.integers(1, 200), st.sampled_from([4, 8]), st.sampled_from([0.0, 1e-4, 30.0]))
def test_rounding_errs_by_less_than_a_step_on_average(outputs, inputs, bits, size):
    weight = size * torch.randn(outputs, inputs, generator=torch.Generator().manual_seed(inputs))
    codes, scales, zero_points = quantise(weight, bits)
    blocks = -(-inputs // BLOCK)
    levels = unpack(codes, bits) - unpack(zero_points, bits)[:, :blocks, None]
    restored = (levels * scales[..., None]).flatten(1)[:, :inputs]
    assert (restored - weight).square().mean().sqrt() <= weight.abs().max() / (2**bits - 1)
