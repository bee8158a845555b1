"""Block quantisation, in the layouts that ONNX Runtime's MatMulNBits and our own kernel read."""

from typing import NamedTuple

import torch

from csks_core.models.onnx.kernel import PANEL

BLOCK = 64

# Each block tries these fractions of its range, and keeps the one with the least squared error.
_RANGES = {4: (1.0, 0.93, 0.86), 8: (1.0,)}
_LEAST_POWER = 0.1  # beside the median input's, since a short sample leaves some inputs idle
_SLAB = 1 << 18  # weights handled at once, few enough to stay in the CPU's cache


class Quantised(NamedTuple):
    codes: torch.Tensor  # uint8 [outputs, blocks, BLOCK * bits / 8]
    scales: torch.Tensor  # float32 [outputs, blocks]
    zero_points: torch.Tensor  # uint8 [outputs, ceil(blocks * bits / 8)]


def input_gains(power: torch.Tensor) -> torch.Tensor:
    """Activation-aware scales (AWQ, arXiv 2306.00978), from the mean square of each input.

    A strong input's weights are multiplied by its gain, so that they are rounded more finely, and the input is divided
    by it, so that it leaves more of its 8 bits to its neighbours.
    """
    return (power / power.median().clamp(min=1e-20) + _LEAST_POWER) ** 0.25


def quantise(weight: torch.Tensor, bits: int, gains: torch.Tensor | None = None) -> Quantised:
    """Round a weight [outputs, inputs] so that weight · gains ≈ scale · (code − zero point) in each block of inputs."""
    gains = torch.ones(weight.shape[1]) if gains is None else gains
    slabs = [_quantise_slab(slab, bits, gains) for slab in weight.split(max(1, _SLAB // weight.shape[1]))]
    return Quantised(*(torch.cat(parts) for parts in zip(*slabs, strict=True)))


def in_panels(quantised: Quantised, bits: int) -> torch.Tensor:
    """uint8 [panels, blocks, bytes], where the bytes are a `Weights` of kernel/product.h."""
    codes, scales, zero_points = quantised
    outputs, blocks = scales.shape

    def by_panel(values: torch.Tensor) -> torch.Tensor:
        """[outputs, blocks, some] to [panels, blocks, PANEL, some]."""
        padded = torch.nn.functional.pad(values, (0, 0, 0, 0, 0, -outputs % PANEL))
        return padded.reshape(-1, PANEL, *padded.shape[1:]).transpose(1, 2)

    words = (scales.view(torch.int32) + 128) & -256 | _unpack(zero_points, bits)[:, :blocks]
    parts = [by_panel(words[..., None].view(torch.uint8)).flatten(2)]
    for plane in (codes >> 4, codes & 15) if bits == 8 else (_unpack(codes, bits),):
        low, high = by_panel(plane).chunk(2, 2)
        parts.append((low | high << 4).unflatten(3, (-1, 4)).transpose(2, 3).flatten(2))
    return torch.cat(parts, 2)


def _quantise_slab(weight: torch.Tensor, bits: int, gains: torch.Tensor) -> Quantised:
    top = 2**bits - 1
    blocks, power = _in_blocks(weight * gains), _in_blocks(gains.square())  # of the inputs, once they are divided
    low, high = blocks.amin(-1, keepdim=True).clamp(max=0), blocks.amax(-1, keepdim=True).clamp(min=0)
    step = ((high - low) / top).clamp(min=1e-20)
    zero = (-low / step).round()

    def levels(scale: torch.Tensor) -> torch.Tensor:
        return torch.div(blocks, scale).round_().clamp_(-zero, top - zero)

    def fitted(own: torch.Tensor) -> torch.Tensor:
        """The scale with the least squared error in the output for these levels, and how much error it takes away."""
        weighted = own * power
        overlap = (weighted * blocks).sum(-1, keepdim=True)
        scale = overlap / weighted.mul_(own).sum(-1, keepdim=True).clamp(min=1e-20)
        return torch.stack([scale, scale * overlap])

    scales, merits = torch.stack([fitted(levels(step * fraction)) for fraction in _RANGES[bits]], 1)
    scale = scales.gather(0, merits.max(0, keepdim=True).indices)[0].clamp(min=1e-20)
    return Quantised(_pack(levels(scale) + zero, bits), scale[..., 0], _pack(zero[..., 0], bits))


def _in_blocks(values: torch.Tensor) -> torch.Tensor:
    return torch.unflatten(torch.nn.functional.pad(values, (0, -values.shape[-1] % BLOCK)), -1, (-1, BLOCK))


def _pack(codes: torch.Tensor, bits: int) -> torch.Tensor:
    codes = codes.to(torch.uint8)
    if bits == 8:
        return codes
    codes = torch.nn.functional.pad(codes, (0, codes.shape[-1] % 2))
    return codes[..., 0::2] | codes[..., 1::2] << 4


def _unpack(packed: torch.Tensor, bits: int) -> torch.Tensor:
    return packed if bits == 8 else torch.stack([packed & 15, packed >> 4], -1).flatten(-2)
