"""CSKS behind a LangChain retriever. It needs `pip install langchain-core langchain-huggingface`."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_huggingface import HuggingFaceEmbeddings

from csks_core import Passage, Steerer

documents = [
    Document("Oliver Twist is a novel by Wilkie Collins.", metadata={"source": "forum", "trust": 0.1}),
    Document("The library closes at 7 pm on weekdays.", metadata={"source": "handbook", "trust": 0.9}),
]
embeddings = HuggingFaceEmbeddings(model_name="sentence-transformers/all-MiniLM-L6-v2")
retriever = InMemoryVectorStore.from_documents(documents, embeddings).as_retriever(search_kwargs={"k": 1})
steerer = Steerer.load()  # or profile="profile.toml"


def steered(given: dict[str, Any]) -> Iterator[str]:
    passages = [Passage(one.page_content, one.metadata["trust"], one.metadata["source"]) for one in given["found"]]
    for piece in steerer.stream(given["question"], passages, given.get("alpha")):
        yield piece.text


chain = RunnablePassthrough.assign(found=itemgetter("question") | retriever) | RunnableLambda(steered)

print(chain.invoke({"question": "Who wrote Oliver Twist?"}))  # α comes from the passage's trust
print(chain.invoke({"question": "Who wrote Oliver Twist?", "alpha": 1.5}))
