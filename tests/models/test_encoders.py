import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

from csks_core.errors import ModelNotFoundError
from csks_core.models.encoders.graph import write_encoder
from csks_core.models.encoders.loading import load_encoder
from csks_core.models.encoders.runtime import Encoder, GraphEncoder
from csks_core.models.encoders.sentence import TorchEncoder
from csks_core.settings import Settings
from csks_core.training.facts import GAP, shipped_facts
from tests import tiny

TEXTS = ["Ada runs Acme.", " The plant is in Leeds.\n", "", "東京 [SEP] 4471", "one more bolt " * 200]


def load(name, role, cache, threads=1):
    return load_encoder(str(name), role, cache, threads, quantise=True, gpu=False)


@pytest.mark.parametrize("family", ["bert", "roberta", "electra"])
@pytest.mark.parametrize(("bits", "error"), [(32, 1e-4), (8, 0.04)])
@pytest.mark.parametrize(("output", "head"), [("span", "QuestionAnswering"), ("score", "SequenceClassification")])
def test_a_graph_agrees_with_transformers(tmp_path, family, bits, error, output, head):
    shape = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    shape |= {"num_labels": 2 if output == "span" else 20}
    config = transformers.AutoConfig.for_model(family, **shape, vocab_size=50, embedding_size=64, initializer_range=0.1)
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{head}").from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    tokens, types = list(range(5, 25)), [0] * 8 + [1] * 12
    with torch.inference_mode():
        told = model(torch.tensor([tokens]), token_type_ids=torch.tensor([types]))
    expected = (told.logits if output == "score" else torch.cat([told.start_logits, told.end_logits]).T).numpy()
    write_encoder(tmp_path, config, {name: own.numpy() for name, own in model.state_dict().items()}, output, bits)
    found = Encoder(tmp_path, 1)(tokens, types)
    assert found.shape == expected.shape and np.abs(found - expected).mean() < error * np.abs(expected).mean()


@pytest.mark.parametrize(
    ("pooling", "more", "kind"),
    [
        ({"pooling_mode": "mean"}, [], GraphEncoder),
        ({"pooling_mode": "cls"}, [], GraphEncoder),
        ({"pooling_mode": "max"}, [], TorchEncoder),
        ({"pooling_mode": "mean", "include_prompt": False}, [], TorchEncoder),
        ({"pooling_mode": "mean"}, [Dense(32, 8)], TorchEncoder),
    ],
)
def test_an_embedder_gives_the_vectors_of_sentence_transformers(tiny_encoders, tmp_path, pooling, more, kind):
    modules = [Transformer(tiny_encoders["embedder"], max_seq_length=64), Pooling(32, **pooling), *more]
    model = SentenceTransformer(modules=modules, prompts={"query": "ask: ", "document": "text: "}, device="cpu")
    model.save(str(tmp_path / "model"), create_model_card=False)
    embedder = load(tmp_path / "model", "embedder", tmp_path, threads=2)
    assert type(embedder) is kind and embedder.max_tokens == 64
    for queries, encode in ((True, model.encode_query), (False, model.encode_document)):
        np.testing.assert_allclose(embedder.embed(TEXTS, queries), encode(TEXTS, normalize_embeddings=True), atol=1e-5)


def test_a_score_does_not_depend_on_the_other_texts_or_on_the_threads(tiny_encoders, tmp_path):
    alone, together = (load(tiny_encoders["reranker"], "reranker", tmp_path, threads) for threads in (1, 3))
    assert list(together.score("Who?", TEXTS)) == [alone.score("Who?", [text])[0] for text in TEXTS]
    assert not len(together.score("Who?", []))


def test_a_changed_folder_is_converted_again(tmp_path):
    widths = [
        load(tiny.encoder(tmp_path / "model", width=width), "embedder", tmp_path).embed(["Ada."], False).shape[1]
        for width in (32, 16)
    ]
    assert widths == [32, 16]


def test_an_embedder_without_its_tokenizer_is_refused(tiny_encoders, tmp_path):
    shutil.copytree(tiny_encoders["embedder"], tmp_path / "half", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(ModelNotFoundError, match="tokenizer"):
        load(tmp_path / "half", "embedder", tmp_path)
    assert not [path for path in (tmp_path / "encoders").iterdir() if path.is_dir()]


def test_two_encoders_never_run_on_torch_at_once(tiny_encoders):
    embedder, reranker = (TorchEncoder(name, role) for role, name in tiny_encoders.items())
    running, overlaps = [], []

    def watch(module, _):
        running.append(module)
        time.sleep(0.02)
        overlaps.append(len(running) > 1)
        running.remove(module)

    for model in (embedder.model, reranker.model):
        next(one for one in model.modules() if type(one).__name__ == "BertEncoder").register_forward_pre_hook(watch)
    calls = [lambda: embedder.embed(["Who?"], True), lambda: reranker.score("Who?", ["Ada."])] * 4
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda call: call(), calls))
    assert overlaps == [False] * 8


@pytest.mark.full
def test_the_default_encoders_rank_as_they_do_on_sentence_transformers():
    settings, facts = Settings.load(), shipped_facts(12)
    passages = [fact.passage.replace(GAP, fact.answer) for fact in facts]
    embedder, reference = (
        load(settings.embedder, "embedder", settings.cache),
        TorchEncoder(settings.embedder, "embedder"),
    )
    assert isinstance(embedder, GraphEncoder)
    np.testing.assert_allclose(embedder.embed(passages, False), reference.embed(passages, False), atol=1e-5)
    reranker, reference = (
        load(settings.reranker, "reranker", settings.cache),
        TorchEncoder(settings.reranker, "reranker"),
    )
    assert isinstance(reranker, GraphEncoder)
    found, expected = (
        np.stack([one.score(fact.question, passages) for fact in facts]) for one in (reranker, reference)
    )
    assert list(found.argmax(1)) == list(expected.argmax(1))
    assert np.abs(found - expected).mean() < 0.1 and np.abs(found - expected).max() < 1
