import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyad_runtime import PromptError
from polyad_runtime.noise import MAX_SEED, make_noise, splitmix64


def noise_as_documented(seed, size):
    values, state = [], seed
    while len(values) < size:
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        high, low = divmod(z ^ z >> 31, 2**32)
        radius, angle = math.sqrt(-2 * math.log((low + 0.5) / 2**32)), 2 * math.pi * (high + 0.5) / 2**32
        values += [radius * math.cos(angle), radius * math.sin(angle)]
    return values[:size]


def test_splitmix64_gives_its_published_sequence():
    assert splitmix64([1234567], 3).tolist() == [[6457827717110365317, 3203168211198807973, 9817491932198370423]]


@given(st.lists(st.integers(0, MAX_SEED), min_size=1, max_size=4), st.integers(1, 101))
def test_noise_is_as_documented(seeds, size):
    expected = [noise_as_documented(seed, size) for seed in seeds]
    np.testing.assert_allclose(make_noise(seeds, size), expected, atol=1e-6, rtol=0)


def test_neighbouring_seeds_give_independent_standard_normals():
    noise = make_noise(range(4000), 100)
    assert abs(noise.mean()) < 0.01
    assert np.abs(np.cov(noise.T) - np.eye(100)).max() < 0.1
    assert abs((noise[1:] * noise[:-1]).mean()) < 0.01


@pytest.mark.parametrize("seed", [-1, MAX_SEED + 1, 1.5, "1", None])
def test_bad_seeds(seed):
    with pytest.raises(PromptError, match="whole number"):
        make_noise([seed], 4)
