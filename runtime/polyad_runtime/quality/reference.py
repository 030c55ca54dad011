"""The reference folder: the feature extractors, the test captions and the real pictures' features."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from polyad_runtime.backends.onnx_runtime import open_session
from polyad_runtime.bundle import PIXELS
from polyad_runtime.errors import PolyadError
from polyad_runtime.folder import CheckedFolder, FileName, FolderKind
from polyad_runtime.pictures import Pictures

KIND = FolderKind("reference", 1, "edge-reference", PolyadError)
INCEPTION, DINO, CAPTIONS, ARRAYS = "inception.onnx", "dino.onnx", "captions.json", "real.npz"
_PICTURES_PER_RUN = 2


class Basis(msgspec.Struct, frozen=True):
    """Everything about a reference that a score depends on."""

    data: str
    data_fingerprint: str
    split: str
    real_images: int
    picture_size: int
    inception: str  # the network, the hash of its weights, and how pictures are resized for it
    published_inception: bool
    dino: str
    judge: str


class ReferenceManifest(msgspec.Struct, frozen=True, kw_only=True):
    format: str = KIND.format
    format_version: int = KIND.version
    basis: Basis
    real_r_precision: float
    checksums: dict[FileName, str]


class Caption(msgspec.Struct, frozen=True):
    """Picture n is drawn from caption n modulo their number. Each image has one before any has two."""

    text: str
    image: int


class Features(NamedTuple):
    inception: NDArray[np.float32]
    logits: NDArray[np.float32]
    dino: NDArray[np.float32]
    judged: NDArray[np.float32]


class Extractors:
    """Real and generated pictures go through these same graphs, resizing included."""

    def __init__(self, inception: bytes, dino: bytes, threads: int) -> None:
        self._sessions = [open_session(model, threads, spin=False) for model in (inception, dino)]

    def extract(self, batches: Iterable[Pictures], advance: Callable[[int], object]) -> Features:
        rows = []
        for batch in batches:
            for part in np.split(batch, range(_PICTURES_PER_RUN, len(batch), _PICTURES_PER_RUN)):
                rows.append([output for session in self._sessions for output in session.run(None, {PIXELS: part})])
                advance(len(part))
        return Features(*map(np.concatenate, zip(*rows, strict=True)))


class QualityReference:
    def __init__(self, folder: Path, threads: int) -> None:
        self.manifest = KIND.read_manifest(folder, ReferenceManifest)
        files = CheckedFolder(folder, KIND, self.manifest.checksums)
        self.captions = files.decode(CAPTIONS, list[Caption])
        self.extractors = Extractors(files.file(INCEPTION), files.file(DINO), threads)
        with np.load(io.BytesIO(files.file(ARRAYS))) as arrays:
            self.inception, self.dino, self.caption_vectors = arrays["inception"], arrays["dino"], arrays["captions"]
