"""The kernels that the int8 export for ONNX Runtime turns each layer into."""

from itertools import pairwise

from polyad_train.models import family_of
from polyad_train.models.family import Kernel
from polyad_train.nn.cp import LayerPlan
from polyad_train.nn.model import Layer, ModelConfig

# As shares of a move, which copies pixel by pixel.
_ADDITION, _PLAIN_COPIES = 0.35, 0.2
# Of the latency file's bare call, whose tail is in float: the part that is fixed, and that for 64 x 64 pixels.
_FIXED_SHARE, _PIXELS_SHARE = 0.5, 0.25


def model_kernels(config: ModelConfig) -> list[Kernel]:
    kernels, inputs = fixed_kernels(config), config.input_size
    for layer, plan in (config.plan() | {Layer("output", config.size): LayerPlan(3)}).items():
        kernels += layer_kernels(config, layer, inputs, plan) + attention_kernels(config, layer, plan)
        inputs = channels_after(layer, inputs, plan)
    return kernels


def channels_after(layer: Layer, inputs: int, plan: LayerPlan) -> int:
    return inputs if layer.kind in ("block", "extra") else plan.channels


def attention_kernels(config: ModelConfig, layer: Layer, plan: LayerPlan) -> list[Kernel]:
    """Of any attention that writes to the layer's output."""
    return family_of(config).attention_kernels(config, layer.side, plan.channels) if layer.kind == "upsampling" else []


def fixed_kernels(config: ModelConfig) -> list[Kernel]:
    """The call, the text encoder and the mapping network."""
    sizes = config.noise_size, config.mapping_width, config.mapping_width, config.noise_size
    mapping = [Kernel("dense", 1, *pair) for pair in pairwise(sizes)] * (config.extra_blocks or 0)
    call = Kernel("call", times=_FIXED_SHARE + _PIXELS_SHARE * (config.size / 64) ** 2)
    return [call, *mapping, *family_of(config).fixed_kernels(config)]


def layer_kernels(config: ModelConfig, layer: Layer, inputs: int, plan: LayerPlan) -> list[Kernel]:
    side, channels, addition = layer.side, plan.channels, Kernel("move", layer.side, inputs, times=_ADDITION)
    match layer.kind:
        case "upsampling":
            return _vector_to_4px(inputs, plan) if side == 4 else _upsampling(side, inputs, plan)
        case "block":
            inner = [*_convolution(side, channels, channels, plan), *_convolution(side, channels, inputs, plan)]
            return [Kernel("dense", side, inputs, channels), *inner, addition]
        case "extra":
            return (
                [*_convolution(side, inputs, inputs, plan), addition] * (config.extra_blocks or 0) if plan.rank else []
            )
        case "output":
            return _output(config, inputs)


def _vector_to_4px(inputs: int, plan: LayerPlan) -> list[Kernel]:
    channels, form, rank = plan.channels, plan.form, plan.rank
    if form == "dense":
        return [Kernel("dense", 1, inputs, 16 * channels), Kernel("move", 4, channels)]
    return [Kernel("dense", 1, inputs, rank), Kernel("depthwise", 4, rank, taps=4), Kernel("dense", 4, rank, channels)]


def _upsampling(side: int, inputs: int, plan: LayerPlan) -> list[Kernel]:
    """A transposed convolution runs as two plain ones, one for the even rows and one for the odd."""
    half, channels, rank = side // 2, plan.channels, plan.rank
    padded = (half * (half + 1)) ** 0.5
    if plan.form == "dense":
        return [
            *2 * [Kernel("dense", padded, inputs, 2 * channels, taps=2)],
            Kernel("move", side, channels, times=_PLAIN_COPIES),
        ]
    if plan.form == "exact":
        spatial = [*2 * [Kernel("depthwise", padded, 2 * rank, taps=2)], Kernel("move", side, rank, times=0.5)]
    else:
        spatial = [Kernel("depthwise", side, rank, taps=3), Kernel("move", side, rank)]
    return [Kernel("dense", half, inputs, rank), *spatial, Kernel("dense", side, rank, channels)]


def _output(config: ModelConfig, inputs: int) -> list[Kernel]:
    if Layer("upsampling", config.size) in config.plan():
        return [Kernel("dense", config.size, inputs, 3)]
    # Four columns at a step: a quarter of the positions, each with 2x5 taps and 48 outputs.
    return [Kernel("dense", config.size // 4 + 1, inputs * 5 // 2, 48, taps=2)]


def _convolution(side: int, inputs: int, outputs: int, plan: LayerPlan) -> list[Kernel]:
    if plan.form == "dense":
        return [Kernel("dense", side, inputs, outputs, taps=3)]
    rank = plan.rank
    return [
        Kernel("dense", side, inputs, rank),
        Kernel("depthwise", side, rank, taps=3),
        Kernel("dense", side, rank, outputs),
    ]
