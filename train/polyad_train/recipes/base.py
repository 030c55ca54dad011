"""What the training loop needs of a recipe: phases, one after another."""

from typing import Protocol

from torch import Tensor, nn

from polyad_train.budget import Claim
from polyad_train.data.batches import Batch
from polyad_train.optimiser import Optimiser

Losses = dict[str, Tensor]
Parts = dict[str, nn.Module | Optimiser]


class Phase(Protocol):
    name: str
    claim: Claim
    batch_size: int
    parts: Parts  # all that it changes besides the model; a checkpoint saves exactly these

    def step(self, batch: Batch, fraction: float) -> Losses:
        """Learn from one batch. `fraction` runs from 0 to 1 over the phase."""
