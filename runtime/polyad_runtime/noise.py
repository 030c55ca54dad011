"""Seed to noise: SplitMix64 and Box-Muller, the same in every language."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from polyad_runtime.errors import PromptError

MAX_SEED = 2**32 - 1

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFT_1, _SHIFT_2, _SHIFT_3 = np.uint64(30), np.uint64(27), np.uint64(31)


@cache
def _counters(count: int) -> NDArray[np.uint64]:
    return np.arange(1, count + 1, dtype=np.uint64) * _INCREMENT


def splitmix64(seeds: Sequence[int], count: int) -> NDArray[np.uint64]:
    """The first `count` outputs for each seed."""
    state = np.array(seeds, dtype=np.uint64)[:, None] + _counters(count)
    state = (state ^ (state >> _SHIFT_1)) * _MIX_1
    state = (state ^ (state >> _SHIFT_2)) * _MIX_2
    return state ^ (state >> _SHIFT_3)


def make_noise(seeds: Sequence[int], size: int) -> NDArray[np.float32]:
    """`size` standard normal values for each seed. Each 64-bit output gives two."""
    for seed in seeds:
        if not isinstance(seed, (int, np.integer)) or not 0 <= seed <= MAX_SEED:
            raise PromptError(f"A seed is a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    halves = splitmix64(seeds, (size + 1) // 2).astype("<u8", copy=False).view("<u4")
    uniform = (halves + 0.5) * 2.0**-32
    radius = np.sqrt(-2.0 * np.log(uniform[:, 0::2]))
    angle = 2.0 * np.pi * uniform[:, 1::2]
    noise = np.empty(halves.shape, np.float32)
    noise[:, 0::2] = radius * np.cos(angle)
    noise[:, 1::2] = radius * np.sin(angle)
    return noise[:, :size]
