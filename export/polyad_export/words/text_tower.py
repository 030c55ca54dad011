"""SigLIP's text tower, made quick for texts of a few words. Its vectors are kept in the cache."""

import contextlib
from collections.abc import Sequence
from itertools import batched, groupby
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from sentencepiece import SentencePieceProcessor
from torch import Tensor
from torch.nn import functional

from polyad_export.reference.siglip import SIGLIP, WEIGHTS, download
from polyad_runtime.errors import PolyadError
from polyad_runtime.storage.cache import cache_folder
from polyad_runtime.storage.files import sha256, write_atomically
from polyad_train.device.hardware import processor_dtype

_PIECES = "spiece.model"
_PREFIX, _LAYERS, _HEADS, _WIDTH, _LENGTH, _PAD = "text_model.", 12, 12, 768, 64, 1
_CARRIERS = (27, 34, 41, 47, 63)  # the padded positions through which this checkpoint passes a short text's meaning
_TYPICAL = ("thing", "house", "green", "small", "face", "lobster", "marigold", "a wooden spoon")
_LONGEST, _BATCH = 16, 128

KeysAndValues = list[tuple[Tensor, Tensor]]  # for each layer: texts x heads x positions x channels


class TextTower:
    """SigLIP pads a text to 64 tokens, attends to them all and reads the last.

    Most of the padding hardly depends on the text, so its keys and values are computed once, on typical texts.
    That is a ninth of the work.
    """

    def __init__(self, weights: Path | None = None) -> None:
        """`weights` has spiece.model beside it. Without it, both come from the hub's cache or else the hub."""
        self._type = processor_dtype()
        try:
            self._pieces = SentencePieceProcessor(str(weights.with_name(_PIECES)) if weights else download(_PIECES))
            with safe_open(weights or download(WEIGHTS), "pt") as file:
                names = [name for name in file.keys() if name.startswith(_PREFIX)]  # noqa: SIM118 (it is no dict)
                self._weights = {name.removeprefix(_PREFIX): file.get_tensor(name).to(self._type) for name in names}
            typical = self._run(self._pieces.encode(list(_TYPICAL)), range(_LENGTH))[1]
        except Exception as error:  # the hub's client, sentencepiece and safetensors each have their own
            cause = str(error).strip().partition("\n")[0]
            raise PolyadError(f"Cannot load {SIGLIP} from {weights or 'the model hub'}: {cause}") from error
        self._typical = [(key.mean(0), value.mean(0)) for key, value in typical]

    def embed_cached(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """As `embed`, computed once for each list of texts."""
        path = cache_folder("words") / f"{sha256(' '.join([SIGLIP, str(_CARRIERS), *texts]).encode())[:32]}.safetensors"
        try:
            vectors = safetensors.numpy.load(path.read_bytes())["vectors"]
        except (OSError, SafetensorError):
            vectors = self.embed(texts).astype(np.float16)
            with contextlib.suppress(OSError, PolyadError):  # a read-only cache only costs time
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, safetensors.numpy.save({"vectors": vectors}))
        return vectors.astype(np.float32)

    def embed(self, texts: Sequence[str], exact: bool = False) -> NDArray[np.float32]:
        """A vector for each text. `exact` computes all of the padding."""
        tokens = [self._pieces.encode(text)[:_LONGEST] for text in texts]
        vectors = np.empty((len(texts), _WIDTH), np.float32)
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        for length, alike in groupby(by_length, lambda row: len(tokens[row])):
            positions = range(_LENGTH) if exact else [*range(length), *_CARRIERS]
            for rows in batched(alike, _BATCH):
                vectors[list(rows)] = self._run([tokens[row] for row in rows], positions)[0].numpy()
        return vectors

    @torch.inference_mode()
    def _run(self, texts: list[list[int]], positions: Sequence[int]) -> tuple[Tensor, KeysAndValues]:
        live, frozen = list(positions), sorted(set(range(_LENGTH)).difference(positions))
        tokens = torch.tensor([own + [_PAD] * (len(live) - len(own)) for own in texts])
        x = self._weights["embeddings.token_embedding.weight"][tokens].float()
        x = x + self._weights["embeddings.position_embedding.weight"][live]
        seen = []
        for number in range(_LAYERS):
            layer = f"encoder.layers.{number}"
            normed = self._norm(f"{layer}.layer_norm1", x)
            projected = (self._linear(f"{layer}.self_attn.{part}_proj", normed) for part in "qkv")
            query, key, value = (part.unflatten(2, (_HEADS, -1)).transpose(1, 2).float() for part in projected)
            seen.append((key, value))
            rest_key, rest_value = (part[:, frozen] for part in (self._typical[number] if frozen else (key[0],) * 2))
            scores = torch.cat([query @ key.mT, torch.einsum("bhqc,hkc->bhqk", query, rest_key)], -1)
            own, rest = (scores / query.shape[-1] ** 0.5).softmax(-1).split([len(live), len(frozen)], -1)
            mixed = own @ value + torch.einsum("bhqk,hkc->bhqc", rest, rest_value)
            x = x + self._linear(f"{layer}.self_attn.out_proj", mixed.transpose(1, 2).flatten(2))
            hidden = self._linear(f"{layer}.mlp.fc1", self._norm(f"{layer}.layer_norm2", x))
            x = x + self._linear(f"{layer}.mlp.fc2", functional.gelu(hidden, approximate="tanh"))
        return self._linear("head", self._norm("final_layer_norm", x[:, -1])).float(), seen

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x.to(self._type), self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = (self._weights[f"{name}.{kind}"].float() for kind in ("weight", "bias"))
        return functional.layer_norm(x, (_WIDTH,), weight, bias, eps=1e-6)
