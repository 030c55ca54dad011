"""Choose the 8-bit grid of each activation from the values that it takes on the calibration probes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from polyad_export.probes import Probes
from polyad_runtime.backends.onnx_runtime import open_session
from polyad_runtime.bundle import NOISE, TOKENS

_LEVELS = 255
_SAMPLES_PER_CHUNK = 16_384
_SHRINKS = np.geomspace(1, 0.02, 32)


class Grid(NamedTuple):
    """value = scale * (level - zero), for a level from 0 to 255."""

    scale: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> "Grid":
        low, high = min(low, 0.0), max(high, 0.0)
        scale = max(high - low, 1e-8) / _LEVELS
        return cls(scale, round(-low / scale))

    @property
    def bounds(self) -> tuple[float, float]:
        return -self.zero * self.scale, (_LEVELS - self.zero) * self.scale

    def levels(self, values: NDArray) -> NDArray[np.uint8]:
        return np.clip(np.rint(values / self.scale) + self.zero, 0, _LEVELS).astype(np.uint8)


def observe(model: onnx.ModelProto, names: Iterable[str], probes: Probes) -> dict[str, NDArray[np.float32]]:
    """A sample of each named tensor's values. It always holds each chunk's extremes."""
    names = list(names)
    tapped = onnx.ModelProto()
    tapped.CopyFrom(model)
    ends = {output.name for output in model.graph.output}
    tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in ends)
    session = open_session(tapped.SerializeToString(), threads=1)
    chooser = np.random.default_rng(0)
    samples: dict[str, list[NDArray]] = {name: [] for name in names}
    for tokens, noise in probes.chunks():
        for name, tensor in zip(names, session.run(names, {TOKENS: tokens, NOISE: noise}), strict=True):
            values = tensor.ravel()
            if len(values) > _SAMPLES_PER_CHUNK:
                chosen = values[chooser.integers(len(values), size=_SAMPLES_PER_CHUNK)]
                values = np.append(chosen, [values.min(), values.max()])
            samples[name].append(values)
    return {name: np.concatenate(parts) for name, parts in samples.items()}


def fit_grid(values: NDArray[np.float32]) -> Grid:
    """The grid with the least squared error: clipping a rare extreme buys finer steps for all the rest."""
    counts, edges = np.histogram(values, bins=1024)
    centres = (edges[:-1] + edges[1:]) / 2
    lows = (min(values.min(), 0) * _SHRINKS)[:, None, None]
    highs = (max(values.max(), 0) * _SHRINKS)[None, :, None]
    clipping = np.square(centres - np.clip(centres, lows, highs)) @ counts
    rounding = np.count_nonzero(values) * np.square((highs - lows)[..., 0] / _LEVELS) / 12
    low, high = np.unravel_index(np.argmin(clipping + rounding), clipping.shape)
    return Grid.spanning(float(lows[low, 0, 0]), float(highs[0, high, 0]))
