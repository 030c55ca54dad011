"""Data sets."""

from pathlib import Path

from polyad_runtime.errors import PolyadError
from polyad_train.data.cub import read_cub
from polyad_train.data.dataset import CaptionedImages
from polyad_train.data.emoji import read_emoji

__all__ = ["CaptionedImages", "read_training_data"]


def read_training_data(source: str, size: int) -> CaptionedImages:
    if source == "emoji":
        return read_emoji(size)
    folder = Path(source).expanduser()
    if not folder.is_dir():
        fix = "Unpack it, and name the folder." if folder.exists() else "Name a folder, or 'emoji'."
        raise PolyadError(f"The data set {source} is not a folder. {fix}")
    return read_cub(folder, size)
