"""Distillation: a student learns to draw what its teacher draws from the same sentence and noise."""

from typing import Annotated

import msgspec
import torch
from msgspec import Meta
from torch import Tensor

from polyad_train.backbone import DEFAULT_BACKBONE, Backbone
from polyad_train.budget import Claim, warm_hold_decay
from polyad_train.data.batches import Batch, CaptionBatches
from polyad_train.hardware import Hardware
from polyad_train.losses import feature_distance, with_midpoints
from polyad_train.models import TextToImage
from polyad_train.optimiser import Optimiser
from polyad_train.recipes.base import Losses, Phase

_FEATURE_WEIGHT = 0.5
_CUT_SHORT = 0.25  # the share of captions that lose their end, as users' prompts are shorter


class DistillationConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="name", tag="distillation"):
    teacher: str  # the SHA-256 of its weights file
    backbone: str = DEFAULT_BACKBONE
    batch_size: Annotated[int, Meta(ge=2, le=4096)] = 16
    rate: Annotated[float, Meta(gt=0)] = 8e-3


class Distillation(Phase):
    name = "distillation"
    claim = Claim(1.0)

    def __init__(
        self,
        config: DistillationConfig,
        student: TextToImage,
        teacher: TextToImage,
        backbone: Backbone,
        batches: CaptionBatches,
        hardware: Hardware,
    ) -> None:
        self._student, self._teacher, self._backbone, self._hardware = student, teacher, backbone, hardware
        self.batch_size, self._rate = config.batch_size, config.rate
        backbone.fit_scales(teacher(batches.random_tokens(128), teacher.random_noise(128)))
        self._optimiser = Optimiser(student.generator, (0.9, 0.99), hardware, muon=True)
        self.parts = {"distillation_optimiser": self._optimiser}

    def step(self, batch: Batch, fraction: float) -> Losses:
        sentences = with_midpoints(self._teacher.text_encoder(_cut_some_short(batch.tokens)))
        noise = self._teacher.random_noise(len(sentences))
        with self._hardware.autocast():
            wanted, drawn = self._teacher.generator(sentences, noise), self._student.generator(sentences, noise)
            pixels = (drawn.float() - wanted).abs().mean()
            # Pixels alone would blur the texture. The backbone costs more than both generators, so it sees half.
            features = feature_distance(self._backbone(drawn[::2]), self._backbone(wanted[::2]))
        rate = self._rate * warm_hold_decay(fraction, hold_until=0.2)
        self._optimiser.minimise(pixels + _FEATURE_WEIGHT * features, rate)
        return {"pixels": pixels, "features": features}


def _cut_some_short(tokens: Tensor) -> Tensor:
    chance, share = torch.rand(2, len(tokens), 1, device=tokens.device)
    kept = torch.where(chance < _CUT_SHORT, share, 1) * tokens.count_nonzero(dim=1).unsqueeze(1)
    return tokens * (torch.arange(tokens.shape[1], device=tokens.device) <= kept)
