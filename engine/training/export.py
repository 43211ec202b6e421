"""Write trained weights as the streaming int8 graph that ships, and keep them for further training.

python -m training.export WEIGHTS
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.torch import save_file

from cordboard.engine.acoustic import CONTEXT_SAMPLES, STEP_SAMPLES
from cordboard.engine.audio import read_audio
from cordboard.engine.features import BANDS, log_mel, mel_power
from cordboard.engine.inference import MODELS
from cordboard.engine.model_shape import EXTRA_HOPS, HEAD_WIDTH, HEADS, HOPS_PER_STEP
from training.network import AcousticModel, from_weights

WEIGHTS = Path(__file__).with_name("weights.safetensors")
REFERENCE = Path(__file__).with_name("reference.npz")  # Its .wav is synthetic speech.
REFERENCE_STEPS, REFERENCE_BLOCK_STEPS = 3200, 25


def export(model: AcousticModel, path: Path) -> None:
    layers = range(len(model.layers))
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
            do_constant_folding=False,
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


@torch.no_grad()
def write_reference(model: AcousticModel) -> None:
    """Keep the training graph's scores for both ends of two minutes of speech, for the stream's test."""
    audio = np.resize(
        read_audio(REFERENCE.with_suffix(".wav")), REFERENCE_STEPS * STEP_SAMPLES + CONTEXT_SAMPLES
    )
    blocks = np.arange(REFERENCE_STEPS) // REFERENCE_BLOCK_STEPS
    spans = torch.from_numpy(np.stack([0 * blocks, (blocks + 1) * REFERENCE_BLOCK_STEPS]))
    scores = model(torch.from_numpy(log_mel(mel_power(audio))), spans).numpy().astype(np.float16)
    np.savez_compressed(
        REFERENCE, steps=REFERENCE_STEPS, block=REFERENCE_BLOCK_STEPS, first=scores[:200], last=scores[-200:]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    args = parser.parse_args()
    trained = from_weights(args.weights).eval()
    write_reference(trained)
    export(trained, MODELS / "acoustic.onnx")
    save_file({name: tensor.half() for name, tensor in trained.state_dict().items()}, WEIGHTS)
