"""Distillation: a student learns to draw what its teacher draws from the same words and noise."""

from typing import Annotated

import msgspec
import torch
from msgspec import Meta
from torch import Tensor, nn

from polyad_train.backbones.augment import jitter, to_view, wholes_and_close_ups
from polyad_train.backbones.frozen import FrozenNetworks, weights_digest
from polyad_train.backbones.resnet import DEFAULT_BACKBONE, Backbone, View
from polyad_train.backbones.vit import VitBackbone
from polyad_train.choices import Form
from polyad_train.data.batches import Batch, Batches, CaptionBatches
from polyad_train.device.hardware import Hardware
from polyad_train.device.optimiser import Optimiser, Rate
from polyad_train.losses.matching import Matching
from polyad_train.losses.terms import feature_distance
from polyad_train.nn.model import TextToImage
from polyad_train.recipes.base import BatchSize, Losses, Phase, Recipe, Traits
from polyad_train.recipes.critic import Critic, Drawn
from polyad_train.recipes.schedules import warm_hold_decay

# Of the budget before the discriminators join. The backbone makes a step dearer, and they more so.
_PIXELS_ONLY = 0.45 / 0.7
_FEATURE_WEIGHT, _ADVERSARIAL_WEIGHT = 1.0, 0.25
_MATCHING_SHARE = 0.4  # of its weight in the teacher's training
_WORDS_WEIGHT = 0.2
_CRITIC_SHARE, _ADVERSARIAL_MOMENTUM = 0.5, 0.5  # the first is of the student's rate
_SHORT_PROMPTS = 0.4


class SpeedTarget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the student's layers were planned for. None leaves a choice to the planner."""

    speedup: Annotated[float, Meta(ge=1, le=1000)] | None = None
    form: Form | None = None
    latencies: str | None = None  # the SHA-256 of their file; without one they are measured here


class DistillationConfig(Recipe, frozen=True, tag="distillation"):
    teacher: str  # the SHA-256 of its weights file
    target: SpeedTarget | None = None
    real_images: str | None = None  # their fingerprint
    backbone: str = DEFAULT_BACKBONE
    batch_size: BatchSize = 16
    rate: Annotated[float, Meta(gt=0)] = 8e-3
    structure_backbone: str | None = None  # as in the fast recipe; it needs real images
    view: View | None = None
    adversarial: Annotated[float, Meta(ge=0, le=1)] = 0.3  # the last share of the budget, if there are real images


class Distillation(Phase):
    name = "distillation"

    def __init__(
        self,
        config: DistillationConfig,
        student: TextToImage,
        teacher: TextToImage,
        backbone: Backbone,
        batches: CaptionBatches,
        hardware: Hardware,
        traits: Traits,
        embedder: nn.Module | None = None,
        vit: VitBackbone | None = None,
    ) -> None:
        """If the batches have images, a discriminator holds the student to them, and `embedder` to its words."""
        self._student, self._teacher, self._backbone, self._hardware = student, teacher, backbone, hardware
        self.batch_size, self._rate, self._critic_from = config.batch_size, config.rate, 1 - config.adversarial
        self._matching = Matching(teacher, embedder, batches, traits.matching_rivals) if embedder else None
        self._teacher_draws = hardware.frozen(teacher.generator)
        self._own_encoder, self._matching_weight = traits.distils_text, _MATCHING_SHARE * traits.matching_weight
        self._optimiser = Optimiser(
            student if self._own_encoder else student.generator, (0.9, 0.99), hardware, muon=True
        )
        self._batches, self.keeps_heads = batches, isinstance(batches, Batches)
        frozen = {"backbone": backbone.digest, "structure backbone": vit.digest if vit else None}
        frozen["teacher's joint embedding"] = weights_digest(embedder) if embedder else None
        self.parts = {"distillation_optimiser": self._optimiser, "frozen": FrozenNetworks(frozen)}
        self._critic = (
            Critic(backbone, vit, batches, student.sentence_size, hardware) if isinstance(batches, Batches) else None
        )
        self._may_mirror = isinstance(batches, Batches) and batches.may_mirror  # as the real images are
        if self._critic:
            self.parts |= self._critic.parts
        self._graphed = hardware.graphed(self._update)

    def step(self, batch: Batch, fraction: float) -> Losses:
        prompts, real = self._batches.as_prompts(batch, _SHORT_PROMPTS), None
        if self._critic and isinstance(self._batches, Batches) and fraction >= self._critic_from:
            self._critic.advance()
            self._optimiser.set_momentum(_ADVERSARIAL_MOMENTUM)
            real = self._batches.images(batch.indices)
        rate = self._rate * warm_hold_decay(fraction, hold_until=0.2)
        return self._graphed(batch.tokens, prompts, real, fraction >= _PIXELS_ONLY * self._critic_from, rate)

    def _update(self, captions: Tensor, tokens: Tensor, real: Tensor | None, features: bool, rate: Rate) -> Losses:
        text = self._teacher.with_blends(self._teacher.text_encoder(tokens))
        sentences = self._teacher.summarise(text)
        noise = self._teacher.random_noise(len(sentences))
        wanted = self._teacher_draws(text, noise)
        with self._hardware.autocast():
            own_text = self._student.text_encoder(tokens) if self._own_encoder else text
            drawn = self._student.generator(own_text, noise)
        losses = {"pixels": (drawn.float() - wanted).abs().mean()}
        loss = losses["pixels"]
        if self._own_encoder:
            losses["words"] = (self._student.word_vectors(own_text) - self._teacher.word_vectors(text)).square().mean()
            loss = loss + _WORDS_WEIGHT * losses["words"]
        if features:
            with self._hardware.autocast():
                # Pixels alone would blur the texture.
                both = wholes_and_close_ups(torch.cat([drawn, wanted], dim=1))
                view, wanted = to_view(jitter(both, self._may_mirror), self._backbone.view).chunk(2, dim=1)
                stages = self._backbone(view)
                losses["features"] = feature_distance(stages, self._backbone(wanted))
            loss = loss + _FEATURE_WEIGHT * losses["features"]
            if self._critic and real is not None:
                losses |= self._critic.step(real, Drawn(drawn, [view, *stages]), sentences, _CRITIC_SHARE * rate)
                loss = loss + _ADVERSARIAL_WEIGHT * losses["generator"]
                if self._matching:
                    losses["matching"] = self._matching(stages, self._teacher.blended_sentences(captions))
                    loss = loss + self._matching_weight * losses["matching"]
        self._optimiser.minimise(loss, rate)
        return losses
