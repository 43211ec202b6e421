"""What training minimizes."""

import torch
from torch import Tensor

from cordboard.engine.phones import PHONES
from training.batches import Batch

_IS_VOWEL = [phone[0] in "AEIOU" for phone in PHONES]
_SHORT_PHONES, _SHORT_STEPS = 8, 60
_MARGIN = 1.0  # Nats.


def _ctc(scores: Tensor, starts: list[int], lengths: list[int], labels: list[list[int]]) -> Tensor:
    steps = (torch.arange(max(lengths))[:, None] + torch.tensor(starts)).clamp(max=len(scores) - 1)
    targets = torch.tensor([unit for said in labels for unit in said], dtype=torch.long)
    sizes = [len(said) for said in labels]
    padded = scores.index_select(0, steps.ravel()).reshape(*steps.shape, -1)
    return torch.nn.functional.ctc_loss(padded, targets, lengths, sizes, reduction="none", zero_infinity=True)


def ctc(scores: Tensor, batch: Batch) -> Tensor:
    """Return each utterance's negative log probability."""
    return _ctc(scores, batch.starts, batch.lengths, batch.labels)


def _rivals(said: list[int], heard: Tensor) -> list[list[int]]:
    """Return `said` with a phone at either end dropped, or one swapped for one that the model leans to."""
    evidence = heard.exp()[:, 1:].reshape(-1, 2, len(PHONES)).sum(1).amax(0)
    evidence[[(unit - 1) % len(PHONES) for unit in said]] = 0
    rivals = [said[:-1], [(said[1] - 1) % len(PHONES) + 1 + len(PHONES), *said[2:]]]
    for intruder in evidence.topk(3).indices.tolist():
        for place, unit in enumerate(said):
            tag, phone = divmod(unit - 1, len(PHONES))
            if _IS_VOWEL[phone] == _IS_VOWEL[intruder]:
                rivals.append([*said[:place], 1 + tag * len(PHONES) + intruder, *said[place + 1 :]])
    return rivals


def against_rivals(scores: Tensor, batch: Batch) -> Tensor:
    """Each short utterance must beat its nearest rivals ("go" for "no", "D" for "B") by a margin."""
    starts, lengths, labels, groups = [], [], [], []
    for start, length, said in zip(batch.starts, batch.lengths, batch.labels, strict=True):
        if 2 <= len(said) <= _SHORT_PHONES and len(said) * 2 <= length <= _SHORT_STEPS:
            group = [said, *_rivals(said, scores[start : start + length].detach())]
            starts += [start] * len(group)
            lengths += [length] * len(group)
            labels += group
            groups.append(len(group))
    if not groups:
        return scores.new_zeros(())
    leads = (costs[0] - costs[1:] + _MARGIN for costs in _ctc(scores, starts, lengths, labels).split(groups))
    return torch.nn.functional.softplus(torch.stack([lead.logsumexp(0) for lead in leads])).sum()
