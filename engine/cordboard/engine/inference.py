"""The shipped ONNX models, each loaded once in a process and run on the calling thread."""

import functools
from pathlib import Path

import onnxruntime

MODELS = Path(__file__).with_name("models")


@functools.cache
def load_model(name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(MODELS / f"{name}.onnx", options, ["CPUExecutionProvider"])
