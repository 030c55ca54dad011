"""Captions rewritten as people type prompts: short, in fragments, reordered, or with a negation."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from polyad_runtime.tokenizer import PAD

NEGATIONS = ("not", "no", "without")

_NEGATED_SHARE = 0.25  # of the rewritten captions
_COMMON = 0.02  # words with a larger share of the text are picked less often, as most are function words
_LONGEST_FRAGMENT, _KEPT_SHARE = 6, 0.6
_WITH_SUBJECT, _UBIQUITY_POWER = 0.7, 8


class ShortPrompts:
    def __init__(self, counts: NDArray, vocabulary: Sequence[str]) -> None:
        """`counts` has the number of captions with each token, and 0 for the padding."""
        self._ubiquity = ((counts / counts.max()) ** _UBIQUITY_POWER).tolist()
        self._weights = np.minimum(1, _COMMON * counts.sum() / np.maximum(counts, 1)).tolist()
        self._tokens, self._cumulative = range(len(counts)), np.cumsum(counts * self._weights).tolist()
        self._negations = [token for token, word in enumerate(vocabulary, PAD + 1) if word in NEGATIONS]

    def keywords(self, words: list[int], chooser: random.Random) -> list[int]:
        """One to three of the words, in any order."""
        picked = chooser.choices(words, [self._weights[word] for word in words], k=chooser.choice((1, 1, 1, 2, 2, 3)))
        if len(picked) == 1 and chooser.random() < _WITH_SUBJECT:
            # As in "red bird" and "a rose": a word that nearly every caption has is the subject or an article.
            picked += chooser.choices(words, [self._ubiquity[word] for word in words])
            chooser.shuffle(picked)
        return list(dict.fromkeys(picked))

    def rewrite(self, words: list[int], applicable: set[int], length: int, chooser: random.Random) -> list[int]:
        """At most `length` tokens that are true of a picture. `applicable` has the words of all of its captions."""
        kind = chooser.random()
        if kind < 0.6:
            words = self.keywords(words, chooser)
        elif kind < 0.8:
            start = chooser.randrange(len(words))
            words = words[start : start + chooser.randint(2, _LONGEST_FRAGMENT)]
        elif kind < 0.9:
            words = [word for word in words if chooser.random() < _KEPT_SHARE] or words
        else:
            words = chooser.sample(words, len(words))
        if self._negations and length > 2 and chooser.random() < _NEGATED_SHARE:
            others = chooser.choices(self._tokens, cum_weights=self._cumulative, k=8)
            if absent := [word for word in others if word not in applicable]:
                words = words[: length - 2]
                place = chooser.choice((len(words), chooser.randint(0, len(words))))
                return [*words[:place], chooser.choice(self._negations), absent[0], *words[place:]]
        return words
