import time
from concurrent.futures import ThreadPoolExecutor

from retrieval.encoders import Embedder, Reranker


def test_the_embedder_and_the_reranker_never_run_at_once(tiny_encoders):
    embedder, reranker = Embedder(tiny_encoders["embedder"]), Reranker(tiny_encoders["reranker"])
    running, overlaps = [], []

    def watch(module, _):
        running.append(module)
        time.sleep(0.02)
        overlaps.append(len(running) > 1)
        running.remove(module)

    for model in (embedder._model, reranker._model):
        next(one for one in model.modules() if type(one).__name__ == "BertEncoder").register_forward_pre_hook(watch)
    calls = [lambda: embedder.embed_queries(["Who?"]), lambda: reranker.log_odds("Who?", ["Ada."])] * 4
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda call: call(), calls))
    assert overlaps == [False] * 8
