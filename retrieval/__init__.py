"""File → text → passages → Chroma and a keyword index → ranked passages."""

import os

# Chroma and the OCR extra import ONNX Runtime, which reports its use unless it finds this switch.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
