"""The bundle: a folder with a manifest, a model, a vocabulary and reference pictures."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from polyad_runtime.errors import BundleError
from polyad_runtime.fidelity import Fidelity
from polyad_runtime.files import read_versioned, sha256
from polyad_runtime.tokenizer import Tokenizer

T = TypeVar("T")
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]  # cannot lead out of the folder
Size = Annotated[int, Meta(ge=1)]

FORMAT, FORMAT_VERSION = "polyad bundle", 1
MANIFEST, VOCABULARY, REFERENCES = "manifest.json", "vocabulary.json", "references.json"
TOKENS, NOISE, PIXELS = "tokens", "noise", "pixels"  # the graph's inputs and output


class Shapes(msgspec.Struct, frozen=True):
    prompt_length: Size
    noise_size: Size
    picture_size: Size


class Arithmetic(msgspec.Struct, frozen=True):
    """The work for one picture, and how much of it the exporting machine ran in integer kernels."""

    multiply_adds: int
    integer_share: float
    float_layers: list[str]


class Verification(msgspec.Struct, frozen=True):
    executed_by: str
    against: str
    fidelity: Fidelity


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    target: str
    precision: str
    model: FileName
    shapes: Shapes
    arithmetic: Arithmetic
    verification: Verification
    provenance: dict[str, Any]
    licence: str
    checksums: dict[FileName, str]


class Reference(msgspec.Struct, frozen=True):
    """A test vector: what every runtime must make of this prompt and seed."""

    prompt: str
    seed: int
    tokens: list[int]
    noise: list[float]
    picture: FileName


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise BundleError(f"{folder} is not a bundle: {cause}. Name a folder that edge-export wrote.")
    return read_versioned(folder / MANIFEST, Manifest, FORMAT, FORMAT_VERSION, BundleError)


class Bundle:
    """Every file is read once and checked against the manifest, so a later change on disk cannot slip in."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self._files = {name: self._read_checked(name) for name in self.manifest.checksums}

    def file(self, name: str) -> bytes:
        if name not in self._files:
            raise self.damaged(f"its manifest does not list {name}")
        return self._files[name]

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self._decode(VOCABULARY, list[str]), self.manifest.shapes.prompt_length)

    def references(self) -> list[Reference]:
        if references := self._decode(REFERENCES, list[Reference]):
            return references
        raise self.damaged(f"{REFERENCES} is empty")

    def size(self) -> int:
        return sum(map(len, self._files.values())) + (self.folder / MANIFEST).stat().st_size

    def damaged(self, cause: str) -> BundleError:
        return BundleError(f"The bundle {self.folder} is damaged: {cause}. Copy it again, or export it again.")

    def _read_checked(self, name: str) -> bytes:
        try:
            content = (self.folder / name).read_bytes()
        except OSError as error:
            raise self.damaged(f"{name} cannot be read ({error.strerror})") from error
        if sha256(content) != self.manifest.checksums[name]:
            raise self.damaged(f"{name} does not match its checksum")
        return content

    def _decode(self, name: str, schema: type[T]) -> T:
        try:
            return msgspec.json.decode(self.file(name), type=schema)
        except msgspec.DecodeError as error:
            raise self.damaged(f"{name} does not parse ({error})") from error
