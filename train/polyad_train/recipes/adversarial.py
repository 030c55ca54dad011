"""The fast recipe's adversarial phase: a generator against a projected discriminator."""

import torch
from torch import nn
from torch.nn import functional

from polyad_train.backbone import Backbone
from polyad_train.budget import Claim, warm_hold_decay
from polyad_train.data.batches import Batch, Batches
from polyad_train.hardware import Hardware
from polyad_train.models import TextToImage
from polyad_train.optimiser import Optimiser
from polyad_train.recipes.base import Losses, Phase
from polyad_train.recipes.critic import Critic
from polyad_train.recipes.layout import LayoutCode
from polyad_train.recipes.matching import Matching
from polyad_train.validation import BackboneDistance

_LAYOUT_WEIGHT = 0.5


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
        self._critic = Critic(backbone, batches, model.sentence_size, hardware)
        self._optimiser = Optimiser(model.generator, (0.5, 0.99), hardware, muon=True)
        self.parts = self._critic.parts | {"generator_optimiser": self._optimiser}

    def begin(self) -> None:
        self._layout = LayoutCode(self._model, self._batches)
        self._matching = Matching(self._model, self._embedder, self._batches)
        self.validation = BackboneDistance(self._backbone, self._batches)

    def step(self, batch: Batch, fraction: float) -> Losses:
        """The discriminator's step and then the generator's, on one pass through generator and backbone."""
        model, pace = self._model, warm_hold_decay(fraction, hold_until=0.7, warm_until=0.005)
        with torch.no_grad():
            text = model.with_blends(model.text_encoder(batch.tokens))
            sentences = model.summarise(text)
        noise = model.random_noise(len(sentences))
        with self._hardware.autocast():
            drawn = model.generator(text, noise)
        views = self._critic.views(drawn)
        losses = self._critic.judge(batch, views, sentences, self._discriminator_rate * pace)
        with self._hardware.autocast():
            matching = self._matching(views[1:], sentences)
        code = self._layout(drawn, sentences)
        layout = functional.mse_loss(code, noise[:, : code.shape[1]])
        loss = losses["generator"] + self._matching.weight * matching + _LAYOUT_WEIGHT * layout
        self._optimiser.minimise(loss, self._generator_rate * pace)
        return losses | {"matching": matching, "layout": layout}
