"""Seed to noise: SplitMix64 and Box-Muller, the same in every language."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from polyad_runtime.errors import PromptError

MAX_SEED = 2**32 - 1

# Arrays, as numpy converts a scalar at every use, and this is a twentieth of a picture's time.
_INCREMENT, _MIX_1, _MIX_2, _SHIFT_1, _SHIFT_2, _SHIFT_3 = (
    np.array(value, np.uint64) for value in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 30, 27, 31)
)
_HALF, _STEP, _MINUS_TWO, _TURN = map(np.array, (0.5, 2.0**-32, -2.0, 2 * np.pi))


@cache
def _counters(count: int) -> NDArray[np.uint64]:
    return np.arange(1, count + 1, dtype=np.uint64) * _INCREMENT


def splitmix64(seeds: Sequence[int], count: int) -> NDArray[np.uint64]:
    """The first `count` outputs for each seed."""
    state = np.array(seeds, dtype=np.uint64)[:, None] + _counters(count)
    state ^= state >> _SHIFT_1
    state *= _MIX_1
    state ^= state >> _SHIFT_2
    state *= _MIX_2
    state ^= state >> _SHIFT_3
    return state


def checked_variety(variety: float) -> float:
    if not isinstance(variety, (float, int, np.floating, np.integer)) or not 0 <= variety <= 1:  # false for NaN too
        raise PromptError(f"The variety is a number from 0 to 1, not {variety!r}.")
    return float(variety)


def make_noise(seeds: Sequence[int], size: int, variety: float = 1.0) -> NDArray[np.float32]:
    """`size` standard normal values for each seed, times `variety`. Each 64-bit output gives two."""
    for seed in seeds:
        if not isinstance(seed, (int, np.integer)) or not 0 <= seed <= MAX_SEED:
            raise PromptError(f"A seed is a whole number from 0 to {MAX_SEED}, not {seed!r}.")
    halves = splitmix64(seeds, (size + 1) // 2).astype("<u8", copy=False).view("<u4")
    uniform = (halves.ravel().astype(np.float64) + _HALF) * _STEP
    radius, angle = np.sqrt(_MINUS_TWO * np.log(uniform[0::2])), _TURN * uniform[1::2]
    uniform[0::2], uniform[1::2] = radius * np.cos(angle), radius * np.sin(angle)
    if variety != 1:
        uniform *= variety
    return uniform.astype(np.float32).reshape(halves.shape)[:, :size]
