import numpy as np
import pytest
import torch
import transformers

from csks_core import CsksError
from csks_core.models.onnx.encoder import Encoder
from csks_core.steering.checking.reader import Reader
from tests import tiny


@pytest.mark.parametrize("family", ["bert", "roberta", "electra"])
def test_the_quantised_encoder_agrees_with_transformers(family):
    shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(family, **shape, vocab_size=50, embedding_size=64, initializer_range=0.1)
    torch.manual_seed(0)
    model = transformers.AutoModelForQuestionAnswering.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    tokens, types = list(range(5, 25)), [0] * 8 + [1] * 12
    with torch.inference_mode():
        expected = model.base_model(torch.tensor([tokens]), token_type_ids=torch.tensor([types]))[0][0].numpy()
    found = Encoder(config, {name: weight.numpy() for name, weight in model.state_dict().items()})(tokens, types)
    assert np.abs(found - expected).mean() < 0.03 * np.abs(expected).mean()


def test_a_long_passage_is_read_to_its_end(tmp_path):
    reader = Reader(tiny.encoder(tmp_path, reader=True), 1)
    found = reader.read("Who? " * 200, "! " * 600 + "ada")
    everything = list(reader._candidates("Who?", "! " * 600 + "ada " * 100))
    assert found.answer and found.odds == max(one.odds for one in found.candidates)
    assert min(one.start for one in everything) < 500 and max(one.end for one in everything) > 1300
    assert not reader.read("Who?", " ").candidates


def test_a_model_that_is_no_reader_is_named(tiny_encoders, tmp_path):
    with pytest.raises(CsksError, match="extractive question answering"):
        Reader(tiny_encoders["reranker"], 1)
    with pytest.raises(CsksError, match="set reader to none"):
        Reader(str(tmp_path), 1)
