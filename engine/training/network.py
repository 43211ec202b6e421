"""The acoustic model: Whisper's encoder with banded attention, relative positions and a CTC head."""

from pathlib import Path
from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from cordboard.engine.features import BANDS, SILENT
from cordboard.engine.model_shape import BLOCK_STEPS, HEAD_WIDTH, LEFT_STEPS, RIGHT_STEPS
from cordboard.engine.phones import UNITS

TILE_STEPS = 32  # Training attends tile by tile, so that its cost is linear in the length.
_HIDDEN = -1e4
_STEM_RATE = 2  # The frames that the convolutions give for each step.


class Shape(NamedTuple):
    width: int
    inner: int  # The width inside each layer's perceptron.
    rates: tuple[int, ...]  # Frames per step in each layer.


WHISPERS = {
    "tiny": Shape(384, 1536, (2, 2, 1, 1)),
    "base": Shape(512, 2048, (2,) * 3 + (1,) * 3),
    "small": Shape(768, 3072, (2,) * 4 + (1,) * 8),
}


class Layer(nn.Module):
    def __init__(self, width: int, inner: int, frames_per_step: int) -> None:
        super().__init__()
        self.rate, self.heads = frames_per_step, width // HEAD_WIDTH
        self.left, self.right = LEFT_STEPS * self.rate, RIGHT_STEPS * self.rate
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, inner), nn.Linear(inner, width)
        self.dropout = nn.Dropout(0.0)
        self.position_bias = nn.Parameter(torch.zeros(self.heads, self.left + 1 + self.right))

    def project(self, x: Tensor) -> Tensor:
        """Return queries, keys and values as [3, head, frame, width]."""
        return self.qkv(self.attention_norm(x)).reshape(-1, 3, self.heads, HEAD_WIDTH).permute(1, 2, 0, 3)

    def bias(self, offsets: Tensor) -> Tensor:
        """Look up key-minus-query offsets; those outside the band are hidden."""
        table = functional.pad(self.position_bias, (1, 1), value=_HIDDEN)
        return table[:, (offsets + self.left + 1).clamp(0, table.shape[1] - 1)]

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.dropout(self.out(attended.transpose(0, 1).reshape(-1, self.heads * HEAD_WIDTH)))
        return x + self.dropout(self.down(functional.gelu(self.up(self.mlp_norm(x)))))

    def forward(self, x: Tensor, spans: Tensor) -> Tensor:
        tile = TILE_STEPS * self.rate
        span = self.left + tile + self.right
        qkv = self.project(x)
        queries = qkv[0].reshape(self.heads, -1, tile, HEAD_WIDTH)
        keys, values = functional.pad(qkv[1:], (0, 0, self.left, self.right)).unfold(2, span, tile)
        places = torch.arange(span, device=x.device) - self.left
        key_places = torch.arange(0, x.shape[0], tile, device=x.device)[:, None, None] + places
        first, stop = (spans * self.rate).repeat_interleave(self.rate, 1).reshape(2, -1, tile, 1)
        bias = self.bias(places - torch.arange(tile, device=x.device)[:, None])
        scores = queries @ keys * HEAD_WIDTH**-0.5 + bias[:, None]
        weights = scores.masked_fill((key_places < first) | (key_places >= stop), _HIDDEN).softmax(3)
        return self.finish(x, (weights.to(values.dtype) @ values.transpose(2, 3)).flatten(1, 2))

    def stream(self, x: Tensor, past: Tensor, most: int = BLOCK_STEPS) -> tuple[Tensor, Tensor]:
        """Run one block after `past`, the keys and values before it; return them with the block's added."""
        qkv = self.project(x)
        present = torch.cat([past, qkv[1:]], 2)
        # The runtime works this table out once, and a slice of it is cheaper than a look-up.
        table = self.bias(
            torch.arange(-self.left, most * self.rate) - torch.arange(most * self.rate)[:, None]
        )
        bias = table[:, : x.shape[0], self.left - past.shape[2] : self.left + x.shape[0]]
        weights = (qkv[0] @ present[0].transpose(1, 2) * HEAD_WIDTH**-0.5 + bias).softmax(2)
        return self.finish(x, weights @ present[1]), present


class AcousticModel(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.width = shape, (width := shape.width)
        # Convolutions are written as matrix products, which int8 runtimes do best.
        self.conv1, self.conv2 = nn.Linear(3 * BANDS, width), nn.Linear(3 * width, width)
        self.offset = nn.Parameter(torch.zeros(width))
        self.layers = nn.ModuleList(Layer(width, shape.inner, rate) for rate in shape.rates)
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, UNITS)

    def stem(self, features: Tensor) -> Tensor:
        x = functional.gelu(self.conv1(torch.cat([features[:-2], features[1:-1], features[2:]], 1)))
        pair = 2 * self.width
        x = torch.cat([x[:-1].reshape(-1, pair), x[1:].reshape(-1, pair)[:, self.width :]], 1)
        return functional.gelu(self.conv2(x)).float() + self.offset

    def pooled(self, x: Tensor, index: int) -> Tensor:
        halves = self.shape.rates[index] < (_STEM_RATE, *self.shape.rates)[index]
        return x.reshape(-1, 2, self.width).mean(1) if halves else x

    def forward(self, features: Tensor, spans: Tensor) -> Tensor:
        """Score whole tiles of steps. Each step sees the steps from `spans[0]` up to `spans[1]`."""
        x = self.stem(features)
        for index, layer in enumerate(self.layers):
            x = layer(self.pooled(x, index), spans)
        return self.head(self.norm(x)).float().log_softmax(1)

    def stream(self, features: Tensor, *pasts: Tensor) -> tuple[Tensor, ...]:
        x, presents = self.stem(features), []
        for index, layer in enumerate(self.layers):
            x, present = layer.stream(self.pooled(x, index), pasts[index])
            presents.append(present)
        hidden = self.norm(x)
        return self.head(hidden).log_softmax(1), hidden, *presents


def from_state(weights: dict[str, Tensor]) -> AcousticModel:
    inner, width = weights["layers.0.up.weight"].shape
    bands = (
        weights[name].shape[1] for name in map("layers.{}.position_bias".format, range(99)) if name in weights
    )
    model = AcousticModel(Shape(width, inner, tuple(band // (LEFT_STEPS + RIGHT_STEPS) for band in bands)))
    model.load_state_dict(weights)
    return model


def from_weights(path: Path) -> AcousticModel:
    return from_state(load_file(path))


def _narrowed(layer: Layer, active: Tensor, inner: int) -> dict[str, Tensor]:
    """The kept units stand in for the others as well as least squares lets them."""
    kept = (active.std(0) * layer.down.weight.norm(dim=0)).topk(inner).indices
    given = functional.pad(active[:, kept], (0, 1), value=1.0).double()
    ridge = 1e-4 * len(given) * torch.eye(inner + 1, device=given.device)
    down = torch.linalg.solve(given.T @ given + ridge, given.T @ layer.down(active).double())
    up = layer.up
    return {
        "up.weight": up.weight[kept],
        "up.bias": up.bias[kept],
        "down.weight": down[:-1].T,
        "down.bias": down[-1],
    }


@torch.no_grad()
def shrunk(model: AcousticModel, shape: Shape, features: Tensor, spans: Tensor) -> AcousticModel:
    """Lower a model's frame rates, and keep those units of each perceptron that do most on `features`."""
    weights, activity = model.state_dict(), []
    hooks = [
        layer.down.register_forward_pre_hook(lambda _, given: activity.append(given[0]))
        for layer in model.layers
    ]
    model(features, spans)
    for index, (layer, hook, active) in enumerate(zip(model.layers, hooks, activity, strict=True)):
        hook.remove()
        changed = {"position_bias": layer.position_bias[:, :: layer.rate // shape.rates[index]]}
        if shape.inner < model.shape.inner:
            changed |= _narrowed(layer, active, shape.inner)
        weights |= {f"layers.{index}.{name}": tensor for name, tensor in changed.items()}
    return from_state(weights)


@torch.no_grad()
def from_whisper(size: str, features: Tensor) -> AcousticModel:
    """Start from Whisper. `features` is 20 s or so of speech, on which position biases are measured.

    Whisper adds absolute positions, which end at 30 s. Here every frame gets the same one, and what the true
    ones added to each head's scores, on average at each distance, becomes that head's bias.
    """
    prefix = "model.encoder."
    whole = load_file(hf_hub_download(f"openai/whisper-{size}", "model.safetensors"))
    source = {name.removeprefix(prefix): tensor for name, tensor in whole.items() if name.startswith(prefix)}
    model = AcousticModel(WHISPERS[size])

    def copy(module: nn.Module, name: str) -> None:
        module.load_state_dict({part: source[f"{name}.{part}"] for part in ("weight", "bias")})

    source["conv1.bias"] += SILENT * source["conv1.weight"][:, BANDS:].sum((1, 2))
    source["conv1.weight"] = source["conv1.weight"][:, :BANDS]
    for name in ("conv1", "conv2"):
        source[f"{name}.weight"] = source[f"{name}.weight"].transpose(1, 2).flatten(1)
        copy(getattr(model, name), name)
    copy(model.norm, "layer_norm")
    x = model.stem(features)
    positions = source["embed_positions.weight"]
    model.offset.copy_(positions[300])
    true, flat = x + positions[: len(x)], x + model.offset
    for index, layer in enumerate(model.layers):
        at = f"layers.{index}."
        source[at + "self_attn.k_proj.bias"] = torch.zeros(model.width)
        for part in ("weight", "bias"):
            source[f"qkv.{part}"] = torch.cat([source[f"{at}self_attn.{c}_proj.{part}"] for c in "qkv"])
        copy(layer.qkv, "qkv")
        names = {"attention_norm": "self_attn_layer_norm", "out": "self_attn.out_proj"}
        for ours, theirs in (names | {"mlp_norm": "final_layer_norm", "up": "fc1", "down": "fc2"}).items():
            copy(getattr(layer, ours), at + theirs)
        true, flat = model.pooled(true, index), model.pooled(flat, index)
        (q, k, v), (flat_q, flat_k, _) = layer.project(true), layer.project(flat)
        lost = (q @ k.transpose(1, 2) - flat_q @ flat_k.transpose(1, 2)) * HEAD_WIDTH**-0.5
        bias = torch.stack([lost.diagonal(d, 1, 2).mean(1) for d in range(-layer.left, layer.right + 1)], 1)
        layer.position_bias.copy_(bias - bias.amax(1, keepdim=True))
        true = layer.finish(true, functional.scaled_dot_product_attention(q, k, v))
        flat, _ = layer.stream(flat, torch.zeros(2, layer.heads, 0, HEAD_WIDTH), len(flat))
    return model
