"""A projected discriminator in training."""

import torch
from torch import Tensor

from polyad_train.augment import count_close_ups, jitter, to_view, wholes_and_close_ups
from polyad_train.backbone import Backbone
from polyad_train.data.batches import Batch, Batches
from polyad_train.hardware import Hardware
from polyad_train.losses import matching_aware_hinge
from polyad_train.models.projected import ProjectedDiscriminator
from polyad_train.optimiser import Optimiser
from polyad_train.recipes.base import Losses, Parts


class Critic:
    def __init__(self, backbone: Backbone, batches: Batches, sentence_size: int, hardware: Hardware) -> None:
        self._backbone, self._batches, self._hardware = backbone, batches, hardware
        close_up_flag = count_close_ups(1, batches.size)
        self._discriminator = hardware.place(ProjectedDiscriminator(backbone.channels, sentence_size + close_up_flag))
        self._optimiser = Optimiser(self._discriminator, (0.0, 0.99), hardware, muon=True)
        self.parts: Parts = {"discriminator": self._discriminator, "discriminator_optimiser": self._optimiser}

    def views(self, images: Tensor) -> list[Tensor]:
        """The jittered pixels and the backbone's stages. The whole pictures come first, then any close-ups."""
        with self._hardware.autocast():
            images = to_view(jitter(wholes_and_close_ups(images), self._batches.may_mirror))
            return [images, *self._backbone(images)]

    def judge(self, batch: Batch, fake_views: list[Tensor], sentences: Tensor, rate: float) -> Losses:
        """Learn for one step, then score the generator. The first sentences are the batch's own."""
        judge, wholes = self._discriminator, len(batch.indices)
        real_views, own = self.views(self._batches.images(batch.indices)), self._conditions(sentences[:wholes])
        count = len(own)
        with self._hardware.autocast():
            # Midpoints have no real pictures to be compared with, so only the generator learns from them.
            both = [torch.cat([real, fake[:count].detach()]) for real, fake in zip(real_views, fake_views, strict=True)]
            of_real, of_fake = judge.describe(both).split(count)
            loss = matching_aware_hinge(
                real=judge.score(of_real, own),
                mismatched=judge.score(of_real[:wholes], own[:wholes].roll(1, dims=0)),
                fake=judge.score(of_fake, own),
            )
        self._optimiser.minimise(loss, rate)
        with self._hardware.autocast():
            scores = judge.score(judge.describe(fake_views), self._conditions(sentences))
        return {"discriminator": loss, "generator": -scores.mean()}

    def _conditions(self, sentences: Tensor) -> Tensor:
        """A close-up may miss what the caption names, so it is only told that it is one, in a vector as long."""
        count, size = sentences.shape
        close_ups = count_close_ups(count, self._batches.size)
        return torch.block_diag(sentences, sentences.new_full((close_ups, 1), size**0.5)) if close_ups else sentences
