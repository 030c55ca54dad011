"""Differentiable views and jitter, for real and generated pictures alike. Hue stays: captions name colours."""

import torch
from torch import Tensor
from torch.nn import functional

VIEW_SIDE = 64
_PICTURES_PER_CLOSE_UP = 3


def shrink(images: Tensor, side: int = VIEW_SIDE) -> Tensor:
    return functional.avg_pool2d(images, images.shape[2] // side) if images.shape[2] > side else images


def zooms(size: int) -> list[int]:
    """The sizes at which a picture shows more than a view of the whole does."""
    return [side for side in (2 * VIEW_SIDE, 4 * VIEW_SIDE) if side <= size]


def close_ups_per_zoom(pictures: int) -> int:
    return -(-pictures // _PICTURES_PER_CLOSE_UP)


def wholes_and_close_ups(images: Tensor) -> Tensor:
    """Views of 64 px, far cheaper than large pictures: each whole, then a random part of a few at each zoom."""
    views = [shrink(images)]
    for side in zooms(images.shape[2]):
        chosen = shrink(images[: close_ups_per_zoom(len(images))], side)
        corners = torch.randint(side - VIEW_SIDE + 1, (len(chosen), 2)).tolist()
        views += [
            image[:, :, top : top + VIEW_SIDE, left : left + VIEW_SIDE]
            for image, (top, left) in zip(chosen.split(1), corners, strict=True)
        ]
    return torch.cat(views) if len(views) > 1 else images


def jitter(images: Tensor, may_mirror: bool) -> Tensor:
    """Shift each picture by up to an eighth, reflecting at the edges, and change its brightness."""
    count, channels, size, _ = images.shape
    device = images.device
    shifts = torch.randint(-(size // 8), size // 8 + 1, (2, count, 1), device=device)
    last = size - 1
    rows, columns = last - (last - (torch.arange(size, device=device) + shifts).abs()).abs()
    if may_mirror:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns, last - columns)
    sources = (rows[:, :, None] * size + columns[:, None, :]).view(count, -1, 1).expand(-1, -1, channels)
    shifted = images.permute(0, 2, 3, 1).reshape(count, -1, channels).gather(1, sources)
    brightness = (torch.rand(count, 1, 1, device=device) - 0.5) * 0.4
    return (shifted + brightness).view(count, size, size, channels).permute(0, 3, 1, 2)
