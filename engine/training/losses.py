"""What training minimizes."""

import torch
from torch import Tensor

from training.batches import Batch


def _ctc(scores: Tensor, starts: list[int], lengths: list[int], labels: list[list[int]]) -> Tensor:
    steps = (torch.arange(max(lengths))[:, None] + torch.tensor(starts)).clamp(max=len(scores) - 1)
    targets = torch.tensor([unit for said in labels for unit in said], dtype=torch.long)
    sizes = [len(said) for said in labels]
    padded = scores.index_select(0, steps.ravel()).reshape(*steps.shape, -1)
    return torch.nn.functional.ctc_loss(padded, targets, lengths, sizes, reduction="none", zero_infinity=True)


def ctc(scores: Tensor, batch: Batch) -> Tensor:
    """Return each utterance's negative log probability."""
    return _ctc(scores, batch.starts, batch.lengths, batch.labels)
