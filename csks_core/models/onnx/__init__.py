"""The CPU backend: a model as one quantised ONNX graph."""
