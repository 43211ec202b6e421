"""A model that is being trained: its losses, its optimizer, and the running average of its weights."""

import copy
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from training.batches import Batch
from training.network import AcousticModel

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
_WARM_UP_UPDATES = 200
_SHORT_STEPS = 100


class Lesson:
    """A batch on the device, with what a teacher makes of it."""

    def __init__(self, batch: Batch, teacher: AcousticModel | None = None) -> None:
        self._features, self._spans = batch.features.to(DEVICE), batch.spans.to(DEVICE)
        self.steps = batch.spans.shape[1]
        rows = [
            row for row in zip(batch.starts, batch.lengths, batch.labels, strict=True) if row[2] is not None
        ]
        self.phones = sum(len(said) for *_, said in rows)
        self._transcripts = []
        # CTC pads every utterance to the longest, so lone words go apart from sentences.
        for short in (True, False):
            if group := [row for row in rows if (row[1] <= _SHORT_STEPS) == short]:
                starts, lengths, said = zip(*group, strict=True)
                steps = (torch.arange(max(lengths))[:, None] + torch.tensor(starts)) % self.steps
                units = torch.tensor([unit for units in said for unit in units], dtype=torch.long)
                self._transcripts.append((steps.to(DEVICE), units.to(DEVICE), lengths, tuple(map(len, said))))
        with torch.no_grad():
            self.wanted = self.scores(teacher) if teacher else None

    def scores(self, model: AcousticModel) -> Tensor:
        # bf16 is several times faster where the processor has it, and many times slower where it does not.
        with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU or torch.cpu._is_avx512_bf16_supported()):
            return model(self._features.float(), self._spans)

    def ctc(self, scores: Tensor) -> Tensor:
        """Return the negative log probability of all the transcripts."""
        total = scores.new_zeros(())
        for steps, *transcripts in self._transcripts:
            padded = scores.index_select(0, steps.ravel()).reshape(*steps.shape, -1)
            total = total + torch.nn.functional.ctc_loss(
                padded, *transcripts, reduction="sum", zero_infinity=True
            )
        return total

    def disagreement(self, scores: Tensor) -> Tensor:
        """A teacher says at each step how likely every rival phone is, which a transcript does not."""
        return (self.wanted.exp() * (self.wanted - scores)).sum()


def compiled(model: AcousticModel) -> AcousticModel:
    """Layer by layer, as layers of one shape share their code."""
    for layer in model.layers:
        layer.compile(dynamic=False)
    return model


def _optimizer(model: AcousticModel) -> torch.optim.Optimizer:
    """A group's `pace` multiplies the learning rate."""
    groups = {
        "new": {"params": [], "pace": 3},
        "matrix": {"params": [], "pace": 1, "weight_decay": 0.05},
        "rest": {"params": [], "pace": 1},
    }
    for name, parameter in model.named_parameters():
        is_new = "position_bias" in name or "head" in name
        groups["new" if is_new else "matrix" if parameter.ndim == 2 else "rest"]["params"].append(parameter)
    return torch.optim.AdamW(list(groups.values()), betas=(0.9, 0.98), weight_decay=0, fused=True)


class Learner:
    """`rate` is the peak learning rate, and `trust` the teacher's share of the loss."""

    def __init__(self, model: AcousticModel, rate: float, trust: float, dropout: float) -> None:
        self._rate, self._trust = rate, trust
        self._average = copy.deepcopy(model.to(DEVICE)).eval()
        for layer in model.layers:
            layer.dropout.p = dropout
        self._model, self._optimizer = compiled(model), _optimizer(model)
        self._weights, self._averages = list(model.parameters()), list(self._average.parameters())
        self._parts = {"model": model, "average": self._average, "optimizer": self._optimizer}
        self.updates = 0

    def learn(self, lesson: Lesson, done: float) -> Tensor:
        """Make one update, `done` of the way through the run. Return the CTC loss for each phone."""
        self.updates += 1
        scores = lesson.scores(self._model)
        loss = ctc = lesson.ctc(scores)
        if lesson.wanted is not None:
            loss = torch.lerp(ctc, lesson.disagreement(scores), self._trust)
        (loss / lesson.steps).backward()
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        for group in self._optimizer.param_groups:
            group["lr"] = self._rate * min(self.updates / _WARM_UP_UPDATES, 1.01 - done) * group["pace"]
        self._optimizer.step()
        self._optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(self._averages, self._weights, max(0.003, min(1, 10 / self.updates)))
        return ctc.detach() / max(1, lesson.phones)

    @torch.no_grad()
    def loss_on(self, lessons: list[Lesson]) -> float:
        total = sum(lesson.ctc(lesson.scores(self._average)).item() for lesson in lessons)
        return total / max(1, sum(lesson.phones for lesson in lessons))

    def state(self) -> dict:
        return {"updates": self.updates} | {name: part.state_dict() for name, part in self._parts.items()}

    def restore(self, state: dict) -> None:
        self.updates = state["updates"]
        for name, part in self._parts.items():
            part.load_state_dict(state[name])

    def write_weights(self, path: Path) -> None:
        save_file({name: tensor.half().cpu() for name, tensor in self._average.state_dict().items()}, path)
