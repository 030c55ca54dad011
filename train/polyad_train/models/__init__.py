"""The model families. Each has a config that builds a `TextToImage`."""

from polyad_train.models.base import TextToImage
from polyad_train.models.gan_int_cls import GanIntClsConfig

ModelConfig = GanIntClsConfig
FAMILIES: dict[str, type[ModelConfig]] = {"gan-int-cls": GanIntClsConfig}

__all__ = ["FAMILIES", "ModelConfig", "TextToImage"]
