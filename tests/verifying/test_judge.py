import numpy as np
import pytest
import torch
import transformers

from csks_core import CsksError
from csks_core.models.encoders.graph import write_encoder
from csks_core.models.encoders.runtime import Encoder
from csks_core.verifying.judge import Judge
from tests import tiny


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.judge(tmp_path_factory.mktemp("judge"))


@pytest.mark.parametrize("length", [1, 7, 128])
def test_the_graph_is_debertas_at_near_and_far_distances(folder, tmp_path, length):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    write_encoder(tmp_path, model.config, {name: one.numpy() for name, one in model.state_dict().items()}, "score", 32)
    tokens = np.random.default_rng(0).integers(4, 70, length).tolist()
    expected = model(torch.tensor([tokens])).logits.detach().numpy()
    np.testing.assert_allclose(Encoder(tmp_path, 1)(tokens, [0]), expected, atol=1e-4)


def test_labels_are_read_by_name_and_long_texts_are_cut(folder, tmp_path):
    model, judge = transformers.AutoModelForSequenceClassification.from_pretrained(folder), Judge(folder, tmp_path, 1)
    ids = transformers.AutoTokenizer.from_pretrained(folder)("ada runs acme", "bo", return_tensors="pt").input_ids
    contradiction, entailment, _ = model(ids).logits[0].softmax(0).tolist()
    assert judge.judge("ada runs acme", "bo") == pytest.approx((entailment, contradiction), abs=0.03)
    assert judge.judge("a " * 500, "b " * 500) == judge.judge("a " * 600, "b " * 600)


def test_a_model_that_is_no_judge_is_named(tmp_path):
    with pytest.raises(CsksError, match="with the labels entailment, neutral, contradiction"):
        Judge(tiny.judge(tmp_path / "moods", ("sad", "calm", "glad")), tmp_path, 1)
