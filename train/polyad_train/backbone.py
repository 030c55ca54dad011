"""The frozen, pretrained image network that the fast recipe sees pictures through."""

from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from polyad_runtime.errors import PolyadError

STAGES = (1, 2, 3)


class Backbone(nn.Module):
    """Images in [-1, 1] to the feature maps at 1/4, 1/8 and 1/16 of their size."""

    def __init__(self, name: str, weights: Path | None = None) -> None:
        """`name` is a timm model on the model hub. With `weights`, the hub is not asked."""
        super().__init__()
        if weights is not None and not weights.is_file():
            raise PolyadError(f"The backbone's weights file {weights} does not exist.")
        try:
            network = timm.create_model(
                name.removeprefix("timm/"),
                pretrained=True,
                pretrained_cfg_overlay={"file": str(weights)} if weights else None,
                features_only=True,
                out_indices=STAGES,
            )
        except Exception as error:  # timm, the hub's client and safetensors each have their own
            cause = str(error).strip().partition("\n")[0]
            raise PolyadError(
                f"Cannot load the backbone {name} from {weights or 'the model hub'}: {cause}\n"
                "Name a timm model with --backbone. Without a network, also give its model.safetensors "
                "with --backbone-file."
            ) from error
        self.channels: list[int] = network.feature_info.channels()  # type: ignore[union-attr, operator]
        statistics = timm.data.resolve_model_data_config(network)
        mean, deviation = (torch.tensor(statistics[key]) * 2 for key in ("mean", "std"))
        self.input_scale = _Standardise(mean - 1, deviation)
        self.network = fuse(network.eval(), inplace=True).requires_grad_(False)
        self.output_scales = nn.ModuleList(
            _Standardise(torch.zeros(count), torch.ones(count)) for count in self.channels
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        stages = self.network(self.input_scale(images))
        return [scale(stage) for scale, stage in zip(self.output_scales, stages, strict=True)]

    @torch.no_grad()
    def fit_scales(self, images: Tensor) -> None:
        """Bring the features of images like these to about unit variance."""
        for index, stage in enumerate(self.network(self.input_scale(images))):
            deviation, mean = torch.std_mean(stage, dim=(0, 2, 3))
            # The floor keeps a nearly silent channel from being amplified.
            self.output_scales[index] = _Standardise(mean, deviation + 0.25 * deviation.mean() + 1e-6)


class _Standardise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.view(-1, 1, 1))
        self.register_buffer("deviation", deviation.view(-1, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation
