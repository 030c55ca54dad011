"""CUB-200-2011 in the StackGAN/AttnGAN layout, with its class-disjoint split."""

import io
import math
import pickle
from pathlib import Path, PurePosixPath
from typing import NoReturn

import numpy as np
from PIL import Image

from polyad_runtime.errors import PolyadError
from polyad_runtime.tokenizer import MAX_PROMPT_CHARACTERS, split_words
from polyad_train.data.dataset import CaptionedImages, Split, to_square

Box = tuple[float, float, float, float]

PHOTOS = "CUB_200_2011"
CROP_MARGIN = 1.5  # StackGAN's: a square of this many times the box's longer side
TERMS = (
    "Trained on data in the layout of CUB-200-2011 (Wah, Branson, Welinder, Perona and Belongie; captions by "
    "Reed, Akata, Lee and Schiele). A model trained on CUB is for non-commercial research only."
)


def read_cub(folder: Path, size: int, split: Split = "train") -> CaptionedImages:
    split_list = f"{split}/filenames.pickle"
    needed = [f"{PHOTOS}/images", f"{PHOTOS}/images.txt", f"{PHOTOS}/bounding_boxes.txt", "text", split_list]
    if missing := [part for part in needed if not (folder / part).exists()]:
        raise PolyadError(
            f"{folder} is not in the CUB layout: it lacks {', '.join(missing)}. "
            f"Name the folder that holds {PHOTOS}, text and {split}."
        )
    photos = _read_photo_index(folder / PHOTOS)
    images, captions, left_out = [], [], []
    for name in _read_split(folder / split_list):
        try:
            if name not in photos:
                raise ValueError("it has no line in images.txt or bounding_boxes.txt")
            path, box = photos[name]
            texts = _read_captions(folder / "text" / f"{name}.txt")
            with Image.open(path) as photo:
                images.append(to_square(photo, size, crop_around(box, *photo.size)))
            captions.append(texts)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            left_out.append(f"{name}: {error}")
    if not images:
        cause = f"The first fault: {left_out[0]}" if left_out else f"{split_list} is empty."
        raise PolyadError(f"{folder} has no usable {split} image. {cause}")
    return CaptionedImages(folder.resolve().name, np.stack(images), captions, TERMS, True, left_out)


def crop_around(box: Box, width: int, height: int) -> Box:
    """The square around a bird's (x, y, width, height), moved and shrunk to lie inside the photo."""
    x, y, box_width, box_height = box
    side = min(CROP_MARGIN * max(box_width, box_height), width, height)
    left = min(max(x + (box_width - side) / 2, 0), width - side)
    top = min(max(y + (box_height - side) / 2, 0), height - side)
    return left, top, min(left + side, width), min(top + side, height)


def _read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise PolyadError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error


def _read_captions(path: Path) -> list[str]:
    captions = [line.strip() for line in _read_lines(path) if split_words(line)]
    if not captions:
        raise ValueError(f"{path} holds no caption")
    if max(map(len, captions)) > MAX_PROMPT_CHARACTERS:
        raise ValueError(f"{path} has a caption of over {MAX_PROMPT_CHARACTERS:,} characters")
    return captions


def _read_numbered(path: Path) -> dict[str, str]:
    """Each line's image number, with the rest of the line."""
    rows = (line.split(maxsplit=1) for line in _read_lines(path))
    return {row[0]: row[1].strip() for row in rows if len(row) == 2}


def _read_photo_index(folder: Path) -> dict[str, tuple[Path, Box]]:
    """Each photo's path and box, by the name that the split lists use."""
    boxes_path = folder / "bounding_boxes.txt"
    boxes = _read_numbered(boxes_path)
    photos = {}
    for number, file in _read_numbered(folder / "images.txt").items():
        if number not in boxes:
            continue
        try:
            x, y, width, height = map(float, boxes[number].split())
            if not (math.isfinite(x + y + width + height) and min(width, height) > 0):
                raise ValueError("not a box")
        except ValueError as error:
            raise PolyadError(
                f"{boxes_path} gives image {number} the box '{boxes[number]}'. "
                "A box is x, y, width and height in pixels, with spaces between."
            ) from error
        photos[str(PurePosixPath(file).with_suffix(""))] = folder / "images" / file, (x, y, width, height)
    return photos


class _PlainUnpickler(pickle.Unpickler):
    """Admits no class or function, so a data file cannot run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def _read_split(path: Path) -> list[str]:
    content = path.read_bytes()
    if content.startswith(b"(l"):  # the text protocol, whose line ends Windows may have changed
        content = content.replace(b"\r\n", b"\n")
    try:
        names = _PlainUnpickler(io.BytesIO(content), encoding="utf-8").load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise PolyadError(f"{path} is not a plain list of image names: {error}.") from error
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise PolyadError(f"{path} is not a plain list of image names.")
    return names
