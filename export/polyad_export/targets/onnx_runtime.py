"""The `onnx` target: ONNX Runtime on a processor, in int8 or fp32."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

from polyad_export.attention import put_words_last
from polyad_export.equalise import equalise_cp_layers
from polyad_export.onnx_graph import count_multiply_adds, to_onnx
from polyad_export.prepare import PixelGraph, rewrite_for_integer_kernels
from polyad_export.probes import Probes
from polyad_export.quantise import INTEGER_WEIGHT, Quantiser
from polyad_export.targets import Converted
from polyad_export.verify import Verifier
from polyad_runtime.backends.onnx_runtime import OnnxRuntimeBackend, open_session
from polyad_runtime.bundle import Arithmetic

PRECISIONS = ("int8", "fp32")

_MODEL = "model.onnx"
_SENSITIVITY_PROBES = 48
_MOST_FLOAT_SHARE = 0.5  # of the multiply-adds; with more, the bundle would not deserve the name int8


def convert(
    graph: PixelGraph, precision: str, calibration: Probes, verifier: Verifier, say: Callable[[str], None]
) -> Converted:
    put_words_last(graph)
    if precision == "int8":
        equalise_cp_layers(graph, calibration)
        rewrite_for_integer_kernels(graph)
    exact = to_onnx(graph, calibration)
    multiply_adds = count_multiply_adds(exact)
    candidates = _int8_candidates(exact, calibration, multiply_adds, say) if precision == "int8" else [exact]
    for candidate in candidates:
        model = candidate.SerializeToString()
        verification = verifier.verify(OnnxRuntimeBackend(model, threads=1))
        if verification.passes:
            break
    onnx.checker.check_model(model, full_check=True)
    return Converted(_MODEL, {_MODEL: model}, _count_arithmetic(model, multiply_adds), verification)


def _int8_candidates(
    exact: onnx.ModelProto, calibration: Probes, multiply_adds: dict[str, int], say: Callable[[str], None]
) -> Iterator[onnx.ModelProto]:
    """Every convolution in integers, and then with one more left in float each time, the most harmful first."""
    quantiser = Quantiser(exact, calibration)
    yield quantiser.quantise(quantiser.layers)

    say("With every convolution in int8 the pictures differ too much. Looking for the sensitive layers.")
    probes = calibration.first(_SENSITIVITY_PROBES)
    wanted = _pixels(exact, probes)
    harm = {
        layer: np.square(_pixels(quantiser.quantise([layer]), probes) - wanted).mean() for layer in quantiser.layers
    }
    ranked = sorted(harm, key=harm.__getitem__, reverse=True)
    for count in range(1, len(ranked)):
        if sum(multiply_adds[layer] for layer in ranked[:count]) > _MOST_FLOAT_SHARE * sum(multiply_adds.values()):
            return
        yield quantiser.quantise(ranked[count:])


def _pixels(model: onnx.ModelProto, probes: Probes) -> np.ndarray:
    return probes.run(OnnxRuntimeBackend(model.SerializeToString(), threads=1))


def _count_arithmetic(model: bytes, multiply_adds: dict[str, int]) -> Arithmetic:
    """From the graph that ONNX Runtime really runs: Q/DQ pairs only ask for an integer kernel."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / _MODEL
        open_session(model, threads=1, save_optimised=path)
        inputs = {name for node in onnx.load(path).graph.node if node.op_type == "QLinearConv" for name in node.input}
    in_float = [layer for layer in multiply_adds if INTEGER_WEIGHT.format(layer=layer) not in inputs]
    total = sum(multiply_adds.values())
    return Arithmetic(total, round(1 - sum(multiply_adds[layer] for layer in in_float) / total, 4), in_float)
