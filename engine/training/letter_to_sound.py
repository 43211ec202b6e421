"""Train the letter-to-sound model on CMUdict: a small convolutional network, two phone slots a letter.

python -m training.letter_to_sound
"""

import itertools
import random
import re

import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from cordboard.engine import lexicon
from cordboard.engine.inference import MODELS
from cordboard.engine.phones import PHONES

WIDTH, EPOCHS, BATCH_WORDS, HELD_OUT = 192, 10, 192, 2000


class LetterToSound(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(len(lexicon.LETTERS), WIDTH)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(6))
        self.mixers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in self.norms)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * (1 + len(PHONES))))

    def forward(self, letters: Tensor) -> Tensor:
        x = self.embed(letters)
        for norm, mixer, reach in zip(self.norms, self.mixers, (1, 1, 2, 1, 3, 1), strict=True):
            y = nn.functional.pad(norm(x), (0, 0, reach, reach))
            x = x + mixer(torch.cat([y[:, : -2 * reach], y[:, reach:-reach], y[:, 2 * reach :]], 2)).relu()
        return self.head(x).float().reshape(letters.shape[0], -1, 1 + len(PHONES)).log_softmax(2)


def _batches(words: list[str]) -> list[list[str]]:
    """Words of one length go together, so that nothing is padded."""
    groups = [
        list(same) for _, same in itertools.groupby(sorted(random.sample(words, len(words)), key=len), len)
    ]
    batches = [group[i : i + BATCH_WORDS] for group in groups for i in range(0, len(group), BATCH_WORDS)]
    return random.sample(batches, len(batches))


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    words = [word for word in lexicon.dictionary() if re.fullmatch("[a-z']{2,16}", word)]
    random.shuffle(words)
    said = {word: lexicon.pronounce(word)[0] for word in words}
    batches = [batch for _ in range(EPOCHS) for batch in _batches(words[HELD_OUT:])]
    model = LetterToSound()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, len(batches), pct_start=0.05)
    for step, batch in enumerate(batches):
        with torch.autocast("cpu", torch.bfloat16):
            scores = model(torch.tensor([[lexicon.LETTERS.index(c) for c in word] for word in batch]))
        targets = torch.tensor([phone for word in batch for phone in said[word]])
        lengths = [scores.shape[1]] * len(batch), [len(said[word]) for word in batch]
        loss = nn.functional.ctc_loss(scores.transpose(0, 1), targets, *lengths, 0, "sum", True) / BATCH_WORDS
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}/{len(batches)} loss {loss.item():.2f}", flush=True)
    path = MODELS / "letter-to-sound.onnx"
    example, axes = (torch.ones(1, 9, dtype=torch.long),), {"letters": {1: "length"}}
    torch.onnx.export(model, example, path, input_names=["letters"], dynamic_axes=axes, dynamo=False)
    quantize_dynamic(path, path, per_channel=True, reduce_range=True, op_types_to_quantize=["MatMul"])
    guesses = [[g in lexicon.pronounce(word) for g in lexicon.guess(word)] for word in words[:HELD_OUT]]
    first, among = sum(any(g[:1]) for g in guesses), sum(map(any, guesses))
    print(f"held-out words: first guess right {first / HELD_OUT:.1%}, any guess {among / HELD_OUT:.1%}")


if __name__ == "__main__":
    main()
