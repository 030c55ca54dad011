"""A transposed convolution as a convolution and a depth-to-space, which have integer kernels."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class SubpixelConv2d(nn.Module):
    """Exactly the given square `nn.ConvTranspose2d`.

    Output pixels that are equal modulo the stride use the same few taps. So one small convolution computes
    each of these stride x stride phases as channels, depth-to-space interleaves them, and the padding is cut
    off. For a 4x4 kernel of stride 2 that is a 2x2 convolution, where keeping the size would take a 3x3.
    """

    def __init__(self, layer: nn.ConvTranspose2d) -> None:
        super().__init__()
        self.stride, groups = layer.stride[0], layer.groups
        phases = self.stride**2
        kernel = _undilated(layer.weight.detach(), layer.dilation[0])
        reach = kernel.shape[-1] + layer.output_padding[0]
        taps = -(-reach // self.stride)
        spare = taps * self.stride - kernel.shape[-1]
        kernel = functional.pad(kernel, (0, spare, 0, spare))
        # group, input, output, tap y, phase y, tap x, phase x
        kernel = kernel.reshape(groups, -1, kernel.shape[1], taps, self.stride, taps, self.stride)
        kernel = kernel.permute(4, 6, 0, 2, 1, 3, 5).flip(5, 6).flatten(0, 3)

        # With a copy of the input for each phase, a depthwise layer stays depthwise and keeps its fast kernel.
        self.copies = phases if groups > 1 else 1
        self.phases = nn.Conv2d(
            layer.in_channels * self.copies,
            layer.out_channels * phases,
            taps,
            padding=taps - 1,
            groups=groups * self.copies,
            bias=layer.bias is not None,
        )
        self.phases.weight = nn.Parameter(kernel.contiguous())
        if layer.bias is not None:
            self.phases.bias = nn.Parameter(layer.bias.detach().repeat(phases))
        self.cut_before = int(layer.padding[0])
        self.cut_after = self.cut_before + taps * self.stride - reach

    def forward(self, features: Tensor) -> Tensor:
        if self.copies > 1:
            features = torch.cat([features.permute(0, 2, 3, 1)] * self.copies, dim=3).permute(0, 3, 1, 2)
        # Depth-to-space, spelt out channels-last. Integer kernels work in that layout, so the first and last
        # permutes cancel against theirs; ONNX's own DepthToSpace would be wrapped in two real transposes.
        phases = self.phases(features).permute(0, 2, 3, 1)
        _, height, width, depth = phases.shape
        rows = phases.reshape(-1, width, self.stride, depth // self.stride).transpose(1, 2)
        pixels = rows.reshape(-1, height * self.stride, width * self.stride, depth // self.stride**2)
        if self.cut_before or self.cut_after:
            kept = slice(self.cut_before, -self.cut_after or None)
            pixels = pixels[:, kept, kept]
        return pixels.permute(0, 3, 1, 2)


def _undilated(kernel: Tensor, dilation: int) -> Tensor:
    side = (kernel.shape[-1] - 1) * dilation + 1
    spread = kernel.new_zeros(*kernel.shape[:2], side, side)
    spread[:, :, ::dilation, ::dilation] = kernel
    return spread
