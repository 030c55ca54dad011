"""A built-in data set that is drawn on demand: coloured shapes, easy enough to try a recipe on in minutes."""

import random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from polyad_runtime.pictures import Pictures
from polyad_train.data.dataset import CaptionedImages, Split, to_square

COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 190, 60),
    "blue": (50, 80, 230),
    "yellow": (235, 220, 50),
    "purple": (170, 60, 200),
    "black": (20, 20, 20),
}
_CORNERS = {"circle": 48, "triangle": 3, "square": 4}
_RADII = {"small": (0.2, 0.26), "large": (0.33, 0.4)}
_COUNTS = {"train": 2048, "test": 1024}
_BACKGROUND = 128
_OVERSAMPLING = 2


def read_shapes(size: int, split: Split) -> CaptionedImages:
    chooser, side = random.Random(split), size * _OVERSAMPLING
    images, captions = [], []
    for _ in range(_COUNTS[split]):
        colour, shape, extent = (chooser.choice(list(choices)) for choices in (COLOURS, _CORNERS, _RADII))
        radius = side * chooser.uniform(*_RADII[extent])
        x, y = (chooser.uniform(radius, side - radius) for _ in range(2))
        canvas = Image.new("RGB", (side, side), (_BACKGROUND,) * 3)
        ImageDraw.Draw(canvas).regular_polygon((x, y, radius), _CORNERS[shape], fill=COLOURS[colour])
        images.append(to_square(canvas, size))
        captions.append([f"a {extent} {colour} {shape}", f"a {colour} {shape}", f"this {shape} is {colour}"])
    return CaptionedImages("shapes", np.stack(images), captions, "Trained on shapes that Polyad drew.", True)


def colours_shown(pictures: Pictures) -> list[str]:
    """For each picture, the colour that most of its pixels are nearest to, the background apart."""
    palette = np.array([*COLOURS.values(), (_BACKGROUND,) * 3])

    def votes(picture: Pictures) -> NDArray[np.intp]:
        nearest = np.square(picture.reshape(-1, 1, 3) - palette).sum(2).argmin(1)
        return np.bincount(nearest, minlength=len(palette))[:-1]

    return [list(COLOURS)[counts.argmax()] if counts.any() else "none" for counts in map(votes, pictures)]
