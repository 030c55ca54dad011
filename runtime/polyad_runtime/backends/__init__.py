"""One small module per back end, over one interface."""

import importlib
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from polyad_runtime.bundle import Bundle
from polyad_runtime.errors import BundleError

_MODULES = {"onnx": "polyad_runtime.backends.onnx_runtime"}


class Backend(Protocol):
    runtime: str  # the library and its version
    provider: str  # what really executes the graph
    device: str
    pictures_per_run: int  # a larger batch is drawn in parts

    def run(self, tokens: NDArray[np.int32], noise: NDArray[np.float32]) -> NDArray[np.float32]:
        """n x height x width x 3 pixels in 0-255, in a new array. Safe to call from several threads."""


def open_backend(bundle: Bundle, threads: int) -> Backend:
    target = bundle.manifest.target
    if target not in _MODULES:
        raise BundleError(
            f"{bundle.folder} is for the target '{target}', and this Polyad runs: {', '.join(_MODULES)}. "
            "Upgrade Polyad, or export for one of those."
        )
    return importlib.import_module(_MODULES[target]).open_bundle(bundle, threads)
