"""The recipe for the shipped models. See docs/training.md."""

import cordboard.engine  # noqa: F401 (It turns telemetry off, and must come before onnxruntime.)
