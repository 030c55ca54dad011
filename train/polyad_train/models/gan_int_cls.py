"""The GAN-int-cls generator (Reed et al. 2016), dense or with CP layers."""

from typing import Annotated, ClassVar

import msgspec
import torch
from msgspec import Meta
from torch import Tensor, nn

from polyad_train.models.base import TextToImage
from polyad_train.models.cp import CPConfig, CPConv2d, CPConvTranspose2d, CPUpsample2d, choose_rank
from polyad_train.models.word_encoder import WordEncoder


class GanIntClsConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="family", tag="gan-int-cls"):
    sizes: ClassVar = (64,)

    size: int = 64
    width: Annotated[int, Meta(ge=4, le=256)] = 64
    cp: CPConfig | None = None
    noise_size: Annotated[int, Meta(ge=1)] = 100
    word_size: Annotated[int, Meta(ge=1)] = 64
    sentence_size: Annotated[int, Meta(ge=2)] = 128
    prompt_length: Annotated[int, Meta(ge=1, le=256)] = 32

    def build(self, words: int) -> TextToImage:
        encoder = WordEncoder(words, self.word_size, self.sentence_size)
        return TextToImage(encoder, Generator(self), self.sentence_size, self.noise_size)


def convolution(inputs: int, outputs: int, cp: CPConfig | None) -> nn.Module:
    if cp is None:
        return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return CPConv2d(inputs, outputs, 3, choose_rank(inputs, outputs, cp.rank_ratio), padding=1, bias=False)


def vector_to_4px(inputs: int, outputs: int, cp: CPConfig | None) -> nn.Module:
    if cp is None:
        return nn.ConvTranspose2d(inputs, outputs, 4, stride=4, bias=False)
    return CPConvTranspose2d(inputs, outputs, 4, choose_rank(inputs, outputs, cp.rank_ratio), stride=4, bias=False)


def doubling(inputs: int, outputs: int, cp: CPConfig | None) -> nn.Module:
    if cp is None:
        return nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False)
    rank = choose_rank(inputs, outputs, cp.rank_ratio)
    if cp.form == "exact":
        return CPConvTranspose2d(inputs, outputs, 4, rank, stride=2, padding=1, bias=False)
    return CPUpsample2d(inputs, outputs, rank, bias=False)


def normalised(layer: nn.Module, channels: int) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(channels))


def activation() -> nn.Module:
    # With a plain ReLU, rare inputs drive activations to many times their usual peak, which ruins int8.
    return nn.ReLU6()


class Bottleneck(nn.Module):
    """A residual block: 1x1 to a quarter of the channels, 3x3, and 3x3 back."""

    def __init__(self, channels: int, cp: CPConfig | None) -> None:
        super().__init__()
        quarter = channels // 4
        self.branch = nn.Sequential(
            normalised(nn.Conv2d(channels, quarter, 1, bias=False), quarter),
            activation(),
            normalised(convolution(quarter, quarter, cp), quarter),
            activation(),
            normalised(convolution(quarter, channels, cp), channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class Generator(nn.Module):
    def __init__(self, config: GanIntClsConfig) -> None:
        super().__init__()
        width, cp = config.width, config.cp
        self.condition = nn.Sequential(nn.Linear(config.sentence_size, 128), nn.LeakyReLU(0.2))
        self.to_4px = nn.Sequential(
            normalised(vector_to_4px(128 + config.noise_size, 8 * width, cp), 8 * width),
            Bottleneck(8 * width, cp),
            activation(),
        )
        self.to_8px = nn.Sequential(
            normalised(doubling(8 * width, 4 * width, cp), 4 * width), Bottleneck(4 * width, cp), activation()
        )
        self.to_16px = nn.Sequential(normalised(doubling(4 * width, 2 * width, cp), 2 * width), activation())
        self.to_32px = nn.Sequential(normalised(doubling(2 * width, width, cp), width), activation())
        # With three outputs there is nothing to gain by decomposing the last layer.
        self.to_image = nn.Sequential(nn.ConvTranspose2d(width, 3, 4, stride=2, padding=1), nn.Tanh())
        nn.init.normal_(self.to_image.get_parameter("0.weight"), std=0.02)

    def forward(self, sentences: Tensor, noise: Tensor) -> Tensor:
        features = torch.cat([self.condition(sentences), noise], dim=1)[:, :, None, None]
        features = self.to_8px(self.to_4px(features))
        return self.to_image(self.to_32px(self.to_16px(features)))
