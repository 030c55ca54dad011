"""Text to token ids. Training and every binding follow these rules, so keep them short."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from polyad_runtime.errors import PromptError

PAD = 0
MAX_PROMPT_CHARACTERS = 10_000

# Listed, not looked up by script, so that every port agrees whatever its Unicode version.
CJK_RANGES = (
    (0x3040, 0x30FF),  # hiragana and katakana
    (0x3400, 0x4DBF),  # ideographs, extension A
    (0x4E00, 0x9FFF),  # ideographs
    (0xAC00, 0xD7A3),  # hangul syllables
    (0xF900, 0xFAFF),  # compatibility ideographs
    (0x20000, 0x3FFFF),  # ideographs, later extensions
)


class _Spacing(dict[int, str]):
    """A table for `str.translate` that puts a space at each word boundary, filled on demand."""

    def __missing__(self, code: int) -> str:
        spaced = chr(code)
        if unicodedata.category(spaced)[0] not in "LMN":
            spaced = " "
        elif any(first <= code <= last for first, last in CJK_RANGES):
            spaced = f" {spaced} "
        self[code] = spaced
        return spaced


_SPACING = _Spacing()


def split_words(text: str) -> list[str]:
    """NFKC, lower case, then runs of letters, marks and digits; each CJK character stands alone."""
    return unicodedata.normalize("NFKC", text).lower().translate(_SPACING).split()


class Tokenized(NamedTuple):
    """A prompt as the model sees it, and the words that it does not see."""

    tokens: list[int]
    unknown: list[str]
    cut_off: list[str]

    def describe_ignored(self) -> str:
        """One line that names the ignored words; empty if there are none."""
        parts = []
        if self.unknown:
            parts.append(f"unknown words ignored: {_name_some(self.unknown)}")
        if self.cut_off:
            parts.append(f"words past the first {len(self.tokens)} cut off: {_name_some(self.cut_off)}")
        return "; ".join(parts)


class Tokenizer:
    """Word i of the vocabulary has id i + 1. Unknown words are left out, and 0 pads to `length`."""

    def __init__(self, vocabulary: Sequence[str], length: int) -> None:
        self.vocabulary = tuple(vocabulary)
        self.length = length
        self._ids = {word: index for index, word in enumerate(self.vocabulary, start=PAD + 1)}

    def tokenize(self, prompt: str) -> Tokenized:
        if not isinstance(prompt, str):
            raise PromptError(f"A prompt is text, not {type(prompt).__name__}.")
        if len(prompt) > MAX_PROMPT_CHARACTERS:
            raise PromptError(f"The prompt has {len(prompt):,} characters; shorten it to {MAX_PROMPT_CHARACTERS:,}.")
        ids = self._ids
        words = split_words(prompt)
        known = [word for word in words if word in ids]
        if not known:
            cause = (
                f"The model knows none of the words {_name_some(words)}" if words else "The prompt is empty of words"
            )
            raise PromptError(f"{cause}. Use words from its captions, such as {', '.join(self.vocabulary[:8])}.")
        tokens = [ids[word] for word in known[: self.length]]
        tokens += [PAD] * (self.length - len(tokens))
        unknown = [word for word in words if word not in ids] if len(known) < len(words) else []
        return Tokenized(tokens, unknown, known[self.length :])


def _name_some(words: Sequence[str], most: int = 10) -> str:
    named = ", ".join(f'"{word[:40]}"' for word in words[:most])
    return named if len(words) <= most else f"{named} and {len(words) - most} more"
