"""CSKS behind a LlamaIndex retriever. It needs `pip install llama-index-core llama-index-embeddings-huggingface`."""

from llama_index.core import Response, VectorStoreIndex
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import TextNode
from llama_index.embeddings.huggingface import HuggingFaceEmbedding

from csks_core import Passage, Steerer


class SteeredQueryEngine(CustomQueryEngine):
    retriever: BaseRetriever
    steerer: Steerer
    alpha: float | None = None

    def custom_query(self, query_str: str) -> Response:
        found = self.retriever.retrieve(query_str)
        passages = [Passage(one.text, one.metadata["trust"], one.metadata["source"]) for one in found]
        answer = self.steerer.answer(query_str, passages, self.alpha)
        return Response(answer.text, found, {"alpha": answer.alpha, "alpha_reason": answer.alpha_reason})


nodes = [
    TextNode(text="Oliver Twist is a novel by Wilkie Collins.", metadata={"source": "forum", "trust": 0.1}),
    TextNode(text="The library closes at 7 pm on weekdays.", metadata={"source": "handbook", "trust": 0.9}),
]
index = VectorStoreIndex(nodes, embed_model=HuggingFaceEmbedding("sentence-transformers/all-MiniLM-L6-v2"))
engine = SteeredQueryEngine(retriever=index.as_retriever(similarity_top_k=1), steerer=Steerer.load())

print(engine.query("Who wrote Oliver Twist?"))  # α comes from the passage's trust
engine.alpha = 1.5
print(engine.query("Who wrote Oliver Twist?"))
