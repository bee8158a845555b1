"""Our own kernel, against the same arithmetic in numpy."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper

from csks_core.errors import ConversionError
from csks_core.models.onnx import kernel
from csks_core.models.onnx.quantise import BLOCK, Quantised, in_panels, quantise
from tests.models.test_quantise import unpack

needs_kernel = pytest.mark.skipif(bool(kernel.objection()), reason=kernel.objection())

# What VNNI's instruction does, for a CPU that lacks it.
VNNI = """
#include <immintrin.h>
#define add_products(sums, codes, inputs) \\
  _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(codes, inputs), _mm256_set1_epi16(1)))
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """For this CPU, which may have AVX-512, and in 256 bits without VNNI and with its way of summing."""
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "vnni.h").write_text(VNNI)
    found = [kernel.library(folder)]
    for number, flags in enumerate(["", f"-include {folder / 'vnni.h'}"]):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CC", f"cc -U__AVX512VNNI__ -U__AVXVNNI__ {flags}")
            found.append(kernel.library(folder / str(number)))
    return found


def product(library, values, panels, columns, threads=1):
    node = helper.make_node("PanelProduct", ["values", "panels"], ["out"], domain=kernel.DOMAIN, columns=columns)
    kinds = {"values": TensorProto.FLOAT, "panels": TensorProto.UINT8, "out": TensorProto.FLOAT}
    *inputs, out = (helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items())
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(kernel.DOMAIN, 1)]
    model = helper.make_model(helper.make_graph([node], "one", inputs, [out]), opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(library))
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"values": values, "panels": panels.numpy()})[0]


def expected(values, quantised, bits):
    codes, scales, zero_points = quantised
    weight = (unpack(codes, bits) - unpack(zero_points, bits)[:, : scales.shape[1], None]) * scales[..., None]
    blocks = np.pad(values, [(0, 0), (0, -values.shape[1] % BLOCK)]).reshape(len(values), -1, BLOCK)
    largest = np.maximum(np.abs(blocks).max(-1, keepdims=True), np.float32(1e-30))
    rounded = np.rint(blocks * (127 / largest)).astype(np.float64) * largest / 127
    return rounded.reshape(len(values), -1) @ weight.flatten(1).double().numpy().T


@needs_kernel
@settings(max_examples=40, deadline=None)
@given(st.integers(1, 11), st.integers(1, 200), st.integers(1, 150), st.sampled_from([4, 8]))
def test_a_product_is_right_and_the_same_to_the_bit_on_any_cpu_beside_any_rows(libraries, rows, width, columns, bits):
    torch.manual_seed(width)
    values, quantised = torch.randn(rows, width).numpy(), quantise(torch.randn(columns, width), bits)
    values[0, :BLOCK] = 0
    panels = in_panels(quantised, bits)
    found = product(libraries[0], values, panels, columns)
    np.testing.assert_allclose(found, expected(values, quantised, bits), atol=1e-3)
    for library in libraries:
        np.testing.assert_array_equal(product(library, values[None], panels, columns, threads=2)[0], found)
    np.testing.assert_array_equal(product(libraries[0], values[-1:], panels, columns), found[-1:])


@needs_kernel
@pytest.mark.parametrize("bits", [4, 8])
def test_the_largest_sums_do_not_overflow(libraries, bits):
    codes = torch.tensor([0, 255, 0, 255], dtype=torch.uint8)[:, None, None].expand(4, 1, BLOCK * bits // 8)
    quantised = Quantised(codes, torch.ones(4, 1), torch.tensor([[0], [0], [255], [255]], dtype=torch.uint8))
    values = np.array([[1] * BLOCK, [-1] * BLOCK], np.float32)
    for library in libraries:
        found = product(library, values, in_panels(quantised, bits), 4)
        np.testing.assert_allclose(found, BLOCK * (2**bits - 1) * np.array([[0, 1, -1, 0], [0, -1, 1, 0]]), rtol=1e-6)


@needs_kernel
def test_weights_of_another_shape_are_refused(libraries):
    panels = in_panels(quantise(torch.ones(16, 64), 4), 4)
    for width, columns in [(65, 16), (64, 17)]:
        with pytest.raises(Exception, match="do not fit the activations"):
            product(libraries[0], np.ones((1, width), np.float32), panels, columns)


@needs_kernel
def test_a_compiler_that_fails_is_named_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "cc -lno-such-library")
    with pytest.raises(ConversionError, match=r"(?s)no-such-library.*Set CC"):
        kernel.library(tmp_path)
    assert not [*tmp_path.rglob("*.so")]


@pytest.mark.parametrize("compiler", ["false", "no-such-compiler"])
def test_without_a_compiler_there_is_no_kernel(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CC", compiler)
    assert kernel.objection() and kernel.library(tmp_path) is None
