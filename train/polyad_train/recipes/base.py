"""What the training loop needs of a recipe: phases, one after another."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor, nn

from polyad_train.budget import Claim
from polyad_train.data.batches import Batch
from polyad_train.models import TextToImage
from polyad_train.optimiser import Optimiser

Losses = dict[str, Tensor]
Parts = dict[str, nn.Module | Optimiser]


class Phase(ABC):
    name: str
    claim: Claim
    batch_size: int
    parts: Parts  # all that it changes besides the model; a checkpoint saves exactly these
    validation: Callable[[TextToImage], float] | None = None  # lower is better; without one the last weights are kept

    def begin(self) -> None:  # noqa: B027 (a phase may have nothing to prepare)
        """Prepare, off the clock, before the first step and after a resume. It must not draw random numbers."""

    @abstractmethod
    def step(self, batch: Batch, fraction: float) -> Losses:
        """Learn from one batch. `fraction` runs from 0 to 1 over the phase."""
