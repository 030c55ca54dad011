"""What the run folder, the loop and the export need of a model family."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from polyad_runtime.noise import make_noise
from polyad_runtime.pictures import Pictures, round_pixels
from polyad_runtime.tokenizer import Tokenizer


class TextToImage(nn.Module, ABC):
    """A text encoder and a generator: tokens and noise in, n x 3 x size x size in [-1, 1] out."""

    def __init__(self, text_encoder: nn.Module, generator: nn.Module, sentence_size: int, noise_size: int) -> None:
        super().__init__()
        self.text_encoder = text_encoder
        self.generator = generator
        self.sentence_size = sentence_size
        self.noise_size = noise_size

    def forward(self, tokens: Tensor, noise: Tensor) -> Tensor:
        return self.generator(self.text_encoder(tokens), noise)

    @abstractmethod
    def summarise(self, text: Any) -> Tensor:
        """From the text encoder's output to one vector for each caption."""

    @abstractmethod
    def planned_layers(self) -> dict[str, list[nn.Module]]:
        """The convolutions behind each name in the config's plan, and behind "to_image"."""

    @abstractmethod
    def token_tables(self) -> list[Tensor]:
        """The weights that have a row for each token."""

    def with_blends(self, text: Any) -> Any:
        """The text, followed by any blends of it that the generator should train on too."""
        return text

    def sentences(self, tokens: Tensor) -> Tensor:
        return self.summarise(self.text_encoder(tokens))

    def blended_sentences(self, tokens: Tensor) -> Tensor:
        return self.summarise(self.with_blends(self.text_encoder(tokens)))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def random_noise(self, count: int) -> Tensor:
        return torch.randn(count, self.noise_size, device=self.device)

    @torch.no_grad()
    def draw(self, tokenizer: Tokenizer, prompts: Sequence[str], seeds: Sequence[int]) -> Pictures:
        """The pictures that a bundle of this model should give."""
        tokens = torch.tensor([tokenizer.tokenize(prompt).tokens for prompt in prompts], device=self.device)
        noise = torch.from_numpy(make_noise(seeds, self.noise_size)).to(self.device)
        images = torch.cat([self(*chunk) for chunk in zip(tokens.split(32), noise.split(32), strict=True)])
        return round_pixels(to_pixels(images).contiguous().cpu().numpy())


def to_pixels(images: Tensor) -> Tensor:
    """From the networks' n x 3 x h x w in [-1, 1] to the graph's n x h x w x 3 in [0, 255]."""
    return images.permute(0, 2, 3, 1) * 127.5 + 127.5


def from_pixels(pixels: Tensor) -> Tensor:
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1
