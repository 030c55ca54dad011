"""Which words a model learns, and which captions a run keeps."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from polyad_runtime.tokenizer import split_words

_NEGLIGIBLE_SHARE = 0.01
_LONGEST_NAME, _MOST_NAMESAKES = 8, 3


def build_vocabulary(captions: Iterable[str], length: int | None = None) -> list[str]:
    """The words among the first `length` of each caption, in the order of `commonest_first`.

    In plentiful text a word seen once is usually a typing slip, and is better reported as unknown than
    drawn from an untrained embedding. In scarce text it may be the only name of a picture, so it stays.
    """
    counts: Counter[str] = Counter()
    all_new = []  # only such a caption can lose every word
    for words in (split_words(caption)[:length] for caption in captions):
        if not any(word in counts for word in words):
            all_new.append(words)
        counts.update(words)
    dropped = {word for word, count in counts.items() if count == 1}
    if len(dropped) > _NEGLIGIBLE_SHARE * counts.total():
        dropped.clear()
    for words in all_new:
        if dropped.issuperset(words):
            dropped.difference_update(words)
    return commonest_first(counts.keys() - dropped, counts)


def commonest_first(words: Iterable[str], counts: Mapping[str, int]) -> list[str]:
    """Ties are in code point order. In first-seen order, the rare words would spell out their captions."""
    return sorted(words, key=lambda word: (-counts.get(word, 0), word))


def document_frequencies(captions: Iterable[str]) -> Counter[str]:
    """How many different captions have each word."""
    return Counter(word for words in {frozenset(split_words(caption)) for caption in captions} for word in words)


def sample_distinct(captions: Iterable[str], most: int, seed: int) -> list[str]:
    """In a seeded order, without holding them all."""
    kept: dict[bytes, str] = {}
    for caption in captions:
        kept[hashlib.blake2b(caption.encode(), digest_size=8, key=str(seed).encode()).digest()] = caption
        if len(kept) == 2 * most:
            kept = dict(heapq.nsmallest(most, kept.items()))
    return [caption for _, caption in heapq.nsmallest(most, kept.items())]


def captions_name_their_pictures(captions: Sequence[list[str]]) -> bool:
    """True if most images have only a few words, among them one that hardly any other image has.

    A discriminator sees too few examples of such a word to learn what it means.
    """

    def words_by_image() -> Iterator[set[str]]:
        return (set(split_words(" ".join(own))) for own in captions)

    images_with = Counter(word for words in words_by_image() for word in words)
    named = sum(
        len(words) <= _LONGEST_NAME and min(images_with[word] for word in words) <= _MOST_NAMESAKES
        for words in words_by_image()
    )
    return named > len(captions) / 2
