"""The fast recipe's adversarial phase: GAN-int-cls against a projected discriminator."""

import torch
from torch import nn
from torch.nn import functional

from polyad_train.augment import jitter
from polyad_train.backbone import Backbone
from polyad_train.budget import Claim, warm_hold_decay
from polyad_train.data.batches import Batch, Batches
from polyad_train.hardware import Hardware
from polyad_train.losses import joint_embedding_loss, matching_aware_hinge, with_midpoints
from polyad_train.models import TextToImage
from polyad_train.models.projected import ProjectedDiscriminator, pool_stages
from polyad_train.optimiser import Optimiser
from polyad_train.recipes.base import Losses, Phase
from polyad_train.recipes.layout import LayoutCode
from polyad_train.validation import BackboneDistance

_MATCHING_WEIGHT, _LAYOUT_WEIGHT = 0.1, 0.5


class ProjectedAdversarial(Phase):
    name = "adversarial"
    claim = Claim(1.0)

    def __init__(
        self,
        model: TextToImage,
        backbone: Backbone,
        embedder: nn.Module,
        batches: Batches,
        hardware: Hardware,
        batch_size: int,
        rates: tuple[float, float],
    ) -> None:
        self._model, self._backbone, self._embedder = model, backbone, embedder
        self._batches, self._hardware, self.batch_size = batches, hardware, batch_size
        self._generator_rate, self._discriminator_rate = rates
        self._discriminator = hardware.place(ProjectedDiscriminator(backbone.channels, model.sentence_size))
        self._generator_optimiser = Optimiser(model.generator, (0.5, 0.99), hardware, muon=True)
        self._discriminator_optimiser = Optimiser(self._discriminator, (0.0, 0.99), hardware, muon=True)
        self.parts = {
            "discriminator": self._discriminator,
            "generator_optimiser": self._generator_optimiser,
            "discriminator_optimiser": self._discriminator_optimiser,
        }

    def begin(self) -> None:
        self._layout = LayoutCode(self._model, self._batches)
        self.validation = BackboneDistance(self._backbone, self._batches)

    def step(self, batch: Batch, fraction: float) -> Losses:
        """The discriminator's step and then the generator's, on one pass through generator and backbone."""
        model, judge, count = self._model, self._discriminator, len(batch.indices)
        pace = warm_hold_decay(fraction, hold_until=0.7, warm_until=0.005)
        with torch.no_grad():
            sentences = with_midpoints(model.text_encoder(batch.tokens))
        own, noise = sentences[:count], model.random_noise(len(sentences))

        with self._hardware.autocast():
            real_views = self._views(self._batches.images(batch.indices))
            drawn = model.generator(sentences, noise)
            fake_views = self._views(drawn)
            # Midpoints have no real pictures to be compared with, so only the generator learns from them.
            both = [torch.cat([real, fake[:count].detach()]) for real, fake in zip(real_views, fake_views, strict=True)]
            of_real, of_fake = judge.describe(both).split(count)
            judge_loss = matching_aware_hinge(
                real=judge.score(of_real, own),
                mismatched=judge.score(of_real, own.roll(1, dims=0)),
                fake=judge.score(of_fake, own),
            )
        self._discriminator_optimiser.minimise(judge_loss, self._discriminator_rate * pace)

        with self._hardware.autocast():
            fooling = -judge.score(judge.describe(fake_views), sentences).mean()
            # The joint embedding already knows what the words look like, long before the discriminator does.
            matching = joint_embedding_loss(self._embedder.eval()(pool_stages(fake_views[1:])), sentences)
        code = self._layout(drawn, sentences)
        layout = functional.mse_loss(code, noise[:, : code.shape[1]])
        loss = fooling + _MATCHING_WEIGHT * matching + _LAYOUT_WEIGHT * layout
        self._generator_optimiser.minimise(loss, self._generator_rate * pace)
        return {"discriminator": judge_loss, "generator": fooling, "matching": matching, "layout": layout}

    def _views(self, images: torch.Tensor) -> list[torch.Tensor]:
        images = jitter(images, self._batches.may_mirror)
        return [images, *self._backbone(images)]
