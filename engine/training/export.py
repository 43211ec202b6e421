"""Write trained weights as the streaming int8 graph that ships, and keep them for further training.

python -m training.export WEIGHTS [--to FOLDER]
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.torch import load_file

from cordboard.engine.features import BANDS
from cordboard.engine.inference import MODELS
from cordboard.engine.model_shape import EXTRA_HOPS, FRAMES_PER_STEP, HEAD_WIDTH, HEADS, HOPS_PER_STEP
from training.network import AcousticModel


def export(model: AcousticModel, path: Path) -> None:
    layers = range(len(FRAMES_PER_STEP))
    example = (
        torch.zeros(8 * HOPS_PER_STEP + EXTRA_HOPS, BANDS),
        *(torch.zeros(2, HEADS, 6, HEAD_WIDTH) for _ in layers),
    )
    model.forward = model.stream
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact = Path(folder, "float.onnx")
        torch.onnx.export(
            model,
            example,
            exact,
            input_names=["features", *(f"past{i}" for i in layers)],
            output_names=["scores", "hidden", *(f"present{i}" for i in layers)],
            dynamic_axes={"features": {0: "hops"}} | {f"past{i}": {2: f"frames{i}"} for i in layers},
            opset_version=20,
            dynamo=False,
        )
        # The first and last products are small and sensitive, so they stay in floating point.
        products = [node.name for node in onnx.load(exact).graph.node if node.op_type in ("Gemm", "MatMul")]
        kept = [name + suffix for name in (products[0], products[-1]) for suffix in ("", "_MatMul")]
        quantize_dynamic(
            exact,
            path,
            op_types_to_quantize=["MatMul", "Gemm"],
            nodes_to_exclude=kept,
            per_channel=True,
            reduce_range=True,  # Processors without VNNI saturate on full-range weights.
            weight_type=QuantType.QInt8,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--to", type=Path, default=MODELS)
    args = parser.parse_args()
    trained = AcousticModel().eval()
    trained.load_state_dict(load_file(args.weights))
    export(trained, args.to / "acoustic.onnx")
