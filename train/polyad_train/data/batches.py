"""Training batches. A batch depends only on the step and torch's seed, so a resumed run sees the same data."""

from typing import NamedTuple

import torch
from torch import Tensor

from polyad_runtime.tokenizer import Tokenizer
from polyad_train.data.dataset import CaptionedImages
from polyad_train.models.base import from_pixels


class Batch(NamedTuple):
    indices: Tensor  # which items
    tokens: Tensor  # one caption of each


class CaptionBatches:
    """Item i has the captions `captions[i]`, and a batch has one caption of each of its items."""

    def __init__(self, captions: list[list[str]], tokenizer: Tokenizer, device: torch.device, seed: int) -> None:
        self.device = device
        self._tokens = torch.tensor([tokenizer.tokenize(caption).tokens for own in captions for caption in own])
        self._caption_counts = torch.tensor(list(map(len, captions)))
        self._first_caption = self._caption_counts.cumsum(0) - self._caption_counts
        self._seed = seed
        self._epoch, self._order = -1, torch.empty(0)

    def __len__(self) -> int:
        return len(self._caption_counts)

    def at(self, step: int, size: int) -> Batch:
        """The next `size` items of an endless row of shuffled epochs."""
        start, parts = step * size, []
        while size:
            epoch, offset = divmod(start, len(self))
            parts.append(self._shuffled(epoch)[offset : offset + size])
            start, size = start + len(parts[-1]), size - len(parts[-1])
        indices = torch.cat(parts)
        choices = torch.randint(2**31, indices.shape) % self._caption_counts[indices]
        return Batch(indices, self._tokens[self._first_caption[indices] + choices].to(self.device))

    def random_tokens(self, count: int) -> Tensor:
        return self._tokens[torch.randint(len(self._tokens), (count,))].to(self.device)

    def spread(self, most: int) -> Tensor:
        """The indices of up to `most` items, evenly spaced."""
        return torch.linspace(0, len(self) - 1, min(most, len(self)), dtype=torch.float64).round().long()

    def first_tokens(self, indices: Tensor) -> Tensor:
        return self._tokens[self._first_caption[indices]].to(self.device)

    def _shuffled(self, epoch: int) -> Tensor:
        if epoch != self._epoch:
            shuffler = torch.Generator().manual_seed(self._seed * 1_000_003 + epoch)
            self._epoch, self._order = epoch, torch.randperm(len(self), generator=shuffler)
        return self._order


class Batches(CaptionBatches):
    """The items are images."""

    def __init__(self, data: CaptionedImages, tokenizer: Tokenizer, device: torch.device, seed: int) -> None:
        super().__init__(data.captions, tokenizer, device, seed)
        self.may_mirror = data.may_mirror
        self._pixels = torch.from_numpy(data.images)
        self.size = data.images.shape[1]

    def images(self, indices: Tensor) -> Tensor:
        return from_pixels(self._pixels[indices].to(self.device))

    def half_mirrored(self, indices: Tensor) -> Tensor:
        """The images, every other one mirrored if the data allows it."""
        images = self.images(indices)
        if self.may_mirror:
            images[::2] = images[::2].flip(3)
        return images
