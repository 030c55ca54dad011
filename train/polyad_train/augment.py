"""Differentiable jitter, for real and generated pictures alike. Hue stays: captions name colours."""

import torch
from torch import Tensor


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
