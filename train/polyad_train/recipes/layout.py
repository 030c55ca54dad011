"""Give the noise a job: the part of a picture's layout that its caption leaves open.

Left alone, a briefly trained generator ignores its noise and draws one pose for each caption.
"""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from polyad_train.data.batches import Batches
from polyad_train.models import TextToImage

_THUMBNAIL_SIDE = 16
_MOST_COMPONENTS, _MOST_IMAGES = 32, 8192
_RIDGE = 0.05
_FAINTEST = 0.05  # of the first component's deviation


class LayoutCode:
    """The whitened principal components of thumbnails, less what a linear fit to the sentence explains."""

    def __init__(self, model: TextToImage, batches: Batches) -> None:
        self._model, self._batches = model, batches

    def __call__(self, images: Tensor, sentences: Tensor) -> Tensor:
        """n x components. Over the real pictures, each has mean 0 and variance 1, like the noise."""
        explained, components = self._fit
        return (_thumbnails(images.float()) - functional.pad(sentences, (0, 1), value=1) @ explained) @ components

    @cached_property
    @torch.no_grad()
    def _fit(self) -> tuple[Tensor, Tensor]:
        """Made at first use, when the text encoder has been trained."""
        batches = self._batches
        chunks = torch.arange(0, len(batches), -(-len(batches) // _MOST_IMAGES)).split(256)
        sentences = torch.cat([self._model.text_encoder(batches.first_tokens(chunk)) for chunk in chunks])
        views = (lambda images: images, lambda images: images.flip(3))[: 1 + batches.may_mirror]
        thumbnails = torch.cat([_thumbnails(view(batches.images(chunk))) for view in views for chunk in chunks])
        sentences = functional.pad(sentences, (0, 1), value=1).repeat(len(views), 1)
        ridge = _RIDGE * len(sentences) * torch.eye(sentences.shape[1], device=sentences.device)
        ridge[-1, -1] = 0
        explained = torch.linalg.solve(sentences.T @ sentences + ridge, sentences.T @ thumbnails)
        variances, directions = torch.linalg.eigh((thumbnails - sentences @ explained).T.cov())
        count = min(_MOST_COMPONENTS, self._model.noise_size // 2)
        deviations = variances.flip(0)[:count].clamp_min(1e-6).sqrt()
        kept = deviations >= _FAINTEST * deviations[0]
        return explained, (directions.flip(1)[:, :count] / deviations)[:, kept]


def _thumbnails(images: Tensor) -> Tensor:
    """The brightness everywhere, and the colour of the corners only: the subject's colour is the caption's to give."""
    small = functional.avg_pool2d(images, images.shape[2] // _THUMBNAIL_SIDE)
    brightness, ends = small.mean(1, keepdim=True), [0, 1, 2, -3, -2, -1]
    return torch.cat([brightness.flatten(1), (small - brightness)[:, :, ends][:, :, :, ends].flatten(1)], dim=1)
