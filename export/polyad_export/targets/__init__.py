"""One module per target, each with `PRECISIONS` (the default first) and `convert`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, cast

from polyad_export.prepare import PixelGraph
from polyad_export.probes import Probes
from polyad_export.verify import Verifier
from polyad_runtime.bundle import Arithmetic, Verification
from polyad_runtime.errors import PolyadError

_MODULES = {"onnx": "polyad_export.targets.onnx_runtime"}


@dataclass(frozen=True)
class Converted:
    model: str  # the file or folder that the back end opens
    files: dict[str, bytes]
    arithmetic: Arithmetic
    verification: Verification


class Target(Protocol):
    PRECISIONS: tuple[str, ...]

    def convert(
        self, graph: PixelGraph, precision: str, calibration: Probes, verifier: Verifier, say: Callable[[str], None]
    ) -> Converted:
        """The target's best attempt. It may change `graph`; the caller refuses a result that fails verification."""


def find_target(name: str) -> Target:
    if name not in _MODULES:
        raise PolyadError(f"There is no target '{name}'. Choose from: {', '.join(_MODULES)}.")
    return cast(Target, importlib.import_module(_MODULES[name]))
