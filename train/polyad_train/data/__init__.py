"""Data sets."""

from pathlib import Path

from polyad_runtime.errors import PolyadError
from polyad_train.data.cub import read_cub
from polyad_train.data.dataset import CaptionedImages, Split
from polyad_train.data.emoji import read_emoji
from polyad_train.data.shapes import read_shapes

__all__ = ["CaptionedImages", "read_test_data", "read_training_data"]


def read_training_data(source: str, size: int) -> CaptionedImages:
    return read_emoji(size) if source == "emoji" else _read_split(source, size, "train")


def read_test_data(source: str, size: int) -> CaptionedImages | None:
    """None for `emoji`: a name that is held out could not be drawn."""
    return None if source == "emoji" else _read_split(source, size, "test")


def _read_split(source: str, size: int, split: Split) -> CaptionedImages:
    return read_shapes(size, split) if source == "shapes" else read_cub(_folder(source), size, split)


def _folder(source: str) -> Path:
    folder = Path(source).expanduser()
    if not folder.is_dir():
        fix = "Unpack it, and name the folder." if folder.exists() else "Name a folder, 'emoji' or 'shapes'."
        raise PolyadError(f"The data set {source} is not a folder. {fix}")
    return folder
