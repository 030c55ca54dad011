"""Captioned images in memory, whatever layout they came from."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from polyad_runtime.errors import PolyadError
from polyad_runtime.pictures import Pictures
from polyad_runtime.tokenizer import Tokenizer, split_words

Split = Literal["train", "test"]

_NAMED_FAULTS = 5


@dataclass(frozen=True)
class CaptionedImages:
    """One split of a data set. Image i has the captions `captions[i]`, at least one."""

    name: str
    images: Pictures
    captions: list[list[str]]
    terms: str
    may_mirror: bool
    left_out: list[str] = field(default_factory=list)

    def all_captions(self) -> list[str]:
        return [caption for captions in self.captions for caption in captions]

    def known_to(self, tokenizer: Tokenizer) -> "CaptionedImages":
        """For a model that was trained on other data: only the captions that it knows a word of, and their images."""
        known = set(tokenizer.vocabulary)
        readable = [[text for text in own if not known.isdisjoint(split_words(text))] for own in self.captions]
        kept = [index for index, own in enumerate(readable) if own]
        images = self.images if len(kept) == len(readable) else self.images[kept]
        return replace(self, images=images, captions=[readable[index] for index in kept])

    def describe(self) -> str:
        """What was read, and the first few of what was not."""
        text = f"Data: {self.name}, {len(self.images):,} images with {len(self.all_captions()):,} captions."
        if self.left_out:
            text += f" Left out {len(self.left_out):,} missing or broken images:"
        return "\n  ".join([text, *self.left_out[:_NAMED_FAULTS]])

    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.images).data)
        digest.update(repr(self.captions).encode())
        return digest.hexdigest()


def to_square(image: Image.Image, size: int, box: tuple[float, float, float, float] | None = None) -> Pictures:
    """Resize `box` of the image to size x size RGB, with anything transparent laid on white."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC, box))


def read_picture(path: Path, size: int) -> Pictures:
    """The middle square of a file's picture, upright."""
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip to white
                image = image.convert("I").point(lambda level: level / 257)
            side = min(image.size)
            left, top = (image.width - side) / 2, (image.height - side) / 2
            return to_square(image, size, (left, top, left + side, top + side))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise PolyadError(f"{path} cannot be read as a picture ({error}). Name a PNG, JPEG or WebP file.") from error
