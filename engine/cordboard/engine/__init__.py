"""Frames of call audio in, events out. Nothing here has a socket or a clock."""

import os

# Unless this is set before it loads, onnxruntime reports its use to Microsoft. Child processes inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
