"""TIME's folded image transformer, laid out for ONNX Runtime."""

from torch import Tensor, nn

from polyad_train.models.time.attention import to_feature_map, to_sequence
from polyad_train.models.time.image_transformer import ImageTransformer
from polyad_train.models.time.text import Words


class WordsLastTransformer(nn.Module):
    """Exactly the given transformer. Over any axis but the last, a softmax would be wrapped in two transposes."""

    def __init__(self, transformer: ImageTransformer) -> None:
        super().__init__()
        self.inner = transformer

    def forward(self, features: Tensor, words: Words) -> Tensor:
        pixels = to_sequence(features)
        for folded in self.inner.fold(words):
            keys, offsets, values = (part.flatten(1, 2) for part in folded)
            scores = (pixels + self.inner.positions) @ keys.mT + offsets.mT
            pixels = pixels + scores.unflatten(2, folded.keys.shape[1:3]).softmax(3).flatten(2) @ values
        return to_feature_map(pixels)


def put_words_last(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if isinstance(module, ImageTransformer):
            network.set_submodule(name, WordsLastTransformer(module))
