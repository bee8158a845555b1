"""The embedder, the reranker and the reader: ONNX graphs on a CPU, and sentence-transformers for the rest."""
