"""The bundle: a folder with a manifest, a model, a vocabulary and reference pictures."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from polyad_runtime.errors import BundleError
from polyad_runtime.fidelity import Fidelity
from polyad_runtime.folder import CheckedFolder, FileName, FolderKind
from polyad_runtime.tokenizer import Tokenizer

Size = Annotated[int, Meta(ge=1)]

KIND = FolderKind("bundle", 1, "edge-export", BundleError)
VOCABULARY, REFERENCES = "vocabulary.json", "references.json"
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
    reference_fidelity: Fidelity  # of the few among them that the bundle keeps for `check`

    @property
    def passes(self) -> bool:
        return self.fidelity.passes and self.reference_fidelity.passes


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: str = KIND.format
    format_version: int = KIND.version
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


class Bundle(CheckedFolder):
    def __init__(self, folder: Path) -> None:
        self.manifest = KIND.read_manifest(folder, Manifest)
        super().__init__(folder, KIND, self.manifest.checksums)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.decode(VOCABULARY, list[str]), self.manifest.shapes.prompt_length)

    def references(self) -> list[Reference]:
        if references := self.decode(REFERENCES, list[Reference]):
            return references
        raise self.damaged(f"{REFERENCES} is empty")
