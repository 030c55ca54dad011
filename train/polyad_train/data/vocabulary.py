"""Which words a model learns."""

from collections import Counter
from collections.abc import Sequence

from polyad_runtime.tokenizer import split_words

_NEGLIGIBLE_SHARE = 0.01


def build_vocabulary(captions: Sequence[str]) -> list[str]:
    """The captions' words, commonest first.

    In plentiful text a word seen once is usually a typing slip, and is better reported as unknown than
    drawn from an untrained embedding. In scarce text it may be the only name of a picture, so it stays.
    """
    sentences = [split_words(caption) for caption in captions]
    counts = Counter(word for words in sentences for word in words)
    dropped = {word for word, count in counts.items() if count == 1}
    if len(dropped) > _NEGLIGIBLE_SHARE * counts.total():
        dropped.clear()
    for words in sentences:
        if dropped.issuperset(words):
            dropped.difference_update(words)
    return [word for word, _ in counts.most_common() if word not in dropped]
