"""ONNX Runtime on the plain export, and on what its own quantiser makes of that."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from onnxruntime import quantization

from benchmarks.peers.base import Route, Setting, Subject, run_sizes
from polyad_runtime.backends.onnx_runtime import OnnxRuntimeBackend
from polyad_runtime.bundle import NOISE, TOKENS

# ConvTranspose has no integer kernel, so its Q/DQ pairs may only cost time.
_QUANTISED = {"convolutions": ["Conv", "Gemm"], "all layers": ["Conv", "ConvTranspose", "Gemm", "MatMul"]}


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, subject: Subject) -> None:
        self._chunks = ({TOKENS: tokens, NOISE: noise} for tokens, noise in subject.calibration.chunks())

    def get_next(self) -> dict | None:
        return next(self._chunks, None)


def routes(subject: Subject) -> dict[str, Route]:
    plain, quantised = subject.onnx_file, {name: subject.folder / f"{name}.onnx" for name in _QUANTISED}
    logging.disable(logging.WARNING)
    for name, path in quantised.items():
        quantization.quantize_static(
            plain,
            path,
            _Calibration(subject),
            op_types_to_quantize=_QUANTISED[name],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    logging.disable(logging.NOTSET)
    return {
        "ONNX Runtime fp32": partial(_settings, {"plain": plain}),
        "ONNX Runtime int8": partial(_settings, quantised),
    }


def _settings(models: dict[str, Path], threads: int, batch: int) -> Iterator[Setting]:
    for name, path in models.items():
        backend = OnnxRuntimeBackend(path.read_bytes(), threads)
        for size in run_sizes(batch, threads):
            yield Setting(backend.runtime, name, size, backend.run)
