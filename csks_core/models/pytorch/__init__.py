"""The transformers backend, for GPUs and for architectures that the ONNX backend lacks."""
